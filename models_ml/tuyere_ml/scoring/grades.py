"""The six grades (Table 5), and their agreement with the operators' grades (Table 7)."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

GRADES = {"A+": 0.9, "A": 0.8, "B+": 0.7, "B": 0.6, "C": 0.4, "D": -np.inf}
"""Exclusive lower bounds: a score gets the first grade whose bound it exceeds."""
LEVELS = {name: len(GRADES) - index for index, name in enumerate(GRADES)}
"""Grades as integers, from 6 for A+ to 1 for D."""
_MAX_DIFFERENCE = len(GRADES) - 1


def assign_grades(scores: ArrayLike) -> list[str | None]:
    """Return the grade of each score, or None for NaN."""
    return [
        next((name for name, bound in GRADES.items() if score > bound), None)
        for score in np.atleast_1d(np.asarray(scores, dtype=float)).tolist()
    ]


def round_score(score: float) -> float:
    """Round to two decimals, but not down into a worse grade: 0.903, an A+, gives 0.91."""
    rounded = round(score, 2)
    return round(rounded + 0.01, 2) if score > rounded and rounded in GRADES.values() else rounded


def compare_grades(model_grades: Iterable[str], operator_grades: Iterable[str]) -> pl.DataFrame:
    """Count the hours at each grade `difference`, which is positive if the model's is better.

    `matching_rate` is the fraction within one grade. `commonest_rate` is the same measure for a
    constant predictor of the operators' modal grade, and so the baseline to beat.
    """
    predicted = np.array([LEVELS[grade] for grade in model_grades])
    actual = np.array([LEVELS[grade] for grade in operator_grades])
    if len(predicted) != len(actual) or not len(predicted):
        raise ValueError("model_grades and operator_grades must have the same non-zero length.")
    mode = max(LEVELS, key=lambda name: int((actual == LEVELS[name]).sum()))
    differences = range(-_MAX_DIFFERENCE, _MAX_DIFFERENCE + 1)
    hour_counts = np.bincount(predicted - actual + _MAX_DIFFERENCE, minlength=len(differences))
    return pl.DataFrame({"difference": differences, "hours": hour_counts}).with_columns(
        share=pl.col("hours") / len(predicted),
        matching_rate=float(np.mean(np.abs(predicted - actual) <= 1)),
        exact_rate=float(np.mean(predicted == actual)),
        commonest_grade=pl.lit(mode),
        commonest_rate=float(np.mean(np.abs(LEVELS[mode] - actual) <= 1)),
        commonest_exact_rate=float(np.mean(LEVELS[mode] == actual)),
    )
