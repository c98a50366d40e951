"""Time cells that denote an interval: ranges such as `08:00-16:00`, and shift names."""

import re
from collections.abc import Mapping
from datetime import datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.parsing.timestamps import DAY_MS, HOUR_MS, MINUTE_MS

_CLOCK = r"(\d\d?)(?:[:.h时点]?([0-5]\d)(?::([0-5]\d))?)?\s*(?:[h时点分]|uhr|([ap])\.?m\.?)?"
_SEPARATOR = r"(?:[-‐‑–—−~〜至到]+|to|bis)"
_RANGE = re.compile(rf"\D*?({_CLOCK})(\s*{_SEPARATOR}\s*)(?:次日 ?)?({_CLOCK})\)?")
_RANGE_HINT = rf"(?i)\d\D{{0,6}}(?:{_SEPARATOR}|[－～])\D{{0,3}}\d"
_SHIFT_WORD = re.compile(r"^shift\W*|\W*(shift|schicht|смена|班)$")
_DATE = r"\d{1,4}[-/.年](?:\d\d?|\p{L}{3,9})[-/.月]\d{1,4}日?"
_SAMPLE_SIZE = 200


class Interval(NamedTuple):
    start_ms: int
    """Since midnight."""
    duration_ms: int


class IntervalParser:
    def __init__(self, shifts: Mapping[str, time], timezone: str) -> None:
        starts = {name: t.hour * HOUR_MS + t.minute * MINUTE_MS for name, t in shifts.items()}
        self.first_shift_start_ms = next(iter(starts.values()), 0)
        self._shifts = {
            _normalize_shift_name(name): Interval(
                start, min(_measure_duration(start, other) for other in starts.values())
            )
            for name, start in starts.items()
        }
        seasons = (datetime(2024, month, 1, tzinfo=ZoneInfo(timezone)) for month in (1, 7))
        offsets = (season.utcoffset() or timedelta() for season in seasons)
        self._western_offsets_ms = {-offset // timedelta(milliseconds=1) for offset in offsets}
        self._western_offsets_ms.discard(0)

    def is_shift_name(self, cell: str) -> bool:
        return _normalize_shift_name(cell) in self._shifts

    def parse_shifts(self, cells: pl.Series) -> dict[str, Interval]:
        """Map each distinct cell that names a shift to its interval."""
        is_named = self.is_shift_name
        words = cells.filter(cells.str.contains(r"\p{L}|^\s*\d\s*$")).unique()
        intervals = {
            cell: self._shifts[_normalize_shift_name(cell)] for cell in filter(is_named, words)
        }
        # Where shifts are numbered 1 to 3, a column that also has a 4 holds hours.
        numbers = cells.filter(cells.str.contains(r"^\s*\d+\s*$")).unique()
        return intervals if all(map(is_named, numbers)) else {}

    def parse_ranges(self, cells: pl.Series) -> dict[str, Interval]:
        """Map each distinct cell that is a range to its interval."""
        candidates = cells.filter(cells.str.contains(_RANGE_HINT)).unique()
        matches = {cell: m for cell in candidates if (m := _RANGE.fullmatch(normalize_name(cell)))}
        intervals = {cell: i for cell, match in matches.items() if (i := _build_interval(match))}
        # With a bare hyphen, 08-15 may be a quarter past eight, and 09:00-05:00 an offset.
        for pattern, is_range in [
            (r"\d\d?-\d\d", _is_hour_range_column),
            (r"\d\d?:\d\d ?-\d\d:\d\d", self._is_clock_range_column),
        ]:
            group = [intervals.get(cell) for cell in matches if re.fullmatch(pattern, cell.strip())]
            if group and not is_range(group):
                return {}
        return intervals

    def split_dates(self, cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
        """Split cells such as `2024-03-13 08:00-16:00` or `2024-03-13 Night` after the date.

        For any other column, return it with None. A range of two full timestamps becomes its end.
        """
        sample, full_range = cells.head(_SAMPLE_SIZE), rf"^.*:\d\d\s*{_SEPARATOR}\s*({_DATE}.*)$"
        if sample.str.contains(full_range).any():
            return cells.str.replace(full_range, "${1}"), None
        pattern = rf"^\s*(?<date>{_DATE})[\s,]+(?<time>.+)$"
        sample = sample.str.replace("日", "日 ", literal=True)
        times = sample.str.extract(pattern, 2)
        if not (
            self.parse_ranges(times)
            or (times.str.contains(r"\p{L}").any() and self.parse_shifts(times))
        ):
            return cells, None
        fields = cells.str.replace("日", "日 ", literal=True).str.extract_groups(pattern).struct
        return fields.field("date").fill_null("?"), fields.field("time")

    def _is_clock_range_column(self, intervals: list[Interval | None]) -> bool:
        valid = [interval for interval in intervals if interval]
        ends = {sum(interval) % DAY_MS for interval in valid}
        if len(ends) > 2 or any(end > 12 * HOUR_MS for end in ends):
            return True
        is_regular = all(DAY_MS % interval.duration_ms == 0 for interval in valid)
        return is_regular and len(set(valid)) == len(ends) and not ends <= self._western_offsets_ms


def _is_hour_range_column(intervals: list[Interval | None]) -> bool:
    valid = [interval for interval in intervals if interval]
    starts, ends = {start for start, _ in valid}, {sum(interval) % DAY_MS for interval in valid}
    is_regular = all(DAY_MS % interval.duration_ms == 0 for interval in valid)
    return (
        len(valid) == len(intervals) and len(starts) == len(ends) and (is_regular or starts == ends)
    )


def _normalize_shift_name(name: str) -> str:
    return _SHIFT_WORD.sub("", normalize_name(name))


def _measure_duration(start_ms: int, end_ms: int) -> int:
    """Return the time from `start_ms` to the next `end_ms`, which is a full day if they match."""
    return (end_ms - start_ms - 1) % DAY_MS + 1


def _build_interval(match: re.Match[str]) -> Interval | None:
    start, end = match.group(2, 3, 4, 5), match.group(8, 9, 10, 11)
    # An offset such as -05, -0500 or -05:00 is not written like the time before it.
    is_asymmetric = match[1].count(":") != match[7].count(":") or match[1].endswith(" ")
    is_offset = match[6] == "-" and is_asymmetric
    if int(start[0]) > 24 or int(end[0]) > 24 or (is_offset and not (start[3] and end[3])):
        return None
    start_ms, end_ms = _convert_clock(*start), _convert_clock(*end)
    if end[3] and not start[3]:  # 1:00-2:00 PM
        start_ms = end_ms - (end_ms - start_ms) % (12 * HOUR_MS)
    return Interval(start_ms % DAY_MS, _measure_duration(start_ms, end_ms))


def _convert_clock(hour: str, minute: str | None, second: str | None, meridiem: str | None) -> int:
    hours = int(hour) % 12 + 12 * (meridiem == "p") if meridiem else int(hour)
    return hours * HOUR_MS + int(minute or 0) * MINUTE_MS + int(second or 0) * 1000
