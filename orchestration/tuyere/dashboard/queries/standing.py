"""The events and alerts that need attention now, most urgent first."""

from datetime import timedelta

from tuyere.dashboard.queries.events import REVIEWED_EVENTS
from tuyere.dashboard.reader import ALERTS, HOUR, Row, WarehouseReader
from tuyere.steps.alerts.events import is_alert_for, make_alert_key
from tuyere.steps.alerts.log import AlertKey

_MAX_UNACKNOWLEDGED_EVENT_AGE = 8 * HOUR
"""A critical event that has ended stands for this long, unless it is acknowledged."""
_MAX_UNCONFIRMED_EVENT_AGE = timedelta(days=7)
_CRITICAL_ALERT_KINDS = ("alarm", "grade", "run", "silent_furnace")


def query_standing_items(reader: WarehouseReader, states: list[Row]) -> list[Row]:
    """Return `rank, furnace, is_critical, is_acknowledged, at, event, alert` for `states`.

    An event and its alert are one item. An alert of the whole plant has no `furnace`.
    """
    last_hour_ends = {state["furnace"]: state["hour_end"] for state in states}
    since = min(filter(None, last_hour_ends.values()), default=None)
    since = since and since - _MAX_UNCONFIRMED_EVENT_AGE
    events = reader.fetch_all(
        f"""from {REVIEWED_EVENTS}
        where furnace in $1 and coalesce(ended_at > $2::timestamptz, true)""",
        *(list(last_hour_ends), since),
    )
    alerts = reader.fetch_all(
        f"""from {ALERTS} where coalesce(furnace in $1, true) and state = 'raised'
        and (is_firing or kind = 'event' and cleared_at > $2::timestamptz) order by id""",
        *(list(last_hour_ends), since),
    )
    items, matched_ids = [], set()
    for event in events:
        alert = find_event_alert(event, alerts)
        matched_ids.add(alert and alert["id"])
        is_acknowledged = bool(alert["acknowledged_by"] if alert else event["review"])
        now = last_hour_ends[event["furnace"]] or event["detected_at"]
        if _is_standing(event, alert, now - (event["ended_at"] or now)):
            is_dismissed = event["review"] and event["review"]["action"] == "dismiss"
            is_critical = event["severity"] == "critical" and not is_dismissed
            items.append(_make_item(event, alert, is_critical, is_acknowledged))
    for alert in alerts:
        if alert["is_firing"] and alert["id"] not in matched_ids:
            is_critical = alert["kind"] in _CRITICAL_ALERT_KINDS or alert["severity"] == "critical"
            items.append(_make_item(None, alert, is_critical, bool(alert["acknowledged_by"])))
    items.sort(key=_get_sort_key)
    return [item | {"rank": rank} for rank, item in enumerate(items, 1)]


def find_event_alert(event: Row, alerts: list[Row]) -> Row | None:
    """Return the last of the raised `alerts` that belongs to `event`."""
    key = make_alert_key(event["furnace"], event)
    matches = [
        alert
        for alert in alerts
        if AlertKey(alert["furnace"], alert["kind"], alert["subject"]) == key
        and is_alert_for(alert, event)
    ]
    return matches[-1] if matches else None


def _is_standing(event: Row, alert: Row | None, age: timedelta) -> bool:
    is_acknowledged = bool(alert and alert["acknowledged_by"])
    if event["kind"] == "instrument_fault":  # one can last for months, and Data lists it
        return bool(alert and alert["is_firing"]) and not is_acknowledged
    if event["ended_at"] is None:
        return True
    if event["review"]:
        return False
    if event["needs_confirmation"]:
        return age < _MAX_UNCONFIRMED_EVENT_AGE
    return (
        event["severity"] == "critical"
        and age < _MAX_UNACKNOWLEDGED_EVENT_AGE
        and not is_acknowledged
    )


def _make_item(
    event: Row | None, alert: Row | None, is_critical: bool, is_acknowledged: bool
) -> Row:
    source = event or alert or {}
    return {
        "furnace": source["furnace"],
        "is_critical": is_critical,
        "is_acknowledged": is_acknowledged,
        "at": event["started_at"] if event else source["at"],
        "event": event,
        "alert": alert,
    }


def _get_sort_key(item: Row) -> tuple[object, ...]:
    has_ended = bool(item["event"] and item["event"]["ended_at"])
    is_instrument = bool(item["event"] and item["event"]["kind"] == "instrument_fault")
    return (
        not item["is_critical"],
        has_ended,
        item["is_acknowledged"],
        is_instrument,
        not item["event"],
        -item["at"].timestamp(),
    )
