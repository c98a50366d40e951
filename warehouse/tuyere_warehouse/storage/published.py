"""Reading the published warehouse. Quick commands import this, so its imports must stay cheap."""

import glob
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zoneinfo import ZoneInfo

import duckdb

from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.paths import PlantPaths

STALE_AFTER = timedelta(hours=2)
"""The maximum distance of the last closed hour from the wall clock: one hour, plus delivery time.
An hour that far in the future indicates a wrong timestamp or time zone."""

LIVE_FORECASTS = """(
    from ads_forecast where target <> 'score'
    or (furnace, score_version) in (select furnace, version from ads_score_versions where live)
)"""
"""Issued forecasts, excluding score forecasts that were made for another score version."""


class NotPublishedError(TuyereError):
    pass


def get_current_path(paths: PlantPaths) -> Path:
    """Return the path of the latest published copy, which is immutable."""
    paths.check_format()
    try:
        return (paths.published / (paths.published / "current").read_text()).resolve(strict=True)
    except FileNotFoundError:
        raise NotPublishedError(
            f"Nothing is published in {paths.root} yet. Run `tuyere run` first."
        ) from None


def connect_warehouse(paths: PlantPaths, is_isolated: bool = False) -> duckdb.DuckDBPyConnection:
    """Open the latest copy read-only, in the plant's time zone.

    A process's connections to one file share a database instance, in which concurrent calls of
    `register` fail. A connection that `is_isolated` has an instance of its own.
    """
    path, config = get_current_path(paths), {"autoinstall_known_extensions": False}
    if is_isolated:
        db = duckdb.connect(config={**config})
        literal = path.as_posix().replace("'", "''")
        db.execute(f"attach '{literal}' as warehouse (read_only); use warehouse")
    else:
        db = duckdb.connect(path, read_only=True, config={**config})
    db.execute(
        "set python_enable_replacements = false;"  # or a mistyped table may name a Python variable
        "set variable zone = (select timezone from udm_plant);"
        "set global TimeZone = getvariable('zone')"
    )
    return db


def overlay_operator_records(db: duckdb.DuckDBPyConnection, paths: PlantPaths) -> None:
    """Shadow `ads_operator_records`, also in the views on it, with the records stored until now."""
    load_log(db, paths.operator_log, "ads_operator_records")


def load_log(db: duckdb.DuckDBPyConnection, path: Path, table: str) -> bool:
    """Load the Parquet file `path` into the temporary `table`. Return whether it exists."""
    if not path.exists():
        return False
    # A Parquet reader opens its file more than once, and a writer may replace it in between.
    with TemporaryDirectory() as directory:
        snapshot = Path(shutil.copyfile(path, Path(directory, path.name)))
        db.execute(
            f"create temp table {table} as from read_parquet(?, hive_partitioning = false)",
            [glob.escape(snapshot.as_posix())],
        )
    return True


def get_furnace_states(db: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    """Return each furnace's last closed hour. `grade` is None unless it is current."""
    rows = db.sql(
        """
        select
            furnace, furnaces.label, epoch(latest.hour_end) as hour_end, plant.timezone,
            coalesce(latest.stopped, false) as stopped, scores.score, scores.grade,
            scores.coverage, scores.missing, scores.alarm,
            coalesce(scores.out_of_date, false) as out_of_date
        from udm_furnaces as furnaces
        cross join udm_plant as plant
        left join (
            select furnace, max(hour_end) as hour_end, arg_max(stopped, hour_end) as stopped
            from dwd_furnace_hourly group by furnace
        ) as latest using (furnace)
        left join ads_score_hourly as scores using (furnace, hour_end)
        order by furnace
        """
    )
    states = [dict(zip(rows.columns, row, strict=True)) for row in rows.fetchall()]
    for state in states:
        seconds, zone = state["hour_end"], ZoneInfo(state.pop("timezone"))
        hour = state["hour_end"] = seconds and datetime.fromtimestamp(seconds, zone)
        state["stale"] = not hour or abs(datetime.now(UTC) - hour) > STALE_AFTER
        if state["stale"] or state["stopped"] or state["out_of_date"]:
            state["grade"] = None
    return states
