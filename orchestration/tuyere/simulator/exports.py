"""Write the simulated plant's export files."""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

from tuyere.simulator.faults import damage_records, damage_sensors
from tuyere.simulator.history import History
from tuyere.simulator.process import simulate
from tuyere.simulator.records import RECORD_FEEDS, records
from tuyere.simulator.scenario import Scenario
from tuyere.simulator.sensors import SENSOR_FEEDS, SENSORS, SensorDay, sensor_day
from tuyere.simulator.settings import TARGETS, format_feed_name, render_plant_toml, render_tags_csv
from tuyere_warehouse.paths import write_atomically


def write_plant(
    scenario: Scenario,
    root: Path,
    until: datetime | None = None,
    targets: Iterable[str] = TARGETS,
    opcua_endpoint: str | None = None,
) -> Path:
    """Create a plant directory with the data available by `until` (default: `scenario.end`).

    With `opcua_endpoint`, the sensor feeds read that server and have no files.
    """
    (root / "inbox").mkdir(parents=True, exist_ok=True)
    settings = render_plant_toml(scenario, targets, opcua_endpoint)
    tags = render_tags_csv(scenario, with_nodes=bool(opcua_endpoint))
    (root / "plant.toml").write_text(settings, encoding="utf-8")
    (root / "tags.csv").write_text(tags, encoding="utf-8")
    deliver(scenario, root, scenario.start, until or scenario.end, with_sensors=not opcua_endpoint)
    return root


def deliver(
    scenario: Scenario, root: Path, since: datetime, until: datetime, with_sensors: bool = True
) -> None:
    """Write to the inbox the rows that become available in the interval (since, until]."""
    start = scenario.at(0)
    since, until = (scenario.at(_clamp_to_hours(scenario, bound)) for bound in (since, until))
    first_day, end_day = ((bound - start) / timedelta(days=1) for bound in (since, until))
    for furnace in scenario.names:
        history = simulate(scenario, furnace)
        for day in range(math.floor(first_day), math.ceil(end_day)) if with_sensors else ():
            readings = sensor_day(history, day)
            if scenario.faults:
                readings = damage_sensors(readings)
            for feed in SENSOR_FEEDS:
                rows = _select_sensor_rows(readings, feed, since, until)
                _write_export(history, root, feed, rows, max(since, scenario.at(24 * day)))
        tables = records(history)
        if scenario.faults:
            tables, _ = damage_records(history, tables)
        for feed, table in tables.items():
            available_at = pl.col("Time") + timedelta(minutes=RECORD_FEEDS[feed].delay_min)
            rows = table.filter(available_at.is_between(since, until, "right"))
            _write_export(history, root, feed, rows, since)
        _write_export(history, root, "stoppages", _build_stoppage_log(history, since, until), start)


def _clamp_to_hours(scenario: Scenario, timestamp: datetime) -> float:
    """Return the hours from the scenario's start to `timestamp`, clamped to its duration."""
    return min(max((timestamp - scenario.at(0)) / timedelta(hours=1), 0), scenario.days * 24)


def _select_sensor_rows(
    readings: SensorDay, feed: str, since: datetime, until: datetime
) -> pl.DataFrame:
    columns = [
        pl.Series(sensor.column, values, nan_to_null=True)
        for sensor, values in zip(SENSORS, readings.values, strict=True)
        if sensor.feed == feed
    ]
    rows = pl.DataFrame([readings.timestamps.alias("Time"), *columns]).filter(
        pl.col("Time").is_between(since, until, "right"),
        pl.any_horizontal(pl.exclude("Time").is_not_null()),
    )
    if readings.history.scenario.layout == "long":
        return rows.unpivot(index="Time", variable_name="Tag", value_name="Value")
    return rows


def _build_stoppage_log(history: History, since: datetime, until: datetime) -> pl.DataFrame:
    """Return the complete log if it changed in (since, until], else no rows.

    A stoppage in progress has a null `End`.
    """
    spans = [
        (stoppage.start, stoppage.end if stoppage.end <= until else None)
        for stoppage in history.stoppages
        if stoppage.logged and stoppage.start <= until
    ]
    has_changed = any((end or start) > since for start, end in spans)
    schema = dict.fromkeys(("Start", "End"), pl.Datetime("us", "UTC"))
    return pl.DataFrame(spans if has_changed else [], schema=schema, orient="row")


def _write_export(
    history: History, root: Path, feed: str, rows: pl.DataFrame, file_timestamp: datetime
) -> None:
    if rows.is_empty():
        return
    local_times = pl.selectors.datetime().dt.convert_time_zone(history.scenario.timezone)
    feed_directory = root / "inbox" / format_feed_name(history.furnace, feed)
    with write_atomically(feed_directory / f"{file_timestamp:%Y%m%dT%H%M%SZ}.csv") as path:
        rows.with_columns(local_times).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
