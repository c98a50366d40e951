"""The rolling baseline: each day's targets and limits, estimated from earlier days only."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from tuyere_ml.scoring import scaling
from tuyere_ml.scoring.grades import GRADES
from tuyere_ml.scoring.imputation import impute_mean_marks
from tuyere_ml.scoring.indexes import SET_POINTS

if TYPE_CHECKING:
    from tuyere_ml.scoring.model import ScoreModel

# All durations are in running hours.
WARMUP_HOURS = 30 * 24
"""The fitted targets and limits apply until this much history precedes a day."""
BASELINE_HOURS = 7 * 24
MAX_UPSET_HOURS = 10 * 24
"""The baseline's maximum lookback. An upset that fills it is accepted as the new practice."""
MIN_BASELINE_HOURS = 24
SCALE_HOURS = 180 * 24
UPSET_SCORE = GRADES["B"]
"""A day whose median score is at most this is excluded from the baseline and the scale..."""
UPSET_RESPONSE_SCORE = GRADES["B+"]
"""...if it is also at most this with full marks for the set points. If not, practice changed."""


class Baselines(NamedTuple):
    """One entry per day. Each depends only on the hours before that day."""

    medians: np.ndarray
    """Shape (n_days, n_columns): the baseline of each tracked column, NaN if it has none."""
    bounds: np.ndarray
    """Shape (n_days, n_indexes, 4): the rolling `scaling.BOUND_NAMES` of each index."""
    follows_upset: np.ndarray
    """Shape (n_days,): whether the previous day was an upset."""


def get_day_numbers(frame: Any) -> np.ndarray:
    """Return each row's day number from 0: by the `day` column, or else in blocks of 24 rows."""
    if "day" in frame.columns:
        return pl.Series(frame["day"]).rle_id().to_numpy().astype(int)
    return np.arange(len(frame)) // 24


def compute_baselines(
    model: ScoreModel, values: np.ndarray, days: np.ndarray, cached: Baselines | None = None
) -> Baselines:
    """Compute the baselines of every day.

    Parameters
    ----------
    model : ScoreModel
    values : array of shape (n_hours, n_columns)
        Running hours in time order. The model's indexes come first; further columns only get a
        median.
    days : array of shape (n_hours,)
        The result of `get_day_numbers`.
    cached : Baselines, optional
        An earlier result for the first days, which are then not computed again.
    """
    day_starts = np.flatnonzero(np.diff(days, prepend=-1))
    day_count, index_count = len(day_starts), len(model.indexes)
    result = Baselines(
        np.full((day_count, values.shape[1]), np.nan),
        np.tile(model.get_bounds(), (day_count, 1, 1)),
        np.zeros(day_count, dtype=bool),
    )
    cached_count = len(cached.medians) if cached else 0
    for array, cached_array in zip(result, cached or (), strict=False):
        array[:cached_count] = cached_array
    medians, bounds, follows_upset = result

    for day in range(max(cached_count, 1), day_count):
        start = day_starts[day]
        if day_starts[day - 1] >= WARMUP_HOURS:
            previous_hours = values[day_starts[day - 1] : start, :index_count]
            follows_upset[day] = _is_upset(model, previous_hours, bounds[day - 1])
        window = slice(max(start - SCALE_HOURS, 0), start)
        is_normal = ~follows_upset[days[window] + 1]
        medians[day] = _compute_medians(values[window], is_normal, medians[day - 1])
        if start >= WARMUP_HOURS:
            departures = (values[window] - medians[days[window]])[is_normal]
            bounds[day] = _estimate_bounds(model, medians[day], departures, bounds[day - 1])
    return result


def _is_upset(model: ScoreModel, values: np.ndarray, bounds: np.ndarray) -> bool:
    marks = np.minimum(*scaling.compute_side_marks(values, bounds)).clip(0, 1)
    marks = impute_mean_marks(marks, model.get_weights())
    responses = np.where([name in SET_POINTS for name in model.names], 1, marks)
    scores = model.compute_closeness(np.vstack([marks, responses]))
    score, response_score = np.median(np.split(scores, 2), axis=1)
    return bool(score <= UPSET_SCORE and response_score <= UPSET_RESPONSE_SCORE)


def _compute_medians(values: np.ndarray, is_normal: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """Return the median of the latest normal hours, or `previous` where a column has too few."""
    recent = values[-MAX_UPSET_HOURS:][is_normal[-MAX_UPSET_HOURS:]]
    recent = (recent if len(recent) >= MIN_BASELINE_HOURS else values)[-BASELINE_HOURS:]
    has_enough = np.isfinite(recent).sum(axis=0) >= MIN_BASELINE_HOURS
    medians = previous.copy()
    medians[has_enough] = np.nanmedian(recent[:, has_enough], axis=0)
    return medians


def _estimate_bounds(
    model: ScoreModel, medians: Sequence[float], departures: np.ndarray, previous: np.ndarray
) -> np.ndarray:
    bounds = previous.copy()
    for j, index in enumerate(model.indexes):
        observed = departures[np.isfinite(departures[:, j]), j]
        if len(observed) < BASELINE_HOURS:
            continue
        offsets = scaling.estimate_offsets(observed, index.direction, medians[j])
        sides = {}
        for sign in scaling.SIGNS[index.direction]:
            target, limit = scaling.locate_side(index.parameter, medians[j], offsets, sign)
            limit = scaling.clip_to_physical_range(index.parameter, limit, medians[j])
            if sign * (limit - target) > 0:
                sides[sign] = scaling.Side(target, limit)
        bounds[j] = scaling.to_bounds((sides.get(scaling.LOW), sides.get(scaling.HIGH)))
    return bounds
