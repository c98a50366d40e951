{%- set min_off_ms = 5 * 60000 -%}

-- The runs of the blast flow and pressure tags. Readings far below zero are error codes.
with blast_runs as (
    select
        runs.*,
        if(tags.parameter = 'blast_volume', 50, 20) as idle_level,
        runs.to_ms + coalesce(tags.carry_ms, {{ hours_to_ms(24) }}) as expires_ms
    from {{ ref('int_sensor_runs') }} as runs
    {{ join_scope('runs.hour_ms', lookback_days=373) }}
    inner join {{ ref('udm_tags') }} as tags on runs.tag_id = tags.tag_id
    anti join {{ ref('int_scale_faults') }} as faults
        on
            runs.tag_id = faults.tag_id and runs.hour_ms >= faults.first_hour_ms
            and (runs.hour_ms <= faults.last_hour_ms) is not false
    where
        tags.parameter in ('blast_volume', 'hot_blast_pressure', 'cold_blast_pressure')
        and runs.state in ('good', 'limit') and runs.min_value > -idle_level
),

-- A change-only feed has no rows while the blast stays off, so its last reading is extended.
held as (
    select
        blast_runs.*,
        least(
            lead(from_ms) over (partition by tag_id order by from_ms), expires_ms, last_closed_ms
        ) as until_ms
    from blast_runs
    inner join {{ ref('int_last_closed_hours') }} using (furnace)
    qualify is_change_only and until_ms > to_ms
),

runs as (
    from blast_runs
    union all by name
    select
        * exclude (hour_ms, from_ms, to_ms, mean, min_value, variance),
        unnest(generate_series(
            {{ ceil_to_hour_ms('to_ms + 1') }}, {{ ceil_to_hour_ms('until_ms') }}, 3600000
        )) as hour_ms,
        to_ms as from_ms,
        until_ms as to_ms,
        last_reading as mean,
        last_reading as min_value,
        0 as variance
    from held
),

tag_hours as (
    select
        furnace,
        tag_id,
        hour_ms,
        idle_level,
        min(min_value) as hour_min,
        avg(mean) filter (state = 'good') as level,
        sum(length_ms) as covered_ms,
        weighted_avg(mean, length_ms) as hour_mean,
        weighted_avg(variance + mean ** 2, length_ms) - hour_mean ** 2 as hour_variance,
        covered_ms >= 0.9 * 3600000 or bool_or(is_change_only) as is_complete
    from (
        select
            *,
            least(to_ms, hour_ms) - greatest(from_ms, hour_ms - {{ hours_to_ms(1) }}) as length_ms
        from runs
    )
    group by furnace, tag_id, hour_ms, idle_level
),

-- `off_level` is 40% of the tag's upper quartile over a year. With a shorter window, a long
-- stoppage would become the usual level. Cantelli's inequality bounds the time below it: less than
-- `min_off_ms` is a signal dropout.
flagged as (
    select
        *,
        greatest(idle_level, 0.4 * quantile_cont(level, 0.75) over (
            partition by tag_id order by hour_ms range {{ 8760 * 3600000 }} preceding
        )) as off_level,
        hour_min < off_level and {{ min_off_ms }} <= covered_ms * if(
            hour_mean > off_level, hour_variance / (hour_variance + (hour_mean - off_level) ** 2), 1
        ) as is_off
    from tag_hours
)

-- `stopped` needs a majority of blast tags below `off_level`, so one failed sensor cannot flag a
-- stoppage.
select
    furnace,
    hour_ms,
    {{ ms_to_timestamp('hour_ms') }} as hour_end,
    hour_ms <= any_value(last_closed_ms) as is_closed,
    count_if(is_off) > count_if(is_complete and not is_off) as stopped,
    not stopped and bool_or(is_complete and not is_off) as is_blowing
from flagged
inner join {{ ref('int_last_closed_hours') }} using (furnace)
group by furnace, hour_ms
