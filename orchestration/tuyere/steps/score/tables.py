"""The summary results: versions, weights, drift and the match with the operators' grades."""

import duckdb
import numpy as np
import polars as pl

from tuyere.steps.score.inputs import to_utc
from tuyere.steps.score.reference import filter_reference_period
from tuyere.steps.score.versions import ScoreVersion
from tuyere_ml.scoring import compare_grades
from tuyere_ml.scoring.baseline import Baselines
from tuyere_ml.scoring.drift import list_tracked_parameters, measure_drift
from tuyere_ml.scoring.grades import LEVELS
from tuyere_ml.scoring.indexes import CATEGORIES
from tuyere_ml.scoring.scaling import BOUND_NAMES
from tuyere_warehouse.config.vocabulary import Catalog
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage.operator_records import read_snapshot


def get_unit_expression(catalog: Catalog) -> pl.Expr:
    """Return the unit of the `parameter` column, null where that names an event or a tag."""
    units = {name: parameter.unit for name, parameter in catalog.items()}
    return pl.col("parameter").replace_strict(units, default=None, return_dtype=pl.String)


def describe_excluded_indexes(version: ScoreVersion) -> str:
    return "; ".join(f"{name} {reason}" for name, reason in version.model.left_out.items())


def build_version_table(
    furnace: str, versions: list[ScoreVersion], live: ScoreVersion | None
) -> pl.DataFrame:
    rows = [
        {
            "furnace": furnace,
            "version": version.number,
            "live": version == live,
            "method": version.model.method,
            "baseline": version.baseline or "fixed",
            "reference_from": version.reference_from,
            "reference_to": version.reference_to,
            "reference_hours": version.reference_hours,
            "indexes": len(version.model.indexes),
            "min_coverage": version.model.min_coverage,
            "left_out": describe_excluded_indexes(version) or None,
            "settings": version.rules.model_dump_json(exclude_defaults=True),
        }
        for version in versions
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def build_weight_table(
    furnace: str, versions: list[ScoreVersion], catalog: Catalog
) -> pl.DataFrame:
    rows = [
        {
            "furnace": furnace,
            "version": version.number,
            "parameter": index.parameter,
            "category": CATEGORIES[index.group],
            "index_group": index.group,
            "direction": index.direction,
            "weight": index.weight,
            "weight_ahp": index.ahp,
            "weight_ewm": index.ewm,
            **dict(zip(BOUND_NAMES, bounds, strict=True)),
        }
        for version in versions
        for index, bounds in zip(version.model.indexes, version.model.get_bounds(), strict=True)
    ]
    if not rows:
        return pl.DataFrame()
    return pl.DataFrame(rows).fill_nan(None).with_columns(unit=get_unit_expression(catalog))


def build_drift_table(
    hours: pl.DataFrame, version: ScoreVersion, baselines: Baselines, catalog: Catalog
) -> pl.DataFrame:
    """Return one row per tracked parameter and running day after the reference period."""
    names = list_tracked_parameters(version.model)
    days = hours.filter(hours["day"].is_first_distinct()).select("furnace", "day", "hour_end")
    bounds = np.full((len(days), len(names), len(BOUND_NAMES)), np.nan)
    bounds[:, : len(version.model.indexes)] = version.model.get_daily_bounds(baselines)
    rows = (
        days.join(pl.DataFrame({"parameter": names}), how="cross", maintain_order="left_right")
        .with_columns(baseline=baselines.medians.ravel())
        .hstack(pl.DataFrame(bounds.reshape(-1, len(BOUND_NAMES)), BOUND_NAMES, orient="row"))
        .fill_nan(None)
        .filter(pl.col("baseline").is_not_null(), pl.col("hour_end") > version.reference_to)
        .drop("hour_end")
    )
    drift = measure_drift(rows, filter_reference_period(hours, version))
    return drift.with_columns(unit=get_unit_expression(catalog))


def build_matching_table(
    paths: PlantPaths, db: duckdb.DuckDBPyConnection, furnace: str, scored: pl.DataFrame
) -> pl.DataFrame:
    """Compare each operator's grade with the grade of the hour that contains its timestamp.

    The grades are those of `operator_grade` tags, and each hour's latest one from the page.
    """
    query = """
        select sampled_at, value from ads_input_assays
        where furnace = ? and parameter = 'operator_grade'
    """
    grade_names = {float(level): name for name, level in LEVELS.items()}
    feed_grades = to_utc(db.sql(query, params=[furnace]).pl()).select(
        "sampled_at", operator_grade=pl.col("value").replace_strict(grade_names, default=None)
    )
    page_grades = (
        read_snapshot(paths)
        .filter(furnace=furnace, action="grade")
        .unique("hour_end", keep="last")
        .select(sampled_at="hour_end", operator_grade="grade")
    )
    operator_grades = pl.concat([feed_grades, page_grades]).sort("sampled_at")
    pairs = operator_grades.join_asof(
        scored.select("hour_end", "grade").sort("hour_end"),
        left_on="sampled_at",
        right_on="hour_end",
        strategy="forward",
        tolerance="59m59s999ms",
    ).drop_nulls()
    if pairs.is_empty():
        return pl.DataFrame()
    matching = compare_grades(pairs["grade"], pairs["operator_grade"])
    return matching.with_columns(furnace=pl.lit(furnace))
