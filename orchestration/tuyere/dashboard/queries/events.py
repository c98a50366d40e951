"""The events, alerts and operators' notes of a period, newest first."""

from datetime import datetime

from tuyere.dashboard.query_params import QueryParams
from tuyere.dashboard.reader import ALERTS, Row, WarehouseReader

REVIEWED_EVENTS = """(
    select events.*, if(action is null, null, struct_pack(
        action, actual_kind, author, recorded_at, note
    )) as review
    from ads_events as events
    left join ads_event_reviews using (furnace, kind, subject, started_at, detected_at)
)"""
"""`ads_events` with each event's latest `review`."""
_MAX_ROWS = 1000


def query_events(reader: WarehouseReader, params: QueryParams) -> Row:
    """List the period's events, alerts and notes, the kinds monitored, and their precision."""
    period = _resolve_period(reader, params)
    furnace, bounds = period["furnace"], (period["from"], period["to"])
    return period | {
        **_truncate_rows("events", list_events(reader, furnace, *bounds)),
        "alerts": list_alert_episodes(reader, furnace, *bounds)[:_MAX_ROWS],
        "notes": list_notes(reader, furnace, *bounds),
        "coverage": reader.fetch_all(
            "select kind, status, requires from ads_event_coverage where furnace = ?", furnace
        ),
        "precision": reader.fetch_all(
            "select * exclude (furnace) from ads_event_precision where furnace = ?", furnace
        ),
    }


def query_alerts(reader: WarehouseReader, params: QueryParams) -> Row:
    """List the furnace's and the plant's alerts in the period, and those firing now."""
    period = _resolve_period(reader, params)
    alerts = reader.fetch_all(
        f"""from {ALERTS} where coalesce(furnace = $1, true)
            and "at" > $2 and coalesce("at" <= $3::timestamptz, true)
        order by id desc limit {_MAX_ROWS + 1}""",
        *period.values(),
    )
    firing = reader.fetch_all(
        f"from {ALERTS} where coalesce(furnace = ?, true) and is_firing order by id desc",
        period["furnace"],
    )
    return period | _truncate_rows("alerts", alerts) | {"firing": firing}


def list_events(
    reader: WarehouseReader, furnace: str, start: datetime, end: datetime | None
) -> list[Row]:
    """Return the events that overlap the period or were detected in it."""
    return reader.fetch_all(
        f"""select * exclude (furnace) from {REVIEWED_EVENTS}
        where furnace = $1 and (ended_at is null or greatest(ended_at, detected_at) > $2)
            and coalesce(started_at <= $3::timestamptz, true)
        order by detected_at desc, kind, subject limit {_MAX_ROWS + 1}""",
        *(furnace, start, end),
    )


def list_alert_episodes(
    reader: WarehouseReader, furnace: str, start: datetime, end: datetime | None
) -> list[Row]:
    """Return the `raised` row of each alert that was firing at some time in the period."""
    return reader.fetch_all(
        f"""from {ALERTS} where coalesce(furnace = $1, true) and state = 'raised'
            and coalesce(greatest("at", cleared_at) > $2 or cleared_at is null, true)
            and coalesce("at" <= $3::timestamptz, true)
        order by id desc limit {_MAX_ROWS}""",
        *(furnace, start, end),
    )


def list_notes(
    reader: WarehouseReader, furnace: str, start: datetime, end: datetime | None
) -> list[Row]:
    """Return the notes and grades of the hours with start < hour_end <= end."""
    return reader.fetch_all(
        f"""select hour_end, author, recorded_at, grade, note from ads_operator_records
        where furnace = $1 and hour_end > $2 and coalesce(hour_end <= $3::timestamptz, true)
        order by hour_end desc, recorded_at desc limit {_MAX_ROWS}""",
        *(furnace, start, end),
    )


def _resolve_period(reader: WarehouseReader, params: QueryParams) -> Row:
    """Without an explicit end the period is open, so that it includes the current hour."""
    furnace = params.resolve_furnace(reader)
    start, end = params.resolve_period(reader, furnace)
    return {"furnace": furnace, "from": start, "to": end if params.has_end else None}


def _truncate_rows(name: str, rows: list[Row]) -> Row:
    return {name: rows[:_MAX_ROWS], "truncated": len(rows) > _MAX_ROWS}
