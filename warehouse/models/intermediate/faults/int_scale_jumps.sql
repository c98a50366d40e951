{%- set reference_ms = 720 * 3600000 -%}
{%- set exact_step_parameters = "'(oxygen|steam|top_gas)_.*|coal_injection|.*water_flow'" -%}
{%- set blast_parameters = "('blast_volume', 'hot_blast_pressure', 'cold_blast_pressure')" -%}

with runs as not materialized (
    select
        runs.*,
        runs.hour_ms > scope.write_ms - {{ hours_to_ms(1) }} as is_recent
    from {{ ref('int_sensor_runs') }} as runs
    {{ join_scope('runs.hour_ms', lookback_days=31) }}
    where runs.state in ('good', 'limit')
),

extremes as (
    select
        tag_id,
        min(last_reading) as low,
        max(last_reading) as high,
        min(last_reading) filter (is_recent) as recent_low,
        max(last_reading) filter (is_recent) as recent_high
    from runs
    group by all
),

-- The rolling quantiles are slow, so skip the tags whose range is too narrow for any factor.
wide_tags as (
    select
        tags.*,
        coalesce(tags.parameter in {{ blast_parameters }}, false) as is_blast
    from {{ ref('udm_tags') }} as tags
    inner join extremes using (tag_id)
    where
        is_blast or recent_high > unit_offset and (
            6 * (recent_low - unit_offset) < high - unit_offset
            or recent_high - unit_offset > 6 * (low - unit_offset)
        )
),

-- `level` is the hour's last reading, so a jump within the hour has its full size. It includes
-- readings below the tag's `min`, which stoppage detection also reads.
hours as (
    select
        runs.furnace,
        runs.tag_id,
        runs.hour_ms,
        runs.is_recent,
        tags.is_blast,
        arg_max(runs.last_reading - tags.unit_offset, (runs.to_ms, runs.sampled_ms)) as level
    from runs
    inner join wide_tags as tags on runs.tag_id = tags.tag_id
    where runs.state = 'good' or runs.mean < tags.file_min * tags.unit_factor + tags.unit_offset
    group by all
),

-- The frame is empty for an hour that needs no reference.
referenced as (
    select
        *,
        quantile_cont(level, [0.35, 0.5, 0.65]) over previous_month as q,
        count(*) over previous_month as reference_count,
        if(
            hour_ms - lag(hour_ms) over by_time <= {{ hours_to_ms(24) }},
            lag(level) over by_time, null
        ) as previous_level
    from hours
    window
        by_time as (partition by tag_id order by hour_ms),
        previous_month as (
            partition by tag_id order by hour_ms
            range between if(is_recent, {{ reference_ms }}, 1) preceding -- noqa: PRS
            and 1 preceding
        )
),

-- `factor` is the unit factor that explains the level to within 20%, or 60% for a factor of 1000 or
-- more. 10 applies only to pressures, because a temperature or an H2 content can really rise so.
matched as (
    select
        referenced.*,
        tags.parameter,
        q[2] as reference,
        if(reference > 0, level / reference, null) as ratio,
        [100, 1000, 10000, 1000000]::double[]
        || if(tags.unit = 'kPa', [10], [])
        || if(coalesce('/' in tags.unit, true), [60, 3600], []) as unit_factors,
        [
            f for f in if(ratio > 1, unit_factors, [1 / f for f in unit_factors])
            if ratio > 0 and greatest(ratio / f, f / ratio) < if(f > 0.0011 and f < 900, 1.2, 1.6)
        ][1] as factor,
        reference_count >= 3 and q[1] > 0.9 * reference and q[3] < 1.1 * reference as is_steady,
        -- A rise from a level that no furnace has is a correction of the unit.
        factor < 1 or reference + tags.unit_offset >= coalesce(ranges.typical_low, 0)
            as is_departure,
        previous_level between 0.75 * reference and 1.25 * reference
        and level between 0.95 * factor * previous_level and 1.05 * factor * previous_level
            as is_exact_step
    from referenced
    inner join {{ ref('udm_tags') }} as tags using (tag_id)
    left join {{ source('settings', 'tags') }} as ranges
        on tags.feed = ranges.feed and tags.tag = ranges.tag
    where is_recent
),

blast as (
    select
        furnace,
        hour_ms,
        bool_or(ratio between 0.75 and 1.25) as is_blast_normal,
        bool_or(ratio < 0.4 and factor is null)
        or count(distinct parameter = 'blast_volume') filter (ratio < 0.4) = 2 as is_blast_off
    from matched
    where is_blast
    group by all
),

-- A stoppage or a closed valve can also give a hundredth of the usual level. So a fall counts only
-- if the blast is not off, and either another blast tag is normal or the step is exact. A flow that
-- can be shut off, a gas analysis and a tag with no parameter always need an exact step.
flagged as (
    select
        matched.*,
        coalesce(
            factor is not null and is_steady and is_departure and (
                factor > 1 or is_blast_off is not true and (
                    is_exact_step
                    or is_blast_normal
                    and parameter not similar to {{ exact_step_parameters }}
                )
            ),
            false
        ) as is_jump
    from matched
    left join blast using (furnace, hour_ms)
)

select
    furnace,
    tag_id,
    hour_ms,
    {{ ms_to_timestamp('hour_ms') }} as hour_end,
    reference,
    factor
from flagged
qualify is_jump and not coalesce(
    lag(if(is_jump, hour_ms, null)) over (partition by tag_id order by hour_ms)
    = hour_ms - {{ hours_to_ms(1) }},
    false
)
