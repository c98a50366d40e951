-- depends_on: {{ ref('int_days') }} {{ ref('int_batches') }}
with minutes as (
    select
        day_id,
        tag_id,
        hour_ms,
        1::bigint << ((hour_ms - minute_ms) // 60000) as minute_bit,
        min_value <> max_value or min_value = 0 as is_changing,
        not is_changing and valid_count * period_ms >= 30000 as is_flat,
        value_sum / valid_count as mean,
        -- A ramp has its extremes at its ends. A coarse reading that alternates between two values
        -- has the largest variance that its mean and range allow (the Bhatia-Davis bound).
        max_value - min_value > abs(last_reading - first_reading)
        and value_sum_squares / valid_count - mean * mean
        < 0.9 * (mean - min_value) * (max_value - mean) as is_noisy
    from {{ ref('int_sensor_minutes') }}
    where period_ms <= 10000 and not is_change_only and valid_count > 0
)

select
    any_value(day_id) as day_id,
    tag_id,
    hour_ms,
    bit_or(if(is_changing, minute_bit, 0)) as changing_mask,
    bit_or(if(is_flat, minute_bit, 0)) & ~changing_mask as flat_mask,
    bit_or(if(is_noisy, minute_bit, 0)) as noisy_mask
from minutes
group by tag_id, hour_ms
order by hour_ms
