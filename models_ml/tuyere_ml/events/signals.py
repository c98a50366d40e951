"""Align samples on one time grid, and pair each with its baseline."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from tuyere_ml.events.grid import (
    TimeGrid,
    build_regular_times,
    drop_where,
    fill_missing,
    get_row_median,
    merge_times,
    to_datetime64,
)
from tuyere_ml.events.kinds import HOUR, MINUTE, Rule

BASELINE_HOURS = 72
MIN_BASELINE_HOURS = 6
RECORD_HOURS = 720
MIN_RECORD_HOURS = 96
HISTORY_HOURS = BASELINE_HOURS + RECORD_HOURS
"""Running hours with data that `EventInputs.hours` must cover before the first sample."""
MAX_HOLD = 3 * HOUR
MIN_HOLD = 5 * MINUTE
IQR_PER_SIGMA = 1.349


@dataclass(frozen=True)
class EventInputs:
    """One furnace's sensor data in the window (start, end]. All timestamps are UTC."""

    tags: pl.DataFrame
    """`tag_id, tag, parameter, circuit, period, is_change_only`; `period` is at least a minute."""
    samples: pl.DataFrame
    """`tag_id, sampled_at, known_at, value`: cleaned, at most one per tag and minute."""
    hours: pl.DataFrame
    """`tag_id, hour_end, value, spread`: the mean and standard deviation in running hours."""
    start: datetime
    end: datetime


class Signal(NamedTuple):
    """One quantity on the grid. NaN is a missing reading or baseline."""

    parameter: str
    value: np.ndarray
    usual: np.ndarray
    """The baseline: the median of the last BASELINE_HOURS running hours with data."""
    tag: np.ndarray | None = None
    """The tag that supplied each value, for a signal that selects among tags."""

    @property
    def ratio(self) -> np.ndarray:
        return self.value / drop_where(self.usual, self.usual <= 0)

    @property
    def excess(self) -> np.ndarray:
        return self.value - self.usual

    def drop_where(self, mask: np.ndarray) -> Signal:
        return self._replace(value=drop_where(self.value, mask))


class TagGroup(NamedTuple):
    """The tags of one parameter. Each matrix has shape (grid times, tags)."""

    parameter: str
    names: np.ndarray
    value: np.ndarray
    usual: np.ndarray
    sigma: np.ndarray
    """The standard deviation of normal operation, between and within the baseline's hours."""

    def get_thresholds(self, rule: Rule, sigma_count: float) -> np.ndarray:
        """An adaptive threshold is at least `sigma_count` standard deviations."""
        return np.maximum(sigma_count * rule.is_adaptive * self.sigma, rule.threshold)

    def scale_excess(self, rule: Rule, sigma_count: float) -> np.ndarray:
        """Return each tag's excess over its baseline, as a multiple of its threshold."""
        return (self.value - self.usual) / self.get_thresholds(rule, sigma_count)

    def select_tag(self, ranking: np.ndarray) -> Signal:
        """Return, at each time, the tag with the highest value in `ranking`."""
        if not len(self.names):
            return Signal(self.parameter, get_row_median(self.value), get_row_median(self.usual))
        rows, best = np.arange(len(ranking)), fill_missing(ranking, -np.inf).argmax(axis=1)
        return Signal(
            self.parameter, self.value[rows, best], self.usual[rows, best], self.names[best]
        )


