with hours as not materialized (
    select
        hours.*,
        epoch_ms(hours.hour_end) as hour_ms,
        hour_ms > scope.write_ms as is_in_scope
    from {{ ref('int_sensor_hourly') }} as hours
    {{ join_scope('hours.hour_end', lookback_days=8) }}
),

compared as materialized (
    select
        hours.furnace,
        hours.tag_id,
        hours.hour_ms,
        hours.is_in_scope,
        hours.constant_value,
        -- The prior of `flatline_rate`. It falls below 0.1 after two hours of variation for a fast
        -- sensor, and after a day for a slow one.
        if(tags.period_ms <= 600000, 0.2, 3) as prior_count,
        if(
            hours.hour_ms - lag(hours.hour_ms) over by_time <= {{ hours_to_ms(24) }},
            lag(hours.constant_value) over by_time, null
        ) as previous_value,
        coalesce(
            hours.constant_value = previous_value
            or hours.constant_value is not null and tags.period_ms <= 600000
            and hours.coverage > 0.9,
            false
        ) as is_flat,
        hours.known_value is not null and hours.constant_value is null
        or hours.constant_value <> previous_value as has_changed
    from hours
    inner join {{ ref('udm_tags') }} as tags on hours.tag_id = tags.tag_id
    where
        hours.tag_id in (
            select constant.tag_id from hours as constant
            where constant.is_in_scope and constant.constant_value is not null
        )
    window by_time as (partition by hours.tag_id order by hours.hour_ms)
),

-- Only tags with a flat hour in scope need the statistics of the previous week.
flagged as (
    select
        *,
        is_flat and not lag(is_flat, 1, false) over (partition by tag_id order by hour_ms)
            as is_flatline_start
    from compared
    where tag_id in (
        select flat.tag_id from compared as flat
        where flat.is_in_scope and flat.is_flat
    )
)

select
    furnace,
    tag_id,
    {{ ms_to_timestamp('hour_ms') }} as hour_end,
    constant_value,
    max(if(has_changed, hour_ms, null)) over previous_week as last_change_ms,
    (sum(is_flatline_start::int) over previous_week + prior_count)
    / (sum((not is_flat)::int) over previous_week + 2 * prior_count) as flatline_rate
from flagged
window
    previous_week as (
        partition by tag_id order by hour_ms
        range between if(is_flat and is_in_scope, {{ 168 * 3600000 }}, 1) preceding -- noqa: PRS
        and 1 preceding
    )
qualify is_flat
