"""The backtest step: replays a past period through the code that issues the live forecasts."""

import logging
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

import duckdb
import polars as pl

from tuyere.steps.fitting import map_fits
from tuyere.steps.forecast.inputs import read_history, read_measurements
from tuyere.steps.forecast.state import create_registry
from tuyere.steps.forecast.status import find_fit_blocker
from tuyere.steps.options import RunOptions, StepResult
from tuyere.steps.progress import log_progress
from tuyere.steps.score.versions import load_live_version
from tuyere_ml.forecasting.history import History
from tuyere_ml.forecasting.hyperparameters import REFIT_INTERVAL, TRAINING_WINDOW
from tuyere_ml.forecasting.metrics import summarize_by_horizon
from tuyere_ml.forecasting.probabilities import add_persistence_probabilities
from tuyere_ml.forecasting.registry import ModelRegistry
from tuyere_ml.forecasting.replay import (
    PersistenceForecaster,
    find_first_fit_time,
    forecast_without_refit,
    replay_forecasts,
)
from tuyere_ml.forecasting.training import InsufficientDataError
from tuyere_ml.paper import TRAINING_PERIOD
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.storage import build, results

logger = logging.getLogger("tuyere")

MODELS = ("default", "paper", "persistence")
_EARLIEST_DATE = date(1970, 1, 1)
"""Keeps the subtraction of the training window within the range of `datetime`."""
_FIT_COSTS = {"default": (1, 2), "paper": (6, 24), "persistence": (0.02, 0.02)}
"""The relative time of one fit: for a parameter, and for the score."""


class BacktestTask(NamedTuple):
    model_name: str
    registry: ModelRegistry
    history: History
    start: datetime
    report_progress: Callable[[float], None] | None = None


def update_backtest(plant: Plant, db: duckdb.DuckDBPyConnection, options: RunOptions) -> StepResult:
    if options.backtest_from is None:
        return StepResult()
    first_day = max(options.backtest_from, _EARLIEST_DATE)
    start = datetime.combine(first_day, time(), ZoneInfo(plant.settings.timezone)).astimezone(UTC)
    lines: list[str] = []
    frames = [
        rows
        for furnace in plant.settings.furnaces
        for rows in _backtest_furnace(plant, db, options, furnace, start, lines)
    ]
    if not frames:
        raise UsageError("\n".join(["There is nothing to backtest.", *lines]))
    results.replace_partition(plant.paths, "backtest", "all", pl.concat(frames, how="diagonal"))
    return StepResult(lines)


def _backtest_furnace(
    plant: Plant,
    db: duckdb.DuckDBPyConnection,
    options: RunOptions,
    furnace: str,
    requested_start: datetime,
    lines: list[str],
) -> Iterator[pl.DataFrame]:
    """Yield each target's rows of `ads_backtest`, and append the summary to `lines`."""
    history = read_history(plant, db, furnace, requested_start - TRAINING_WINDOW)
    start = find_first_fit_time(history, requested_start)
    if start is None:
        lines.append(
            f"{furnace}: No backtest: no running hour from that date on has 30 running days "
            "before it. Give a --from date within the data."
        )
        return
    local_start = start.astimezone(ZoneInfo(plant.settings.timezone))
    lines.append(f"{furnace}: Backtest from {local_start:%Y-%m-%d %H:%M}.")
    live_score = load_live_version(plant.paths, furnace)
    score_version = live_score.number if live_score else None
    # Sliced here, because a subprocess receives a copy.
    paper_history = history.slice_after(start - TRAINING_PERIOD)
    histories = dict.fromkeys(MODELS, history) | {"paper": paper_history}
    tasks = []
    for target in plant.settings.targets:
        if reason := find_fit_blocker(db, furnace, target, score_version):
            lines.append(f"{furnace}: {target}: No backtest: {reason}.")
            continue
        tasks += [
            BacktestTask(name, create_registry(plant, furnace, target), histories[name], start)
            for name in dict.fromkeys(options.backtest_models or MODELS)
        ]
    build.evict_cached_blocks(db)
    forecasts: dict[str, dict[str, pl.DataFrame]] = {}
    for task, rows in zip(tasks, _run_tasks(furnace, tasks, options.cluster), strict=True):
        forecasts.setdefault(task.registry.target, {})[task.model_name] = rows

    for target, by_model in forecasts.items():
        for name in (name for name, rows in by_model.items() if rows.is_empty()):
            lines.append(f"{furnace}: {target}: Too few measurements to backtest {name}.")
        rows = pl.concat(by_model.values(), how="diagonal")
        if rows.is_empty():
            continue
        if target == "score":
            actual = history.outcomes.filter(name=target)
            rows = rows.with_columns(score_version=pl.lit(score_version, pl.Int32))
            if live_score and live_score.reference_to > start:
                lines.append(
                    f"{furnace}: The score itself was fitted on hours after that, so its "
                    "backtest has some hindsight until its reference period ends."
                )
        else:
            actual = read_measurements(db, furnace, target, start)
        model_count = pl.col("model").n_unique().over("horizon_h")
        rows = (
            rows.filter(pl.len().over("issued_at", "horizon_h") == model_count)
            .join(actual.select("hour_end", actual="value"), on="hour_end", how="left")
            .with_columns(furnace=pl.lit(furnace), target=pl.lit(target))
        )
        lines += [f"{furnace}: {target}: {line}" for line in _describe_skill(rows)]
        yield rows


