"""Alerts for `ads_events`: one when an event is detected, one if it escalates, one when it ends."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from tuyere.steps.alerts.log import AlertEvaluation, AlertKey, AlertLog, AlertRow
from tuyere.steps.events.formatting import format_kind

type Event = dict[str, Any]

EVENT_ALERT_KIND = "event"


def record_event_alerts(
    log: AlertLog,
    furnace: str,
    events: pl.DataFrame,
    since: datetime,
    until: datetime,
    zone: ZoneInfo,
) -> None:
    """Record the changes of the furnace's events that are ongoing or were current after `since`."""
    is_recent = pl.col("ended_at").is_null() | (
        pl.max_horizontal("ended_at", "detected_at") > since
    )
    ongoing_keys = set()
    for event in events.filter(is_recent).sort("detected_at").iter_rows(named=True):
        key = make_alert_key(furnace, event)
        alerts = [row for row in log.get_raised(key) if is_alert_for(row, event)]
        firing = log.get_firing().get(key)
        is_escalated = event["severity"] == "critical" and all(
            row.get("severity") != "critical" for row in alerts
        )
        has_resumed = event["ended_at"] is None and firing is None
        if not alerts or is_escalated or has_resumed:
            at = event["critical_at"] or event["detected_at"]
            firing = log.append(
                key,
                AlertEvaluation(True, at, _format_start(furnace, event, zone), event["severity"]),
            )
        if event["ended_at"] is None:
            ongoing_keys.add(key)
        elif firing and is_alert_for(firing, event):
            time = _format_time(event["ended_at"], zone)
            message = f"{furnace}: {_format_name(event)} ended at {time}."
            log.append(key, AlertEvaluation(False, event["ended_at"], message))
    # Corrected data or settings can withdraw an event, and a backlog can end it before `since`.
    for key in log.get_firing():
        if key[:2] == (furnace, EVENT_ALERT_KIND) and key not in ongoing_keys:
            message = f"{furnace}: {format_kind(key.subject)} is no longer detected."
            log.append(key, AlertEvaluation(False, until, message))


def make_alert_key(furnace: str, event: Event) -> AlertKey:
    qualifier = "unconfirmed" if event["needs_confirmation"] else event["subject"]
    return AlertKey(furnace, EVENT_ALERT_KIND, ": ".join(filter(None, [event["kind"], qualifier])))


def is_alert_for(row: AlertRow, event: Event) -> bool:
    """Match by overlap, because late data can move an event's times."""
    if event["ended_at"] is None:
        return row["at"] >= event["started_at"]
    last_at = max(event["ended_at"], event["critical_at"] or event["detected_at"])
    return event["started_at"] <= row["at"] <= last_at


def _format_start(furnace: str, event: Event, zone: ZoneInfo) -> str:
    status = event["severity"] + (", to confirm" if event["needs_confirmation"] else "")
    since = _format_time(event["started_at"], zone)
    return f"{furnace}: {_format_name(event)} since {since} ({status}). {event['summary']}"


def _format_name(event: Event) -> str:
    return format_kind(event["kind"]) + (f" ({event['subject']})" if event["subject"] else "")


def _format_time(timestamp: datetime, zone: ZoneInfo) -> str:
    return f"{timestamp.astimezone(zone):%Y-%m-%d %H:%M}"
