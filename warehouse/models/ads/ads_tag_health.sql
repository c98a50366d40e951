-- Readings are atypical during a stoppage, so instruments are assessed up to the last running hour.
with clocks as (
    select
        furnace,
        max(hour_end) as now,
        max(hour_end) - interval 24 hours as day_ago,
        max(hour_end) - interval 336 hours as two_weeks_ago
    from {{ ref('dwd_furnace_hourly') }}
    where not stopped
    group by all
),

readings as (
    select
        tag_id,
        max(last_good) as last_good,
        max(last_read) as last_read,
        max(last_usable) as last_usable
    from {{ ref('int_tag_days') }}
    group by all
),

recent as not materialized (
    select
        hourly.*,
        hourly.hour_end > clocks.day_ago as is_last_day
    from {{ ref('dwd_tag_hourly') }} as hourly
    inner join clocks on hourly.furnace = clocks.furnace and hourly.hour_end > clocks.two_weeks_ago
    where not hourly.stopped and hourly.spread is not null
),

usual as (
    select
        tag_id,
        median(spread) as usual_spread
    from recent
    where not is_last_day
    group by all
),

noise as (
    select
        tag_id,
        min(hour_end) as since
    from recent
    inner join usual using (tag_id)
    where spread > 4 * usual_spread and usual_spread > 0
    group by tag_id
    having count_if(is_last_day) >= 12
),

rejections as (
    select
        repairs.furnace,
        repairs.feed,
        repairs.tag,
        count_if(repairs.rule = 'limit') as beyond_limits,
        count_if(repairs.rule = 'spike') as spikes,
        min(repairs.sampled_at) as since
    from {{ ref('dwd_repairs') }} as repairs
    inner join clocks on repairs.furnace = clocks.furnace and repairs.hour_end > clocks.day_ago
    semi join (
        select * from {{ ref('dwd_furnace_hourly') }}
        where not stopped
    ) as running
        on repairs.furnace = running.furnace and repairs.hour_end = running.hour_end
    where repairs.rule in ('limit', 'spike')
    group by all
),

faults as (
    select * from {{ ref('dwd_instrument_faults') }}
    where ended_at is null
    qualify row_number() over (partition by tag_id order by started_at desc, kind asc) = 1
),

diagnoses as (
    select
        tags.furnace,
        tags.feed,
        tags.tag,
        clocks.now - to_milliseconds(tags.delay_ms) as due,
        readings.last_good is null or case
            when tags.kind = 'sensor' then readings.last_good <= due - interval 3 hours
            when tags.is_amount then readings.last_good <= due - interval 24 hours
            else readings.last_usable < due
        end as is_overdue,
        case
            when feeds.silent
                then ('late', feeds.last_sample_at, 'Its feed has stopped delivering')
            when faults.kind in ('stuck', 'scale_jump', 'implausible')
                then (faults.kind, faults.started_at, faults.detail)
            when is_overdue and readings.last_read > coalesce(readings.last_good, '-infinity')
                then ('beyond_limits', readings.last_good, 'It reads beyond min or max in tags.csv')
            when readings.last_read is null
                then ('dead', null, 'No file has held a reading. Check its column in tags.csv')
            when is_overdue and tags.kind = 'sensor'
                then ('dead', readings.last_good, 'Its feed delivers, but it has no readings')
            when is_overdue
                then ('late', readings.last_good, 'The next value is overdue')
            when rejections.beyond_limits >= 3
                then (
                    'beyond_limits', rejections.since,
                    rejections.beyond_limits || ' readings beyond min or max in the last day'
                )
            when rejections.spikes >= greatest(10, 0.002 * 86400000 / tags.period_ms)
                then ('noisy', rejections.since, rejections.spikes || ' spikes in the last day')
            when noise.since is not null and tags.kind = 'sensor'
                then ('noisy', noise.since, 'It scatters over four times as much as usual')
            else ('ok', null, null)
        end as diagnosis
    from {{ ref('udm_tags') }} as tags
    inner join {{ ref('ads_feed_health') }} as feeds
        on tags.furnace = feeds.furnace and tags.feed = feeds.feed
    left join clocks on tags.furnace = clocks.furnace
    left join readings on tags.tag_id = readings.tag_id
    left join noise on tags.tag_id = noise.tag_id
    left join faults on tags.tag_id = faults.tag_id
    left join rejections
        on
            tags.furnace = rejections.furnace
            and tags.feed = rejections.feed
            and tags.tag = rejections.tag
)

select
    furnace,
    feed,
    tag,
    diagnosis[1] as status,
    diagnosis[2] as since,
    diagnosis[3] as detail
from diagnoses
