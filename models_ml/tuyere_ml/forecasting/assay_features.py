"""Features of individual assays: their sequence, their timing and their taphole.

Metal is cold when a taphole opens and warms through the tap, so an hourly mean hides the phase of
that cycle. Each `build_*_features` returns a mapping from feature kind to an array of shape
(n_hours,). `hourly_values` is the same input's column of `History.hours`.
"""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache, cached_property

import numpy as np
import polars as pl

from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.history import History, to_epoch_hours


@dataclass(frozen=True)
class RecentAssays:
    """The latest assays known at each hour, newest first.

    Arrays have shape (n_hours, RECENT_ASSAY_COUNT), padded with NaN, or with -1 in `keys`.
    """

    values: np.ndarray
    ages_h: np.ndarray
    keys: list[np.ndarray]
    """Integer codes of each key column, such as the taphole."""

    @cached_property
    def relative_ages_h(self) -> np.ndarray:
        """Ages relative to the newest assay."""
        return self.ages_h - self.ages_h[:, :1]

    @cached_property
    def deviations(self) -> np.ndarray:
        """Values minus their exponentially weighted mean."""
        weights = np.exp2(self.relative_ages_h / -hp.ASSAY_BASELINE_HALF_LIFE_H)
        return self.values - _compute_row_means(self.values, weights)[:, None]


def get_recent_assays(history: History, name: str) -> RecentAssays | None:
    """Return the assays of input `name` as known at each hour, or None if it has none."""
    is_timely = pl.col("known_at") - pl.col("sampled_at") <= timedelta(hours=hp.MAX_ASSAY_AGE_H)
    assays = history.assays.filter(is_timely, name=name)
    if assays.is_empty():
        return None
    assays = assays.sort("known_at", "sampled_at", "keys", "value")
    now = to_epoch_hours(history.hours["hour_end"])[:, None]
    run_start = to_epoch_hours(history.hours["running_since"])[:, None] - 1
    latest_row = np.searchsorted(to_epoch_hours(assays["known_at"]), now, side="right") - 1
    rows = latest_row - np.arange(hp.RECENT_ASSAY_COUNT)
    sampled_at = to_epoch_hours(assays["sampled_at"])[rows.clip(0)]
    earliest = np.maximum(run_start, now - hp.MAX_ASSAY_AGE_H)
    is_usable = (rows >= 0) & (sampled_at > earliest) & (sampled_at <= now)
    ages = np.where(is_usable, now - sampled_at, np.nan)
    order = ages.argsort(axis=1, kind="stable")
    rows = np.take_along_axis(np.where(is_usable, rows, -1), order, axis=1)

    key_lists, keys = assays["keys"].fill_null("").str.split("|"), []
    for index in range(hp.ASSAY_KEY_COUNT):
        key = key_lists.list.get(index, null_on_oob=True).replace("", None)
        codes = key.rank("dense").cast(int).fill_null(-1).to_numpy()
        keys.append(np.append(codes, -1)[rows])
    values = np.append(assays["value"].to_numpy(), np.nan)[rows]
    return RecentAssays(values, np.take_along_axis(ages, order, axis=1), keys)


def build_level_features(assays: RecentAssays, hourly_values: np.ndarray) -> dict[str, np.ndarray]:
    """Build exponentially weighted means, by sample and by hour, minus the hourly value.

    Unlike means of hourly values, they weight an hour by its number of samples.
    """
    exponents = {
        f"{half_life} samples": np.arange(hp.RECENT_ASSAY_COUNT) / half_life
        for half_life in hp.ASSAY_LEVEL_HALF_LIVES_SAMPLES
    } | {
        f"{half_life} hours": assays.relative_ages_h / half_life
        for half_life in hp.ASSAY_LEVEL_HALF_LIVES_H
    }
    return {
        kind: _compute_row_means(assays.values, np.exp2(-exponent)) - hourly_values
        for kind, exponent in exponents.items()
    }


