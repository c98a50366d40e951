"""Conversion of a feed's time columns to UTC."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.parsing.categories import encode_categories
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.production_days import resolve_production_days
from tuyere_warehouse.parsing.time_columns import (
    NUMERIC_TIME_FORMAT,
    format_time_of_day,
    join_time_columns,
    normalize_dates,
)
from tuyere_warehouse.parsing.time_ranges import Interval, IntervalParser
from tuyere_warehouse.parsing.timestamps import TimestampParser
from tuyere_warehouse.parsing.timezones import convert_to_utc

_MINUTE = timedelta(minutes=1)
_MIN_REPEATS_FOR_ENCODING = 20
_CONTEXT_ROW_COUNT = 3000
_HOUR_24 = r"[ T日]24([:.时点h]\S*)?\s*$"
# The fewest rows that show a production day. Samples may be out of order by chance.
_MIN_WRAPPED_RANGES, _MIN_WRAPPED_SENSOR_ROWS, _MIN_WRAPPED_SAMPLES = 2, 4, 6


class RowTimeParser:
    """Each method returns the columns of `convert_to_utc`, with one row per row of `cells`."""

    def __init__(self, options: ParseOptions, *, is_typed: bool) -> None:
        self._feed = feed = options.feed
        self._timezone = feed.timezone or options.plant_timezone
        time_format = feed.time_format if feed.has_date_format else None
        if time_format and len(feed.time) > 1:  # `join_time_columns` rewrites numeric times
            time_format = NUMERIC_TIME_FORMAT.sub("%H:%M:%S", time_format)
        self._timestamp_parser = TimestampParser(time_format, self._timezone)
        self._interval_parser = IntervalParser(options.shifts, self._timezone)
        self._is_slow_feed = (feed.period or _MINUTE) >= _MINUTE or feed.kind != "sensor"
        self._rounds_to_seconds = is_typed and (feed.period or _MINUTE) >= _MINUTE
        series_columns = feed.furnace_column, feed.tag_column, feed.material_column
        self._series_columns = [normalize_name(name) for name in series_columns if name]

    def parse_row_times(self, cells: pl.DataFrame, context: pl.DataFrame) -> pl.DataFrame:
        """Parse `time`. `context`, from `extend_context`, supplies earlier dates and row order."""
        if not context.is_empty():
            cells = pl.concat([context, cells[context.columns]], how="vertical_relaxed")
        return self._parse_times(cells, self._feed.time).slice(context.height)

    def extend_context(self, context: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
        """Return the rows that precede the next block, where their order or dates can matter."""
        if not self._is_slow_feed and len(self._feed.time) == 1:
            return context
        names = dict.fromkeys([*map(normalize_name, self._feed.time), *self._series_columns])
        tail = cells[list(names)].tail(_CONTEXT_ROW_COUNT)
        return pl.concat([context, tail], how="diagonal_relaxed").tail(_CONTEXT_ROW_COUNT)

    def parse_end_times(self, cells: pl.DataFrame) -> pl.DataFrame:
        return self._parse_times(cells, self._feed.end)

    def parse_available_times(self, cells: pl.DataFrame) -> pl.DataFrame:
        text = cells[normalize_name(self._feed.available_column or "")]
        return convert_to_utc(self._parse_text(text), self._timezone)

    def _parse_times(self, cells: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        date = cells[normalize_name(columns[0])]
        time = cells[normalize_name(columns[1])].cast(pl.String) if len(columns) > 1 else None
        shifts: dict[str, Interval] = {}
        intervals = shifts
        if self._is_slow_feed and not self._feed.end:
            if time is None and date.dtype == pl.String:
                date, time = self._interval_parser.split_dates(date)
            if time is not None:
                shifts = self._interval_parser.parse_shifts(time)
                intervals = self._interval_parser.parse_ranges(time) | shifts
        durations: pl.Series | int = 0
        if time is not None and intervals:
            time, durations = _replace_intervals(time, intervals)
        text = join_time_columns(date, time, self._feed.time_format)
        times = self._parse_text(text)

        day_start = self._feed.day_start
        day_start_ms = None if day_start is None else day_start // timedelta(milliseconds=1)
        if shifts and day_start is None:
            day_start_ms = self._interval_parser.first_shift_start_ms
        has_blank_dates = time is not None and normalize_dates(date).has_nulls()
        may_be_log = self._is_slow_feed or has_blank_dates
        series = [cells[name] for name in self._series_columns]
        needs_days = day_start_ms or (may_be_log and not _is_ascending(times["Time"], series))
        if needs_days and not times["Utc"].any():
            rows = times.with_columns(
                Series=pl.struct(series).rank("dense") if series else 0,
                IsHour24=text.cast(pl.String).str.contains(_HOUR_24).fill_null(False),
                IsDateBlank=normalize_dates(date).is_null() if has_blank_dates else False,
            )
            times = times.with_columns(self._resolve_days(rows, day_start_ms, bool(intervals)))
        return convert_to_utc(times.with_columns(pl.col("Time") + durations), self._timezone)

    def _resolve_days(
        self, rows: pl.DataFrame, day_start_ms: int | None, has_intervals: bool
    ) -> pl.Series:
        min_wrapped_rows = _MIN_WRAPPED_SAMPLES
        if has_intervals:
            min_wrapped_rows = _MIN_WRAPPED_RANGES
        elif self._feed.kind == "sensor":
            min_wrapped_rows = _MIN_WRAPPED_SENSOR_ROWS
        is_stoppage_log = bool(self._feed.end)  # its rows are too sparse for their order to matter
        return resolve_production_days(
            rows,
            day_start_ms,
            may_end_at_day_start=not has_intervals and not is_stoppage_log,
            min_wrapped_rows=None if is_stoppage_log else min_wrapped_rows,
        )

    def _parse_text(self, text: pl.Series) -> pl.DataFrame:
        if text.dtype != pl.String:
            return self._timestamp_parser.parse(text)
        # A long file repeats each timestamp for every tag, so parse the distinct ones only.
        repeats = self._feed.tag_column and (text == text.first()).sum() > _MIN_REPEATS_FOR_ENCODING
        distinct_text, codes = encode_categories(text) if repeats else (text, slice(None))
        times = self._timestamp_parser.parse(distinct_text)
        if self._rounds_to_seconds:
            # A spreadsheet's fill series drifts by milliseconds, which can cross an hour boundary.
            times = times.with_columns((pl.col("Time") + 500) // 1000 * 1000)
        return times[codes]


def _is_ascending(times: pl.Series, series: list[pl.Series]) -> bool:
    """Return whether the rows are sorted by time, or grouped by series and then sorted by time."""
    if times.drop_nulls().is_sorted():
        return True
    if not series:
        return False
    keys = pl.DataFrame({str(index): column for index, column in enumerate(series)})
    changes = [column.ne_missing(column.shift()) for column in keys]
    starts_series = keys.select(pl.any_horizontal(changes)).to_series()
    is_grouped = keys.filter(starts_series).is_unique().all()
    return is_grouped and not ((times.forward_fill().diff() < 0) & ~starts_series).any()


def _replace_intervals(
    cells: pl.Series, intervals: dict[str, Interval]
) -> tuple[pl.Series, pl.Series]:
    """Return `cells` with each interval replaced by its start, and the durations in ms."""
    starts, durations = (
        cells.replace_strict(list(intervals), values, default=None, return_dtype=pl.Int64)
        for values in map(list, zip(*intervals.values(), strict=True))
    )
    return format_time_of_day(starts / 1000).fill_null(cells), durations.fill_null(0)
