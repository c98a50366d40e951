"""Copying published tables into a SQL database, in one transaction."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import polars as pl
import sqlalchemy as sa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.export.checksums import NO_WEEK, Checksums, get_type_ids, get_week_start

REGISTRY_TABLE = "tuyere_exports"
"""Lists the tables that the export owns. It never modifies any other."""
_BATCH_ROWS = 10_000
_COLUMN_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "boolean": sa.Boolean(),
    **dict.fromkeys(["tinyint", "smallint", "integer", "bigint", "uinteger"], sa.BigInteger()),
    **dict.fromkeys(["float", "double"], sa.Double()),
    **dict.fromkeys(["ubigint", "hugeint"], sa.Numeric(38, 0)),
    "decimal": sa.Double(),
    "date": sa.Date(),
    "timestamp": sa.DateTime(),
    "timestamp with time zone": sa.DateTime(timezone=True),
}
"""By DuckDB type ID. Any other type is exported as text."""


def export_to_database(
    source: DuckDBPyConnection,
    checksums: Mapping[str, Checksums],
    target: sa.Connection,
    schema: str | None,
    plant_name: str,
) -> list[str]:
    """Replace the changed weeks of each table in `checksums`, and return the changed tables.

    Rows are deleted and inserted, so views and grants on a table survive. A table is dropped and
    created only if its columns have changed. Times are sent in UTC.
    """
    metadata = sa.MetaData(schema=schema)
    registry = sa.Table(
        REGISTRY_TABLE,
        metadata,
        sa.Column("table_name", sa.String(200), primary_key=True),
        sa.Column("plant", sa.UnicodeText),
        sa.Column("column_types", sa.UnicodeText),
        sa.Column("checksums", sa.UnicodeText),
        sa.Column("exported_at", sa.DateTime(timezone=True)),
    )
    changed_names = []
    target.rollback()  # Connecting may have begun a transaction.
    with target.begin():
        registry.create(target, checkfirst=True)
        entries = {entry.table_name: entry for entry in target.execute(registry.select())}
        for name, current in checksums.items():
            rows, entry = source.table(name), entries.get(name)
            types = get_type_ids(rows)
            columns = (sa.Column(c, _COLUMN_TYPES.get(t, sa.UnicodeText)) for c, t in types.items())
            table = sa.Table(name, metadata, *columns)
            exists = sa.inspect(target).has_table(name, schema)
            if exists and entry is None:
                raise TuyereError(
                    f"The database already has a table {name} that Tuyere did not create. "
                    "Rename it, or set another `database_schema`."
                )
            if entry and entry.plant != plant_name:
                raise TuyereError(
                    f"The table {name} belongs to the plant {entry.plant!r}. Set another "
                    f"`database_schema` or, after a renaming, update {REGISTRY_TABLE}.plant."
                )
            if exists and entry and entry.column_types == json.dumps(types):
                differences = json.loads(entry.checksums).items() ^ current.items()
                if not differences:
                    continue
                _replace_weeks(target, table, rows, {week for week, _ in differences})
            else:
                table.drop(target, checkfirst=True)
                table.create(target)
                _insert_rows(target, table, rows)
            target.execute(registry.delete().where(registry.c.table_name == name))
            values = (name, plant_name, json.dumps(types), json.dumps(current), datetime.now(UTC))
            target.execute(registry.insert().values(values))
            changed_names.append(name)
    return changed_names


def describe_rejection(error: Exception) -> str:
    return (
        f"The database rejects a statement ({type(error).__name__}). Check the account's rights, "
        "`database_schema`, and views on a table whose columns changed."
    )


def _replace_weeks(
    target: sa.Connection, table: sa.Table, rows: DuckDBPyRelation, weeks: set[str]
) -> None:
    if NO_WEEK in weeks:
        target.execute(table.delete())
        _insert_rows(target, table, rows)
        return
    # One statement for each run of consecutive weeks, since a deletion may scan the whole table.
    numbers = sorted(map(int, weeks))
    for _, group in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in group]
        start, end = get_week_start(run[0]), get_week_start(run[-1] + 1)
        target.execute(table.delete().where(table.c.hour_end >= start, table.c.hour_end < end))
        _insert_rows(target, table, rows.filter(f"hour_end >= '{start}' and hour_end < '{end}'"))


def _insert_rows(target: sa.Connection, table: sa.Table, rows: DuckDBPyRelation) -> None:
    casts = {sa.UnicodeText: "::varchar", sa.Double: "::double"}
    projection = (
        f'#{index}{casts.get(type(column.type), "")} as "c{index}"'
        for index, column in enumerate(table.columns, 1)
    )
    for batch in rows.project(", ".join(projection)).to_arrow_reader(_BATCH_ROWS):
        if batch.num_rows:
            frame = pl.DataFrame(batch.rename_columns(table.c.keys()))
            utc_times = pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC")
            target.execute(table.insert(), frame.with_columns(utc_times).to_dicts())
