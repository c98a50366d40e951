{#- Clear the stored signature of each changed day. finish_build stores the new one. -#}
{{ config(post_hook="
    insert into private.build_state.days
    select day_id, furnace, day_ms, null from {{ this }}
    where is_changed and day_id not in (select day_id from private.build_state.days);
    update private.build_state.days set signature = null
    where day_id in (select day_id from {{ this }} where is_changed)
") }}

{%- set rebuild = var('rebuild', {}) %}

with current_days as (
    select
        partitions.day_id,
        partitions.furnace,
        partitions.feed,
        partitions.layout,
        epoch_ms(timezone(plant.timezone, partitions.day::timestamp)) as day_ms,
        max(partitions.last_ms) as last_ms,
        {%- if rebuild %}
            partitions.day between date '{{ rebuild.first_day }}' and date '{{ rebuild.last_day }}'
            and '{{ (rebuild.furnace or "") | replace("'", "''") }}' in ('', partitions.furnace)
        {%- else %}
            false
        {%- endif %} as is_rebuild_requested,
        sum(partitions.sample_count / greatest(1, 60000 / feeds.period_ms))::bigint
            as raw_row_count,
        md5('{{ hash_incremental_models() }}' || feeds.signature || string_agg(
            concat(partitions.path, partitions.is_change_only, partitions.modified_ms),
            ',' order by partitions.tie_rank
        )) as signature
    from {{ ref('int_partitions') }} as partitions
    inner join {{ source('settings', 'feeds') }} as feeds
        on partitions.furnace = feeds.furnace and partitions.feed = feeds.feed
    cross join {{ ref('udm_plant') }} as plant
    group by
        partitions.day_id, partitions.furnace, partitions.feed, partitions.layout, partitions.day,
        day_ms, feeds.signature
)

select
    coalesce(current_days.day_id, built.day_id) as day_id,
    coalesce(current_days.furnace, built.furnace) as furnace,
    current_days.feed,
    current_days.layout,
    coalesce(current_days.day_ms, built.day_ms) as day_ms,
    current_days.last_ms,
    current_days.raw_row_count,
    current_days.signature,
    coalesce(current_days.signature <> built.signature or current_days.is_rebuild_requested, true)
        as is_changed
from current_days
full join private.build_state.days as built on current_days.day_id = built.day_id
