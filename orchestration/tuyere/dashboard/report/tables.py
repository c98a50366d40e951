"""The handover's tables."""

from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from tuyere.dashboard.event_text import format_alert, format_event_name, format_review
from tuyere.dashboard.formatting import format_unit, get_label, get_unit
from tuyere.dashboard.queries import common
from tuyere.dashboard.queries.data_quality import query_faulty_tags
from tuyere.dashboard.queries.events import list_alert_episodes, list_notes
from tuyere.dashboard.queries.standing import find_event_alert
from tuyere.dashboard.reader import HOUR, Row, WarehouseReader
from tuyere.dashboard.report.model import Table, to_decimal
from tuyere.dashboard.terms import format_term
from tuyere.dashboard.translation import N_
from tuyere.dashboard.translation import gettext as _
from tuyere_warehouse.storage.published import LIVE_FORECASTS

_MAX_CAUSE_ROWS = 6
_MAX_ALERT_DELAY = timedelta(days=1)
"""An event that starts in a period can be detected, or become critical, after it."""
_TOTAL_LABELS = {
    "iron_tapped_t": N_("Iron tapped"),
    "theoretical_iron_t": N_("Theoretical iron"),
    "ore_t": N_("Ore charged"),
    "coke_t": N_("Coke charged"),
    "coal_t": N_("Coal injected"),
}
_COVERAGE_COLUMNS = {"theoretical_iron_t": "theoretical_iron_coverage", "coal_t": "coal_coverage"}
_RATIOS = ("coke_ratio", "coal_ratio", "fuel_ratio", "vanadium_recovery", "slag_basicity")


class Period(NamedTuple):
    furnace: str
    day: date
    shift: str | None
    start: datetime
    end: datetime

    @property
    def hour_end_range(self) -> tuple[datetime, datetime]:
        """The bounds (exclusive, inclusive] of `hour_end` for hours with their midpoint inside."""
        offset = HOUR / 2 - timedelta(seconds=1)
        return self.start + offset, self.end + offset

    @property
    def hour_count(self) -> int:
        return round((self.end - self.start) / HOUR)

    def has_hours_after(self, hour_end: datetime) -> bool:
        return hour_end + HOUR <= self.hour_end_range[1]


def build_causes_table(reader: WarehouseReader, period: Period) -> Table:
    """List the indexes that lost the most points, and every index that was in alarm."""
    losses = common.query_score_losses(reader, period.furnace, *period.hour_end_range)
    row_count = max(_MAX_CAUSE_ROWS, sum(row["alarm_hours"] > 0 for row in losses))
    return Table(
        _("Where the score was lost"),
        (
            *(_("Index"), _("Unit"), _("At its worst"), _("Target or limit")),
            *(_("Mean points lost"), _("Hours in alarm")),
        ),
        [
            (
                *_get_label_and_unit(row["parameter"]),
                _("missing") if row["value"] is None and not row["is_event"] else row["value"],
                row["target"],
                to_decimal(row["points_lost"], 3),
                row["alarm_hours"] or None,
            )
            for row in losses[:row_count]
        ],
        max_printed_rows=8,
    )


def build_hot_metal_table(reader: WarehouseReader, period: Period) -> Table:
    parameters = common.query_monitored_parameters(reader, period.furnace)
    summary = _query_summaries(reader, period)[0]
    rows = []
    for trend in common.query_trends(reader, period.furnace, parameters, *period.hour_end_range):
        values = [hour["value"] for hour in trend["hours"]]
        statistics = (
            summary[trend["parameter"]],
            min(values, default=None),
            max(values, default=None),
        )
        limits = (trend["min"], trend["max"])
        violations = [value for value in values if common.find_limit_violation(value, trend)]
        violation_count = None if limits == (None, None) else len(violations)
        label_and_unit = _get_label_and_unit(trend["parameter"])
        rows.append((*label_and_unit, len(values), *statistics, *limits, violation_count))
    columns = (
        *("", _("Unit"), _("Hours measured"), _("Mean"), _("Lowest"), _("Highest")),
        *(_("Low limit"), _("High limit"), _("Hours outside")),
    )
    return Table(_("Hot metal"), columns, rows)


def build_forecasts_table(reader: WarehouseReader, furnace: str, issued_at: datetime) -> Table:
    """List each target's forecasts at the shortest and the longest horizon."""
    forecasts = reader.fetch_frame(
        f"""select target, horizon_h, forecast, low, high from {LIVE_FORECASTS}
        where furnace = ? and issued_at = ?
        qualify horizon_h in (min(horizon_h) over (), max(horizon_h) over ())
        order by target <> 'score', target, horizon_h""",
        *(furnace, issued_at),
    ).rows()
    return Table(
        _("Forecasts issued at {time}").format(time=reader.format_time(issued_at, "%H:%M")),
        ("", _("In, h"), _("Forecast"), _("Low"), _("High")),
        [(" ".join(_get_label_and_unit(target)).strip(), *values) for target, *values in forecasts],
        column="narrow",
        max_printed_rows=10,
    )


