"""The Dagster instance of `tuyere serve`: its settings, its directory and its runs."""

from pathlib import Path
from typing import Any

import dagster as dg

from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.paths import PlantPaths

RETAINED_RUN_COUNT = 200
CAUSE_TAG = "tuyere/cause"
"""The run tag that records why the sensor or the schedule launched a run."""
UNSUPPORTED_PATH_CHARACTERS = frozenset("%?*[")
"""Dagster puts its directory into SQLite URLs and glob patterns without escaping these."""


def get_instance_directory(paths: PlantPaths) -> Path:
    """Return data/work/dagster or, if Dagster cannot use that path, one in the user's cache."""
    for directory in (paths.work / "dagster", paths.user_cache / "dagster"):
        if UNSUPPORTED_PATH_CHARACTERS.isdisjoint(str(directory)):
            return directory
    raise UsageError(
        f"Dagster cannot store its runs under {paths.root}. Move the plant directory to a path "
        f"without any of {' '.join(sorted(UNSUPPORTED_PATH_CHARACTERS))}."
    )


def open_instance(paths: PlantPaths) -> dg.DagsterInstance:
    directory = get_instance_directory(paths)
    directory.mkdir(parents=True, exist_ok=True)
    # Given a directory, `local_temp` returns an ordinary persistent instance.
    return dg.DagsterInstance.local_temp(str(directory), _build_settings(directory))


def _build_settings(directory: Path) -> dict[str, Any]:
    """Return the equivalent of a dagster.yaml."""
    return {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "freshness": {"enabled": False},
        "auto_materialize": {"enabled": False, "use_sensors": False},
        # The runner is the queue: a run stays STARTING until all earlier runs have finished.
        "run_coordinator": {
            "module": "dagster._core.run_coordinator",
            "class": "DefaultRunCoordinator",
        },
        "run_launcher": {"module": "tuyere.runtime.dagster_internals", "class": "RunnerLauncher"},
        "run_monitoring": {
            "enabled": True,
            "start_timeout_seconds": 24 * 3600,
            "max_runtime_seconds": 12 * 3600,
        },
        # The default storage has one file per run, which it leaves behind when a run is deleted.
        "event_log_storage": {
            "module": "dagster._core.storage.event_log",
            "class": "ConsolidatedSqliteEventLogStorage",
            "config": {"base_dir": str(directory / "history")},
        },
        "compute_logs": {
            "module": "dagster._core.storage.noop_compute_log_manager",
            "class": "NoOpComputeLogManager",
        },
        "python_logs": {"managed_python_loggers": ["tuyere"], "python_log_level": "INFO"},
        "retention": {"sensor": {"purge_after_days": 1}, "schedule": {"purge_after_days": 30}},
    }


def list_runs(instance: dg.DagsterInstance, *statuses: dg.DagsterRunStatus) -> list[dg.DagsterRun]:
    """Return the runs with one of `statuses`, oldest first."""
    records = instance.get_run_records(dg.RunsFilter(statuses=statuses), ascending=True)
    return [record.dagster_run for record in records]


def list_unfinished_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    status = dg.DagsterRunStatus
    return list_runs(instance, status.STARTING, status.STARTED, status.CANCELING)


def prune_runs(instance: dg.DagsterInstance, retained_count: int = RETAINED_RUN_COUNT) -> None:
    """Delete all but the latest `retained_count` runs, with their logs."""
    for record in instance.get_run_records()[retained_count:]:
        instance.delete_run(record.dagster_run.run_id)
