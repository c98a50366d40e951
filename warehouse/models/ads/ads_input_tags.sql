select
    known.furnace,
    tags.feed,
    tags.tag,
    known.hour_end,
    known.value,
    known.age_h
from {{ ref('dwd_known_hourly') }} as known
inner join {{ ref('udm_tags') }} as tags on known.tag_id = tags.tag_id
