-- depends_on: {{ ref('int_changes') }}
{%- set max_support_ms = hours_to_ms(6) %}

with runs as materialized (select * from {{ ref('int_sensor_spike_flags') }}),

-- (x1, y1) and (x2, y2) bound the gap. (x0, y0) and (x3, y3) are the cubic's outer support points.
gaps as (
    select
        furnace,
        tag_id,
        period_ms,
        is_paper_method,
        max_gap_ms,
        to_ms as x1,
        last_reading as y1,
        lead(from_ms) over by_time + period_ms as x2,
        lead(first_reading) over by_time as y2,
        if(
            to_ms - from_ms > period_ms, (from_ms + period_ms + to_ms) / 2, lag(to_ms) over by_time
        ) as x0,
        if(to_ms - from_ms > period_ms, mean, lag(last_reading) over by_time) as y0,
        if(
            lead(to_ms) over by_time > x2,
            (x2 + lead(to_ms) over by_time) / 2, lead(from_ms, 2) over by_time + period_ms
        ) as x3,
        if(
            lead(to_ms) over by_time > x2,
            lead(mean) over by_time,
            lead(first_reading, 2) over by_time
        ) as y3,
        -- Single samples at an equal spacing are a tag that is logged more slowly than its feed.
        to_ms - from_ms = period_ms and lead(to_ms) over by_time = x2
        and x2 - x1 <= {{ hours_to_ms(1) }} and x2 - x1 in (x1 - x0, x3 - x2) as is_tag_period
    from runs
    where state in ('good', 'kept') and not is_change_only
    window by_time as (partition by tag_id order by to_ms, sampled_ms)
    qualify x2 - x1 - period_ms between 1 and max_gap_ms
),

hours as (
    select
        furnace,
        epoch_ms(hour_end) as hour_ms,
        epoch_ms(running_since) - {{ hours_to_ms(1) }} as running_since_ms
    from {{ ref('dwd_furnace_hourly') }}
),

missing_samples as (
    select
        gaps.*,
        coalesce(
            x1 - x0 between 1 and {{ max_support_ms }}
            and x3 - x2 between 1 and {{ max_support_ms }},
            false
        ) as has_outer_points,
        unnest(range(x1 + period_ms, x2, period_ms)) as x
    from gaps
    asof inner join hours
        on gaps.furnace = hours.furnace and {{ ceil_to_hour_ms('gaps.x2') }} >= hours.hour_ms
    where hours.running_since_ms < gaps.x1 and (gaps.is_paper_method or is_tag_period is not true)
),

interpolated as (
    select
        *,
        y1 + (y2 - y1) * (x - x1) / (x2 - x1) as linear_value,
        if(
            has_outer_points,
            y0 * ((x - x1) / (x0 - x1)) * ((x - x2) / (x0 - x2)) * ((x - x3) / (x0 - x3))
            + y1 * ((x - x0) / (x1 - x0)) * ((x - x2) / (x1 - x2)) * ((x - x3) / (x1 - x3))
            + y2 * ((x - x0) / (x2 - x0)) * ((x - x1) / (x2 - x1)) * ((x - x3) / (x2 - x3))
            + y3 * ((x - x0) / (x3 - x0)) * ((x - x1) / (x3 - x1)) * ((x - x2) / (x3 - x2)),
            linear_value
        ) as lagrange_value
    from missing_samples
),

rejected as (
    select * from runs
    where state in ('spike', 'limit')
),

held as (
    select
        furnace,
        tag_id,
        last_reading,
        to_ms,
        least(
            lead(from_ms) over (partition by tag_id order by to_ms, sampled_ms), to_ms + max_hold_ms
        ) as until_ms,
        state
    from runs
    where max_hold_ms > 0
    qualify is_change_only and state = 'good' and until_ms > to_ms
),

held_hours as (
    select
        *,
        unnest(generate_series(
            {{ ceil_to_hour_ms('to_ms + 1') }}, {{ ceil_to_hour_ms('until_ms') }}, 3600000
        )) as hour_ms
    from held
),

imputations as (
    select
        coalesce(rejected.furnace, fills.furnace) as furnace,
        coalesce(rejected.tag_id, fills.tag_id) as tag_id,
        coalesce(rejected.sampled_ms, fills.x) as sampled_ms,
        coalesce(rejected.period_ms, fills.period_ms) as length_ms,
        rejected.mean as raw_value,
        case
            when fills.x is null then null
            when rejected.state is not null then fills.linear_value
            when fills.is_paper_method then fills.lagrange_value
            else
                least(
                    greatest(fills.lagrange_value, least(fills.y1, fills.y2)),
                    greatest(fills.y1, fills.y2)
                )
        end as value,
        coalesce(rejected.state, 'gap') as rule
    from rejected
    full join interpolated as fills on rejected.tag_id = fills.tag_id and rejected.to_ms = fills.x
    union all
    select
        furnace,
        tag_id,
        sampled_ms,
        period_ms,
        mean as raw_value,
        mean as value,
        'kept' as rule
    from runs
    where state = 'kept'
    union all
    select
        held_hours.furnace,
        held_hours.tag_id,
        least(held_hours.until_ms, held_hours.hour_ms) as sampled_ms,
        sampled_ms - greatest(held_hours.to_ms, held_hours.hour_ms - {{ hours_to_ms(1) }})
            as length_ms,
        held_hours.last_reading as raw_value,
        held_hours.last_reading as value,
        'held' as rule
    from held_hours
    inner join hours on held_hours.furnace = hours.furnace and held_hours.hour_ms = hours.hour_ms
)

select
    *,
    {{ ms_to_timestamp(ceil_to_hour_ms('sampled_ms')) }} as hour_end
from imputations
