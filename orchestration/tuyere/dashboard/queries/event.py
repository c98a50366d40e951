"""The Event view: one event's signals, minute by minute, and its reviews."""

from datetime import datetime, timedelta

import polars as pl

from tuyere.dashboard.queries.events import REVIEWED_EVENTS
from tuyere.dashboard.queries.standing import find_event_alert
from tuyere.dashboard.queries.trends import query_series
from tuyere.dashboard.query_params import QueryParams
from tuyere.dashboard.reader import ALERTS, HOUR, Row, WarehouseReader
from tuyere.dashboard.translation import gettext as _
from tuyere_ml.events.kinds import ASSAY_PARAMETERS, SENSOR_PARAMETERS
from tuyere_ml.events.signals import BASELINE_HOURS, EventInputs
from tuyere_ml.events.traces import trace_evidence
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.storage import minutes

_MARGIN_PERIODS = 12
"""The chart extends this many sampling periods, and at least an hour, beyond the event."""
_MAX_TRACE_DURATION = timedelta(days=2)
"""A longer event is shown as in Trends, without the signals that only its rule computes."""
_MAX_FAULT_TAGS = 4


def find_event(
    reader: WarehouseReader, furnace: str, kind: str | None, subject: str, at: datetime | None
) -> Row:
    """Return the event nearest to `at`, within an hour, since late data can move its start."""
    event = reader.fetch_one(
        f"""from {REVIEWED_EVENTS} where furnace = $1 and kind = $2 and subject = $3
        and started_at - interval 1 hour <= $4::timestamptz
        and coalesce(ended_at + interval 1 hour >= $4, true)
        order by abs(epoch(started_at) - epoch($4::timestamptz)) limit 1""",
        *(furnace, kind, subject, at and reader.to_utc(at)),
    )
    if event is None:
        raise UsageError(_("There is no such event. Corrected data may have withdrawn it."))
    return event


def query_event(reader: WarehouseReader, params: QueryParams) -> Row:
    furnace = params.resolve_furnace(reader)
    event = find_event(reader, furnace, params.kind, params.subject, params.at)
    tags = reader.fetch_frame(
        """select *, greatest(period_ms, 60000) as period from udm_tags
        where furnace = ? and kind = 'sensor' and parameter in ? order by feed, tag""",
        *(furnace, list(SENSOR_PARAMETERS)),
    ).cast({"period": pl.Duration("ms")})
    evidence = event["evidence"] or []
    has_assays = any(item["parameter"] in ASSAY_PARAMETERS for item in evidence)
    period = HOUR if has_assays or tags.is_empty() else tags["period"].sort()[0]
    margin = max(HOUR, _MARGIN_PERIODS * period)
    [(last_sample_at,)] = reader.fetch_frame(
        "select max(last_sample_at) from ads_feed_health where furnace = ?", furnace
    ).rows()
    last_at = max(event["ended_at"] or last_sample_at, event["detected_at"])
    start = event["started_at"] - margin
    end = min(last_at + margin, max(last_sample_at, last_at))

    keys_by_tag = {tag: f"{feed}:{tag}" for feed, tag in tags["feed", "tag"].rows()}
    items = [
        item | {"key": keys_by_tag.get(item["tag"]) or item["parameter"]} for item in evidence
    ] or [{"key": key} for key in _list_default_keys(reader, event)]
    trend_items = [item for item in items if item["key"] in reader.catalog or ":" in item["key"]]
    if evidence and not has_assays and tags.height and end - start <= _MAX_TRACE_DURATION:
        frames = _trace_signals(reader, tags, event, start, end)
        signals = [item | {"points": frame} for item, frame in zip(items, frames, strict=True)]
    else:
        signals = [
            query_series(reader, furnace, item["key"], start, end) | item for item in trend_items
        ]
    alerts = reader.fetch_all(
        f"""from {ALERTS} where furnace = ? and kind = 'event' and state = 'raised' and "at" >= ?
        order by id limit 1000""",
        *(furnace, event["started_at"]),
    )
    return {
        "furnace": furnace,
        "from": start,
        "to": end,
        "event": event,
        "signals": signals,
        "series": [item["key"] for item in trend_items],
        "alert": find_event_alert(event, alerts),
        "reviews": reader.fetch_all(
            """select action, actual_kind, author, recorded_at, note from ads_operator_records
            where furnace = $1 and event_kind = $2 and event_subject = $3
                and event_last_at >= $4 and coalesce(event_started_at <= $5::timestamptz, true)
            order by recorded_at desc""",
            *(furnace, *map(event.get, ("kind", "subject", "started_at", "ended_at"))),
        ),
    }


def _trace_signals(
    reader: WarehouseReader, tags: pl.DataFrame, event: Row, start: datetime, end: datetime
) -> list[pl.DataFrame]:
    evidence = [(item["parameter"], item["tag"]) for item in event["evidence"]]
    samples = minutes.read_tag_minutes(reader.connection, reader.paths, tags, start, end)
    if event["kind"] != "instrument_fault":
        samples = minutes.drop_faulty_minutes(reader.connection, samples)
    if samples.is_empty():
        return [pl.DataFrame() for _item in evidence]
    hours = reader.fetch_frame(
        f"""select tag_id, hour_end, value, spread from dwd_known_hourly
        where furnace = $1 and hour_end <= $3 and tag_id in (
            select tag_id from udm_tags where furnace = $1 and parameter in $4
        ) and hour_end >= (
            select coalesce(min(hour_end), $2) from (
                select hour_end from ads_input_outcomes where furnace = $1 and hour_end <= $2
                order by hour_end desc limit {BASELINE_HOURS}
            )
        )""",
        *(event["furnace"], start, end, list(SENSOR_PARAMETERS)),
    ).join(tags, on="tag_id", how="semi")
    change_only_ids = samples.filter("is_change_only")["tag_id"].implode()
    tags = tags.with_columns(is_change_only=pl.col("tag_id").is_in(change_only_ids))
    return trace_evidence(EventInputs(tags, samples, hours, start, end), event["kind"], evidence)


def _list_default_keys(reader: WarehouseReader, event: Row) -> list[str]:
    """Return the series for an event without evidence: a fault's tags, or else the blast."""
    if event["kind"] != "instrument_fault":
        return ["blast_volume"]
    return (
        reader.fetch_frame(
            f"""select feed || ':' || tag from dwd_instrument_faults
        where furnace = $1 and detected_at = $2 and (tag = $3 or ends_with($3, ' tags of ' || feed))
        order by all limit {_MAX_FAULT_TAGS}""",
            *map(event.get, ("furnace", "detected_at", "subject")),
        )
        .to_series()
        .to_list()
    )
