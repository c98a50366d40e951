"""The process that executes launched runs, one at a time and in order."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from threading import Event, Thread

import dagster as dg
import psutil

from tuyere.runtime.dagster_internals import execute_launched_run, fail_run
from tuyere.runtime.instance import list_runs, open_instance
from tuyere_warehouse.paths import PlantPaths

MAX_RESIDENT_BYTES = 1.5e9
POLL_INTERVAL_SECONDS = 1


def execute_runs(paths: PlantPaths) -> None:
    """Return after a failed run or above MAX_RESIDENT_BYTES. The supervisor starts a new runner."""
    with open_instance(paths) as instance:
        while psutil.Process().memory_info().rss < MAX_RESIDENT_BYTES:
            while not (queued_runs := list_runs(instance, dg.DagsterRunStatus.STARTING)):
                time.sleep(POLL_INTERVAL_SECONDS)
            if not _execute_run(instance, queued_runs[0]):
                return


def _execute_run(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    try:
        with _watch_for_termination(instance, run):
            from tuyere.definitions import defs

            # Dagster's console logger copies the run's whole log to stderr. The UI has that log,
            # and warnings reach the terminal through a handler that keeps the original stream.
            with redirect_stderr(StringIO()):
                return execute_launched_run(instance, defs.resolve_job_def(run.job_name), run)
    except Exception as error:  # A run that stayed STARTING would be retried indefinitely.
        fail_run(instance, run, str(error) or type(error).__name__)
        return False


@contextmanager
def _watch_for_termination(instance: dg.DagsterInstance, run: dg.DagsterRun) -> Iterator[None]:
    """Exit the process if a user terminates `run`, or if it times out."""
    statuses = [dg.DagsterRunStatus.CANCELED, dg.DagsterRunStatus.FAILURE]
    terminated = dg.RunsFilter([run.run_id], statuses=statuses)
    finished = Event()

    def poll_status() -> None:
        while not finished.wait(POLL_INTERVAL_SECONDS):
            if instance.get_run_records(terminated):
                os._exit(0)

    Thread(target=poll_status, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
