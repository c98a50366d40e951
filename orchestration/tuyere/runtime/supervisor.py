"""The parent process of `tuyere serve`. It restarts the others, and reports their failures."""

import logging
import os
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import dagster as dg
from filelock import FileLock, Timeout

from tuyere.dashboard.server import check_address, open_listener
from tuyere.runtime.dagster_internals import RunOutcome, cancel_run, fail_run, read_run_outcome
from tuyere.runtime.instance import (
    CAUSE_TAG,
    list_runs,
    list_unfinished_runs,
    open_instance,
    prune_runs,
)
from tuyere.runtime.processes import ChildProcess, stop_processes
from tuyere.steps.alerts.step import monitor_alerts, record_run_result
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import TuyereError, UsageError
from tuyere_warehouse.paths import PlantPaths

log = logging.getLogger("tuyere")

type Address = tuple[str, int]

POLL_INTERVAL_SECONDS = 2
MAINTENANCE_INTERVAL_SECONDS = 60
LOW_DISK_SPACE_MB = 100
QUERY_OVERLAP = timedelta(seconds=30)
"""Covers the delay between a run's `update_timestamp` and the commit that makes it visible."""
FINISHED_STATUSES = [
    dg.DagsterRunStatus.SUCCESS,
    dg.DagsterRunStatus.FAILURE,
    dg.DagsterRunStatus.CANCELED,
]


def serve_plant(paths: PlantPaths, page: Address, dagster: Address, cluster: str | None) -> None:
    """Serve until Ctrl+C or SIGTERM."""
    with _acquire_server_lock(paths):
        page, dagster = _resolve_addresses(page, dagster)
        os.environ.update(TUYERE_PLANT=str(paths.root), TUYERE_CLUSTER=cluster or "")
        with open_instance(paths) as instance:
            cancel_unfinished_runs(instance)
            supervisor = Supervisor(paths, instance)
            for name in {"SIGINT", "SIGTERM", "SIGBREAK"}.intersection(dir(signal)):
                signal.signal(getattr(signal, name), lambda *_: supervisor.stop())
            children = [
                ChildProcess("page", "tuyere.dashboard.server:serve_dashboard", paths, *page),
                ChildProcess("Dagster", "tuyere.runtime.ui:serve_dagster", paths, *dagster),
                ChildProcess("runner", "tuyere.runtime.runner:execute_runs", paths),
            ]
            if any(feed.opcua for feed in load_plant(paths.root).settings.feeds.values()):
                collector = "tuyere_warehouse.ingestion.opcua.collector:run_collector"
                children.append(ChildProcess("OPC UA collector", collector, paths))
            try:
                supervisor.supervise_processes(children)
            finally:
                log.info("Stopping")
                # Otherwise the runner would record its interrupted run as a failure.
                with _log_errors():
                    cancel_unfinished_runs(instance)
                stop_processes(children)


def cancel_unfinished_runs(instance: dg.DagsterInstance) -> None:
    """Cancel the runs of a stopped server, which would otherwise block the sensor permanently."""
    for run in list_unfinished_runs(instance):
        cancel_run(instance, run, "The server stopped. The next run completes this work.")


