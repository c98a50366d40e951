"""Terminal output of `tuyere score explain` and `tuyere score versions`."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table

from tuyere.steps.score import reference
from tuyere.steps.score.inputs import load_baselines, read_running_hours
from tuyere.steps.score.tables import describe_excluded_indexes
from tuyere.steps.score.versions import ScoreVersion, load_live_version, load_versions
from tuyere_ml.scoring.requirements import list_missing_inputs
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.storage import published

_PIPE_WIDTH = 160


def show_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    columns = (Column(header, overflow="fold") for header in headers)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    console.print(table)


def format_number(value: float | None, format_spec: str = ".5g") -> str:
    return "-" if value is None else format(value, format_spec)


def format_local_time(plant: Plant, timestamp: datetime) -> str:
    return f"{timestamp.astimezone(ZoneInfo(plant.settings.timezone)):%Y-%m-%d %H:%M}"


def format_reference_period(plant: Plant, version: ScoreVersion) -> str:
    bounds = version.reference_from, version.reference_to
    return " to ".join(format_local_time(plant, timestamp) for timestamp in bounds)


def format_bounds(bounds: np.ndarray) -> tuple[str, str]:
    """Format one index's `scaling.BOUND_NAMES` as its target and its limits."""
    targets, limits = (
        [format_number(bound) for bound in pair if not np.isnan(bound)]
        for pair in (bounds[[1, 2]], bounds[[0, 3]])
    )
    operator = "" if len(targets) != 1 else "<= " if np.isnan(bounds[1]) else ">= "
    return operator + " to ".join(targets), " and ".join(limits)


def show_versions(plant: Plant, furnace: str | None) -> None:
    for name in reference.select_furnaces(plant, furnace):
        live = load_live_version(plant.paths, name)
        if live is None:
            print(f"{name}: no score has been fitted. `tuyere run` fits one, or says why not.")
            continue
        print(f"{name}: versions")
        rows = [
            [
                f"{version.number} (live)" if version == live else str(version.number),
                version.baseline or "fixed",
                format_reference_period(plant, version),
                str(version.reference_hours),
                str(len(version.model.indexes)),
                version.rules.model_dump_json(exclude_defaults=True),
            ]
            for version in load_versions(plant.paths, name)
        ]
        show_table(
            ["Version", "Baseline", "Reference period", "Hours", "Indexes", "Settings"], rows
        )
        _show_live_indexes(plant, name, live)


def _show_live_indexes(plant: Plant, furnace: str, live: ScoreVersion) -> None:
    with published.connect_warehouse(plant.paths) as db:
        hours = read_running_hours(db, furnace)
    units = {name: parameter.unit for name, parameter in plant.settings.catalog.items()}
    all_bounds = live.model.get_bounds()
    if live.model.is_rolling and not hours.is_empty():
        all_bounds = live.model.get_daily_bounds(load_baselines(plant.paths, hours, live))[-1]
        print(f"Rolling targets and limits are those of {hours['day'][-1]}.")
    rows = [
        [
            index.parameter,
            *(format_number(weight, ".4f") for weight in (index.weight, index.ahp, index.ewm)),
            *format_bounds(bounds),
            units.get(index.parameter, ""),
            "rolling" if index.is_rolling else "fixed",
        ]
        for index, bounds in zip(live.model.indexes, all_bounds, strict=True)
    ]
    headers = ["Index", "Weight", "AHP", "Entropy", "Full marks", "No marks at", "Unit", "Baseline"]
    show_table(headers, rows)
    if excluded := describe_excluded_indexes(live):
        print(f"Left out: {excluded}.")

    available = {column.name for column in hours if column.count()}
    available |= {key for key, value in plant.settings.furnaces[furnace] if value}
    rows = [
        [name, ", ".join(inputs)]
        for name, rule in reference.get_index_rules(live.rules).items()
        if rule.use and not rule.substitutes and (inputs := list_missing_inputs(name, available))
    ]
    if rows:
        show_table(["Further index", "Needs a tag or furnace setting for"], rows)