class FurnaceSignals:
    """The signals of `inputs` at every sample time. A parameter without a tag is all NaN."""

    def __init__(self, inputs: EventInputs) -> None:
        self._tags = inputs.tags.to_dicts()
        sample_times, samples = _pivot_tags(inputs.samples, "sampled_at", "value", inputs.tags)
        self._hour_ends, self._hourly = _pivot_tags(inputs.hours, "hour_end", "value", inputs.tags)
        _, spread = _pivot_tags(inputs.hours, "hour_end", "spread", inputs.tags)
        self.grid = TimeGrid(_add_held_times(sample_times, inputs))
        self._values = np.column_stack(
            [
                self._hold_samples(column, sample_times, samples[:, column])
                for column in range(len(self._tags))
            ]
        )

        # Older hours are needed only for records.
        first_row = max(
            0, int(np.searchsorted(self._hour_ends, to_datetime64(inputs.start))) - BASELINE_HOURS
        )
        window = pd.DataFrame(self._hourly[first_row:]).rolling(BASELINE_HOURS, MIN_BASELINE_HOURS)
        between_hours = (window.quantile(0.75) - window.quantile(0.25)) / IQR_PER_SIGMA
        within_hours = pd.DataFrame(spread[first_row:]).rolling(BASELINE_HOURS, 1).median()
        self._usual = self._align_hours(window.median())
        self._sigma = self._align_hours(np.hypot(between_hours, within_hours.fillna(0)))

    def has_parameter(self, parameter: str) -> bool:
        return bool(self._find_columns(parameter))

    def list_circuits(self, parameter: str) -> list[str | None]:
        """Return the circuits that have a tag of `parameter`; None stands for the whole system."""
        circuits = {self._tags[column]["circuit"] for column in self._find_columns(parameter)}
        return sorted(circuits - {None}) or list(circuits)

    def get_group(self, parameter: str, circuit: str | None = None) -> TagGroup:
        columns = self._find_columns(parameter, circuit)
        names = np.array([self._tags[column]["tag"] for column in columns], dtype=object)
        return TagGroup(
            parameter,
            names,
            self._values[:, columns],
            self._usual[:, columns],
            self._sigma[:, columns],
        )

    def get_signal(self, parameter: str, circuit: str | None = None) -> Signal:
        """Return the median over the parameter's tags, which ignores one failed tag in three."""
        group = self.get_group(parameter, circuit)
        return Signal(parameter, get_row_median(group.value), get_row_median(group.usual))

    def get_total(self, parameter: str, circuit: str | None = None) -> Signal:
        """Return the sum over the parameter's tags, or NaN if any is missing."""
        group = self.get_group(parameter, circuit)
        if not len(group.names):
            return self.get_signal(parameter, circuit)
        return Signal(parameter, group.value.sum(axis=1), group.usual.sum(axis=1))

    def get_records(self, parameter: str) -> np.ndarray:
        """Return each tag's highest hour in the RECORD_HOURS before the baseline's hours."""
        earlier = pd.DataFrame(self._hourly[:, self._find_columns(parameter)]).shift(BASELINE_HOURS)
        return self._align_hours(earlier.rolling(RECORD_HOURS, MIN_RECORD_HOURS).max())

    def get_period(self, *parameters: str) -> timedelta:
        """Return the sampling period of the first of `parameters` that has a tag."""
        for parameter in parameters:
            if columns := self._find_columns(parameter):
                return min(self._tags[column]["period"] for column in columns)
        return HOUR

    def _find_columns(self, parameter: str, circuit: str | None = None) -> list[int]:
        return [
            column
            for column, tag in enumerate(self._tags)
            if tag["parameter"] == parameter and circuit in (None, tag["circuit"])
        ]

    def _align_hours(self, last_hours: pd.DataFrame) -> np.ndarray:
        """Give each grid time the row of the last hour that ended strictly before it."""
        hour_ends = self._hour_ends[len(self._hour_ends) - len(last_hours) :]
        return self.grid.hold(hour_ends + np.timedelta64(1, "us"), last_hours.to_numpy())

    def _hold_samples(self, column: int, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Hold each sample of one tag until its next one is due."""
        tag, is_present = self._tags[column], ~np.isnan(values)
        if not tag["is_change_only"]:
            max_age = min(max(1.5 * tag["period"], MIN_HOLD), MAX_HOLD)
            return self.grid.hold(times[is_present], values[is_present], max_age)
        # The warehouse holds a change-only value for longer than the window of samples.
        hourly = self.grid.hold(self._hour_ends, self._hourly[:, column], HOUR)
        return fill_missing(self.grid.hold(times[is_present], values[is_present], MAX_HOLD), hourly)


def _add_held_times(sample_times: np.ndarray, inputs: EventInputs) -> np.ndarray:
    """Add regular times for change-only tags, which have a value even without a sample."""
    periods = inputs.tags.filter("is_change_only")["period"].to_list()
    if not periods:
        return sample_times
    start, end = to_datetime64(inputs.start), to_datetime64(inputs.end)
    return merge_times(sample_times, build_regular_times(start, end, min(periods)))


def _pivot_tags(
    rows: pl.DataFrame, time: str, value: str, tags: pl.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct times, and the values as a matrix of shape (times, tags)."""
    times = rows[time].unique().sort().to_numpy()
    columns = rows["tag_id"].replace_strict(
        tags["tag_id"], range(tags.height), return_dtype=pl.Int64
    )
    matrix = np.full((len(times), tags.height), np.nan)
    matrix[np.searchsorted(times, rows[time].to_numpy()), columns.to_numpy()] = rows[
        value
    ].to_numpy()
    return times, matrix
