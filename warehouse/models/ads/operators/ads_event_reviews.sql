-- Late data can move an event's times, so a review applies to each event that it overlaps.
select
    events.furnace,
    events.kind,
    events.subject,
    events.started_at,
    events.detected_at,
    records.action,
    records.actual_kind,
    records.author,
    records.recorded_at,
    records.note
from {{ ref('ads_events') }} as events
inner join {{ ref('ads_operator_records') }} as records
    on
        events.furnace = records.furnace
        and events.kind = records.event_kind
        and events.subject = records.event_subject
        and events.started_at <= records.event_last_at
        and coalesce(events.ended_at, 'infinity') >= records.event_started_at
-- Dismissing a warning does not dismiss the critical event that it becomes.
where
    records.action <> 'dismiss' or records.event_severity = 'critical'
    or events.severity = 'warning'
qualify row_number() over (
    partition by events.furnace, events.kind, events.subject, events.started_at, events.detected_at
    order by records.recorded_at desc, records.id desc
) = 1
