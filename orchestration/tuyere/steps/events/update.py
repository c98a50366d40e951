"""The `events` asset."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import NamedTuple

import duckdb
import polars as pl

from tuyere.steps.alerts.step import raise_event_alerts
from tuyere.steps.events.formatting import format_coverage, format_summary, get_label_and_unit
from tuyere.steps.events.incremental import update_segments
from tuyere.steps.events.inputs import FurnaceReader
from tuyere.steps.furnaces import map_furnaces
from tuyere.steps.options import RunOptions, StepResult
from tuyere_ml.events.episodes import build_events
from tuyere_ml.events.hearth import find_hearth_segments
from tuyere_ml.events.kinds import HOUR, MINUTE, Rule, configure_rules, find_unmet_requirement
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import results

_EVIDENCE = pl.List(
    pl.Struct(
        {
            "parameter": pl.String,
            "tag": pl.String,
            "value": pl.Float64,
            "usual": pl.Float64,
            "unit": pl.String,
        }
    )
)


class _Detection(NamedTuple):
    events: pl.DataFrame
    coverage: pl.DataFrame
    until: datetime
    """The time of the furnace's newest sample."""


def update_events(
    plant: Plant, connection: duckdb.DuckDBPyConnection, options: RunOptions
) -> StepResult:
    """Detect each furnace's events, and alert at once rather than after the slower steps."""
    overrides = plant.settings.events
    rules = configure_rules(
        {kind: overrides[kind].model_dump(exclude_none=True) for kind in overrides}
    )
    by_furnace = map_furnaces(partial(_detect_events, plant.paths, rules), plant, connection)
    detections = {furnace: detection for furnace, detection in by_furnace.items() if detection}
    frames = {furnace: detection.events for furnace, detection in detections.items()}
    coverages = [detection.coverage for detection in detections.values()]
    for name, parts in (("events", [*frames.values()]), ("event_coverage", coverages)):
        rows = pl.concat(parts) if parts else pl.DataFrame()
        results.replace_partition(plant.paths, name, "all", rows)
    raise_event_alerts(plant, frames, {name: item.until for name, item in detections.items()})
    ongoing_count = sum(events["ended_at"].null_count() for events in frames.values())
    return StepResult(
        list(map(format_coverage, detections, coverages, strict=True)),
        {"events": sum(map(len, frames.values())), "ongoing": ongoing_count},
    )


def _detect_events(
    paths: PlantPaths,
    rules: Mapping[str, Rule],
    connection: duckdb.DuckDBPyConnection,
    furnace: str,
) -> _Detection | None:
    """Return None for a furnace that has no sample."""
    reader = FurnaceReader(connection, furnace)
    first_at, until = reader.read_time_range()
    if first_at is None or until is None:
        return None
    assays = reader.read_assays()
    segments = pl.concat(
        [
            update_segments(paths, reader, rules, first_at, until),
            find_hearth_segments(assays, rules, until),
        ]
    )
    events = build_events(segments, rules, reader.tags, reader.read_stoppage_log(), assays, until)
    if rules["instrument_fault"].enabled:
        events = pl.concat([events, reader.read_instrument_faults()], how="diagonal")
    events = events.sort("detected_at", "kind", "subject", "note")
    coverage = _get_coverage(rules, reader.tags, assays).with_columns(furnace=pl.lit(furnace))
    return _Detection(_describe_events(furnace, events, until), coverage, until)


def _describe_events(furnace: str, events: pl.DataFrame, until: datetime) -> pl.DataFrame:
    """Add the columns of `ads_events` that need the parameter catalog."""
    evidence = [
        [item | {"unit": get_label_and_unit(item["parameter"])[1]} for item in items or []]
        for items in events["evidence"].to_list()
    ]
    return events.with_columns(
        furnace=pl.lit(furnace),
        last_at=pl.col("ended_at").fill_null(until),
        evidence=pl.Series(evidence, dtype=_EVIDENCE),
        summary=pl.Series(
            map(format_summary, events["note"], evidence, strict=True), dtype=pl.String
        ),
    ).drop("note")


def _get_coverage(
    rules: Mapping[str, Rule], tags: pl.DataFrame, assays: pl.DataFrame
) -> pl.DataFrame:
    assay_tags = assays.select(pl.col("parameter").unique()).with_columns(period=HOUR)
    tags = pl.concat([tags.select("parameter", "period"), assay_tags], how="vertical_relaxed")
    rows: list[tuple[str, str, str | None]] = []
    for kind, rule in rules.items():
        unmet = find_unmet_requirement(rule, tags)
        # The warehouse checks every tag, whether or not the flow meter's rule applies.
        if not rule.enabled or unmet is None or kind == "instrument_fault":
            rows.append((kind, "monitored" if rule.enabled else "disabled", None))
            continue
        requires = " and ".join(unmet.parameters)
        if unmet.min_tag_count > 1:
            requires = f"{unmet.min_tag_count} tags of {requires}"
        if unmet.max_period < HOUR:
            requires += f" every {unmet.max_period // MINUTE} min or faster"
        rows.append((kind, "unsupported", requires))
    return pl.DataFrame(
        rows, dict.fromkeys(("kind", "status", "requires"), pl.String), orient="row"
    )
