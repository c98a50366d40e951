{#- A row of parameters costs as much memory as a row of each of `min_tag_count` tags. -#}
{%- set window_rows = var('window_rows', 600000) -%}
{%- set min_tag_count = 60 -%}

with tag_counts as (
    select
        furnace,
        count(*) as tag_count
    from {{ ref('udm_tags') }}
    group by all
),

days as (
    select distinct
        furnace,
        days.day_ms,
        24 * greatest(tag_counts.tag_count, {{ min_tag_count }}) as row_count
    from {{ ref('int_days') }} as days
    inner join {{ ref('int_changes') }} as changes using (furnace)
    left join tag_counts using (furnace)
    where getvariable('is_full_rebuild') or days.day_ms >= changes.changed_ms
),

numbered as (
    select
        *,
        (sum(row_count) over (order by furnace, day_ms) - 1) // {{ window_rows }} as window_index
    from days
),

spans as (
    select
        window_index,
        furnace,
        if(row_number() over by_time > 1, min(day_ms), null) as start_ms,
        lead(min(day_ms)) over by_time as end_ms
    from numbered
    group by window_index, furnace
    window by_time as (partition by furnace order by window_index)
)

select
    window_index::bigint as window_index,
    map(list(furnace), list({ 'start_ms': start_ms, 'end_ms': end_ms })) as spans
from spans
group by window_index
