with first_readings as (
    select
        tag_id,
        min(hour_end) as first_hour_end,
        min(known_hour_ms) filter (known_value is not null) as known_hour_ms
    from {{ ref('int_sensor_hourly') }}
    group by all
    union all
    select
        tag_id,
        min(hour_end) as first_hour_end,
        {{ ceil_to_hour_ms("epoch_ms(min(known_at) filter (rule is distinct from 'limit'))") }}
            as known_hour_ms
    from {{ ref('dwd_assays') }}
    group by all
)

select
    tag_id,
    tags.furnace,
    tags.parameter,
    tags.material,
    first_readings.first_hour_end,
    {{ ms_to_timestamp('first_readings.known_hour_ms') }} as in_use_from
from first_readings
inner join {{ ref('udm_tags') }} as tags using (tag_id)
