{#- A level within this factor of the reference is on the reference's scale. -#}
{%- set same_scale = 3 -%}

-- A long fault becomes the rolling reference, and the return to the first scale then looks like a
-- jump. So only jumps from the scale that the tag had at its first jump count.
with jumps as (
    select * from {{ ref('int_scale_jumps') }}
    qualify
        reference / first_value(reference) over (partition by tag_id order by hour_ms)
        between 1 / {{ same_scale }} and {{ same_scale }}
),

hours as (
    select
        tag_id,
        runs.hour_ms,
        min(runs.min_value - tags.unit_offset) as min_value,
        max(runs.max_value - tags.unit_offset) as max_value
    from {{ ref('int_sensor_runs') }} as runs
    semi join jumps using (tag_id)
    inner join {{ ref('udm_tags') }} as tags using (tag_id)
    where runs.state in ('good', 'limit')
    group by all
),

recoveries as (
    select
        jumps.*,
        min(hours.hour_ms) as recovered_ms
    from jumps
    left join hours
        on
            jumps.tag_id = hours.tag_id and jumps.hour_ms < hours.hour_ms
            and hours.min_value > jumps.reference / {{ same_scale }}
            and hours.max_value < jumps.reference * {{ same_scale }}
    group by all
)

-- A tag with no parameter has no required unit, so its new scale is accepted after a week.
select
    recoveries.furnace,
    tag_id,
    min(recoveries.hour_ms) as first_hour_ms,
    least(
        recoveries.recovered_ms - {{ hours_to_ms(1) }},
        if(tags.parameter is null, first_hour_ms + {{ hours_to_ms(167) }}, null)
    ) as last_hour_ms,
    arg_min(recoveries.factor, recoveries.hour_ms) as factor
from recoveries
inner join {{ ref('udm_tags') }} as tags using (tag_id)
group by recoveries.furnace, tag_id, tags.parameter, recoveries.recovered_ms
