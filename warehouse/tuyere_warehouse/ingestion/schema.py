"""The Parquet schemas of the raw store. Timestamps are milliseconds since the Unix epoch.

These column names are persisted. The ODS models alias the columns of the partitions, and
`FILE_COLUMN_ALIASES` those of files.parquet.
"""

from datetime import date
from typing import Literal, NamedTuple

import polars as pl

MINUTE_MS = 60_000

MINUTE_SCHEMA = pl.Schema(
    {  # type: ignore[arg-type]
        "tag": pl.String,
        "minute_ms": pl.Int64,
        "first_ms": pl.Int32,
        "last_ms": pl.Int32,
        "offsets_ms": pl.List(pl.Int32),
        "readings": pl.Binary,
        "scale": pl.Float64,
        "stamps": pl.Int32,  # sample count
        "good": pl.Int32,  # count of samples that have a value
        "total": pl.Float64,  # sum of the values
        "squares": pl.Float64,  # sum of the squared values
        "low": pl.Float64,  # minimum
        "high": pl.Float64,  # maximum
        "first_reading": pl.Float64,
        "last_reading": pl.Float64,
        "known_ms": pl.Int64,
    }
)
"""A sensor partition: one row for each tag and minute, `(minute_ms - 60 s, minute_ms]`.

`first_ms`, `last_ms` and `offsets_ms` are offsets from the start of the minute. `offsets_ms` is
null where the samples are evenly spaced.

`readings` holds one big-endian number for each sample, all of one width: DuckDB scans a blob twice
as fast as a list. With a `scale` they are unsigned integers, and n encodes exactly
`(round(low * scale) + n - 1) / scale`. Without one they are doubles. An n of 0, or NaN, is a sample
that was blank, a status word or of bad quality.
"""

RECORD_SCHEMA = pl.Schema(
    {
        "tag": pl.String,
        "sampled_ms": pl.Int64,
        "keys": pl.String,  # the cells of `key_columns` and `tap_column`, joined by "|"
        "tap": pl.String,
        "repeat": pl.Int32,  # index among the values with one tag, timestamp and keys
        "reading": pl.Float64,
        "known_ms": pl.Int64,
    }
)
"""A lab or manual partition: one row for each value.

A stoppage has an empty `tag`, and its end in `reading`.
"""

PARTITION_SCHEMA = pl.Schema({**MINUTE_SCHEMA, **RECORD_SCHEMA, "modified_ms": pl.Int64()})
"""Every column that a partition of either layout may have.

`modified_ms` is the time of the save that last changed the row. A partition has this column only
if its rows differ in it. Otherwise the catalog's `modified_ms` applies.
"""


class Partition(NamedTuple):
    """A row of partitions.parquet: one Parquet file with one file's values for one furnace-day."""

    path: str
    layout: str
    """`minutes` (MINUTE_SCHEMA) or `values` (RECORD_SCHEMA)."""
    day: date
    samples: int
    first_ms: int
    last_ms: int
    furnace: str = ""
    holds: bool = False
    """Whether the export appears to store only changes."""
    feed: str = ""
    file: str = ""
    load_id: int = 0
    modified_ms: int = 0
    state: Literal["current", "retained", "withdrawn"] = "current"
    """`current` values are in the file's last save, and `retained` ones have rotated out of it."""
    parsed_path: str | None = None
    """The path that the same values had as parsed, without a `modified_ms` column."""
    digest: str | None = None
    options_fingerprint: str | None = None
    row_order: list[int] | None = None
    """The save's timestamps in file order, if that differs from time order. On one partition."""
    withdrawal_id: str | None = None
    reason: str | None = None
    withdrawn_ms: int | None = None
    excluded_ms: int | None = None
    """Set while the file is in the inbox but does not match its feed's `files`."""


MANIFEST_SCHEMA = pl.Schema(
    {  # type: ignore[arg-type]
        **dict.fromkeys(Partition._fields, pl.String),
        **{name: pl.Int64 for name in Partition._fields if name.endswith("_ms")},
        "day": pl.Date,
        "samples": pl.Int64,
        "holds": pl.Boolean,
        "load_id": pl.Int64,
        "row_order": pl.List(pl.Int64),
    }
)

_CATALOG_FIELDS = Partition._fields[: Partition._fields.index("state")]
CATALOG_SCHEMA = pl.Schema(
    {
        **{name: MANIFEST_SCHEMA[name] for name in _CATALOG_FIELDS},
        "filter_key": pl.String(),  # set if `path` is a filtered copy of a stored partition
    }
)
"""catalog.parquet: the partitions that dbt reads. It is derived from the other tables."""

WITHDRAWAL_SCHEMA = pl.Schema(
    {  # type: ignore[arg-type]
        "id": pl.String,
        "reason": pl.String,
        "feed": pl.String,
        "file": pl.String,
        "furnace": pl.String,
        "first_ms": pl.Int64,
        "last_ms": pl.Int64,
        "value_count": pl.Int64,
        "withdrawn_ms": pl.Int64,
        "is_restored": pl.Boolean,
        "tags": pl.List(pl.String),  # null for all tags
        "max_modified_ms": pl.Int64,  # values that a later save changes or adds are not withdrawn
    }
)
"""withdrawals.parquet: one row for each withdrawal, file and furnace.

A row with the reason `manual` is a filter on the file's values. The others summarize partitions.
"""


class FileEntry(NamedTuple):
    """A row of files.parquet, in its column order."""

    feed: str
    file: str
    status: str
    rows_read: int
    rows_rejected: int
    message: str
    modified_ms: int
    loaded_ms: int
    cursor: str | None
    """A file's `stat_signature`, or the position that a pull has reached."""
    digest: str | None
    options_fingerprint: str
    tags_fingerprint: str | None
    parse_message: str
    """`message` without the parts that depend on tags.csv and on the clock."""
    tags: str
    """One name on each line, as in `ambiguous_columns`."""
    ambiguous_columns: str


FILE_SCHEMA = pl.Schema(
    {
        "feed": pl.String,
        "file": pl.String,
        "status": pl.String,
        "rows_read": pl.Int64,
        "rows_rejected": pl.Int64,
        "message": pl.String,
        "modified_ms": pl.Int64,
        "loaded_ms": pl.Int64,
        "seen": pl.String,
        "digest": pl.String,
        "rules": pl.String,
        "listed": pl.String,
        "account": pl.String,
        "tags": pl.String,
        "doubtful": pl.String,
    }
)
"""files.parquet: the latest load result of each file of each feed. See `FileEntry`."""

FILE_COLUMN_ALIASES = {
    "seen": "cursor",
    "rules": "options_fingerprint",
    "listed": "tags_fingerprint",
    "account": "parse_message",
    "doubtful": "ambiguous_columns",
}
