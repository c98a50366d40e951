-- A signal that holds its value repeatedly, as an analyser does while it purges, is not faulty.
-- int_stuck_hours still detects a long freeze of it.
with onsets as (
    select * from {{ ref('int_freeze_onsets') }}
    qualify count(*) over (
        partition by tag_id order by detected_ms range {{ 24 * 3600000 }} preceding
    ) <= 3
),

stopped_hours as (
    select
        furnace,
        hour_end
    from {{ ref('dwd_furnace_hourly') }}
    where stopped
    union all
    select
        furnace,
        hour_end
    from {{ ref('int_blast_off_hourly') }}
    where stopped and not is_closed
),

changing_hours as (
    select * from {{ ref('int_sensor_minute_masks') }}
    semi join onsets using (tag_id)
    where changing_mask <> 0
),

recoveries as (
    select
        onsets.*,
        if(onsets.later_changing_mask <> 0, onsets.hour_ms, later.hour_ms) as recovery_hour_ms,
        coalesce(nullif(onsets.later_changing_mask, 0), later.changing_mask) as recovery_mask
    from onsets
    anti join stopped_hours using (furnace, hour_end)
    asof left join changing_hours as later
        on onsets.tag_id = later.tag_id and onsets.hour_ms < later.hour_ms
)

select
    furnace,
    tag_id,
    started_ms,
    detected_ms,
    -- The mask's highest bit is its earliest minute.
    recovery_hour_ms - 60000 * len(bin(recovery_mask)) as ended_ms
from recoveries
