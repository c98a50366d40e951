"""Reads and writes the raw store's index tables. Each has a second copy under backup/."""

import hashlib
import io
import time
from pathlib import Path

import polars as pl

from tuyere_warehouse.paths import PlantPaths, write_atomically


def compute_fingerprint(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def get_time_ms() -> int:
    return time.time_ns() // 1_000_000


def get_table_path(paths: PlantPaths, name: str) -> Path:
    return paths.raw / f"{name}.parquet"


def get_backup_path(paths: PlantPaths, name: str) -> Path:
    return paths.raw / "backup" / f"{name}.parquet"


def read_table(path: Path, schema: pl.Schema) -> pl.DataFrame | None:
    """Returns None if the file is missing, is not valid Parquet, or lacks a column of `schema`."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    try:
        return pl.read_parquet(content, columns=schema.names())
    except OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException:
        return None


def write_table(rows: pl.DataFrame, *destinations: Path) -> None:
    buffer = io.BytesIO()  # so that a full disk raises OSError, not a polars error
    rows.write_parquet(buffer)
    for path in destinations:
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(buffer.getbuffer())
