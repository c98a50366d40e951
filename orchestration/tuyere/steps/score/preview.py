"""`tuyere score preview`: the score that plant.toml describes, compared with the published one."""

import duckdb
import polars as pl

from tuyere.steps.score import reference
from tuyere.steps.score.caps import read_external_caps
from tuyere.steps.score.inputs import load_baselines, read_running_hours, to_utc
from tuyere.steps.score.rescoring import ScoringTask, iter_scored_batches, read_checksummed_hours
from tuyere.steps.score.tables import build_matching_table, describe_excluded_indexes
from tuyere.steps.score.versions import ScoreVersion, load_live_version
from tuyere.steps.score.views import (
    format_bounds,
    format_local_time,
    format_number,
    format_reference_period,
    show_table,
)
from tuyere_ml.scoring import GRADES
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.config.score import ScoreRules
from tuyere_warehouse.storage import published

_PUBLISHED_SCORES_QUERY = (
    "select hour_end, score, grade, alarm from ads_score_hourly where furnace = ? order by 1"
)
_EXAMPLE_COUNT = 5


def show_preview(plant: Plant, furnace: str | None) -> None:
    furnaces = reference.select_furnaces_to_refit(plant, furnace)
    rules_by_furnace = {name: reference.get_validated_rules(plant, name) for name in furnaces}
    with published.connect_warehouse(plant.paths) as db:
        for name, rules in rules_by_furnace.items():
            _show_furnace(plant, db, name, rules)


def _show_furnace(
    plant: Plant, db: duckdb.DuckDBPyConnection, furnace: str, rules: ScoreRules
) -> None:
    hours = read_running_hours(db, furnace)
    try:
        proposed = reference.fit_version(plant, hours, rules)
    except reference.ScoreFitError as error:
        raise reference.ScoreFitError(f"{furnace}: {error}") from None
    live = load_live_version(plant.paths, furnace)
    live_scores = to_utc(db.sql(_PUBLISHED_SCORES_QUERY, params=[furnace]).pl())
    baselines = load_baselines(plant.paths, hours, proposed)
    caps, catalog = read_external_caps(plant, furnace), plant.settings.catalog
    task = ScoringTask(furnace, hours, rules, proposed, baselines, caps, catalog)
    all_hours = read_checksummed_hours(db, task)
    proposed_scores = pl.concat(
        batch.hours.filter(pl.col("hour_end") >= all_hours["hour_end"][start])
        for start, batch in iter_scored_batches(db, task, all_hours)
    )
    proposed_scores = proposed_scores.filter("is_published").select(live_scores.columns)
    if proposed.is_equivalent_to(live) and live_scores.equals(proposed_scores):
        print(f"{furnace}: plant.toml gives the score that is already live.")
        return
    print(
        f"{furnace}: proposed score with a {proposed.baseline} baseline, "
        f"fitted on {format_reference_period(plant, proposed)}"
    )
    _show_indexes(({f"Version {live.number}": live} if live else {}) | {"Proposed": proposed})
    if excluded := describe_excluded_indexes(proposed):
        print(f"Left out: {excluded}.")
    _show_statistics(plant, db, furnace, {"Published": live_scores, "Proposed": proposed_scores})
    if live:
        _show_grade_changes(plant, live_scores, proposed_scores)
    print("Nothing has changed. `tuyere score adopt` makes it live.")


def _show_indexes(versions: dict[str, ScoreVersion]) -> None:
    columns = [
        {
            index.parameter: [f"{index.weight:.3f}", "; ".join(format_bounds(bounds))]
            for index, bounds in zip(version.model.indexes, version.model.get_bounds(), strict=True)
        }
        for version in versions.values()
    ]
    names = dict.fromkeys(name for column in columns for name in column)
    headers = [header for label in versions for header in (f"{label} weight", "Target; limits")]
    rows = [
        [name, *(cell for column in columns for cell in column.get(name, ["-", "-"]))]
        for name in names
    ]
    show_table(["Index", *headers], rows)


def _show_statistics(
    plant: Plant, db: duckdb.DuckDBPyConnection, furnace: str, scores: dict[str, pl.DataFrame]
) -> None:
    statistics = {
        "Median score": pl.median("score").round(3),
        **{f"Hours graded {name}": (pl.col("grade") == name).sum() for name in GRADES},
        "Hours with no score": pl.col("score").null_count(),
        "Hours in alarm": pl.count("alarm"),
    }
    columns = [frame.select(**statistics).row(0, named=True) for frame in scores.values()]
    for column, frame in zip(columns, scores.values(), strict=True):
        if not (matching := build_matching_table(plant.paths, db, furnace, frame)).is_empty():
            column["Matching rate"] = matching["matching_rate"][0]
    rows = [
        [name, *(format_number(column.get(name), "g") for column in columns)]
        for name in columns[-1]
    ]
    show_table(["", *scores], rows)


def _show_grade_changes(plant: Plant, live: pl.DataFrame, proposed: pl.DataFrame) -> None:
    pairs = live.join(proposed, on="hour_end", suffix="_new")
    changed = pairs.filter(pl.col("grade").ne_missing(pl.col("grade_new")))
    print(f"{len(changed):,} of {len(pairs):,} hours would change grade.")
    distance = (pl.col("score") - pl.col("score_new")).abs()
    largest = changed.sort(distance, descending=True, nulls_last=True).head(_EXAMPLE_COUNT)
    rows = [
        [
            format_local_time(plant, row["hour_end"]),
            f"{format_number(row['score'], '.3f')} {row['grade'] or ''}",
            f"{format_number(row['score_new'], '.3f')} {row['grade_new'] or ''}",
        ]
        for row in largest.to_dicts()
    ]
    if rows:
        show_table(["Largest changes", "Published", "Proposed"], rows)
