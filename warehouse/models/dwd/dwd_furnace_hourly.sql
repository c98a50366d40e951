with hours as (
    select distinct
        furnace,
        hour_ms,
        {{ ms_to_timestamp('hour_ms') }} as hour_end,
        -- An hour belongs to the shift that contains its midpoint.
        timezone(plant.timezone, {{ ms_to_timestamp('hour_ms - 1800000') }}) as local_midpoint,
        plant.timezone as zone
    from {{ ref('int_feed_hours') }}
    cross join {{ ref('udm_plant') }} as plant
),

-- An open stoppage ends in the far future, at 2^50 ms.
stoppages as (
    select
        furnace,
        epoch_ms(started_at) as from_ms,
        max(coalesce({{ ceil_to_hour_ms('epoch_ms(ended_at)') }}, 1::bigint << 50)) over (
            partition by furnace order by started_at
        ) as last_hour_ms
    from {{ ref('dwd_stoppages') }}
),

dates as (
    select distinct unnest([local_midpoint::date - 1, local_midpoint::date]) as date from hours
),

shifts as (
    select
        dates.date + to_minutes(shifts.start_minute) as local_start,
        dates.date + to_minutes(shifts.start_minute + shifts.minutes) as local_end,
        dates.date - (shifts.start_minute < shifts.day_start_minute)::int as day,
        shifts.shift
    from dates
    cross join {{ source('settings', 'shifts') }} as shifts
)

select
    hours.furnace,
    hours.hour_end,
    coalesce(hours.hour_ms <= stoppages.last_hour_ms, false) as stopped,
    if(stopped, null, greatest(
        {{ ms_to_timestamp('stoppages.last_hour_ms + ' ~ hours_to_ms(1)) }},
        min(hours.hour_end) over (partition by hours.furnace)
    )) as running_since,
    shifts.day,
    shifts.shift,
    {{ localize_timestamp('hours.zone', 'shifts.local_start') }} as shift_start,
    {{ localize_timestamp('hours.zone', 'shifts.local_end') }} as shift_end
from hours
asof left join stoppages on hours.furnace = stoppages.furnace and hours.hour_ms > stoppages.from_ms
asof left join shifts on hours.local_midpoint >= shifts.local_start
order by hours.furnace, hours.hour_end
