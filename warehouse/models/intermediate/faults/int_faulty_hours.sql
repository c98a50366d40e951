with hours as (
    select
        furnace,
        hour_end,
        stopped,
        epoch_ms(hour_end) as hour_ms
    from {{ ref('dwd_furnace_hourly') }}
),

faulty_hours as (
    select
        faults.furnace,
        faults.tag_id,
        hours.hour_end,
        1 as priority,
        'scale_jump' as kind,
        true as is_known
    from {{ ref('int_scale_faults') }} as faults
    inner join hours
        on
            faults.furnace = hours.furnace and faults.first_hour_ms <= hours.hour_ms
            and (faults.last_hour_ms >= hours.hour_ms) is not false
    union all by name
    select
        *,
        2 as priority,
        'implausible' as kind,
        true as is_known
    from {{ ref('int_implausible_gas_hours') }}
    union all by name
    select
        furnace,
        tag_id,
        hour_end,
        3 as priority,
        'stuck' as kind,
        hour_end >= detected_at as is_known
    from {{ ref('int_stuck_hours') }}
    union all by name
    -- An hour is unusable if the sensor is frozen at its end, or for half of it.
    select
        furnace,
        freezes.tag_id,
        hours.hour_end,
        3 as priority,
        'stuck' as kind,
        true as is_known
    from (
        select
            *,
            unnest(generate_series(
                {{ ceil_to_hour_ms('detected_ms') }},
                {{ ceil_to_hour_ms('coalesce(ended_ms, last_closed_ms)') }},
                3600000
            )) as hour_ms
        from {{ ref('int_freezes') }}
        inner join {{ ref('int_last_closed_hours') }} using (furnace)
    ) as freezes
    inner join hours using (furnace, hour_ms)
    where
        not hours.stopped and (
            freezes.ended_ms >= hour_ms
            or freezes.ended_ms - greatest(freezes.started_ms, hour_ms - {{ hours_to_ms(1) }})
            >= 1800000
        ) is not false
)

select
    furnace,
    tag_id,
    hour_end,
    arg_min(kind, priority) as kind,
    bool_or(is_known) as is_known
from faulty_hours
group by all
