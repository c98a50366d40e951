with minutes as (
    select
        *,
        greatest(period_ms, 60000) as length_ms,
        period_ms < 600000 and not is_change_only as is_despiked,
        value_sum / valid_count as minute_mean
    from {{ ref('int_sensor_minutes') }}
)

select
    any_value(day_id) as day_id,
    tag_id,
    hour_ms,
    bool_or(is_change_only) as is_change_only,
    -- The radius R of the distance rule is about 7 standard deviations of the noise. The range of
    -- 60 normal samples is 4.6 standard deviations, and that of 6 samples is 2.5. A signal that is
    -- mostly constant has no noise estimate, and uses 2% of its level.
    coalesce(
        nullif(median(max_value - min_value) filter (is_despiked and period_ms <= 10000), 0)
        * (1.375 + any_value(period_ms) / 8000),
        nullif(mad(minute_mean) filter (is_despiked and period_ms > 10000), 0) * 12,
        abs(avg(minute_mean) filter (is_despiked)) * 0.02
    ) as radius,
    coalesce(
        if(
            any_value(period_ms) <= 10000,
            max(max_value - min_value),
            max(max_value) - min(min_value)
        ) > radius,
        false
    ) as may_have_spikes,
    -- The bit mask counts distinct periods much faster than count(distinct).
    count(*) > bit_count(bit_or(1::bigint << ((hour_ms - minute_ms) // length_ms)))
        as has_duplicates,
    bool_and(is_complete) and not may_have_spikes and not has_duplicates
    and count(*) * any_value(length_ms) = 3600000 as is_clean,
    avg(minute_mean) as mean,
    avg(value_sum_squares / valid_count) as mean_square,
    min(min_value) as hour_min,
    max(max_value) as hour_max,
    arg_min(first_reading, minute_ms) as hour_first,
    arg_max(last_reading, minute_ms) as hour_last,
    max(known_ms) as known_ms
from minutes
group by tag_id, hour_ms
