"""Refits the forecast models that are due, and issues the forecasts that are outstanding."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import NamedTuple

import duckdb
import polars as pl

from tuyere.steps.fitting import map_fits
from tuyere.steps.forecast import status
from tuyere.steps.forecast.inputs import read_history
from tuyere.steps.forecast.issuing import ForecastResult, ForecastTask, issue_forecasts
from tuyere.steps.forecast.state import TargetState, load_state, save_state
from tuyere.steps.options import RunOptions, StepResult
from tuyere.steps.score.versions import load_live_version
from tuyere_ml.forecasting.history import UTC_DATETIME, History
from tuyere_ml.forecasting.hyperparameters import COVERAGE_WINDOW, TRAINING_WINDOW
from tuyere_ml.forecasting.model import LOOKBACK
from tuyere_ml.forecasting.registry import ModelRegistry
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import build, results
from tuyere_warehouse.storage.clock import LAST_CLOSED_HOURS

_LOG_KEY = ("furnace", "target", "issued_at", "horizon_h")
_LATE_DATA_TIMEOUT = timedelta(hours=48)
"""How long an hour without a forecast is retried, in case its files arrive late."""


class FurnaceClock(NamedTuple):
    furnace: str
    now: datetime
    """The end of the last closed hour."""
    last_running_hour_end: datetime | None


class TargetPlan(NamedTuple):
    clock: FurnaceClock
    state: TargetState
    registry: ModelRegistry
    score_version: int | None
    start: datetime
    """The first hour to issue a forecast for."""
    needs_fit: bool
    has_stale_forecast: bool = False
    """Whether the last hour already has a forecast, but of another score version."""


class TargetStatus(NamedTuple):
    """Columns of `ads_forecast_status`."""

    issued: bool
    message: str | None


def update_forecast(plant: Plant, db: duckdb.DuckDBPyConnection, options: RunOptions) -> StepResult:
    clocks = _read_clocks(db)
    step_result = StepResult()
    statuses: dict[str, dict[str, TargetStatus]] = {clock.furnace: {} for clock in clocks}
    # Locally, one furnace's history is in memory at a time. A cluster gets all tasks at once.
    for batch in [clocks] if options.cluster else [[clock] for clock in clocks]:
        planned = [
            plan_and_task
            for clock in batch
            for plan_and_task in _plan_tasks(plant, db, options, clock, statuses[clock.furnace])
        ]
        tasks = [task for _, task in planned]
        if any(plan.needs_fit for plan, _ in planned):
            build.evict_cached_blocks(db)
            task_results = map_fits(issue_forecasts, tasks, options.cluster)
        else:
            task_results = [issue_forecasts(task) for task in tasks]
        for (plan, task), result in zip(planned, task_results, strict=True):
            furnace, target = task.furnace, plan.registry.target
            if len(result.registry.versions) > len(plan.state.versions):
                description = status.describe_version(result.registry.versions[-1])
                step_result.lines.append(f"{furnace}: {target}: {description}")
            for name, value in _get_metadata(result).items():
                step_result.metadata[f"{furnace} {target} {name}"] = value
            _store_result(plant, plan, result)
            statuses[furnace][target] = _get_status(plan, task.history, result)

    status_rows = [
        {"furnace": furnace, "target": target, "hour_end": now} | target_status._asdict()
        for furnace, now, _ in clocks
        for target, target_status in statuses[furnace].items()
    ]
    results.replace_partition(plant.paths, "forecast_status", "all", pl.DataFrame(status_rows))
    for furnace, by_target in statuses.items():
        targets_by_message = defaultdict(list)
        for target, (_, message) in by_target.items():
            horizons = status.format_horizons(plant.settings.targets[target].horizons)
            targets_by_message[message or f"Forecast {horizons}."].append(target)
        for message, targets in targets_by_message.items():
            step_result.lines.append(f"{furnace}: {', '.join(targets)}: {message}")
    return step_result


def _read_clocks(db: duckdb.DuckDBPyConnection) -> list[FurnaceClock]:
    rows = db.sql(
        f"select furnace, hour_end, last_running_hour_end from {LAST_CLOSED_HOURS} order by furnace"
    ).pl()
    return [FurnaceClock(*row) for row in rows.cast({pl.Datetime: UTC_DATETIME}).iter_rows()]


def _plan_tasks(
    plant: Plant,
    db: duckdb.DuckDBPyConnection,
    options: RunOptions,
    clock: FurnaceClock,
    statuses: dict[str, TargetStatus],
) -> Iterator[tuple[TargetPlan, ForecastTask]]:
    """Yield a task for each target of the furnace, or add to `statuses` why it has none."""
    furnace, now, last_running_hour_end = clock
    retrain = options.retrain and options.furnace in (None, furnace)
    live_score, plans = load_live_version(plant.paths, furnace), []
    for target in plant.settings.targets:
        score_version = live_score.number if live_score and target == "score" else None
        state, registry = load_state(plant, furnace, target, score_version, now)
        if not registry.live_version and (
            reason := status.find_fit_blocker(db, furnace, target, score_version)
        ):
            statuses[target] = TargetStatus(False, f"No forecast: {reason}.")
            continue
        needs_fit = retrain or registry.is_refit_due(last_running_hour_end or now)
        start = state.resume_at or now
        plans.append(TargetPlan(clock, state, registry, score_version, start, needs_fit))
    if not plans:
        return

    earliest_start = min(now, *(plan.start for plan in plans))
    window = TRAINING_WINDOW if any(plan.needs_fit for plan in plans) else LOOKBACK
    history = read_history(plant, db, furnace, earliest_start - window)
    log = _read_forecast_log(plant.paths, furnace, earliest_start - COVERAGE_WINDOW, now)
    for plan in plans:
        past_forecasts = _select_past_forecasts(log, plan)
        yield (
            plan._replace(has_stale_forecast=_has_stale_forecast(log, plan)),
            ForecastTask(furnace, history, plan.registry, plan.start, past_forecasts, retrain),
        )


def _get_status(plan: TargetPlan, history: History, result: ForecastResult) -> TargetStatus:
    is_stopped = plan.clock.now != plan.clock.last_running_hour_end
    if reason := result.fit_error or status.find_forecast_blocker(
        history, result.registry.target, plan.clock.now, is_stopped
    ):
        return TargetStatus(False, f"No forecast: {reason}.")
    if plan.has_stale_forecast:
        message = "No forecast until the next hour: the score has changed its version."
        return TargetStatus(False, message)
    return TargetStatus(True, status.describe_persistence_fallback(result.registry))


def _get_metadata(result: ForecastResult) -> dict[str, float]:
    """Return the numbers that Dagster plots across runs."""
    metadata: dict[str, float] = {"forecasts issued": result.forecasts.height}
    if result.forecasts.height:
        metadata["version"] = result.forecasts["version"][-1]
        if (next_hour := result.forecasts.filter(horizon_h=1)).height:
            metadata["next hour"] = next_hour["forecast"][-1]
    if live := result.registry.live_version:
        for horizon, rmse, ratio in zip(live.horizons, live.rmse, live.ratio, strict=True):
            metadata[f"validation RMSE {horizon} h"] = rmse
            if ratio is not None:
                metadata[f"validation RMSE over persistence {horizon} h"] = ratio
    return metadata


def _select_past_forecasts(log: pl.DataFrame, plan: TargetPlan) -> pl.DataFrame:
    """Select the issued forecasts whose coverage adapts the next intervals."""
    if log.is_empty():
        return log
    return log.filter(
        pl.col("version") >= plan.state.comparable_from,
        pl.col("issued_at") < plan.start,
        target=plan.registry.target,
    )


def _has_stale_forecast(log: pl.DataFrame, plan: TargetPlan) -> bool:
    if log.is_empty() or plan.score_version is None:
        return False
    is_other_version = pl.col("score_version") != plan.score_version
    return log.filter(is_other_version, issued_at=plan.clock.now).height > 0


def _read_forecast_log(
    paths: PlantPaths, furnace: str, start: datetime, end: datetime
) -> pl.DataFrame:
    """Read the furnace's issued forecasts from the monthly partitions from `start` to `end`."""
    months = pl.date_range(start.date().replace(day=1), end.date(), "1mo", eager=True)
    rows = results.read_result(paths, "forecast", months.dt.strftime("%Y-%m"))
    return rows.filter(furnace=furnace).sort("issued_at") if rows.height else rows


