with hours as (
    select hours.* from {{ ref('dwd_furnace_hourly') }} as hours
    {{ join_scope('hours.hour_end') }}
),

sensor_hours as (
    select
        sensor.tag_id,
        sensor.hour_end,
        faults.kind is not null as is_faulty,
        if(is_faulty, null, sensor.value) as value,
        sensor.raw_value,
        coalesce(faults.kind, sensor.quality) as quality,
        if(is_faulty, 0, sensor.coverage) as coverage,
        if(is_faulty, null, sensor.spread) as spread
    from {{ ref('int_sensor_hourly') }} as sensor
    semi join hours on sensor.furnace = hours.furnace and sensor.hour_end = hours.hour_end
    left join {{ ref('int_faulty_hours') }} as faults
        on sensor.tag_id = faults.tag_id and sensor.hour_end = faults.hour_end
),

assay_hours as (
    select
        assays.tag_id,
        assays.hour_end,
        count_if(assays.rule is null) as valid_count,
        if(
            tags.is_amount,
            sum(assays.value),
            coalesce(avg(assays.value) filter (assays.rule is null), avg(assays.value))
        ) as value,
        if(tags.is_amount, sum(assays.raw_value), avg(assays.raw_value)) as raw_value,
        if(valid_count = count(*), 'good', 'repaired') as quality,
        (valid_count > 0)::double as coverage,
        stddev_pop(assays.value) filter (assays.rule is null and not tags.is_amount) as spread,
        max(assays.carry_h) as carry_h,
        {{ compute_pace() }} as pace
    from {{ ref('dwd_assays') }} as assays
    {{ join_scope('assays.hour_end', lookback_days=8) }}
    inner join {{ ref('udm_tags') }} as tags on assays.tag_id = tags.tag_id
    -- An amount is not carried, so its earlier hours are not needed.
    where not tags.is_amount or assays.hour_end > scope.write_after
    group by assays.tag_id, assays.hour_end, tags.is_amount
),

carried as (
    select
        tags.tag_id,
        hours.hour_end,
        latest.value,
        (epoch_ms(hours.hour_end) - epoch_ms(latest.hour_end)) / 3600000 as age_h
    from hours
    inner join {{ ref('udm_tags') }} as tags on hours.furnace = tags.furnace
    asof inner join (
        select * from assay_hours
        where valid_count > 0
    ) as latest
        on tags.tag_id = latest.tag_id and hours.hour_end >= latest.hour_end
    where
        tags.kind <> 'sensor' and not tags.is_amount and age_h between 1 and latest.carry_h
        and (tags.is_material_assay or latest.hour_end >= hours.running_since)
),

grid as (
    select
        tags.tag_id,
        tags.furnace,
        tags.feed,
        tags.tag,
        hours.hour_end,
        hours.stopped,
        coalesce(feed_hours.is_delivered, false) as is_delivered
    from hours
    inner join {{ ref('udm_tags') }} as tags on hours.furnace = tags.furnace
    inner join {{ ref('int_tag_starts') }} as starts
        on tags.tag_id = starts.tag_id and hours.hour_end >= starts.first_hour_end
    left join {{ ref('int_feed_hours') }} as feed_hours
        on
            tags.furnace = feed_hours.furnace and tags.feed = feed_hours.feed
            and epoch_ms(hours.hour_end) = feed_hours.hour_ms
)

select
    grid.furnace,
    grid.feed,
    grid.tag,
    grid.hour_end,
    coalesce(measured.value, carried.value) as value,
    case
        when measured.value is not null or measured.is_faulty then measured.quality
        when carried.value is not null then 'carried'
        else 'missing'
    end as quality,
    grid.stopped,
    measured.raw_value,
    coalesce(measured.coverage, 0) as coverage,
    measured.spread,
    if(measured.value is not null, 0, carried.age_h) as age_h,
    measured.pace,
    grid.tag_id
from grid
left join (
    from sensor_hours
    union all by name
    from assay_hours
) as measured
    using (tag_id, hour_end)
left join carried using (tag_id, hour_end)
where grid.is_delivered or coalesce(measured.value, carried.value) is not null
order by grid.furnace, grid.hour_end
