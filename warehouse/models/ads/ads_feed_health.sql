with deliveries as (
    select
        furnace,
        feed,
        kind,
        max(last_ms) as last_ms,
        bool_or(is_change_only) as is_change_only
    from {{ ref('int_partitions') }}
    group by all
),

-- A stopped furnace is not tapped or charged, so its records are not due.
stopped_time as (
    select
        deliveries.furnace,
        deliveries.feed,
        count(*) * {{ hours_to_ms(1) }} as stopped_ms
    from deliveries
    inner join {{ ref('dwd_furnace_hourly') }} as hours
        on deliveries.furnace = hours.furnace and epoch_ms(hours.hour_end) > deliveries.last_ms
    where hours.stopped and deliveries.kind <> 'sensor'
    group by all
),

-- An assay is carried for twice its usual interval, so a feed is silent once its values expire.
intervals as (
    select
        furnace,
        feed,
        arg_max(carry_h, (sampled_at, carry_h)) / 2 as gap_h
    from {{ ref('dwd_assays') }}
    group by all
)

select
    feeds.furnace,
    feeds.feed,
    feeds.kind,
    {{ ms_to_timestamp('deliveries.last_ms') }} as last_sample_at,
    coalesce(intervals.gap_h, if(deliveries.is_change_only, 12, feeds.period_ms / 3600000))
        as usual_gap_h,
    feeds.kind <> 'stoppages' and coalesce(
        clocks.last_closed_ms - deliveries.last_ms - feeds.delay_ms
        - coalesce(stopped_time.stopped_ms, 0)
        > {{ hours_to_ms(2) }} * greatest(1, usual_gap_h),
        true
    ) as silent
from {{ source('settings', 'feeds') }} as feeds
left join {{ ref('int_last_closed_hours') }} as clocks on feeds.furnace = clocks.furnace
left join deliveries on feeds.furnace = deliveries.furnace and feeds.feed = deliveries.feed
left join stopped_time on feeds.furnace = stopped_time.furnace and feeds.feed = stopped_time.feed
left join intervals on feeds.furnace = intervals.furnace and feeds.feed = intervals.feed
