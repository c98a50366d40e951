"""Evaluate the alert conditions, and raise alerts for failed runs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import duckdb
import polars as pl

from tuyere.steps.alerts import conditions
from tuyere.steps.alerts.context import HOUR, AlertContext, iter_contexts
from tuyere.steps.alerts.cursors import MAX_ALERT_AGE, read_cursors, write_cursors
from tuyere.steps.alerts.delivery import deliver_pending_alerts
from tuyere.steps.alerts.events import EVENT_ALERT_KIND, record_event_alerts
from tuyere.steps.alerts.log import AlertEvaluation, AlertKey, AlertLog, AlertRow, open_alert_log
from tuyere.steps.options import RunOptions, StepResult
from tuyere_warehouse.config.loader import Plant, load_plant
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import published

logger = logging.getLogger("tuyere")

_RUN_KEY = AlertKey(None, "run", "")
_MAX_REASON_LENGTH = 500
_HOUR_CURSOR = "last_evaluated_hour"
_EVENT_CURSOR = "first_event_load"


def update_alerts(
    plant: Plant, connection: duckdb.DuckDBPyConnection, options: RunOptions
) -> StepResult:
    """Evaluate every condition, in each hour closed since the last run, and deliver the changes."""
    with _update_log(plant.paths) as log:
        contexts = list(iter_contexts(plant, connection))
        last_evaluated = read_cursors(plant.paths, _HOUR_CURSOR)
        for context in contexts:
            _record_earlier_hours(log, context, last_evaluated.get(context.furnace))
        contexts = [replace(context, firing_keys=log.get_firing()) for context in contexts]
        evaluations: dict[AlertKey, AlertEvaluation] = {}
        for context in contexts:
            for evaluate in (*conditions.HOURLY_CONDITIONS, *conditions.LATEST_STATE_CONDITIONS):
                evaluations.update(evaluate(context))
        evaluations.update(conditions.evaluate_rejected_files(plant, connection))
        for context in contexts:
            evaluations.update(conditions.evaluate_silent_furnace(context))
        for key in log.get_firing():
            if key not in evaluations and key != _RUN_KEY and key.kind != EVENT_ALERT_KIND:
                evaluations[key] = _evaluate_unmonitored(key)
        for key, evaluation in evaluations.items():
            log.record(key, evaluation)
        # The published table must show a run alert as cleared, but this run can still fail, so the
        # row is held until `record_run_result`.
        log.record(_RUN_KEY, _evaluate_run(None), is_held=True)
        firing = log.get_firing()
    write_cursors(
        plant.paths, _HOUR_CURSOR, {context.furnace: context.hour_end for context in contexts}
    )
    return StepResult(_describe_alerts(firing), {"firing": len(firing)})


def _describe_alerts(firing: dict[AlertKey, AlertRow]) -> list[str]:
    """Return lines for the run summary, which already lists rejected files."""
    return [f"Alert: {row['message']}" for key, row in firing.items() if key.kind != "refused"]


def _record_earlier_hours(
    log: AlertLog, latest: AlertContext, last_evaluated: datetime | None
) -> None:
    """Evaluate the recent hours between `last_evaluated` and the latest; none on a first load."""
    hour_end = max(last_evaluated or latest.hour_end, latest.hour_end - MAX_ALERT_AGE) + HOUR
    while hour_end < latest.hour_end:
        context = replace(latest, hour_end=hour_end, firing_keys=log.get_firing())
        for evaluate in conditions.HOURLY_CONDITIONS:
            for key, evaluation in evaluate(context):
                log.record(key, evaluation)
        hour_end += HOUR


def raise_event_alerts(
    plant: Plant, events: dict[str, pl.DataFrame], newest_times: dict[str, datetime]
) -> None:
    """Record and deliver the alerts for each furnace's events, given its newest sample's time.

    Events that had ended when the furnace's data was first loaded are history, and raise nothing.
    """
    zone = ZoneInfo(plant.settings.timezone)
    with _update_log(plant.paths) as log:
        first_loads = read_cursors(plant.paths, _EVENT_CURSOR)
        for furnace, until in newest_times.items():
            first_loads[furnace] = min(first_loads.get(furnace, until), until)
            since = max(first_loads[furnace], until - MAX_ALERT_AGE)
            # ads_tag_health lists the instruments that had already failed by the first load.
            is_old_fault = (pl.col("kind") == "instrument_fault") & (
                pl.col("detected_at") <= first_loads[furnace]
            )
            record_event_alerts(
                log, furnace, events[furnace].filter(~is_old_fault), since, until, zone
            )
        for key in log.get_firing():
            if key.kind == EVENT_ALERT_KIND and key.furnace not in newest_times:
                log.record(key, _evaluate_unmonitored(key))
        write_cursors(plant.paths, _EVENT_CURSOR, first_loads)


def record_run_result(paths: PlantPaths, failure: str | None) -> None:
    """Raise the `run` alert with the reason `failure`, or clear it if `failure` is None."""
    with _update_log(paths) as log:
        if failure is None:
            log.release_held()
        else:
            log.discard_held()
        log.record(_RUN_KEY, _evaluate_run(failure))


def monitor_alerts(paths: PlantPaths) -> list[str]:
    """Between runs, evaluate `silent_furnace` on the published warehouse and retry delivery.

    Returns a summary line for each firing alert.
    """
    evaluations: dict[AlertKey, AlertEvaluation] = {}
    try:
        with published.connect_warehouse(paths) as connection:
            for context in iter_contexts(load_plant(paths.root), connection):
                evaluations.update(conditions.evaluate_silent_furnace(context))
    except (OSError, TuyereError, duckdb.Error) as error:
        # Expected before the first run and with invalid settings, which the `run` alert reports.
        logger.debug(f"Skipped the silent_furnace check: {error}")
    with _update_log(paths) as log:
        for key, evaluation in evaluations.items():
            log.record(key, evaluation)
        return _describe_alerts(log.get_firing())


@contextmanager
def report_failures(paths: PlantPaths) -> Iterator[None]:
    """Record the result of a command-line run, which has no supervisor to do so."""
    try:
        yield
    except Exception as run_error:
        try:
            record_run_result(paths, str(run_error) or type(run_error).__name__)
            monitor_alerts(paths)
        except (OSError, TuyereError) as alert_error:
            logger.error(f"Failed to raise an alert for the failed run: {alert_error}")
        raise
    record_run_result(paths, None)


@contextmanager
def _update_log(paths: PlantPaths) -> Iterator[AlertLog]:
    """Yield the locked log, then deliver its pending rows."""
    with open_alert_log(paths) as log:
        yield log
        deliver_pending_alerts(log)


def _evaluate_unmonitored(key: AlertKey) -> AlertEvaluation:
    message = f"{' '.join(filter(None, key))} is no longer watched."
    return AlertEvaluation(False, datetime.now(UTC), message)


def _evaluate_run(failure: str | None) -> AlertEvaluation:
    if failure is None:
        return AlertEvaluation(False, datetime.now(UTC), "Runs succeed again.")
    reason = " ".join(failure.split())[:_MAX_REASON_LENGTH]
    return AlertEvaluation(True, datetime.now(UTC), f"A run failed: {reason}")
