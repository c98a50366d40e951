"""The current state of a plant, formatted for `tuyere status` and the end of a run."""

import sys
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from duckdb import DuckDBPyConnection

from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage.clock import LAST_CLOSED_HOURS
from tuyere_warehouse.storage.published import LIVE_FORECASTS, connect_warehouse, get_furnace_states

MAX_LISTED_FILES = 20
PARTIAL_SUCCESS_EXIT_STATUS = 3
"""Published, but a file is refused, or a plant model or the export failed."""

_CAUSES_QUERY = f"""
    select
        furnace, concat(coalesce(label, parameter), ' (' || nullif(tag, parameter) || ')'),
        value, target, alarm_limit, coalesce(causes.unit, '1'), points_lost, alarm, detail
    from ads_score_causes as causes
    semi join {LAST_CLOSED_HOURS} as now using (furnace, hour_end)
    left join udm_parameters using (parameter)
    where alarm or (rank <= 3 and points_lost >= 0.005)
    order by rank
"""

_EVENTS_QUERY = """
    select
        furnace, replace(kind, '_', ' ') || coalesce(' (' || nullif(subject, '') || ')', ''),
        strftime(started_at, '%Y-%m-%d %H:%M'), severity, needs_confirmation, summary
    from ads_events
    where ended_at is null and kind <> 'instrument_fault'
    order by severity, started_at, kind, subject
"""

_FORECASTS_QUERY = f"""
    select
        status.furnace, coalesce(label, 'Score'), coalesce(unit, '1'), message,
        strftime(issued.hour_end, '%H:%M'),
        forecast, low, high, persistence, issued.model, skill.ratio
    from ads_forecast_status as status
    join {LAST_CLOSED_HOURS} as now on status.furnace = now.furnace
    left join udm_parameters on status.target = parameter
    left join (
        select furnace, target, horizons[1] as horizon_h from ads_forecast_versions where live
    ) as shortest on (shortest.furnace, shortest.target) = (status.furnace, status.target)
    left join {LIVE_FORECASTS} as issued
        on (issued.furnace, issued.target, issued.issued_at, issued.horizon_h)
        = (status.furnace, status.target, now.hour_end, shortest.horizon_h)
    left join ads_forecast_skill as skill
        on (skill.furnace, skill.target, skill.horizon_h, skill.source)
        = (status.furnace, status.target, shortest.horizon_h, 'validation')
    order by status.target <> 'score', status.target
"""

_TAG_FAULTS_QUERY = """
    select furnace, string_agg(tags || ' ' || replace(status, '_', ' '), ', ' order by status)
    from (select furnace, status, count(*) as tags from ads_tag_health group by all)
    where status <> 'ok'
    group by furnace
"""


def print_run_summary(paths: PlantPaths, lines: list[str], errors: list[str]) -> int:
    """Print the run's `lines`, the plant's state and the errors. Return the exit status."""
    print(*lines, sep="\n")
    with connect_warehouse(paths) as connection:
        print("", *describe_furnaces(connection), sep="\n")
        errors = errors + describe_refused_files(connection)
    if errors:
        print("", *errors, sep="\n", file=sys.stderr)
    return PARTIAL_SUCCESS_EXIT_STATUS if errors else 0


def describe_furnaces(connection: DuckDBPyConnection) -> list[str]:
    """Return a headline for each furnace, then its events, causes, forecasts and faulty tags."""
    details: dict[str, list[str]] = defaultdict(list)
    for query, format_row in (
        (_EVENTS_QUERY, _format_event),
        (_CAUSES_QUERY, _format_cause),
        (_FORECASTS_QUERY, _format_forecast),
        (_TAG_FAULTS_QUERY, _format_tag_faults),
    ):
        for furnace, *row in connection.sql(query).fetchall():
            details[furnace].append(f"  {format_row(row)}")
    is_simulated = bool(connection.sql("from udm_plant where simulated").fetchall())
    lines = ["Simulated data."] if is_simulated else []
    for state in get_furnace_states(connection):
        lines += [_format_headline(state), *details[state["furnace"]]]
    return lines


def describe_refused_files(connection: DuckDBPyConnection) -> list[str]:
    query = "select file, feed, message from ods_files where status = 'refused' order by all"
    rows = connection.sql(query).fetchall()
    lines = [f"Refused {file} (feed {feed}): {message}" for file, feed, message in rows]
    if (omitted_count := len(lines) - MAX_LISTED_FILES) > 0:
        lines[MAX_LISTED_FILES:] = [f"{omitted_count:,} more are refused: see the table ods_files."]
    return lines


def _format_headline(state: dict[str, Any]) -> str:
    if not state["hour_end"]:
        return f"{state['label']}: no closed hour yet. Put its exports in inbox/."
    if state["stopped"]:
        text = "stopped"
    elif state["score"] is None:
        text = "no score" + (f" (missing: {state['missing']})" if state["missing"] else "")
    else:
        text = f"score {state['score']:.3f}"
        text += f", grade {state['grade']}" if state["grade"] else ""
    if state["out_of_date"]:
        text += ". Its inputs have changed since: `tuyere run` scores it again"
    if state["stale"] and state["hour_end"] > datetime.now(UTC):
        text += ". This is in the future, so there is no grade: check `timezone` in plant.toml"
    elif state["stale"]:
        text += ". This is old data, so there is no grade"
    return f"{state['label']} at {state['hour_end']:%Y-%m-%d %H:%M}: {text}."


def _format_event(row: list[Any]) -> str:
    name, started_at, severity, needs_confirmation, summary = row
    status = severity + (", to confirm" if needs_confirmation else "")
    return f"ONGOING {name} since {started_at} ({status}). {summary}"


def _format_cause(row: list[Any]) -> str:
    label, value, target, alarm_limit, unit, points_lost, is_alarm, detail = row
    reading = "missing" if value is None else _format_quantity(value, unit)
    if is_alarm and alarm_limit is None:
        return f"EVENT {label}: {detail}"
    if is_alarm:
        text = f"ALARM {label}: {reading}, limit {_format_quantity(alarm_limit, unit)}"
        return f"{text} ({detail})" if detail else text
    target_text = "" if target is None else f", target {_format_quantity(target, unit)}"
    return f"{label} costs {points_lost:.3f}: {reading}{target_text}"


def _format_forecast(row: list[Any]) -> str:
    label, unit, message, hour, forecast, low, high, last_value, model, error_ratio = row
    if forecast is None:
        return f"{label}: {message or 'No forecast yet. A run issues one with each new hour.'}"
    if model == "persistence":
        skill = "nothing beats persistence"
    elif error_ratio is None:
        skill = "not yet validated"
    else:
        skill = f"error {error_ratio:.2f} of persistence's"
    return (
        f"{label} forecast for {hour}: {_format_quantity(forecast, unit)} "
        f"({_format_quantity(low)} to {_format_quantity(high)}); "
        f"last {_format_quantity(last_value)}; {skill}"
    )


def _format_tag_faults(row: list[Any]) -> str:
    return f"Tags: {row[0]}. The table ads_tag_health names them."


def _format_quantity(value: float, unit: str = "1") -> str:
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return number if unit == "1" else f"{number} {unit}"
