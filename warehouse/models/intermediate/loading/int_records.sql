-- depends_on: {{ ref('int_days') }} {{ ref('int_batches') }}
select
    partitions.day_id,
    partitions.furnace,
    partitions.feed,
    partitions.file,
    tags.tag_id,
    records.sampled_ms,
    records.keys,
    records.tap,
    records.repeat_index,
    records.reading * coalesce(tags.unit_factor, 1) + coalesce(tags.unit_offset, 0) as value,
    coalesce(records.reading < tags.file_min or records.reading > tags.file_max, false)
        as is_beyond_limits,
    greatest(records.sampled_ms, coalesce(records.known_ms, records.sampled_ms + tags.delay_ms))
        as known_ms
from {{ ref('int_raw_records') }} as records
inner join {{ ref('int_partitions') }} as partitions on records.path = partitions.path
left join {{ ref('udm_tags') }} as tags
    on
        partitions.furnace = tags.furnace
        and partitions.feed = tags.feed
        and records.tag = tags.folded
where
    partitions.day_id in (select unnest(getvariable('batch').day_ids))
    and (tags.tag_id is not null or partitions.kind = 'stoppages')
qualify
    rank() over (
        partition by partitions.day_id, tags.tag_id, records.sampled_ms, records.keys
        order by {{ compute_precedence('records', 'partitions') }} desc
    ) = 1
