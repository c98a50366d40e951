with blast as (select * from {{ ref('int_blast_off_hourly') }}),

-- A log entry with no end lasts until the first hour in which the blast is on again.
logged as (
    select distinct
        entries.furnace,
        entries.sampled_ms as from_ms,
        coalesce(entries.value::bigint, resumed.hour_ms - {{ hours_to_ms(1) }}) as to_ms
    from {{ ref('int_records') }} as entries
    asof left join (
        select * from blast
        where is_blowing
    ) as resumed
        on
            entries.furnace = resumed.furnace
            and entries.sampled_ms + {{ hours_to_ms(1) }} < resumed.hour_ms
    where entries.tag_id is null
),

-- Consecutive stopped hours have the same `stoppage_id`.
detected as (
    select
        blast.furnace,
        blast.hour_ms,
        blast.hour_ms // 3600000
        - row_number() over (partition by blast.furnace order by blast.hour_ms) as stoppage_id
    from blast
    anti join logged
        on
            blast.furnace = logged.furnace
            and blast.hour_ms > logged.from_ms
            and blast.hour_ms - {{ hours_to_ms(1) }} < coalesce(logged.to_ms, blast.hour_ms)
    where blast.stopped and blast.is_closed
)

select
    furnace,
    {{ ms_to_timestamp('from_ms') }} as started_at,
    {{ ms_to_timestamp('to_ms') }} as ended_at,
    'log' as source
from logged
union all
select
    furnace,
    {{ ms_to_timestamp('min(hour_ms) - ' ~ hours_to_ms(1)) }} as started_at,
    {{ ms_to_timestamp('max(hour_ms)') }} as ended_at,
    'detected' as source
from detected
group by furnace, stoppage_id
