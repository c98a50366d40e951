{#- One day of 441 tags at 1 Hz is 635,000 raw rows, and so fills a batch. -#}
{%- set batch_rows = 600000 -%}
{%- set overhead_rows_per_day = 500 -%}

with changed_days as (
    select
        *,
        coalesce(sum(raw_row_count + {{ overhead_rows_per_day }}) over (
            partition by layout order by day_ms, day_id
            rows between unbounded preceding and 1 preceding
        ), 0) // {{ batch_rows }} as batch_index
    from {{ ref('int_days') }}
    where signature is not null and (is_changed or getvariable('is_full_rebuild'))
)

select
    md5(string_agg(distinct days.day_id || days.signature order by days.day_id || days.signature))
        as batch_id,
    days.layout,
    days.batch_index,
    list(distinct days.day_id) as day_ids,
    list(distinct partitions.path order by partitions.path) as paths,
    [getvariable('kept_directory') || 'raw/' || path for path in paths] as files
from changed_days as days
inner join {{ ref('int_partitions') }} as partitions on days.day_id = partitions.day_id
group by days.layout, days.batch_index
