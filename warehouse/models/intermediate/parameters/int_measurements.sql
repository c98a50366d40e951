-- Each tag-hour appears once for each `basis`: in hindsight, as known at the hour's end, and as
-- measured within the hour. The six hours of lookback are the burden's descent time.
with tags as (
    select
        *,
        parameter similar to '(ore|coke)_.*|.*water.*' as is_per_component
    from {{ ref('udm_tags') }}
    where parameter is not null
),

readings as (
    select
        hourly.furnace,
        hourly.tag_id,
        hourly.hour_end,
        hourly.value,
        hourly.spread,
        hourly.pace,
        unnest(
            if(
                hourly.coverage > 0 or tags.is_material_assay,
                ['hindsight', 'measured'],
                ['hindsight']
            )
        ) as basis
    from {{ ref('dwd_tag_hourly') }} as hourly
    inner join tags on hourly.tag_id = tags.tag_id
    union all
    select
        furnace,
        tag_id,
        hour_end,
        value,
        spread,
        pace,
        'known' as basis
    from {{ ref('dwd_known_hourly') }}
)

select
    readings.*,
    tags.parameter,
    tags.material,
    tags.circuit,
    tags.is_amount,
    tags.is_per_component
from readings
{{ join_scope('readings.hour_end', lookback_days=0.25) }}
inner join tags on readings.tag_id = tags.tag_id
where readings.value is not null