def show_hour(plant: Plant, furnace: str | None, timestamp: date | datetime | None) -> None:
    """Show the hour that contains `timestamp`, the worst hour of a date, or the last hour."""
    furnaces, zone = reference.select_furnaces(plant, furnace), ZoneInfo(plant.settings.timezone)
    condition, order = "true", "hour_end desc"
    span: tuple[datetime, ...] = ()
    if isinstance(timestamp, datetime):
        start = timestamp.replace(tzinfo=timestamp.tzinfo or zone).astimezone(UTC)
        span = start, start + timedelta(hours=1)
    elif timestamp:
        start = datetime.combine(timestamp, time(minute=1), zone)
        span = start, start + timedelta(days=1)
        order = "list_position(['D', 'C', 'B', 'B+', 'A', 'A+'], grade) nulls last, score, hour_end"
    if span:
        condition = "hour_end >= ? and hour_end < ?"
    query = f"""
        select scores.*, hours.stopped from ads_score_hourly as scores
        inner join dwd_furnace_hourly as hours using (furnace, hour_end)
        where furnace = ? and {condition} order by {order} limit 1
    """
    with published.connect_warehouse(plant.paths) as db:
        hours = [hour for name in furnaces for hour in _query_rows(db, query, name, *span)]
        if not hours:
            raise UsageError(
                "No such hour has been scored: the furnace was stopped, there is no data for it, "
                "or no score is fitted yet. The table ads_score_hourly has the hours that are."
            )
        for hour in hours:
            print(f"{hour['furnace']}, hour ending {format_local_time(plant, hour['hour_end'])}")
            _show_summary(hour)
            _show_instrument_faults(db, hour["furnace"], hour["hour_end"])
            _show_causes(db, hour["furnace"], hour["hour_end"])


def _show_summary(hour: dict[str, Any]) -> None:
    if hour["alarm"]:
        print(f"ALARM on {hour['alarm']}" + (", which caps the grade." if hour["grade"] else "."))
    if hour["stopped"]:
        print("No score: the furnace was stopped.")
    elif hour["score"] is None:
        print("No score: " + ("too much is missing." if hour["version"] else "none is fitted yet."))
    else:
        print(
            f"Score {hour['score']:.3f}, grade {hour['grade']} (version {hour['version']}). "
            f"AHP alone gives {hour['score_ahp']:.3f}, entropy alone {hour['score_ewm']:.3f}."
            f"\nChange since the last hour: {format_number(hour['change_1h'], '+.3f')}; "
            f"since the last shift: {format_number(hour['change_shift'], '+.3f')}"
        )
    if hour["missing"]:
        print(f"Missing: {hour['missing']}. Coverage is {format_number(hour['coverage'], '.0%')}.")
    if hour["score"] != hour["score_at_best"]:
        print(f"With the missing indexes on target the score would be {hour['score_at_best']:.3f}.")
    if hour["out_of_date"]:
        print("Its inputs have changed since. `tuyere run` scores it again.")


def _show_instrument_faults(
    db: duckdb.DuckDBPyConnection, furnace: str, hour_end: datetime
) -> None:
    query = """
        select tag, kind from dwd_instrument_faults
        where furnace = $1 and detected_at <= $2 and coalesce(ended_at >= $2, true) order by tag
    """
    if faults := _query_rows(db, query, furnace, hour_end):
        names = (f"{fault['tag']} ({fault['kind'].replace('_', ' ')})" for fault in faults)
        print(f"Instrument faults, whose readings are not scored: {', '.join(names)}.")


def _show_causes(db: duckdb.DuckDBPyConnection, furnace: str, hour_end: datetime) -> None:
    where = "where furnace = ? and hour_end = ?"
    if causes := _query_rows(db, f"from ads_score_causes {where} order by rank", furnace, hour_end):
        headers = ["Cause", "Value", "Target", "Unit", "Mark", "Lost", "vs hour", "vs shift"]
        show_table(headers, map(_format_cause, causes))
    query = f"from ads_score_groups {where} order by points_lost desc"
    if groups := _query_rows(db, query, furnace, hour_end):
        rows = [
            [row["index_group"], format_number(row["score"], ".3f"), f"{row['points_lost']:.3f}"]
            for row in groups
        ]
        show_table(["Group", "Sub-score", "Lost"], rows)


def _format_cause(cause: dict[str, Any]) -> list[str]:
    is_event = cause["alarm"] and cause["alarm_limit"] is None
    notes = ", ".join(filter(None, (cause["tag"], cause["detail"])))
    target = format_number(cause["target"])
    if cause["alarm"]:
        target = "EVENT" if is_event else f"ALARM {cause['alarm_limit']:.5g}"
    return [
        cause["parameter"] + (f" ({notes})" if notes else ""),
        "missing" if cause["value"] is None and not is_event else format_number(cause["value"]),
        target,
        cause["unit"] or "",
        format_number(cause["mark"], ".2f"),
        format_number(cause["points_lost"], ".3f"),
        format_number(cause["change_1h"], "+.3f"),
        format_number(cause["change_shift"], "+.3f"),
    ]


def _query_rows(db: duckdb.DuckDBPyConnection, query: str, *params: object) -> list[dict[str, Any]]:
    return db.sql(query, params=params).pl().to_dicts()
