"""The comparison step: the papers' model comparison, and their feature selection's diagnostics."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import duckdb
import polars as pl

from tuyere.steps.fitting import map_fits
from tuyere.steps.forecast.inputs import read_history, resolve_keep_and_drop
from tuyere.steps.forecast.status import find_fit_blocker
from tuyere.steps.options import RunOptions, StepResult
from tuyere.steps.score.reference import select_furnaces
from tuyere.steps.score.versions import load_live_version
from tuyere_ml.forecasting.history import History
from tuyere_ml.paper import TRAINING_PERIOD
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.storage import build, results

logger = logging.getLogger("tuyere")

TABLES = ("comparison", "autocorrelation", "components", "screening", "elimination", "tuning")


class ComparisonTask(NamedTuple):
    furnace: str
    history: History
    target: str
    tolerances: tuple[float, ...]
    keep: list[str]
    drop: list[str]


def update_comparison(
    plant: Plant, db: duckdb.DuckDBPyConnection, options: RunOptions
) -> StepResult:
    if not options.compare:
        return StepResult()
    lines: list[str] = []
    furnaces = select_furnaces(plant, options.furnace)
    frames: dict[tuple[str, str], list[pl.DataFrame]] = defaultdict(list)
    for furnace in furnaces:
        tasks = _plan_tasks(plant, db, furnace, lines)
        build.evict_cached_blocks(db)
        for task in tasks:
            logger.info("Comparing models of %s for %s", task.target, furnace)
        task_tables = map_fits(_run_task, tasks, options.cluster, needs_process=lambda task: True)
        for task, tables in zip(tasks, task_tables, strict=True):
            lines += _format_summary(plant, task, tables)
            keys = {"furnace": pl.lit(furnace), "target": pl.lit(task.target)}
            for name, rows in tables.items():
                if rows.height:
                    frames[furnace, name].append(rows.with_columns(**keys))
    if not frames:
        raise UsageError("\n".join(["There is nothing to compare.", *lines]))
    for furnace in furnaces:
        for name in TABLES:
            rows = pl.concat(frames[furnace, name] or [pl.DataFrame()], how="vertical_relaxed")
            results.replace_partition(plant.paths, f"paper_{name}", furnace, rows)
    return StepResult(lines)


def _plan_tasks(
    plant: Plant, db: duckdb.DuckDBPyConnection, furnace: str, lines: list[str]
) -> list[ComparisonTask]:
    """Return a task for each target of the furnace, or append to `lines` why it has none."""
    live_score = load_live_version(plant.paths, furnace)
    score_version = live_score.number if live_score else None
    arguments = {}
    for target, settings in plant.settings.targets.items():
        if reason := find_fit_blocker(db, furnace, target, score_version):
            lines.append(f"{furnace}: {target}: No comparison: {reason}.")
        else:
            arguments[target] = settings.tolerance, *resolve_keep_and_drop(plant, furnace, target)
    if not arguments:
        return []
    query = "select max(hour_end) as hour_end from ads_input_parameters where furnace = ?"
    last_hour_end = db.sql(query, params=[furnace]).pl().item()
    history = read_history(plant, db, furnace, last_hour_end - TRAINING_PERIOD)
    return [ComparisonTask(furnace, history, target, *arguments[target]) for target in arguments]


def _run_task(task: ComparisonTask) -> dict[str, pl.DataFrame]:
    from tuyere_ml.paper.comparison import compare

    return compare(task.history, task.target, task.tolerances, task.keep, task.drop)


def _format_summary(
    plant: Plant, task: ComparisonTask, tables: dict[str, pl.DataFrame]
) -> Iterator[str]:
    title = f"{task.furnace}: {task.target}:"
    if not tables:
        yield f"{title} No comparison: too few of its hours were measured, or it is constant."
        return
    rows = tables["comparison"].with_columns(pl.col("r2", "ratio").fill_null(float("nan")))
    start = rows["tested_from"].dt.convert_time_zone(plant.settings.timezone)[0]
    yield f"\n{title} One hour ahead, on {rows['hours'][0]} hours from {start:%Y-%m-%d %H:%M}."
    header = f"  {'model':18}{'selection':10}{'features':>8}{'R2':>9}{'RMSE':>11}{'ratio':>8} "
    tolerances = rows["tolerance"].unique().sort()
    yield header + "".join(f"+-{tolerance:g}".rjust(10) for tolerance in tolerances)
    for model_rows in rows.partition_by("position"):
        row = model_rows.row(0, named=True)
        selection = {None: "", False: "no", True: "yes"}[row["selection"]]
        yield (
            f"  {row['model']:18}{selection:10}{row['features']:8}{row['r2']:9.3f}"
            f"{row['rmse']:11.4g}{row['ratio']:8.3f}{'*' if row['beats_persistence'] else ' '}"
            + "".join(f"{hit_rate:10.1%}" for hit_rate in model_rows["hit_rate"])
        )
    yield "  The ratio is RMSE over persistence's; * marks a statistically significant gain."
    if task.target != "score" and "lstm" not in rows["model"]:
        yield '  The LSTM needs PyTorch: install Tuyere with ".[lstm]".'
    live_score = load_live_version(plant.paths, task.furnace)
    if task.target == "score" and live_score and live_score.reference_to > start:
        yield "  The score itself was fitted on some of these hours, so it has some hindsight."
