"""Inference of a feed's time format, production day, kind and period from its timestamps."""

import re
from contextlib import suppress
from typing import Any

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.feeds import parse_day_start
from tuyere_warehouse.parsing.errors import (
    AmbiguousFormatError,
    FileRejectedError,
    UndeclaredDayStartError,
)
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.row_times import RowTimeParser
from tuyere_warehouse.parsing.time_columns import join_time_columns, normalize_dates
from tuyere_warehouse.parsing.timestamps import TimestampParser

_DIVISORS_OF_60 = 1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30
_PERIOD_SECONDS = {"100ms": 0.1, "500ms": 0.5} | {f"{n}s": n for n in _DIVISORS_OF_60}
_PERIOD_SECONDS |= {f"{n}min": 60 * n for n in _DIVISORS_OF_60} | {"1h": 3600}
_JITTER_TOLERANCE = 0.05
_MIN_REGULAR_SHARE = 0.6
_MAX_IRREGULAR_SENSOR_SECONDS = 300


def infer_time_format(
    cells: pl.DataFrame, options: ParseOptions, keys: dict[str, Any], questions: list[str]
) -> pl.Series:
    """Add `time_format` and `day_start` to `keys`, and return each row's time in epoch ms.

    An ambiguous date order is never proposed. Its times serve only to measure the period.
    """
    feed = options.feed
    date, *clock = (cells[normalize_name(name)] for name in feed.time)
    time_format = trial_format = feed.time_format
    if not time_format:
        clock_format = _propose_clock_format(date, clock[0], questions) if clock else None
        try:
            time_format = trial_format = _infer_format(date, clock, clock_format, options)
        except AmbiguousFormatError:
            time_format, trial_format = clock_format, f"%d/%m/%Y {clock_format or '%H:%M'}"
        if time_format:
            keys["time_format"] = time_format
    feed = feed.model_copy(update={"time_format": trial_format})
    for _ in range(2):
        try:
            parser = RowTimeParser(options._replace(feed=feed), is_typed=False)
            return parser.parse_row_times(cells, pl.DataFrame())["Stamp"]
        except UndeclaredDayStartError as error:
            keys["day_start"] = error.likely_day_start
            feed = feed.model_copy(update={"day_start": parse_day_start(error.likely_day_start)})
            questions.append(f"{error} The draft has {error.likely_day_start!r}.")
        except FileRejectedError:
            break  # the sample load reports it
    return pl.repeat(None, cells.height, dtype=pl.Int64, eager=True)


def _propose_clock_format(date: pl.Series, clock: pl.Series, questions: list[str]) -> str | None:
    """Return a pattern for times of day that are ambiguous numbers."""
    if clock.str.contains(r"^0?0$").any() and clock.str.contains(r"^\d\d?$").all():
        questions.append("Hour 0 is read as 00:00. If it means 00:00-01:00, export the hours 1-24.")
    try:
        join_time_columns(date, clock)
    except AmbiguousFormatError as error:
        fractions = clock.str.extract(r"[.,](\d*[1-9])").drop_nulls()
        clock_format = "%H" if fractions.is_in(["25", "5"]).all() else "%H.%M"
        questions.append(f"{error} The draft has {clock_format!r}.")
        return clock_format
    except FileRejectedError:
        pass  # the sample load reports it
    return None


def _infer_format(
    date: pl.Series, clock: list[pl.Series], clock_format: str | None, options: ParseOptions
) -> str | None:
    """Record the date order that this file shows: a later one may have only days 1 to 12."""
    parser = TimestampParser(None, options.plant_timezone)
    text = normalize_dates(date) if clock else date
    dates = text.filter(parser.parse(text)["Time"].is_not_null())
    if dates.is_empty():
        return clock_format
    example = dates[-1]
    with suppress(IndexError):
        time_of_day = clock[0].filter(clock[0].str.contains(r"^\d\d?(:\d\d)+( [AP]M)?$"))[0]
        example += f" {time_of_day}"
    time_format = parser.infer_format(example) or parser.infer_format(example.partition(" ")[0])
    if not time_format or time_format.startswith("%Y"):
        return clock_format
    has_time = re.search("%[HI]", time_format)
    return (
        time_format
        if has_time and not clock_format
        else f"{time_format.partition(' ')[0]} {clock_format or '%H:%M'}"
    )


def infer_kind(
    series: list[pl.Series], times: pl.Series, keys: dict[str, Any], questions: list[str]
) -> dict[str, str]:
    """Return `kind`, and a sensor's `period`. `series` are the columns that identify a series."""
    if "end" in keys:
        return {"kind": "stoppages"}
    rows = pl.DataFrame([times.alias("Time"), *series]).unique().sort("Time")
    series_id = pl.struct(pl.exclude("Time")) if series else pl.lit(0)
    interval = pl.col("Time").diff().over(series_id)
    seconds = rows.select(interval / 1000).to_series().drop_nulls()
    median: Any = seconds.median() or 86_400
    period = min(_PERIOD_SECONDS, key=lambda name: abs(_PERIOD_SECONDS[name] / median - 1))

    def is_regular(expected_seconds: float) -> bool:
        regular_count = ((seconds / expected_seconds - 1).abs() < _JITTER_TOLERANCE).sum()
        return regular_count > _MIN_REGULAR_SHARE * len(seconds)

    if keys.keys() & {"tap_column", "key_columns", "material_column"}:
        return {"kind": "lab"}
    if is_regular(_PERIOD_SECONDS[period]):
        return {"kind": "sensor", "period": period}
    if median > _MAX_IRREGULAR_SENSOR_SECONDS:
        return {"kind": "manual" if is_regular(median) else "lab"}
    shortest: Any = seconds.quantile(0.05)
    period = max(
        (name for name, length in _PERIOD_SECONDS.items() if length <= shortest),
        key=_PERIOD_SECONDS.__getitem__,
        default="100ms",
    )
    questions.append(f"The rows are unevenly spaced. Is `period`, the scan rate, {period}?")
    return {"kind": "sensor", "period": period}
