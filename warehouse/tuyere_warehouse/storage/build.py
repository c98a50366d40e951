"""Connections to the build database, which only the holder of the plant's lock may open."""

import glob
import os
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import polars as pl

from tuyere_warehouse.config import tables
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.dbt_support.plant_project import has_plant_relations
from tuyere_warehouse.ingestion.schema import (
    CATALOG_SCHEMA,
    FILE_SCHEMA,
    PARTITION_SCHEMA,
    WITHDRAWAL_SCHEMA,
)
from tuyere_warehouse.paths import PlantPaths

_IDLE_MEMORY_BYTES = 64 * 10**6
_RAW_SCHEMAS = {
    "partitions": PARTITION_SCHEMA,
    "catalog": CATALOG_SCHEMA,
    "files": FILE_SCHEMA,
    "withdrawals": WITHDRAWAL_SCHEMA,
}


def get_duckdb_config() -> dict[str, str | bool | int | float | list[str]]:
    return {
        "storage_compatibility_version": "v1.0.0",  # Analysts' clients may use an older DuckDB.
        "autoinstall_known_extensions": False,
        "enable_external_file_cache": False,  # Each raw partition is read once.
        **({"memory_limit": limit} if (limit := os.environ.get("TUYERE_MEMORY")) else {}),
    }


def lower_memory_limit(db: duckdb.DuckDBPyConnection, max_bytes: int) -> None:
    """Never raise the limit, whose default follows the machine's or the container's memory."""
    db.execute(f"set memory_limit = '{min(max_bytes, _get_memory_limit(db))} bytes'")


def evict_cached_blocks(db: duckdb.DuckDBPyConnection) -> None:
    """Free the blocks that earlier queries read, which DuckDB keeps until it reaches its limit."""
    previous_bytes = _get_memory_limit(db)
    lower_memory_limit(db, _IDLE_MEMORY_BYTES)
    db.execute(f"set memory_limit = '{previous_bytes} bytes'")


def _get_memory_limit(db: duckdb.DuckDBPyConnection) -> int:
    return db.sql("select parse_formatted_bytes(current_setting('memory_limit'))").fetchall()[0][0]


def get_staging_directory(paths: PlantPaths) -> Path:
    """Return the directory in which cluster workers write the batches that they clean."""
    return paths.work / "staged"


def open_database(paths: PlantPaths, read_only: bool = True) -> duckdb.DuckDBPyConnection:
    """Open the build database, with the intermediate models attached as `private`."""
    db = duckdb.connect(paths.build, read_only=read_only, config=get_duckdb_config())
    _attach_private_database(db, paths)
    return db


def connect_plant(plant: Plant, read_only: bool = True) -> duckdb.DuckDBPyConnection:
    """Open the build database, with the SQL variables that the models read."""
    db = open_database(plant.paths, read_only)
    set_variables(db, plant.paths, plant.settings.timezone)
    return db


def prepare_database(db: duckdb.DuckDBPyConnection, plant: Plant) -> None:
    """Create what the models read and dbt does not build. macros/finish_build.sql fills it."""
    _attach_private_database(db, plant.paths)
    tables.write_settings_tables(db, plant)
    db.execute(
        """
        create schema if not exists private.build_state;
        create table if not exists private.build_state.days
            (day_id ubigint, furnace text, day_ms bigint, signature text);
        create table if not exists private.build_state.input_hashes
            (name text primary key, input_hash text);
        create table if not exists private.build_state.result_months
            (name text, month timestamp, checksum ubigint);
        create table if not exists private.build_state.seeds (name text primary key, checksum text);
        create table if not exists private.build_state.plant_relations
            (table_catalog text, table_schema text, table_name text)
        """
    )
    # A build that is killed records no hashes, although it may have replaced these relations.
    db.execute(
        "delete from private.build_state.input_hashes where not starts_with(input_hash, ?)",
        [tables.get_project_version(plant)],
    )
    if not has_plant_relations(plant.paths):
        db.execute("truncate private.build_state.plant_relations")
    for name, schema in _RAW_SCHEMAS.items():
        pl.DataFrame(schema=schema).write_parquet(_get_empty_file(plant.paths, name), mkdir=True)


def set_variables(db: duckdb.DuckDBPyConnection, paths: PlantPaths, timezone: str) -> None:
    """Set the SQL variables that the models read. DuckDB scopes a variable to one cursor."""
    # Only the fraction of an hour is used, which daylight saving does not change.
    utc_offset = ZoneInfo(timezone).utcoffset(datetime(2025, 1, 1))
    clock_offset_ms = int(utc_offset.total_seconds() if utc_offset else 0) % 3600 * 1000
    db.execute(
        f"""
        set TimeZone = 'UTC';
        set enable_progress_bar = false;
        set asof_loop_join_threshold = 0; -- A low row estimate would make the join quadratic.
        set variable clock_offset_ms = {clock_offset_ms};
        set variable is_full_rebuild = false;
        set variable spans = null::map(text, struct(start_ms bigint, end_ms bigint));
        set variable kept_directory = {_quote_path(paths.kept)} || '/';
        set variable staging_directory = {_quote_path(get_staging_directory(paths))} || '/';
        set variable raw_catalog = {_quote_path(_find_raw_file(paths, "catalog"))};
        set variable raw_files = {_quote_path(_find_raw_file(paths, "files"))};
        set variable raw_withdrawals = {_quote_path(_find_raw_file(paths, "withdrawals"))};
        set variable empty_partition = {_quote_path(_get_empty_file(paths, "partitions"))};
        set variable batch = {{
            day_ids: []::ubigint[], paths: [''],
            files: []::text[]
        }}
        """
    )


def quote_literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _quote_path(path: Path) -> str:
    """Return an SQL literal for a glob that matches only `path`."""
    return quote_literal(glob.escape(path.as_posix()))


def _get_empty_file(paths: PlantPaths, name: str) -> Path:
    """Return the path of a Parquet file with no rows, which a raw source reads if it has none."""
    return paths.work / "empty" / f"{name}.parquet"


def _find_raw_file(paths: PlantPaths, name: str) -> Path:
    path = paths.raw / f"{name}.parquet"
    return path if path.exists() else _get_empty_file(paths, name)


def _attach_private_database(db: duckdb.DuckDBPyConnection, paths: PlantPaths) -> None:
    db.execute(f"attach if not exists {quote_literal(paths.private)} as private")
