"""Conversion of local times to UTC, including the hour that repeats when DST ends."""

from datetime import datetime, timedelta
from typing import cast
from zoneinfo import ZoneInfo

import polars as pl

from tuyere_warehouse.parsing.statistics import ParseStatistics
from tuyere_warehouse.parsing.timestamps import DAY_MS, MAX_EPOCH_MS, MINUTE_MS

_WEEK_MS = 7 * DAY_MS
_MAX_LAG_PERIOD_DIVISOR = 20


def list_series_columns(rows: pl.DataFrame) -> list[str]:
    """Return the columns of `rows` that together identify one time series."""
    return [name for name in ("Furnace", "Tag", "Material") if name in rows]


def convert_to_utc(times: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Convert the `Time` and `Utc` columns of `TimestampParser.parse`.

    Returns `Time`, and its earliest and latest interpretation in UTC as `Stamp` and `Later`. They
    differ only in a repeated hour, and are null for a nonexistent local time.
    """
    offset_ms = _find_constant_offset(times["Time"], timezone)
    if offset_ms is not None and not times["Utc"].any():
        utc_times = times["Time"] - offset_ms
        return pl.DataFrame([times["Time"], utc_times.alias("Stamp"), utc_times.alias("Later")])
    # Time zone rules overflow beyond this range, and such rows are rejected at any offset.
    local_time = pl.col("Time").clip(-MAX_EPOCH_MS, MAX_EPOCH_MS).cast(pl.Datetime("ms"))

    def resolve_time(ambiguous: str) -> pl.Expr:
        aware_time = local_time.dt.replace_time_zone(
            timezone, ambiguous=pl.lit(ambiguous), non_existent="null"
        )
        return pl.when("Utc").then("Time").otherwise(aware_time.dt.epoch("ms"))

    return times.select("Time", Stamp=resolve_time("earliest"), Later=resolve_time("latest"))


def _find_constant_offset(local_times: pl.Series, timezone: str) -> int | None:
    """Return the UTC offset in ms, if `local_times` span under a week without a transition."""
    first, last = cast(int, local_times.min() or 0), cast(int, local_times.max() or 0)
    if not DAY_MS < first <= last < min(first + _WEEK_MS, MAX_EPOCH_MS):
        return None
    before, after = (
        datetime.fromtimestamp(epoch_ms / 1000, ZoneInfo(timezone)).utcoffset()
        for epoch_ms in (first - DAY_MS, last + DAY_MS)
    )
    return before // timedelta(milliseconds=1) if before is not None and before == after else None


def snap_to_sampling_grid(rows: pl.DataFrame, period: timedelta) -> pl.DataFrame:
    """Move a timestamp such as 01:00:02 back to 01:00:00, so that it stays in its own period.

    Timestamps that share a grid point come from a logger faster than `period`, and are unchanged.
    """
    period_ms = period // timedelta(milliseconds=1)
    lag_ms = pl.col("Time") % period_ms
    is_lagging = lag_ms.is_between(1, min(period_ms // _MAX_LAG_PERIOD_DIVISOR, MINUTE_MS))
    if period_ms < MINUTE_MS or not rows.select(is_lagging.any()).item():
        return rows
    grid_index = (pl.col("Time") + period_ms // 2) // period_ms
    is_only_sample = pl.col("Time").n_unique().over(*list_series_columns(rows), grid_index) == 1
    correction = pl.when(is_lagging & is_only_sample).then(lag_ms).otherwise(0)
    return rows.with_columns(pl.col("Time", "Stamp", "Later") - correction)


class RepeatedHourResolver:
    """Buffers the rows of a repeated hour until the sort order of the whole file is known."""

    def __init__(self) -> None:
        self._buffer: list[pl.DataFrame] = []
        self._direction = 0
        """Ascending steps minus descending steps, over the unambiguous rows."""
        self._block_bounds: list[int] = []

    def filter_unambiguous(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the rows that have one interpretation in UTC, and buffer the others."""
        is_ambiguous = rows["Stamp"] != rows["Later"]
        if is_ambiguous.any():
            self._buffer.append(rows.filter(is_ambiguous))
            rows = rows.filter(~is_ambiguous)
        if rows.height:
            times = rows["Stamp"].to_numpy()
            self._direction += int((times[1:] > times[:-1]).sum() - (times[1:] < times[:-1]).sum())
            self._block_bounds += [int(times.min()), int(times.max())]
        return rows

    def resolve_buffered(self, statistics: ParseStatistics) -> pl.DataFrame | None:
        """Return the buffered rows, each assigned to the hour's first or second occurrence."""
        if not self._buffer:
            return None
        rows = pl.concat(self._buffer, how="diagonal_relaxed")
        timestamp, series = pl.col("Stamp"), list_series_columns(rows)
        direction = self._direction or rows.select(timestamp.diff().sign().sum()).item()
        rows = rows.reverse() if direction < 0 else rows
        transition = [*series, (timestamp - timestamp.min() + DAY_MS) // _WEEK_MS]
        is_backward_step = (timestamp < timestamp.shift()).fill_null(False)
        rows = rows.with_columns(
            BackwardSteps=is_backward_step.cum_sum().over(transition),
            Occurrence=pl.int_range(pl.len()).over(*series, "Stamp"),
        )
        has_backward_step = pl.max("BackwardSteps").over(transition) > 0
        # Without a backward step, the rows are sorted by local time or cover one occurrence.
        has_duplicates = pl.max("Occurrence").over(transition) > 0
        bounds = self._block_bounds
        has_earlier_rows = timestamp > min(bounds) if bounds else pl.lit(False)
        has_later_rows = timestamp < max(bounds) if bounds else pl.lit(False)
        occurrence = (
            pl.when(has_backward_step).then("BackwardSteps").when(has_duplicates).then("Occurrence")
        )
        is_second = (occurrence % 2 == 1).fill_null(has_later_rows & ~has_earlier_rows)
        is_undetermined = occurrence.is_null() & (has_later_rows == has_earlier_rows)
        statistics.add_note(
            rows.select(is_undetermined.sum()).item(),
            "Rows in a repeated hour, taken as its first occurrence",
        )
        rows = rows.with_columns(Stamp=pl.when(is_second).then("Later").otherwise(timestamp))
        return rows.drop("BackwardSteps", "Occurrence")