def build_order_features(assays: RecentAssays, hourly_values: np.ndarray) -> dict[str, np.ndarray]:
    """Build the latest assays' deviations from the hourly value and from their recent mean."""
    deviations, ages = assays.deviations, assays.relative_ages_h
    return {
        "last": assays.values[:, 0] - hourly_values,
        "second": deviations[:, 1],
        "third": deviations[:, 2],
        "median": np.median(deviations[:, : hp.ASSAY_MEDIAN_COUNT], axis=1),
        "fresh": deviations[:, 0] * hp.ASSAY_FRESHNESS_DECAY_PER_H ** assays.ages_h[:, 0],
    } | {
        f"mean {half_life}": _compute_row_means(deviations, np.exp2(ages / -half_life))
        for half_life in hp.ASSAY_DEVIATION_HALF_LIVES_H
    }


def build_timing_features(assays: RecentAssays) -> dict[str, np.ndarray]:
    """Build the ages and counts of the latest assays. A pause in sampling marks a tap's end."""
    ages, caps = assays.ages_h, hp.ASSAY_FEATURE_CAPS
    features = {
        "age": ages[:, 0].clip(0, caps["age"]),
        "age before": ages[:, 1].clip(0, caps["age before"]),
    }
    for window_h in hp.ASSAY_COUNT_WINDOWS_H:
        count = (ages < window_h).sum(axis=1).clip(0, caps["per hour"] * window_h)
        features[f"count {window_h}"] = np.where(np.isnan(ages[:, 0]), np.nan, count)
    return features


def build_tap_features(assays: RecentAssays) -> dict[str, np.ndarray]:
    """Build the current tap's duration and deviations, for each key column that has values."""
    return {
        f"key {index} {kind}": values
        for index, key in enumerate(assays.keys)
        if (key >= 0).any()
        for kind, values in _build_key_features(assays, key).items()
    }


@cache
def list_assay_feature_kinds() -> frozenset[str]:
    """List every kind of feature that this module builds when an input has assays and keys."""
    zeros = np.zeros((1, hp.RECENT_ASSAY_COUNT))
    assays = RecentAssays(zeros, zeros, [zeros] * hp.ASSAY_KEY_COUNT)
    return frozenset(
        build_level_features(assays, zeros[:, 0])
        | build_order_features(assays, zeros[:, 0])
        | build_timing_features(assays)
        | build_tap_features(assays)
    )


def _build_key_features(assays: RecentAssays, key: np.ndarray) -> dict[str, np.ndarray]:
    """The current tap is the latest run of assays with the same `key`."""
    deviations, caps = assays.deviations, hp.ASSAY_FEATURE_CAPS
    has_same_key = (key == key[:, :1]) & (key >= 0)
    in_current_tap = has_same_key.cumprod(axis=1)
    sample_count = in_current_tap.sum(axis=1)
    rows = np.arange(len(key))
    first_of_tap = rows, sample_count - 1
    last_of_previous_tap = rows, sample_count.clip(max=hp.RECENT_ASSAY_COUNT - 1)
    tap_age_h = assays.ages_h[first_of_tap]

    contrasts = {"last": deviations[:, 0]}
    for half_life in hp.TAP_CONTRAST_HALF_LIVES_H:
        weights = np.exp2(assays.relative_ages_h / -half_life)
        same_key_mean = _compute_row_means(deviations, weights * has_same_key)
        other_key_mean = _compute_row_means(deviations, weights * ~has_same_key)
        contrasts[f"apart {half_life}"] = same_key_mean - other_key_mean
    features = {
        "open": tap_age_h.clip(0, caps["open"]),
        "closed": assays.ages_h[last_of_previous_tap].clip(0, caps["closed"]),
        "samples": sample_count.clip(0, caps["samples"]),
        "mean": _compute_row_means(deviations, in_current_tap),
        "first": deviations[first_of_tap],
        "before": deviations[last_of_previous_tap],
    } | contrasts
    # Linear B-splines of the tap's age, alone and interacted with each contrast.
    knots = hp.TAP_PHASE_KNOTS_H
    for knot, indicator in zip(knots, np.eye(len(knots)), strict=True):
        basis = np.interp(tap_age_h, knots, indicator)
        features[f"at {knot}"] = basis
        features |= {f"{kind} at {knot}": values * basis for kind, values in contrasts.items()}
    return {kind: np.where(sample_count > 0, values, np.nan) for kind, values in features.items()}


def _compute_row_means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each row's weighted mean, ignoring NaN."""
    is_missing = np.isnan(values)
    weights = np.where(is_missing, 0.0, weights)
    with np.errstate(invalid="ignore"):
        return np.vecdot(np.where(is_missing, 0.0, values), weights) / weights.sum(axis=1)
