"""Grade caps: the one mechanism by which an alarm or a critical event overrides a good score."""

import polars as pl

from tuyere_ml.scoring.explain import Explanation
from tuyere_ml.scoring.grades import LEVELS

_CAUSE_SCHEMA = {
    "parameter": pl.String(),
    "grade": pl.String(),
    "value": pl.Float64(),
    "alarm_limit": pl.Float64(),
    "tag": pl.String(),
    "detail": pl.String(),
}
CAP_SCHEMA = pl.Schema({"hour_end": pl.Datetime("us", "UTC"), **_CAUSE_SCHEMA})
"""One row per hour and cause. `parameter` names the cause and `grade` is the best grade allowed.

A row with a null `grade` caps nothing, and reports its `parameter` as missing.
"""
ROW_CAP_SCHEMA = pl.Schema({"row": pl.UInt32(), **_CAUSE_SCHEMA})
"""The same, keyed like an `Explanation`."""

# A chilled or overheated hearth also raises sulphur and resistance, so it is the root cause.
_ROOT_CAUSES = ["hot_metal_temperature", "hot_metal_si"]


def apply_caps(explanation: Explanation, caps: pl.DataFrame) -> Explanation:
    """Cap the grades, add `alarm` and `missing` to the hours, and rank the causes.

    `caps` has `ROW_CAP_SCHEMA`. Among caps of one grade, earlier rows rank first.
    """
    name, cap = pl.col("parameter"), pl.col("cap")
    caps = caps.rename({"grade": "cap"})
    active = (
        caps.drop_nulls("cap")
        .sort(_to_level(cap), ~name.is_in(_ROOT_CAUSES), maintain_order=True)
        .unique(["row", "parameter"], keep="first", maintain_order=True)
        .with_row_index("priority")
    )
    unmeasured = pl.concat(
        frame.filter(condition).select("row", "parameter")
        for frame, condition in (
            (caps, cap.is_null()),
            (explanation.causes, pl.col("value").is_null()),
        )
    )
    missing = unmeasured.group_by("row").agg(missing=name.unique().sort().str.join(", "))
    alarms = active.group_by("row").agg(alarm=name.sort().str.join(", "), cap=cap.first())
    capped_grade = pl.when(_to_level(pl.col("grade")) > _to_level(cap)).then(cap).otherwise("grade")
    hours = (
        explanation.hours.join(missing, on="row", how="left", maintain_order="left")
        .join(alarms, on="row", how="left", maintain_order="left")
        .with_columns(grade=capped_grade)
        .drop("cap")
    )
    return Explanation(hours, _rank_causes(explanation.causes, active), explanation.groups)


def _rank_causes(causes: pl.DataFrame, active_caps: pl.DataFrame) -> pl.DataFrame:
    """Rank the caps first, then the indexes by points lost. A cap itself costs no points."""
    points_lost, is_cap = pl.col("points_lost"), pl.col("cap").is_not_null()
    return (
        causes.drop_nulls("points_lost")
        .join(active_caps, on=["row", "parameter"], how="full", coalesce=True, suffix="_cap")
        .with_columns(
            value=pl.when(is_cap).then("value_cap").otherwise("value"),
            alarm=is_cap,
            points_lost=pl.when(points_lost.count().over("row") > 0).then(points_lost.fill_null(0)),
        )
        .sort("row", "priority", -points_lost, "parameter", nulls_last=True)
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over("row"))
        .drop("cap", "priority", "value_cap")
    )


def _to_level(grades: pl.Expr) -> pl.Expr:
    return grades.replace_strict(LEVELS, return_dtype=pl.Int64)
