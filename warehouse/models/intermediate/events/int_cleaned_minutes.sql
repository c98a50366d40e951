with minutes as (
    select
        *,
        -- Trimming the extremes removes a spike without waiting for later samples.
        if(
            valid_count > 3,
            (value_sum - min_value - max_value) / (valid_count - 2),
            value_sum / valid_count
        ) as reading
    from {{ ref('int_sensor_minutes') }}
    where valid_count > 0 and min_value >= file_min and max_value <= file_max
),

-- Files can overlap, or split a minute between them. A later file wins unless it has fewer samples.
deduplicated as (
    select
        tag_id,
        minute_ms,
        arg_max({ 'reading': reading, 'known_ms': known_ms }, (sample_count, precedence)) as chosen
    from minutes
    group by tag_id, minute_ms
)

select
    minutes.tag_id,
    {{ ms_to_timestamp('minutes.minute_ms') }} as sampled_at,
    {{ ms_to_timestamp(
        'greatest(minutes.minute_ms, coalesce(chosen.known_ms, minutes.minute_ms + tags.delay_ms))'
    ) }} as known_at,
    minutes.chosen.reading * tags.unit_factor + tags.unit_offset as value
from deduplicated as minutes
inner join {{ ref('udm_tags') }} as tags on minutes.tag_id = tags.tag_id
