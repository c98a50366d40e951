"""Finds damaged files before a run reads them, so that the error can name the file."""

import json
import zipfile
from pathlib import Path

import duckdb
import polars as pl

from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.paths import PlantPaths


def get_verified_time_ns(paths: PlantPaths, scope: str) -> int:
    """The files of `scope` that were last modified before this time were found intact."""
    marker = paths.work / f"verified-{scope}"
    return marker.stat().st_mtime_ns if marker.exists() else 0


def mark_verified(paths: PlantPaths, scope: str) -> None:
    paths.work.mkdir(parents=True, exist_ok=True)
    (paths.work / f"verified-{scope}").touch()


def verify_results(paths: PlantPaths) -> None:
    """Raise TuyereError if a result or model file that is new since the last check is damaged."""
    verified_ns = get_verified_time_ns(paths, "results")
    for path in (*paths.results.rglob("*.*"), *paths.models.rglob("*.*")):
        if path.suffix in _READERS and path.stat().st_mtime_ns >= verified_ns:
            try:
                _READERS[path.suffix](path)
            except (Exception, pl.exceptions.PanicException) as error:
                if isinstance(error, PermissionError | MemoryError):
                    raise
                if path.is_relative_to(paths.models):
                    remedy = f"delete {path.parent} to fit that model again"
                else:
                    remedy = "delete it to continue without its rows"
                raise TuyereError(
                    f"{path} is damaged. Nothing was published. "
                    f"Restore it from a backup, or {remedy}."
                ) from None
    mark_verified(paths, "results")


def discard_damaged_databases(paths: PlantPaths) -> list[Path]:
    """Delete both build databases if either is unusable, so that dbt builds them from scratch.

    Returns the unusable ones. They share their build state, so neither is valid alone.
    """
    databases = paths.build, paths.private
    if not any(path.exists() for path in databases):
        return []
    unusable = [path for path in databases if not _is_database_usable(path)]
    if unusable:
        for path in databases:
            path.with_suffix(".duckdb.wal").unlink(missing_ok=True)
            path.unlink(missing_ok=True)
    return unusable


def _is_database_usable(path: Path) -> bool:
    try:
        with duckdb.connect(path, read_only=True) as db:
            [(byte_count,)] = db.sql(
                "select used_blocks * block_size from pragma_database_size()"
            ).fetchall()
        return path.stat().st_size >= byte_count
    except duckdb.ConnectionException:  # this process has it open
        return True
    except duckdb.Error as error:
        return "Could not set lock" in str(error)  # DuckDB has no error type for a lock conflict


def _read_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if name := archive.testzip():
            raise zipfile.BadZipFile(name)


_READERS = {
    ".parquet": lambda path: pl.read_parquet(path, glob=False),
    ".json": lambda path: json.loads(path.read_bytes()),
    ".npz": _read_archive,
}
