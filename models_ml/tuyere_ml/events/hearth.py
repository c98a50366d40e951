"""Rules for the thermal state of the hearth, from hot-metal assays in their order of arrival."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from tuyere_ml.events.grid import (
    TimeGrid,
    build_regular_times,
    fill_missing,
    merge_times,
    to_datetime64,
)
from tuyere_ml.events.kinds import ASSAY_PARAMETERS, HOUR, MINUTE, Rule
from tuyere_ml.events.segments import SEGMENT_SCHEMA, SUSTAIN_FRACTION, Condition, iter_segments
from tuyere_ml.events.signals import Signal

BASELINE_ASSAYS = 400
MIN_BASELINE_ASSAYS = 8
MAX_ASSAY_AGE = 8 * HOUR
GRID_STEP = 10 * MINUTE
DEGREES_PER_LOG_SI = 70
"""Converts Si to the temperature scale: 25 degC is a factor of 1.43."""
SINGLE_SIGN_FACTOR = 2
"""The threshold's multiplier when only one of temperature and Si is measured."""
MAX_COLD_BASELINE = {"hot_metal_temperature": 1520, "hot_metal_si": 0.7}
"""Metal that returns to normal from a hot period, such as a blow-in, is not cold."""
CRITICAL_FACTOR = {"cold_hearth": 1.4, "hot_hearth": 1.8}
DIRECTION = {"cold_hearth": -1, "hot_hearth": 1}


def find_hearth_segments(
    assays: pl.DataFrame, rules: Mapping[str, Rule], until: datetime
) -> pl.DataFrame:
    """Return the `cold_hearth` and `hot_hearth` segments of a furnace's history up to `until`.

    `assays` has the columns `parameter, sampled_at, known_at, value`.
    """
    assays = assays.filter(pl.col("known_at") <= until, pl.col("value") > 0)
    if assays.is_empty():
        return SEGMENT_SCHEMA.to_frame()
    assays = assays.sort("known_at", "sampled_at", "value")
    arrivals = assays["known_at"].to_numpy()
    # Regular times between the arrivals let an assay expire, and an event last until `until`.
    regular_times = build_regular_times(arrivals[0], to_datetime64(until), GRID_STEP)
    expires_at = pl.col("known_at") + MAX_ASSAY_AGE
    is_replaced = (pl.col("known_at").shift(-1).over("parameter") <= expires_at).fill_null(False)
    expiries = assays.filter(~is_replaced).select(expires_at).to_series().to_numpy()
    expiry_rows = np.searchsorted(regular_times, expiries, "right")
    changes = merge_times(arrivals, regular_times[expiry_rows[expiry_rows < len(regular_times)]])
    regular_counts = np.diff(np.searchsorted(regular_times, changes), append=len(regular_times))
    segments: list[dict[str, Any]] = []
    for kind, direction in DIRECTION.items():
        rule = rules[kind]
        summaries = {
            name: _summarize_assays(assays, name, rule, direction) for name in ASSAY_PARAMETERS
        }
        # The condition is constant between changes. Segments need only its spans and their ends.
        is_sustained = _evaluate_condition(kind, rule, summaries, TimeGrid(changes)).is_sustained
        is_needed = is_sustained | np.r_[True, is_sustained[:-1]]
        span_times = regular_times[np.repeat(is_sustained, regular_counts)]
        grid = TimeGrid(merge_times(changes[is_needed], span_times))
        condition = _evaluate_condition(kind, rule, summaries, grid)
        segments += iter_segments(kind, condition, grid, grid.times)
    return pl.DataFrame(segments, SEGMENT_SCHEMA)


def _summarize_assays(
    assays: pl.DataFrame, parameter: str, rule: Rule, direction: int
) -> pl.DataFrame:
    """Return the median over `rule.duration` or the last two assays, and the milder of those."""
    value = pl.col("value")
    count = value.is_not_null().cast(pl.Int32).rolling_sum_by("known_at", rule.duration)
    usual = value.rolling_median(BASELINE_ASSAYS, min_samples=MIN_BASELINE_ASSAYS)
    return assays.filter(parameter=parameter).select(
        "known_at",
        median=pl.when(count >= 2)
        .then(value.rolling_median_by("known_at", rule.duration))
        .otherwise(value.rolling_mean(2)),
        mildest=direction * (direction * value).rolling_min(2),
        usual=usual.clip(upper_bound=MAX_COLD_BASELINE.get(parameter) if direction < 0 else None),
    )


def _evaluate_condition(
    kind: str, rule: Rule, summaries: Mapping[str, pl.DataFrame], grid: TimeGrid
) -> Condition:
    medians, mildest = [], []
    for parameter, rows in summaries.items():
        median, mildest_value, usual = grid.hold(
            rows["known_at"].to_numpy(), rows.drop("known_at").to_numpy(), MAX_ASSAY_AGE
        ).T
        medians.append(Signal(parameter, median, usual))
        mildest.append(Signal(parameter, mildest_value, usual))
    by_median = DIRECTION[kind] * _convert_to_degrees(*medians[:2]) / rule.threshold
    by_mildest = DIRECTION[kind] * _convert_to_degrees(*mildest[:2]) / rule.threshold
    # With one sign, each of the last two assays must show it: their median follows one typo.
    single_sign = np.fmax(*np.minimum(by_median, by_mildest)) / SINGLE_SIGN_FACTOR
    departure = fill_missing(by_median.min(axis=0), single_sign)
    is_critical = departure >= CRITICAL_FACTOR[kind]
    return Condition(departure >= 1, departure >= SUSTAIN_FRACTION, is_critical, medians, GRID_STEP)


def _convert_to_degrees(temperature: Signal, silicon: Signal) -> np.ndarray:
    """Return both departures from the baseline in degC, with shape (2, grid times)."""
    return np.stack([temperature.excess, DEGREES_PER_LOG_SI * np.log(silicon.ratio)])
