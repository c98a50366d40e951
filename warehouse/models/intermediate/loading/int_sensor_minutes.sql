with partitions as (
    select
        *,
        list_position(getvariable('batch').paths, path) as partition_index
    from {{ ref('int_partitions') }}
    where day_id in (select unnest(getvariable('batch').day_ids))
),

listed_tags as (
    select
        partitions.partition_index,
        partitions.day_id,
        partitions.modified_ms,
        partitions.tie_rank,
        partitions.is_change_only,
        tags.folded,
        tags.tag_id,
        tags.period_ms,
        coalesce(tags.file_min, '-inf') as file_min,
        coalesce(tags.file_max, 'inf') as file_max
    from partitions
    inner join {{ ref('udm_tags') }} as tags
        on partitions.furnace = tags.furnace and partitions.feed = tags.feed
)

select
    tags.* exclude (partition_index, folded, modified_ms, tie_rank),
    minutes.* exclude (partition_index, tag, modified_ms),
    {{ compute_precedence('minutes', 'tags') }} as precedence,
    {{ ceil_to_hour_ms('minutes.minute_ms') }} as hour_ms,
    -- Every sample that the period implies is present, valid and within the tag's limits.
    minutes.valid_count = minutes.sample_count
    and minutes.min_value >= tags.file_min and minutes.max_value <= tags.file_max
    and if(
        tags.period_ms < 60000,
        minutes.sample_count * tags.period_ms % 60000 = 0
        and minutes.last_ms - minutes.first_ms >= 60000 - 2 * tags.period_ms,
        tags.period_ms % 60000 = 0
    ) as is_complete
from {{ ref('int_raw_sensor_minutes') }} as minutes
inner join listed_tags as tags
    on minutes.partition_index = tags.partition_index and minutes.tag = tags.folded
