"""The sensor and the schedule that launch runs."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import dagster as dg

from tuyere.defs.jobs import build_run_config, retrain_job, update_job
from tuyere.runtime.instance import CAUSE_TAG, list_unfinished_runs
from tuyere.steps import arrivals
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.config.operation import ServeSettings
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.ingestion.catalog import has_due_values
from tuyere_warehouse.paths import PlantPaths

MAX_RUN_INTERVAL_SECONDS = 3600
MAX_SLEEP_SECONDS = 5
"""A run that sleeps delays the alerts of newer samples, so a longer wait is left to the sensor."""
DEFAULT_POLL = timedelta(minutes=5)
FAST_POLL = timedelta(seconds=30)
"""The default if a pulled sensor feed has a period of at most FAST_PERIOD."""
FAST_PERIOD = timedelta(minutes=1)


class TriggerSettings(NamedTuple):
    timezone: str
    serve: ServeSettings
    pull_interval: timedelta | None
    """None if no feed is pulled from a server."""


def load_trigger_settings(paths: PlantPaths) -> TriggerSettings:
    """Return the defaults if plant.toml is invalid, so that a run starts and reports the error."""
    try:
        settings = load_plant(paths.root).settings
    except UsageError:
        return TriggerSettings("UTC", ServeSettings(), pull_interval=None)
    pull_intervals = [
        settings.serve.poll
        or (FAST_POLL if feed.period and feed.period <= FAST_PERIOD else DEFAULT_POLL)
        for feed in settings.feeds.values()
        if not feed.files
    ]
    return TriggerSettings(settings.timezone, settings.serve, min(pull_intervals, default=None))


def build_retraining_schedule(paths: PlantPaths) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name="retraining",
        description="Runs the job `retrain` each Sunday. Ordinary runs already refit the models, "
        "on the same dates as a backtest. With this on, live forecasts differ from the backtest's.",
        job=retrain_job,
        cron_schedule="30 3 * * 0",
        execution_timezone=load_trigger_settings(paths).timezone,
        tags={CAUSE_TAG: "retraining"},
    )


def build_update_sensor(
    paths: PlantPaths, checked_assets: Sequence[dg.AssetKey]
) -> dg.SensorDefinition:
    @dg.sensor(
        job=update_job,
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=1,  # Dagster's daemon evaluates a sensor at most every 5 s.
    )
    def news(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Launches `update` for new files, edited settings, polled feeds, a failure, and hourly."""
        settings = load_trigger_settings(paths)
        inbox = arrivals.observe_inbox(paths, settings.serve)  # Files also settle during a run.
        if list_unfinished_runs(context.instance):
            return dg.SkipReason("A run is in progress.")
        sensor_runs = dg.RunsFilter(tags={"dagster/sensor_name": context.sensor_name})
        last_run = next(iter(context.instance.get_run_records(sensor_runs, limit=1)), None)
        cursor = f"{inbox.compute_digest()} {_get_settings_mtimes(paths)}"
        if last_run and context.cursor:
            cause = _find_cause(paths, settings, last_run, context.cursor, cursor)
        else:
            cause = None if inbox.changes and not inbox.stable_signatures else "first run"
        if cause is None:
            return dg.SkipReason("No run is due.")
        if last_run and _is_in_earlier_month(last_run.create_timestamp):
            # Deleting a run leaves its check results, and only wiping an asset deletes them. The
            # run requested here materializes the wiped assets again.
            context.instance.wipe_assets(checked_assets)
        context.update_cursor(cursor)
        run_config = build_run_config(max_sleep_seconds=MAX_SLEEP_SECONDS)
        return dg.RunRequest(run_config=run_config, tags={CAUSE_TAG: cause})

    return news


def _find_cause(
    paths: PlantPaths,
    settings: TriggerSettings,
    last_run: dg.RunRecord,
    last_cursor: str,
    cursor: str,
) -> str | None:
    """Return why a run is due, or None. A cursor is the inbox's hash and the settings' mtimes."""
    timezone, serve, pull_interval = settings
    load_state = arrivals.LoadState.read(paths)
    inbox_hash, mtimes = cursor.split()
    last_inbox_hash, last_mtimes = last_cursor.split()
    handled_hashes = last_inbox_hash, load_state.inbox_digest
    status = last_run.dagster_run.status
    created_at = last_run.create_timestamp.timestamp()
    age_seconds = time.time() - created_at
    is_retry_due = age_seconds >= (serve.poll or DEFAULT_POLL).total_seconds()
    local_time = datetime.fromtimestamp(time.time(), ZoneInfo(timezone))
    hour_start = local_time.replace(minute=0, second=0, microsecond=0)
    last_run_ms, hour_start_ms = (
        int(timestamp.timestamp() * 1000) for timestamp in (last_run.create_timestamp, hour_start)
    )
    causes = {
        "settings edited": mtimes != last_mtimes,
        "new files": inbox_hash not in handled_hashes,
        "wait elapsed": created_at < (load_state.deadline or 0) <= time.time(),
        "run interrupted": status == dg.DagsterRunStatus.CANCELED,
        "run failed": is_retry_due and status == dg.DagsterRunStatus.FAILURE,
        "pulled feeds": pull_interval and age_seconds >= pull_interval.total_seconds(),
        "future rows due": has_due_values(paths, last_run_ms, hour_start_ms),
        # The age is negative after the system clock has been set back.
        "an hour passed": not 0 <= age_seconds < MAX_RUN_INTERVAL_SECONDS,
    }
    return next((cause for cause, applies in causes.items() if applies), None)


def _get_settings_mtimes(paths: PlantPaths) -> str:
    files = paths.root / "plant.toml", paths.root / "tags.csv"
    return "/".join(str(path.stat().st_mtime_ns if path.exists() else 0) for path in files)


def _is_in_earlier_month(timestamp: datetime) -> bool:
    now = datetime.fromtimestamp(time.time(), UTC)
    return (timestamp.year, timestamp.month) < (now.year, now.month)
