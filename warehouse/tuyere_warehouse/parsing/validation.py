"""Checks that reject single rows, and checks that reject a whole file."""

from datetime import UTC, datetime

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.parsing import limits
from tuyere_warehouse.parsing.errors import FileRejectedError, FutureTimestampsError
from tuyere_warehouse.parsing.statistics import ParseStatistics
from tuyere_warehouse.parsing.table import Table, build_column_names
from tuyere_warehouse.parsing.timestamps import DAY_MS

_INVALID_TIME = "missing or invalid time"
_TOO_OLD = f"timestamp before {limits.EARLIEST_TIMESTAMP.year}"
_TOO_NEW = f"timestamp over {limits.MAX_FUTURE_OFFSET.days} days in the future"
_RAGGED = "cells not aligned with the header"
_REMEDIES = {
    _INVALID_TIME: (
        "Check `time` and `time_format`. Rows without a date need `date_from`, and shift names "
        "must be in [shifts]."
    ),
    _TOO_OLD: "Check `time` and `time_format`.",
    _TOO_NEW: "Check `time_format` and this computer's clock.",
    _RAGGED: "Quote the numbers that contain a comma, or use another separator.",
}
_ALWAYS_TOLERATED_ROW_COUNT = 10


def reject_invalid_rows(
    rows: pl.DataFrame, feed: Feed, statistics: ParseStatistics
) -> pl.DataFrame:
    """Return the valid `rows`, without the columns that only validation needs."""
    timestamp, end = pl.col("Stamp"), pl.col("End")
    latest_ms = int((datetime.now(UTC) + limits.MAX_FUTURE_OFFSET).timestamp() * 1000)
    conditions = {
        _INVALID_TIME: pl.col("Time").is_null(),
        _RAGGED: pl.col("Ragged"),
        "local time skipped by daylight saving time (see `timezone`)": timestamp.is_null(),
        _TOO_OLD: timestamp < int(limits.EARLIEST_TIMESTAMP.timestamp() * 1000),
        _TOO_NEW: timestamp > latest_ms,
        "unknown furnace (see `aliases`)": pl.col("Furnace").is_null(),
    }
    for name in ("Tag", "Material"):
        if name in rows:
            conditions[f"missing {name.lower()}"] = pl.col(name).is_null()
    if feed.available_column:
        conditions["invalid time in `available_column`"] = pl.col("InvalidKnown")
    if feed.end:
        if len(feed.end) == 2 and feed.end[0] == feed.time[0]:  # one date for a span past midnight
            rows = rows.with_columns(end + DAY_MS * (end < timestamp).cast(pl.Int64))
        conditions["invalid end time"] = pl.col("InvalidEnd")
        conditions["ends before it starts"] = end < timestamp
        conditions[f"ends over {limits.MAX_FUTURE_OFFSET.days} days in the future"] = (
            end > latest_ms
        )
    statistics.row_count += rows.height
    rows = statistics.reject(rows, conditions)
    return rows.drop("Time", "Ragged", "InvalidKnown", "InvalidEnd", strict=False)


def check_rejection_rate(statistics: ParseStatistics) -> None:
    """Reject a file whose rows are mostly invalid, which indicates wrong settings."""
    counts = {reason: statistics.rejections.get(reason, (0, 0))[0] for reason in _REMEDIES}
    is_all_rejected = 0 < statistics.row_count == statistics.rejected_row_count
    tolerated_count = max(_ALWAYS_TOLERATED_ROW_COUNT, statistics.row_count / 2)
    if is_all_rejected or sum(counts.values()) > tolerated_count:
        remedy = _REMEDIES[max(counts, key=counts.__getitem__)] if any(counts.values()) else ""
        summary = "No row is valid." if is_all_rejected else "Over half of the rows are invalid."
        error_type = FutureTimestampsError if counts[_TOO_NEW] else FileRejectedError
        raise error_type(f"{summary} {statistics} {remedy}".strip())


def check_time_of_day(rows: pl.DataFrame) -> None:
    """Reject sensor rows that have only dates: each day's samples would be averaged at midnight."""
    if (rows["Time"].head(50) % DAY_MS).sum() or (rows["Time"] % DAY_MS).sum():
        return
    keys = rows.select(pl.selectors.by_name("Time", "Furnace", "Tag", require_all=False))
    keys = keys.drop_nulls("Time")
    if keys.height > 2 * keys.n_unique():
        raise FileRejectedError(
            "The rows have a date but no time of day. "
            'If that is in another column, name both: time = ["Date", "Time"].'
        )


def check_repeated_headers(untimed_cells: pl.DataFrame, table: Table, feed: Feed) -> None:
    """Reject concatenated exports if a repeated header among `untimed_cells` has other columns."""
    names = build_column_names(table.head_rows[0])
    time_name = normalize_name(feed.time[-1]).partition(" #")[0]
    has_time_name = pl.selectors.string().str.to_lowercase().str.contains(time_name, literal=True)
    known_headers = {tuple(map(normalize_name, row)) for row in table.head_rows[:2]}
    for row in untimed_cells.filter(pl.any_horizontal(has_time_name, False)).iter_rows(named=True):
        header = tuple(normalize_name(str(row[name] or "")) for name in names)
        has_other_columns = any(
            cell[:1].isalpha() and cell not in (name, name.partition(" #")[0])
            for name, cell in zip(names, header, strict=True)
            if not name.startswith("#")
        )
        if time_name in header and header not in known_headers and has_other_columns:
            raise FileRejectedError(
                f"Row {row['Row']} starts a table with different columns. Split the file."
            )
