{#- A freeze is `flat_minutes` constant minutes, after `noise_minutes` of which none was constant
    and at least `min_noisy_minutes` were noisy. -#}
{%- set flat_minutes = 5 -%}
{%- set noise_minutes = 10 -%}
{%- set min_noisy_minutes = 7 -%}

with hours as (
    select
        tags.furnace,
        masks.*
    from {{ ref('int_sensor_minute_masks') }} as masks
    inner join {{ ref('udm_tags') }} as tags using (tag_id)
    {{ join_scope('masks.hour_ms', lookback_days=1, furnace_column='tags.furnace') }}
),

-- The previous hour's minutes are bits 60 to 119.
two_hours as (
    select
        hours.furnace,
        hours.tag_id,
        hours.hour_ms,
        hours.changing_mask,
        (coalesce(previous.flat_mask, 0)::hugeint << 60) | hours.flat_mask as flat_bits,
        (coalesce(previous.noisy_mask, 0)::hugeint << 60) | hours.noisy_mask as noisy_bits
    from hours
    left join hours as previous
        on hours.tag_id = previous.tag_id and hours.hour_ms - 3600000 = previous.hour_ms
    where hours.flat_mask <> 0 and bit_count(noisy_bits) >= {{ min_noisy_minutes }}
)

select
    furnace,
    tag_id,
    hour_ms,
    {{ ms_to_timestamp('hour_ms') }} as hour_end,
    hour_ms - 60000 * bit_index as detected_ms,
    detected_ms - 60000 * {{ flat_minutes }} as started_ms,
    changing_mask & ((1::bigint << bit_index) - 1) as later_changing_mask
from two_hours
cross join range(60) as bit_indexes (bit_index)
where
    -- The lowest bits are all flat, and the bits above them are not.
    (flat_bits >> bit_index) & {{ 2 ** (flat_minutes + noise_minutes) - 1 }}
    = {{ 2 ** flat_minutes - 1 }}
    and bit_count((noisy_bits >> (bit_index + {{ flat_minutes }})) & {{ 2 ** noise_minutes - 1 }})
    >= {{ min_noisy_minutes }}
