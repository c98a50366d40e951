"""Min-max downsampling of time series, which bounds a chart's size and preserves its extremes."""

import math
from datetime import datetime, timedelta

import polars as pl

from tuyere.dashboard.reader import HOUR, Row

_MAX_BUCKET_COUNT = 500
_MAX_POINT_COUNT = 1600
"""Enough for each minute of a day and of the open hour."""


def compute_bucket_hours(
    start: datetime, end: datetime, max_bucket_count: int = _MAX_BUCKET_COUNT
) -> int:
    return max(1, math.ceil((end - start) / HOUR / max_bucket_count))


def downsample_min_max(
    hourly: pl.DataFrame, start: datetime, end: datetime, *columns: str
) -> list[Row]:
    """Return the rows of `hourly` that hold a bucket's minimum or maximum of any of `columns`."""
    hourly = hourly.sort("hour_end")
    bucket_hours = compute_bucket_hours(start, end)
    if bucket_hours == 1:
        return hourly.filter(pl.any_horizontal(pl.col(*columns).is_not_null())).to_dicts()
    return _select_extremes(hourly, "hour_end", bucket_hours * HOUR, *columns).to_dicts()


def downsample_points(points: pl.DataFrame, start: datetime, end: datetime) -> pl.DataFrame:
    """Return `sampled_at, value` in order of time, as each bucket's extremes if there are many."""
    points = points.filter(pl.col("value").is_finite()).sort("sampled_at")
    if points.height <= _MAX_POINT_COUNT:
        return points
    return _select_extremes(points, "sampled_at", 2 * (end - start) / _MAX_POINT_COUNT, "value")


def _select_extremes(
    rows: pl.DataFrame, time: str, bucket_width: timedelta, *columns: str
) -> pl.DataFrame:
    bucket = pl.col(time).dt.epoch("s") // math.ceil(bucket_width.total_seconds())
    row_index = pl.int_range(pl.len())
    is_extreme = [
        (row_index == extreme_index).over(bucket)
        for column in columns
        for extreme_index in (pl.col(column).arg_min(), pl.col(column).arg_max())
    ]
    return rows.filter(pl.any_horizontal(is_extreme))
