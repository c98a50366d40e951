"""Publishing: copy the finished build database, and swap a pointer to the copy."""

import logging
from contextlib import suppress
from pathlib import Path

import duckdb

from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.paths import PlantPaths, write_atomically
from tuyere_warehouse.storage import build

RETAINED_COPY_COUNT = 3


def publish_warehouse(paths: PlantPaths) -> Path:
    """Publish the build database, which must be closed. Return the path that analysts open.

    Raises `TuyereError`, and leaves the current copy in place, if the build is incomplete.
    """
    with build.open_database(paths, read_only=False) as db:
        _check_build_complete(db)
        _describe_parameter_columns(db)
        db.execute("checkpoint")
    copies = sorted(paths.published.glob("warehouse_*.duckdb"))
    for path in [*copies[: 1 - RETAINED_COPY_COUNT], *paths.published.glob("*.draft*")]:
        _remove_unless_current(paths, path)
    sequence_number = int(copies[-1].stem.rpartition("_")[2]) + 1 if copies else 1
    copy = paths.published / f"warehouse_{sequence_number:08}.duckdb"
    with write_atomically(copy) as temporary_path:
        paths.build.copy(temporary_path)  # Copy-on-write, where the file system supports it.
    copy.chmod(0o444)
    with write_atomically(paths.published / "current") as temporary_path:
        temporary_path.write_text(copy.name)
    return _link_stable_path(paths, copy)


def _check_build_complete(db: duckdb.DuckDBPyConnection) -> None:
    try:
        missing_rows = db.sql(
            "select table_name from private.build_state.relations "
            "anti join information_schema.tables using (table_catalog, table_schema, table_name) "
            "order by table_name"
        ).fetchall()
    except duckdb.CatalogException:  # `finish_build` creates the table.
        missing_rows = [("all",)]
    if missing_rows:
        reason = f"these models have not been built: {', '.join(row[0] for row in missing_rows)}"
    elif db.sql("from private.build_state.days where signature is null limit 1").fetchall():
        reason = "some models have not been rebuilt since the data, settings or SQL changed"
    else:
        return
    raise TuyereError(
        f"Nothing was published, because {reason}. Run `dbt run` with no selection, "
        "`dbt build` if the project has seeds, or `tuyere run`."
    )


def _describe_parameter_columns(db: duckdb.DuckDBPyConnection) -> None:
    """Comment the parameter columns, which the catalog describes instead of dbt's YAML."""
    columns = db.sql(
        "select table_name, column_name, description, unit from duckdb_columns() "
        "inner join udm_parameters on column_name = parameter "
        "semi join private.build_state.relations using (table_name) "
        "where database_name = 'build' and schema_name = 'main' and comment is null"
    ).fetchall()
    statements = []
    for table, name, description, unit in columns:
        comment = build.quote_literal(f"{description} ({'a ratio' if unit == '1' else unit}).")
        statements.append(f'comment on column "{table}".{name} is {comment}')
    db.execute(";".join(["begin", *statements, "commit"]))


def _link_stable_path(paths: PlantPaths, copy: Path) -> Path:
    """Hard-link `copy` as data/warehouse.duckdb. Open readers keep the previous file."""
    stable_path, temporary_link = paths.data / "warehouse.duckdb", paths.published / "link.draft"
    try:
        temporary_link.hardlink_to(copy)
        with suppress(FileNotFoundError):
            stable_path.chmod(0o644)  # Windows cannot replace a read-only file.
        temporary_link.replace(stable_path)
    except OSError as error:
        message = f"{stable_path} still has an older copy: {error.strerror}"
        logging.getLogger("tuyere").warning(message)
        return copy
    return stable_path


def _remove_unless_current(paths: PlantPaths, path: Path) -> None:
    pointer = paths.published / "current"
    if not pointer.exists() or path.name != pointer.read_text():
        with suppress(OSError):  # Windows cannot delete an open file. A later run retries.
            path.chmod(0o644)
            path.unlink()
