"""Marks for missing indexes, such that a failed instrument neither lowers nor raises the grade."""

from collections.abc import Callable

import numpy as np

from tuyere_ml.scoring.grades import GRADES

HOLD_HOURS = 24
"""How long the last mark of an index lost during an upset is held unconditionally."""
MAX_HOLD_HOURS = 240
"""How long it is held while the other indexes still show the upset."""
LOOKBACK_HOURS = MAX_HOLD_HOURS + HOLD_HOURS
"""No held mark depends on an earlier hour."""
_UPSET_SCORE = GRADES["B+"]


def impute_mean_marks(marks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Replace each NaN in `marks` with the weighted mean of the other marks in its row."""
    is_missing = np.isnan(marks)
    present_weight = (~is_missing * weights).sum(axis=1)
    total = np.nansum(marks * weights, axis=1)
    mean = np.divide(total, present_weight, out=np.ones_like(total), where=present_weight > 0)
    return np.where(is_missing, mean[:, None], marks)


def find_held_marks(
    marks: np.ndarray, weights: np.ndarray, compute_score: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return `marks` with the last mark of each index lost during an upset carried forward.

    `marks` has shape (n_hours, n_indexes), in time order. Other missing marks stay NaN.
    """
    is_missing = np.isnan(marks)
    rows = np.arange(len(marks))[:, None]
    last_rows = np.maximum.accumulate(np.where(is_missing, 0, rows), axis=0)
    last_marks = np.take_along_axis(marks, last_rows, axis=0)
    age = rows - last_rows
    is_candidate = is_missing & ~np.isnan(last_marks) & (age <= MAX_HOLD_HOURS)

    def is_upset(candidate_marks: np.ndarray, row_numbers: np.ndarray) -> np.ndarray:
        unique_rows, inverse = np.unique(row_numbers, return_inverse=True)
        scores = compute_score(impute_mean_marks(candidate_marks[unique_rows], weights))
        return (scores <= _UPSET_SCORE)[inverse]

    # Recently lost indexes count at their last mark, so that sensors may fail one by one.
    recent_marks = np.where(age <= HOLD_HOURS, last_marks, np.nan)
    is_candidate[is_candidate] = is_upset(recent_marks, last_rows[is_candidate])
    is_extended = is_candidate & (age > HOLD_HOURS)
    is_extended[is_extended] = is_upset(marks, np.nonzero(is_extended)[0])

    held = np.where(is_candidate & (age <= HOLD_HOURS), last_marks, marks)
    # The minimum keeps the score monotone at the point where the hold ends.
    return np.where(is_extended, np.minimum(last_marks, impute_mean_marks(held, weights)), held)
