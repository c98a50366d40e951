"""Backward-looking operations on arrays whose rows are the times of an irregular grid."""

from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np
import pandas as pd
import polars as pl

from tuyere_ml.events.kinds import MINUTE

MERGE_GAP = 20 * MINUTE
"""A condition that resumes within this time continues the same event."""


class TimeGrid:
    def __init__(self, times: np.ndarray) -> None:
        self.times = times
        """Sorted, distinct UTC times, as datetime64[us]."""
        self._index = pd.DatetimeIndex(times)

    def __len__(self) -> int:
        return len(self.times)

    def hold(
        self, times: np.ndarray, values: np.ndarray, max_age: timedelta | None = None
    ) -> np.ndarray:
        """Return the latest of `values` at each grid time, or NaN if it is older than `max_age`."""
        rows = np.searchsorted(times, self.times, side="right") - 1
        is_valid = rows >= 0
        if max_age is not None and len(times):
            is_valid &= self.times - times[rows] <= np.timedelta64(max_age)
        held = np.full((len(self), *values.shape[1:]), np.nan)
        held[is_valid] = values[rows[is_valid]]
        return held

    def roll(
        self,
        values: np.ndarray,
        window: timedelta,
        statistic: Literal["min", "max", "median", "count", "lower_quartile"],
        closed: Literal["right", "left"] = "right",
    ) -> np.ndarray:
        """Return a trailing statistic that skips NaN. `closed="left"` excludes the current row."""
        if not values.size:
            return values
        rolling = pd.DataFrame(values, self._index).rolling(window, closed=closed)
        result = rolling.quantile(0.25) if statistic == "lower_quartile" else rolling.agg(statistic)
        return result.to_numpy().reshape(values.shape)

    def get_run_starts(self, mask: np.ndarray, period: timedelta) -> np.ndarray:
        """Return the time at which each row's run of equal values began. A data gap ends a run.

        A sample at time t covers (t - period, t].
        """
        is_after_gap = np.diff(self.times) > np.timedelta64(period + MERGE_GAP)
        starts_run = np.r_[True, (mask[1:] != mask[:-1]) | is_after_gap]
        return self.times[starts_run][np.cumsum(starts_run) - 1] - np.timedelta64(period)

    def has_persisted(self, mask: np.ndarray, duration: timedelta, period: timedelta) -> np.ndarray:
        """Return whether `mask` has been true for at least `duration`."""
        return mask & (self.times - self.get_run_starts(mask, period) >= np.timedelta64(duration))

    def has_occurred(self, mask: np.ndarray, window: timedelta) -> np.ndarray:
        """Return whether `mask` was true within the last `window`, including the current row."""
        return ~np.isnan(self.hold(self.times[mask], np.ones(mask.sum()), window))


def build_regular_times(start: np.datetime64, end: np.datetime64, step: timedelta) -> np.ndarray:
    """Return the multiples of `step` in (start, end]."""
    epoch, delta = np.datetime64(0, "us"), np.timedelta64(step)
    return epoch + delta * np.arange((start - epoch) // delta + 1, (end - epoch) // delta + 1)


def merge_times(*times: np.ndarray) -> np.ndarray:
    """Return the sorted, distinct times. np.union1d is ten times slower."""
    return pl.Series(np.concatenate(times)).sort().unique(maintain_order=True).to_numpy()


def to_datetime64(timestamp: datetime) -> np.datetime64:
    return np.datetime64(timestamp.astimezone(UTC).replace(tzinfo=None), "us")


def fill_missing(values: np.ndarray, fallback: np.ndarray | float) -> np.ndarray:
    return np.where(np.isnan(values), fallback, values)


def drop_where(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return np.where(mask, np.nan, values)


def get_row_max(matrix: np.ndarray) -> np.ndarray:
    """Like the other row statistics here, skip NaN, and return NaN for a row without values."""
    return np.fmax.reduce(matrix, axis=1, initial=np.nan)


def get_row_min(matrix: np.ndarray) -> np.ndarray:
    return np.fmin.reduce(matrix, axis=1, initial=np.nan)


def get_row_median(matrix: np.ndarray) -> np.ndarray:
    count = np.isfinite(matrix).sum(axis=1)
    return (_select_ranked(matrix, (count - 1) // 2) + _select_ranked(matrix, count // 2)) / 2


def get_second_highest(matrix: np.ndarray) -> np.ndarray:
    """Return each row's second highest value, or its only value."""
    return _select_ranked(matrix, np.isfinite(matrix).sum(axis=1) - 2)


def _select_ranked(matrix: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    padded = np.column_stack([np.sort(matrix, axis=1), np.full(len(matrix), np.nan)])
    return padded[np.arange(len(matrix)), ranks.clip(0)]
