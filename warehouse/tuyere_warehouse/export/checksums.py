"""A published table's checksum for each week, by which an export finds what has changed."""

from datetime import UTC, datetime, timedelta

from duckdb import DuckDBPyConnection, DuckDBPyRelation

type Checksums = dict[str, str]
"""By the number of the week of `hour_end`, counted from the Unix epoch."""

NO_WEEK = "none"
"""The key in `Checksums` of the rows that have no `hour_end`."""
_WEEK = timedelta(weeks=1)


def compute_checksums(db: DuckDBPyConnection, name: str) -> Checksums:
    week = "null"
    if get_type_ids(db.table(name)).get("hour_end") == "timestamp with time zone":
        week = f"floor(epoch(hour_end) / {_WEEK.total_seconds()})::bigint"
    columns = f"coalesce({week}::text, '{NO_WEEK}'), sum(hash(_row))::text"
    return dict(db.sql(f'select {columns} from "{name}" as _row group by 1').fetchall())


def get_week_start(number: int) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + number * _WEEK


def get_type_ids(rows: DuckDBPyRelation) -> dict[str, str]:
    return dict(zip(rows.columns, (kind.id for kind in rows.types), strict=True))
