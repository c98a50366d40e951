select
    events.furnace,
    events.kind,
    count(*) as events,
    count(reviews.action) as reviewed,
    count(*) filter (reviews.action = 'confirm') as confirmed,
    count(*) filter (reviews.action = 'rename') as renamed,
    count(*) filter (reviews.action = 'dismiss') as dismissed,
    confirmed / nullif(reviewed, 0) as confirmed_share
from {{ ref('ads_events') }} as events
left join {{ ref('ads_event_reviews') }} as reviews
    using (furnace, kind, subject, started_at, detected_at)
group by events.furnace, events.kind
