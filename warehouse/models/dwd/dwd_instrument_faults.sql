{%- set min_missing_hours = 3 -%}

with sensor_days as not materialized (
    select days.* from {{ ref('int_tag_days') }} as days
    semi join {{ ref('udm_tags') }} as tags on days.tag_id = tags.tag_id and tags.kind = 'sensor'
),

bad_hours as (
    select
        tag_id,
        unnest(failed_hours).hour_end as hour_end,
        unnest(failed_hours).kind as kind
    from sensor_days
),

-- Consecutive hours have the same `run_id`.
hourly_faults as (
    select
        tag_id,
        kind,
        min(hour_ms) - {{ hours_to_ms(1) }} as started_ms,
        started_ms + {{ hours_to_ms(1) }} * if(kind = 'implausible', 1, {{ min_missing_hours }})
            as detected_ms,
        max(hour_ms) as last_ms
    from (
        select
            *,
            epoch_ms(hour_end) as hour_ms,
            hour_ms // 3600000 - row_number() over (partition by tag_id, kind order by hour_end)
                as run_id
        from bad_hours
    )
    group by tag_id, kind, run_id
    having detected_ms <= last_ms
    union all
    select
        tag_id,
        'stuck' as kind,
        epoch_ms(since) - {{ hours_to_ms(1) }} as started_ms,
        epoch_ms(detected_at) as detected_ms,
        epoch_ms(max(hour_end)) as last_ms
    from {{ ref('int_stuck_hours') }} as stuck
    -- int_freezes has the same fault to the minute.
    anti join {{ ref('int_freezes') }} as freezes
        on
            stuck.tag_id = freezes.tag_id and epoch_ms(stuck.since) > freezes.started_ms
            and (epoch_ms(stuck.since) <= freezes.ended_ms) is not false
    group by all
),

last_valid_hours as (
    select
        tag_id,
        epoch_ms(max(last_usable_running)) as last_valid_ms
    from sensor_days
    group by all
),

faults as (
    select
        tag_id,
        kind,
        started_ms,
        detected_ms,
        -- A fault lasts until the sensor has a value again, or has another fault.
        if(
            last_valid_ms > last_ms or started_ms < max(started_ms) over (partition by tag_id),
            last_ms, null
        ) as ended_ms
    from hourly_faults
    left join last_valid_hours using (tag_id)
    union all by name
    select
        * exclude (furnace),
        'stuck' as kind
    from {{ ref('int_freezes') }}
    union all by name
    select
        tag_id,
        'scale_jump' as kind,
        first_hour_ms - {{ hours_to_ms(1) }} as started_ms,
        first_hour_ms as detected_ms,
        if(last_hour_ms <= last_closed_ms, last_hour_ms, null) as ended_ms,
        factor
    from {{ ref('int_scale_faults') }}
    inner join {{ ref('int_last_closed_hours') }} using (furnace)
    where first_hour_ms <= last_closed_ms
)

select
    tags.furnace,
    tags.feed,
    tags.tag,
    faults.kind,
    {{ ms_to_timestamp('started_ms') }} as started_at,
    {{ ms_to_timestamp('detected_ms') }} as detected_at,
    {{ ms_to_timestamp('ended_ms') }} as ended_at,
    case faults.kind
        when 'stuck' then 'Its value does not change, and counts as missing'
        when 'implausible' then 'The gas analysis is implausible, and counts as missing'
        when 'beyond_limits' then 'It reads beyond min or max in tags.csv'
        when 'dead' then 'Its feed delivers, but it has no readings'
        else
            'It reads ' || if(factor < 1, '1/' || round(1 / factor)::bigint, factor::bigint::text)
            || ' times its usual level, and counts as missing. Check its unit'
    end as detail,
    tag_id
from faults
inner join {{ ref('udm_tags') }} as tags using (tag_id)
order by tags.furnace, started_at, tags.feed, tags.tag