def _store_result(plant: Plant, plan: TargetPlan, result: ForecastResult) -> None:
    """Write the state last, so that a run that crashes before then repeats the same work."""
    paths, registry, (furnace, now, _) = plant.paths, result.registry, plan.clock
    keys = {"furnace": pl.lit(furnace), "target": pl.lit(registry.target)}
    resume_at = plan.start
    if result.forecasts.height:
        forecasts = result.forecasts.drop("error_scale").with_columns(
            **keys,
            late=pl.col("issued_at") < now,
            score_version=pl.lit(plan.score_version, pl.Int32),
        )
        drivers = result.drivers.with_columns(**keys)
        results.append_log(paths, "forecast_drivers", drivers, (*_LOG_KEY, "rank"), "issued_at")
        results.append_log(paths, "forecast", forecasts, _LOG_KEY, "issued_at")
        resume_at = forecasts["issued_at"][-1] + timedelta(hours=1)
    if not ((live := registry.live_version) and registry.last_attempt_at):
        return
    if registry.versions != plan.state.versions:
        partition = f"{furnace} {registry.target}"
        versions = pl.DataFrame(map(asdict, registry.versions), infer_schema_length=None)
        versions = versions.with_columns(**keys, live=pl.col("version") == live.version)
        validation = registry.models[live.version].validation.with_columns(**keys)
        results.replace_partition(paths, "forecast_versions", partition, versions)
        results.replace_partition(paths, "forecast_validation", partition, validation)
    plan.state.resume_at = max(resume_at, now - _LATE_DATA_TIMEOUT, registry.last_attempt_at)
    save_state(plant, furnace, plan.state, registry)
