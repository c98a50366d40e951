"""The score step: fit a version where needed, and score the hours that changed."""

from collections.abc import Iterator

import duckdb
import polars as pl

from tuyere.steps.furnaces import map_furnaces
from tuyere.steps.options import RunOptions, StepResult
from tuyere.steps.score import fitting, reference, tables, versions
from tuyere.steps.score.caps import read_external_caps
from tuyere.steps.score.inputs import load_baselines, read_running_hours
from tuyere.steps.score.rescoring import ScoringTask, update_stored_scores
from tuyere.steps.score.results import read_stored_hours, remove_hours
from tuyere_ml.scoring.baseline import BASELINE_HOURS
from tuyere_ml.scoring.fitting import MIN_PRESENCE
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.config.score import ScoreRules
from tuyere_warehouse.storage import results

type _FurnaceResult = tuple[StepResult, dict[str, pl.DataFrame]]
"""With the furnace's rows of each summary result, by name."""


def update_score(plant: Plant, db: duckdb.DuckDBPyConnection, options: RunOptions) -> StepResult:
    paths, furnaces = plant.paths, list(plant.settings.furnaces)
    rules_by_furnace = {name: reference.get_validated_rules(plant, name) for name in furnaces}
    result = StepResult(list(fitting.apply_version_request(plant, db, options)))
    stored = read_stored_hours(paths)
    remove_hours(paths, stored.filter(~pl.col("furnace").is_in(furnaces)))

    def update_furnace(connection: duckdb.DuckDBPyConnection, furnace: str) -> _FurnaceResult:
        rules = rules_by_furnace[furnace]
        return _update_furnace(plant, connection, furnace, rules, stored.filter(furnace=furnace))

    furnace_results = map_furnaces(update_furnace, plant, db).values()
    for furnace_result, _ in furnace_results:
        result.lines += furnace_result.lines
        result.metadata |= furnace_result.metadata
    for name in ("score_versions", "score_weights", "score_matching", "score_drift"):
        frames = [summaries[name] for _, summaries in furnace_results if name in summaries]
        rows = pl.concat([pl.DataFrame(), *frames], how="diagonal_relaxed")
        results.replace_partition(paths, name, "all", rows)
    return result


def _update_furnace(
    plant: Plant,
    db: duckdb.DuckDBPyConnection,
    furnace: str,
    rules: ScoreRules,
    stored: pl.DataFrame,
) -> _FurnaceResult:
    paths, catalog, summaries = plant.paths, plant.settings.catalog, {}
    hours = read_running_hours(db, furnace)
    lines = list(fitting.fit_if_required(plant, furnace, hours, rules))
    live, baselines = versions.load_live_version(paths, furnace), None
    if live and not hours.is_empty():
        baselines = load_baselines(paths, hours, live, update_cache=True)
        summaries["score_drift"] = tables.build_drift_table(hours, live, baselines, catalog)
    task = ScoringTask(
        furnace, hours, rules, live, baselines, read_external_caps(plant, furnace), catalog
    )
    scored, hour_count = update_stored_scores(paths, db, task, stored)
    metadata = {f"{furnace} hours scored": hour_count}

    all_versions = versions.load_versions(paths, furnace)
    summaries["score_versions"] = tables.build_version_table(furnace, all_versions, live)
    summaries["score_weights"] = tables.build_weight_table(furnace, all_versions, catalog)
    if not scored.is_empty():
        if (last_score := scored["score"][-1]) is not None:
            metadata[f"{furnace} score"] = last_score
        summaries["score_matching"] = tables.build_matching_table(paths, db, furnace, scored)
        lines += _describe_scores(task, scored)
    lines = [f"{furnace}: {line}" for line in [*lines, *_describe_version(task)]]
    return StepResult(lines, metadata), summaries


def _describe_scores(task: ScoringTask, scored: pl.DataFrame) -> Iterator[str]:
    last_hour = scored.row(-1, named=True)
    if last_hour["alarm"]:
        yield f"In the last hour an alarm stands on {last_hour['alarm']}."
    if last_hour["missing"] and not last_hour["stopped"]:
        yield f"The last hour has no reading of {last_hour['missing']}."
    if task.version:
        score_count, hour_count = scored["score"].count(), len(task.running_hours)
        yield f"{score_count:,} of {hour_count:,} running hours have a score."


def _describe_version(task: ScoringTask) -> Iterator[str]:
    """Report settings and indexes that the live version does not use."""
    if (live := task.version) is None:
        return
    differing = [
        key
        for key, value in task.rules
        if key not in ("alarms", "baseline") and value != getattr(live.rules, key)
    ]
    if task.rules.get_baseline() != (live.baseline or "fixed"):
        differing.append("baseline")
    if differing:
        yield (
            f"[score] in plant.toml differs from version {live.number} in {', '.join(differing)}, "
            "and is NOT in force. See `tuyere score preview`, then `tuyere score adopt`, "
            "or undo the edit."
        )
    week, names = task.running_hours.tail(BASELINE_HOURS), live.model.names
    new_indexes = [
        name
        for name, rule in reference.get_index_rules(live.rules).items()
        if rule.use and name not in names and rule.substitutes not in names and name in week.columns
        if week[name].count() > MIN_PRESENCE * len(week) and week[name].std()
    ]
    if new_indexes:
        yield (
            f"Score version {live.number} does not use {', '.join(sorted(new_indexes))}, which the "
            "plant now has. To add them, set a reference period that holds them and "
            "`tuyere score adopt`."
        )