def build_operation_table(reader: WarehouseReader, period: Period) -> Table:
    """Compare the period's summary row with that of the immediately preceding period."""
    current, previous = _query_summaries(reader, period)
    labels = {"hours": (_("Hours closed"), "h"), "stopped_hours": (_("Hours stopped"), "h")}
    labels |= {name: (_(label), "t") for name, label in _TOTAL_LABELS.items()}
    for name, coverage_column in _COVERAGE_COLUMNS.items():
        if any(0 < (row.get(coverage_column) or 0) < 1 for row in (current, previous)):
            label = _("{label}: share of hours measured").format(label=_(_TOTAL_LABELS[name]))
            labels[coverage_column] = (label, "")
    labels |= {name: _get_label_and_unit(name) for name in (*_RATIOS, *common.KEY_PARAMETERS)}
    return Table(
        _("Operation"),
        ("", _("Unit"), _("This shift") if period.shift else _("This day"), _("Previous")),
        [
            (*label_and_unit, current[name], previous.get(name))
            for name, label_and_unit in labels.items()
            if current.get(name) is not None
        ],
        _("Totals include stopped hours. Means are of running hours, and ratios come from totals."),
        column="narrow",
    )


def build_stoppages_table(reader: WarehouseReader, period: Period) -> Table:
    stoppages = common.query_stoppages(reader, period.furnace, period.start, period.end)
    return Table(
        _("Stoppages"),
        (_("From"), _("To"), _("Source")),
        [
            (row["started_at"], row["ended_at"] or _("not ended"), format_term(row["source"]))
            for row in stoppages
        ],
        "" if stoppages else _("None."),
        column="narrow",
        max_printed_rows=3,
    )


def build_events_table(reader: WarehouseReader, period: Period, events: list[Row]) -> Table:
    """List the period's furnace events: those not ended first, then the critical ones."""
    alerts = list_alert_episodes(
        reader, period.furnace, period.start, period.end + _MAX_ALERT_DELAY
    )
    rows = []
    for event in sorted(events, key=lambda row: (bool(row["ended_at"]), row["severity"])):
        if event["kind"] == "instrument_fault":
            continue
        alert = find_event_alert(event | {"furnace": period.furnace}, alerts[::-1])
        is_unconfirmed = event["needs_confirmation"] and not event["review"]
        rows.append(
            (
                format_event_name(event),
                format_term("to confirm" if is_unconfirmed else event["severity"]),
                event["started_at"],
                event["ended_at"] or _("not ended"),
                alert and alert["acknowledged_by"],
                format_review(event["review"]) or None,
            )
        )
    columns = ("", _("Severity"), _("From"), _("To"), _("Seen by"), _("Review"))
    return Table(_("Events"), columns, rows, "" if rows else _("None."), max_printed_rows=6)


def build_alerts_table(reader: WarehouseReader, period: Period) -> Table:
    """List the alerts that fired in the period, other than events': those not cleared first."""
    alerts = list_alert_episodes(reader, period.furnace, period.start, period.end)
    rows = [
        (
            format_alert(alert),
            alert["at"],
            alert["cleared_at"] or _("not ended"),
            alert["acknowledged_by"],
        )
        for alert in sorted(alerts, key=lambda row: bool(row["cleared_at"]))
        if alert["kind"] != "event"
    ]
    columns = ("", _("From"), _("To"), _("Seen by"))
    return Table(_("Alerts"), columns, rows, max_printed_rows=4)


def build_notes_table(reader: WarehouseReader, period: Period, events: list[Row]) -> Table:
    """List the notes on the period's hours, and those in the latest reviews of its events."""
    notes = list_notes(reader, period.furnace, *period.hour_end_range)
    rows = [(row["hour_end"], row["author"], row["grade"], row["note"]) for row in reversed(notes)]
    for event in events:
        if (review := event["review"]) and review["note"]:
            note = f"{format_event_name(event)}: {review['note']}"
            rows.append((event["started_at"], review["author"], None, note))
    columns = (_("Time"), _("Name"), _("Grade"), _("Note"))
    return Table(_("Operators' notes"), columns, sorted(rows, key=lambda row: row[0]))


def build_instruments_table(reader: WarehouseReader, furnace: str) -> Table:
    tags = query_faulty_tags(reader, furnace)
    rows = [(tag["label"], format_term(tag["status"]), tag["since"]) for tag in tags]
    columns = (_("Tag"), _("Fault"), _("Since"))
    return Table(_("Faulty instruments"), columns, rows, column="narrow", max_printed_rows=6)


def _get_label_and_unit(parameter: str) -> tuple[str, str]:
    return get_label(parameter), format_unit(get_unit(parameter))


def _query_summaries(
    reader: WarehouseReader, period: Period
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the summary rows of `period` and of the period before it, which may be empty."""
    if period.shift:
        summaries = reader.fetch_all(
            """from dwd_furnace_shift where furnace = ? and ? in (shift_start, shift_end)
            order by shift_start desc""",
            *(period.furnace, period.start),
        )
    else:
        summaries = reader.fetch_all(
            "from dwd_furnace_daily where furnace = ? and ? in (day, day + 1) order by day desc",
            *(period.furnace, period.day),
        )
    return summaries[0], summaries[1] if len(summaries) > 1 else {}
