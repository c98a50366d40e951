"""What operators enter on the page: an append-only log under data/kept.

The log has a lock of its own, so a write never waits for a run.
"""

from datetime import UTC, datetime
from typing import Any
from uuid import uuid7

import polars as pl
from filelock import BaseFileLock, FileLock

from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.paths import PlantPaths, write_atomically
from tuyere_warehouse.storage import results

_RESULT_NAME = "operator_records"
_TIMESTAMP = pl.Datetime("us", "UTC")
_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "furnace": pl.String(),
        "recorded_at": _TIMESTAMP,
        "author": pl.String(),
        "action": pl.String(),
        "alert_id": pl.Int64(),
        "event_kind": pl.String(),
        "event_subject": pl.String(),
        "event_severity": pl.String(),
        "event_started_at": _TIMESTAMP,
        "event_last_at": _TIMESTAMP,
        "actual_kind": pl.String(),
        "hour_end": _TIMESTAMP,
        "grade": pl.String(),
        "note": pl.String(),
    }
)
"""The columns of `ads_operator_records`."""


def append_record(paths: PlantPaths, values: dict[str, Any]) -> dict[str, Any]:
    """Store `values` durably, and return the stored row. An `id` is stored only once."""
    paths.check_format()
    record_id = values.get("id") or str(uuid7())
    with _get_lock(paths):
        row = values | {"id": record_id, "recorded_at": datetime.now(UTC)}
        rows = pl.concat([_read_log(paths), pl.DataFrame([row], _SCHEMA)])
        rows = rows.unique("id", keep="first", maintain_order=True)
        _write_log(paths, rows)
    return rows.row(by_predicate=pl.col("id") == record_id, named=True)


def snapshot_records(paths: PlantPaths) -> None:
    """Copy the log to the result store, where it cannot change while a run reads it."""
    with _get_lock(paths):
        results.replace_partition(paths, _RESULT_NAME, "all", _read_log(paths))


def read_snapshot(paths: PlantPaths) -> pl.DataFrame:
    """Return the records as of the last run's start, oldest first."""
    return pl.concat([_SCHEMA.to_frame(), results.read_result(paths, _RESULT_NAME)], how="diagonal")


def relabel_records(paths: PlantPaths, old_furnace: str, new_furnace: str) -> None:
    with _get_lock(paths):
        if (rows := _read_log(paths)).height:
            _write_log(
                paths, rows.with_columns(pl.col("furnace").replace(old_furnace, new_furnace))
            )


def _get_lock(paths: PlantPaths) -> BaseFileLock:
    return FileLock(paths.data / "records.lock")


def _read_log(paths: PlantPaths) -> pl.DataFrame:
    if not paths.operator_log.exists():
        return read_snapshot(paths)
    try:
        return pl.read_parquet(paths.operator_log, glob=False)
    except pl.exceptions.PolarsError:
        raise TuyereError(
            f"{paths.operator_log} is damaged. Restore it from a backup, or delete it to keep the "
            "entries that were made before the last run."
        ) from None


def _write_log(paths: PlantPaths, rows: pl.DataFrame) -> None:
    with write_atomically(paths.operator_log) as temporary_path:
        rows.write_parquet(temporary_path)