def _run_tasks(furnace: str, tasks: list[BacktestTask], cluster: str | None) -> list[pl.DataFrame]:
    """Return each task's forecasts. The longest start first, so that the workers end together."""
    label, costs = f"Backtesting {furnace}", [_estimate_cost(task) for task in tasks]
    logger.info(label)
    order = sorted(range(len(tasks)), key=lambda index: -costs[index])
    with log_progress(label, costs) as callbacks:
        # A cluster's workers cannot reach the callbacks' temporary file.
        queue = [
            tasks[i]._replace(report_progress=None if cluster else callbacks[i]) for i in order
        ]
        frames = map_fits(_run_task, queue, cluster, needs_process)
    return [frames[order.index(index)] for index in range(len(tasks))]


def needs_process(task: BacktestTask) -> bool:
    """scikit-learn's ensembles hold the GIL, and modify the global warning filters."""
    return task.model_name == "paper"


def _estimate_cost(task: BacktestTask) -> float:
    cost = _FIT_COSTS[task.model_name][task.registry.target == "score"]
    if task.model_name != "default":
        return cost
    # Every second version is typically rejected, which halves the interval after it.
    return cost * (1 + (task.history.hours["hour_end"][-1] - task.start) / (0.75 * REFIT_INTERVAL))


def _run_task(task: BacktestTask) -> pl.DataFrame:
    rows = _issue_forecasts(task)
    if task.report_progress:
        task.report_progress(1)
    return rows


def _issue_forecasts(task: BacktestTask) -> pl.DataFrame:
    model_name, registry, history, start, report_progress = task
    target = registry.target
    if model_name == "default":
        try:
            rows = replay_forecasts(
                history, registry, start, pl.DataFrame(), report_progress=report_progress
            )
        except InsufficientDataError:
            return pl.DataFrame()
    elif model_name == "paper":
        from tuyere_ml.paper.forecaster import PaperForecaster

        model = PaperForecaster(
            target, registry.keep, registry.drop, registry.horizons, report_progress
        )
        rows = forecast_without_refit(model, history, target, start)
    else:
        rows = forecast_without_refit(
            PersistenceForecaster(target, registry.horizons), history, target, start
        )
        rows = add_persistence_probabilities(rows, history, target, registry.limits)
        columns = [side.probability_column for side in registry.limits.sides]
        rows = rows.with_columns(**{column: f"persistence_{column}" for column in columns})
    if rows.is_empty():
        return pl.DataFrame()
    return rows.drop("error_scale", strict=False).with_columns(
        served="model" if "model" in rows else pl.lit(model_name), model=pl.lit(model_name)
    )


def _describe_skill(rows: pl.DataFrame) -> Iterator[str]:
    rows = rows.drop_nulls("actual").filter(pl.col("model") != "persistence")
    for (model_name,), model_rows in rows.sort("model").group_by("model", maintain_order=True):
        skill = summarize_by_horizon(model_rows)
        skill = skill.select("horizon_h", pl.col("ratio").fill_null(float("nan")))
        ratios = ", ".join(f"{ratio:.3f} at {horizon} h" for horizon, ratio in skill.iter_rows())
        yield f"RMSE of {model_name} over persistence's: {ratios}."