class Supervisor:
    def __init__(self, paths: PlantPaths, instance: dg.DagsterInstance) -> None:
        self._paths = paths
        self._instance = instance
        self._is_stopping = False
        self._queried_at = datetime.now(UTC)
        self._reported_run_ids = {run.run_id for run in self._list_recently_finished_runs()}

    def stop(self) -> None:
        self._is_stopping = True

    def supervise_processes(self, children: list[ChildProcess]) -> None:
        maintenance_at = time.monotonic() + MAINTENANCE_INTERVAL_SECONDS
        while not self._is_stopping:
            for child in children:
                with _log_errors():
                    self._restart_if_exited(child)
            with _log_errors():
                self._report_finished_runs()
            if time.monotonic() >= maintenance_at:
                maintenance_at = time.monotonic() + MAINTENANCE_INTERVAL_SECONDS
                with _log_errors():
                    self._run_maintenance()
            time.sleep(POLL_INTERVAL_SECONDS)

    def _restart_if_exited(self, child: ChildProcess) -> None:
        if child.detect_crash():
            message = f"The {child.name} process exited unexpectedly, and will be restarted."
            log.warning(message)
            if child.name != "page":
                self._raise_run_alert(message)
        if child.restart_at is not None and time.monotonic() >= child.restart_at:
            if child.name == "runner":
                for run in list_runs(self._instance, dg.DagsterRunStatus.STARTED):
                    message = "The runner exited. It may have been killed for lack of memory."
                    fail_run(self._instance, run, message)
            child.start()

    def _list_recently_finished_runs(self) -> list[dg.DagsterRun]:
        since = self._queried_at - QUERY_OVERLAP
        finished = dg.RunsFilter(statuses=FINISHED_STATUSES, updated_after=since)
        records = self._instance.get_run_records(finished, ascending=True)
        return [record.dagster_run for record in records]

    def _report_finished_runs(self) -> None:
        now, runs = datetime.now(UTC), self._list_recently_finished_runs()
        for run in runs:
            if run.run_id in self._reported_run_ids:
                continue
            outcome = read_run_outcome(self._instance, run)
            self._reported_run_ids.add(run.run_id)
            log.info(format_run_outcome(run, outcome))
            # A failure of another job that a user launched is usually a mistake in its config.
            if outcome.error_message and (run.job_name == "update" or CAUSE_TAG in run.tags):
                self._raise_run_alert(outcome.error_message)
            elif outcome.is_published:
                record_run_result(self._paths, None)
        self._queried_at, self._reported_run_ids = now, {run.run_id for run in runs}

    def _run_maintenance(self) -> None:
        # On a full disk Dagster cannot record a run, so no run would fail.
        if self._get_free_mb() < 1:
            record_run_result(self._paths, "The disk is full.")
        monitor_alerts(self._paths)
        prune_runs(self._instance)

    def _raise_run_alert(self, message: str) -> None:
        """Add the free disk space if it is low, because that can cause almost any error."""
        if (free_mb := self._get_free_mb()) < LOW_DISK_SPACE_MB:
            message = f"The disk has only {free_mb} MB free. {message}"
        record_run_result(self._paths, message)

    def _get_free_mb(self) -> int:
        return shutil.disk_usage(self._paths.data).free // 10**6


def format_run_outcome(run: dg.DagsterRun, outcome: RunOutcome) -> str:
    cause = run.tags.get(CAUSE_TAG, "launched by a user")
    if outcome.error_message:
        return f"A run failed: {' '.join(outcome.error_message.split())}"
    if outcome.is_published:
        line = f"Published ({cause})"
    elif run.is_success and CAUSE_TAG in run.tags:
        line = f"Detected events, and waiting for the late feeds of a new hour ({cause})"
    elif run.is_success:
        line = f"Materialized part of the graph, and published nothing ({cause})"
    else:
        line = f"A run was terminated ({cause})"
    if outcome.failed_checks:
        line += f". Failed checks: {', '.join(sorted(outcome.failed_checks))}"
    return line


@contextmanager
def _log_errors() -> Iterator[None]:
    """Keep the server up when, for example, a full disk breaks Dagster's storage."""
    try:
        yield
    except Exception as error:
        log.warning(f"{type(error).__name__}: {error}".partition("\n")[0])


@contextmanager
def _acquire_server_lock(paths: PlantPaths) -> Iterator[None]:
    paths.check_format()
    try:
        with FileLock(paths.data / "serve.lock", timeout=0):
            yield
    except Timeout:
        raise UsageError(f"Another `tuyere serve` is running for {paths.root}.") from None
    except OSError as error:
        raise TuyereError(f"The server could not start: {error}") from None


def _resolve_addresses(page: Address, dagster: Address) -> tuple[Address, Address]:
    """Reject an unsafe or occupied address, and replace port 0 with a free port."""
    check_address(page[0])
    check_address(dagster[0])
    with open_listener(*page) as page_socket, open_listener(*dagster) as dagster_socket:
        page_port, dagster_port = page_socket.getsockname()[1], dagster_socket.getsockname()[1]
    return (page[0], page_port), (dagster[0], dagster_port)
