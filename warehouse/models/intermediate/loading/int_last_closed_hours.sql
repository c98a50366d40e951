select
    furnace,
    max(hour_ms) as last_closed_ms
from {{ ref('int_feed_hours') }}
group by all
