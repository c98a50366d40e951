"""Executing one run in the current process, for the command line."""

import time
from dataclasses import replace

from tuyere import summary, terminal
from tuyere.runtime.fingerprint import is_up_to_date, record_fingerprint
from tuyere.runtime.idle import write_idle_summary
from tuyere.runtime.interpreter import configure_interpreter
from tuyere.steps.alerts.delivery import has_pending_alerts
from tuyere.steps.alerts.step import monitor_alerts
from tuyere.steps.options import RunOptions
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.ingestion.catalog import MAX_TIMESTAMP_MS, has_due_values
from tuyere_warehouse.storage import published
from tuyere_warehouse.storage.clock import get_last_closed_hours

MAX_IDLE_SECONDS = 3600
"""The maximum age of a cached summary. Only a load checks that the raw partitions are intact."""


def run_pipeline(
    plant: Plant,
    options: RunOptions = RunOptions(),  # noqa: B008 (frozen)
    state_hash: str | None = None,
) -> int:
    """Run every step, print a summary, and return the exit status.

    With `state_hash`, from `idle.hash_state`, the caller holds the plant's lock, and dbt is not
    imported unless there is something new to publish.
    """
    try:
        with terminal.show_progress():
            if state_hash and is_up_to_date(plant):
                summary_lines, errors = _materialize_if_changed(plant, options, state_hash)
            else:
                summary_lines, errors = _materialize_assets(plant, options)
    except OSError as error:
        raise TuyereError(f"The run failed, and nothing was published: {error}") from None
    return summary.print_run_summary(plant.paths, summary_lines, errors)


def _materialize_if_changed(
    plant: Plant, options: RunOptions, state_hash: str
) -> tuple[list[str], list[str]]:
    """Run the two steps that depend on the outside world and the clock, then the rest if needed."""
    from tuyere.steps.loading import update_raw

    started_at = time.time()
    load_result = update_raw(plant, options)
    # With new data, the published warehouse is out of date and could raise a false alert.
    if is_up_to_date(plant):
        alert_lines = monitor_alerts(plant.paths)
        if is_up_to_date(plant):
            lines = [*load_result.lines, *alert_lines, "The published warehouse is up to date."]
            if not load_result.metadata["files refused"]:  # The cause may be a file's permissions.
                deadline = _find_next_deadline(plant, started_at)
                write_idle_summary(plant.paths, state_hash, deadline, lines)
            return lines, []
    return _materialize_assets(plant, replace(options, load_result=load_result))


def _find_next_deadline(plant: Plant, checked_at: float) -> float:
    """Return the Unix time from which a run can have work to do although no file has changed."""
    if (
        any(not feed.files for feed in plant.settings.feeds.values())
        or has_due_values(plant.paths, int(checked_at * 1000), MAX_TIMESTAMP_MS)
        or has_pending_alerts(plant.paths)
    ):
        return checked_at
    with published.connect_warehouse(plant.paths) as connection:
        hour_ends = get_last_closed_hours(connection).values()
    silent_times = [(hour + plant.settings.alerts.silent_after).timestamp() for hour in hour_ends]
    return min([checked_at + MAX_IDLE_SECONDS, *(at for at in silent_times if at >= checked_at)])


def _materialize_assets(plant: Plant, options: RunOptions) -> tuple[list[str], list[str]]:
    configure_interpreter()

    from tuyere.runtime.session import execute_run, open_session

    with open_session(plant, options) as session:
        execute_run(session)
        if not session.errors:  # Otherwise the next run must try again, and report again.
            record_fingerprint(plant.paths, session.input_hash)
    return session.summary_lines, session.errors
