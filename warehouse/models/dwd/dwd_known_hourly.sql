with hours as (
    select hours.* from {{ ref('dwd_furnace_hourly') }} as hours
    {{ join_scope('hours.hour_end') }}
    where not hours.stopped
),

delayed_tags as (
    select sensor.tag_id from {{ ref('int_sensor_hourly') }} as sensor
    {{ join_scope('sensor.hour_end', lookback_days=9) }}
    where sensor.known_hour_ms > epoch_ms(sensor.hour_end)
),

-- An arrival is an hour's value as of the end of the hour in which it became known.
sensor_arrivals as (
    select
        sensor.tag_id,
        epoch_ms(sensor.hour_end) as hour_ms,
        sensor.known_hour_ms,
        coalesce(faults.is_known, false) as is_faulty,
        if(is_faulty, null, sensor.known_value) as value,
        if(is_faulty, null, sensor.spread) as spread,
        2 as carry_h
    from (
        select sensor.* from {{ ref('int_sensor_hourly') }} as sensor
        {{ join_scope('sensor.hour_end', lookback_days=9) }}
        where sensor.known_value is not null and (
            sensor.hour_end > {{ ms_to_timestamp('scope.write_ms - ' ~ hours_to_ms(2)) }}
            or sensor.tag_id in (select tag_id from delayed_tags)
        )
    ) as sensor
    left join {{ ref('int_faulty_hours') }} as faults
        on sensor.tag_id = faults.tag_id and sensor.hour_end = faults.hour_end
),

-- The `lone` rule needs a later assay, so it does not apply here. An hour's charges become known
-- together, after the feed's delay.
assays as (
    select
        assays.tag_id,
        tags.is_amount,
        assays.sampled_at,
        epoch_ms(assays.hour_end) as hour_ms,
        {{ ceil_to_hour_ms(
            'greatest(epoch_ms(assays.known_at), if(tags.is_amount, hour_ms + tags.delay_ms, 0))'
        ) }} as known_hour_ms,
        if(tags.is_amount, assays.value, assays.raw_value) as value,
        assays.carry_h,
        known_hour_ms > scope.write_ms as is_new
    from {{ ref('dwd_assays') }} as assays
    {{ join_scope('assays.hour_end', lookback_days=9) }}
    inner join {{ ref('udm_tags') }} as tags on assays.tag_id = tags.tag_id
    where tags.is_amount or assays.rule is null or assays.rule = 'lone'
),

-- An amount is not carried, so the hours before its first new one are not needed.
first_hours as (
    select
        tag_id,
        min(hour_ms) filter (is_new or not is_amount) as first_hour_ms
    from assays
    group by all
),

assay_arrivals as (
    select
        tag_id,
        hour_ms,
        known_hour_ms,
        if(is_amount, sum(value) over cumulative, avg(value) over cumulative) as value,
        if(is_amount, 0, max(carry_h) over cumulative) as carry_h,
        {{ compute_pace('over cumulative') }} as pace
    from assays
    inner join first_hours using (tag_id)
    where hour_ms >= first_hour_ms
    window cumulative as (partition by tag_id, hour_ms order by known_hour_ms)
),

-- Ignore an hour that arrives after a later hour of the same tag.
arrivals as (
    select * from (
        from sensor_arrivals
        union all by name
        from assay_arrivals
    )
    qualify hour_ms = max(hour_ms) over (partition by tag_id order by known_hour_ms)
)

select
    hours.furnace,
    tags.tag_id,
    hours.hour_end,
    arrivals.value,
    arrivals.spread,
    (epoch_ms(hours.hour_end) - arrivals.hour_ms) / 3600000 as age_h,
    arrivals.pace
from hours
inner join {{ ref('udm_tags') }} as tags on hours.furnace = tags.furnace
asof inner join arrivals
    on tags.tag_id = arrivals.tag_id and epoch_ms(hours.hour_end) >= arrivals.known_hour_ms
where
    arrivals.value is not null and age_h <= 192
    and epoch_ms(hours.hour_end) - arrivals.known_hour_ms <= arrivals.carry_h * 3600000
    and (tags.is_material_assay or arrivals.hour_ms >= epoch_ms(hours.running_since))
order by hours.furnace, hours.hour_end
