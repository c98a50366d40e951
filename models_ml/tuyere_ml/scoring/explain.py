"""Each hour's score and grade, with the points that each index and group lost."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tuyere_ml.scoring.grades import assign_grades
from tuyere_ml.scoring.indexes import CATEGORIES
from tuyere_ml.scoring.model import MarkedHours, ScoreModel

_HOUR_SCHEMA = pl.Schema(
    {"row": pl.UInt32, "score": pl.Float64, "grade": pl.String}
    | dict.fromkeys(("coverage", "score_at_best", "score_ahp", "score_ewm"), pl.Float64)
)
_CAUSE_SCHEMA = pl.Schema(
    {"row": pl.UInt32, "parameter": pl.String, "index_group": pl.String}
    | dict.fromkeys(("value", "target", "mark", "points_lost"), pl.Float64)
)
_GROUP_SCHEMA = pl.Schema(
    {"row": pl.UInt32, "index_group": pl.String, "category": pl.String}
    | dict.fromkeys(("score", "points_lost"), pl.Float64)
)


class Explanation(NamedTuple):
    """Three frames, in each of which `row` is the hour's position in the input frame."""

    hours: pl.DataFrame
    causes: pl.DataFrame
    groups: pl.DataFrame


def explain_scores(model: ScoreModel, hours: MarkedHours, rows: np.ndarray) -> Explanation:
    """Explain `hours`, whose row numbers are `rows`. Pass the result to `apply_caps`."""

    def compute_scores(marks: np.ndarray, kind: str = "weight") -> np.ndarray:
        return np.where(hours.has_score, model.compute_closeness(marks, kind), np.nan)

    scores = compute_scores(hours.marks)
    is_missing = np.isnan(hours.values)
    has_missing = is_missing.any(axis=1) & hours.has_score
    best_scores = scores.copy()
    best_scores[has_missing] = model.compute_closeness(
        np.where(is_missing, 1, hours.marks)[has_missing]
    )
    summary = _make_frame(
        _HOUR_SCHEMA,
        row=rows,
        score=scores,
        grade=assign_grades(scores),
        coverage=hours.coverage,
        score_at_best=best_scores,
        score_ahp=compute_scores(hours.marks, "ahp"),
        score_ewm=compute_scores(hours.marks, "ewm"),
    )
    causes = _build_causes(model, hours, rows, scores)
    return Explanation(summary, causes, _build_group_scores(model, hours.marks, rows, causes))


def build_unscored_explanation(rows: np.ndarray) -> Explanation:
    """Return the explanation of hours that are stopped, or that precede the first fit."""
    hours = pl.DataFrame({"row": rows}, {"row": pl.UInt32})
    hours = pl.concat([_HOUR_SCHEMA.to_frame(), hours], how="diagonal")
    return Explanation(hours, _CAUSE_SCHEMA.to_frame(), _GROUP_SCHEMA.to_frame())


def _build_causes(
    model: ScoreModel, hours: MarkedHours, rows: np.ndarray, scores: np.ndarray
) -> pl.DataFrame:
    """Split 1 - score in proportion to the weighted gaps. An imputed mark gets no share."""
    weights = model.get_weights() * model.get_weights("normalized_range")
    gaps = np.nan_to_num(np.abs(1 - hours.observed_marks)) * weights
    total_gap = gaps.sum(axis=1, keepdims=True)
    points_lost = (1 - scores[:, None]) * gaps / np.where(total_gap > 0, total_gap, 1)
    targets = hours.bounds[..., 1:3]
    low, high = np.fmin.reduce(targets, axis=-1), np.fmax.reduce(targets, axis=-1)
    is_missing = np.isnan(hours.values)
    nearest_target = np.where(is_missing, (low + high) / 2, hours.values).clip(low, high)
    index_numbers = np.tile(np.arange(len(model.indexes)), len(rows))
    return _make_frame(
        _CAUSE_SCHEMA,
        row=np.repeat(rows, len(model.indexes)),
        parameter=pl.Series(model.names).gather(index_numbers),
        index_group=pl.Series([index.group for index in model.indexes]).gather(index_numbers),
        value=hours.values.ravel(),
        target=nearest_target.ravel(),
        mark=np.where(is_missing, np.nan, hours.marks).ravel(),
        points_lost=points_lost.ravel(),
    )


def _build_group_scores(
    model: ScoreModel, marks: np.ndarray, rows: np.ndarray, causes: pl.DataFrame
) -> pl.DataFrame:
    """Score each group on its own indexes. A group with no reading has no score."""
    scores = pl.concat(
        pl.DataFrame({"row": rows, "score": model.compute_closeness(marks, group=group)})
        .cast({"row": pl.UInt32})
        .with_columns(index_group=pl.lit(group), category=pl.lit(CATEGORIES[group]))
        for group in dict.fromkeys(index.group for index in model.indexes)
    )
    totals = (
        causes.drop_nulls("points_lost")
        .group_by("row", "index_group")
        .agg(pl.sum("points_lost"), reading_count=pl.count("value"))
    )
    return (
        scores.join(totals, on=["row", "index_group"])
        .with_columns(score=pl.when(pl.col("reading_count") > 0).then("score"))
        .select(_GROUP_SCHEMA.names())
        .sort("row", "index_group")
    )


def _make_frame(schema: pl.Schema, **columns: Any) -> pl.DataFrame:
    return pl.DataFrame(columns, nan_to_null=True).cast(schema)
