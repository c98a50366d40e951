"""Unattended loading: detect files that have finished copying, and await a furnace's late feeds."""

import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar, NamedTuple, Self

import duckdb
import polars as pl
from pydantic import BaseModel, ValidationError

from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.config.operation import ServeSettings
from tuyere_warehouse.ingestion.inbox import InboxFile, scan_inbox
from tuyere_warehouse.ingestion.loading import FilePredicate, LoadSummary
from tuyere_warehouse.paths import PlantPaths, write_atomically
from tuyere_warehouse.storage import published
from tuyere_warehouse.storage.clock import get_last_closed_hours

type Loader = Callable[[FilePredicate], LoadSummary]

_MAX_COPY_SECONDS = 900
"""A file that grows for longer is an open log, not a copy in progress, and is loaded as it is."""
_MAX_DEADLINE_AGE_SECONDS = 600
"""An older deadline predates a downtime, and does not cover the hours that closed since."""
_HOUR_SECONDS = 3600


class _StoredState(BaseModel):
    """A JSON file under data/work. If it is missing or damaged, the waits start again."""

    file_name: ClassVar[str]

    @classmethod
    def read(cls, paths: PlantPaths) -> Self:
        with suppress(FileNotFoundError, ValidationError):
            return cls.model_validate_json((paths.work / cls.file_name).read_bytes())
        return cls()

    def write(self, paths: PlantPaths) -> None:
        with write_atomically(paths.work / self.file_name) as temporary_path:
            temporary_path.write_text(self.model_dump_json(), encoding="utf-8")


class FileChange(NamedTuple):
    stat_signature: str
    changed_at: float
    """The Unix time at which `stat_signature` was first observed."""
    growing_since: float

    @property
    def is_open_log(self) -> bool:
        return self.changed_at - self.growing_since > _MAX_COPY_SECONDS


class InboxState(_StoredState):
    """What `observe_inbox` has seen. It never trusts a modification time, which a copy can set."""

    file_name = "inbox.json"
    stable_signatures: dict[str, str] = {}
    """Each file's last `stat_signature` that was unchanged for `[serve] settle`."""
    changes: dict[str, FileChange] = {}
    """The files that have changed since."""

    def is_ready(self, file: InboxFile) -> bool:
        change = self.changes.get(file.name)
        is_stable = self.stable_signatures.get(file.name) == file.stat_signature
        return is_stable or bool(change and change.is_open_log)

    def compute_digest(self) -> str:
        """Return a hash that changes when a file becomes ready to load, or is removed."""
        logs = {name: c.stat_signature for name, c in self.changes.items() if c.is_open_log}
        signatures = sorted((self.stable_signatures | logs).items())
        return hashlib.sha256(ascii(signatures).encode()).hexdigest()


class LoadState(_StoredState):
    """The outcome of the last unattended load."""

    file_name = "arrivals.json"
    inbox_digest: str = ""
    awaited_furnaces: set[str] = set()
    deadline: float | None = None
    """The Unix time until which the late feeds of `awaited_furnaces` may arrive and settle."""


def observe_inbox(paths: PlantPaths, serve: ServeSettings) -> InboxState:
    """Compare the inbox with the last observation, and store the new one."""
    previous, state = InboxState.read(paths), InboxState()
    scan_started_at = time.time()
    files = list(scan_inbox(paths.inbox))
    now = time.time()
    for file in files:
        name, signature = file.name, file.stat_signature
        stable_signature, change = previous.stable_signatures.get(name), previous.changes.get(name)
        if change and change.changed_at > now:  # The system clock has been set back.
            change = None
        if change and change.stat_signature == signature:
            if scan_started_at - change.changed_at >= serve.settle.total_seconds():
                stable_signature = signature
        else:
            change = FileChange(signature, now, change.growing_since if change else now)
        if stable_signature:
            state.stable_signatures[name] = stable_signature
        if stable_signature != signature:
            state.changes[name] = change
    if state != previous:
        state.write(paths)
    return state


def load_stable_files(plant: Plant, load: Loader, max_sleep_seconds: float) -> LoadSummary:
    """Load the stable files. If that closes a new hour, await its other feeds and load again.

    An hour's forecast is issued only once, so its inputs must have arrived. A wait longer than
    `max_sleep_seconds` is left to a later call, and `LoadState.deadline` stays set until then.
    """
    paths, serve = plant.paths, plant.settings.serve
    settle_seconds, summaries = serve.settle.total_seconds(), []
    if settle_seconds <= max_sleep_seconds and observe_inbox(paths, serve).changes:
        time.sleep(settle_seconds)
    while True:
        observed_at, inbox = time.time(), observe_inbox(paths, serve)
        summaries.append(load(inbox.is_ready))
        state = _update_deadline(plant, observed_at)
        state.inbox_digest = inbox.compute_digest()
        state.write(paths)
        remaining_seconds = max(0, (state.deadline or 0) - time.time())
        if state.deadline is None or remaining_seconds > max_sleep_seconds:
            return _merge_summaries(summaries)
        time.sleep(max(0, remaining_seconds - settle_seconds))
        observe_inbox(paths, serve)
        time.sleep(min(remaining_seconds, settle_seconds))


def _update_deadline(plant: Plant, observed_at: float) -> LoadState:
    """Return the state after a load of the files that were stable at `observed_at`.

    Each furnace extends the deadline once, so a feed that writes continuously cannot starve it.
    """
    state, serve = LoadState.read(plant.paths), plant.settings.serve
    wait_seconds = (serve.wait + serve.settle).total_seconds()
    remaining_seconds = (state.deadline or 0) - observed_at
    if not -_MAX_DEADLINE_AGE_SECONDS < remaining_seconds <= wait_seconds:
        state = LoadState()
    furnaces = _find_furnaces_with_new_hour(plant.paths)
    if new_furnaces := furnaces - state.awaited_furnaces:
        names = ", ".join(sorted(new_furnaces))
        logging.getLogger("tuyere").info(f"Waiting for the feeds of {names}")
        return LoadState(awaited_furnaces=furnaces, deadline=time.time() + wait_seconds)
    return state if furnaces and remaining_seconds > 0 else LoadState()


def _merge_summaries(summaries: list[LoadSummary]) -> LoadSummary:
    return summaries[-1]._replace(
        loaded=tuple(report for summary in summaries for report in summary.loaded),
        warnings=tuple(dict.fromkeys(line for summary in summaries for line in summary.warnings)),
        withdrawals=tuple(line for summary in summaries for line in summary.withdrawals),
    )


def _find_furnaces_with_new_hour(paths: PlantPaths) -> set[str]:
    """The furnaces whose sensor data closes an hour that is not yet published."""
    try:
        with published.connect_warehouse(paths) as connection:
            published_hours = get_last_closed_hours(connection)
    except published.NotPublishedError, duckdb.Error:
        return set()
    latest_samples = (
        pl.read_parquet(paths.raw / "catalog.parquet", glob=False)
        .filter(layout="minutes")
        .group_by("furnace")
        .agg(pl.max("last_ms") / 1000)
    )
    return {
        furnace
        for furnace, timestamp in latest_samples.iter_rows()
        if furnace in published_hours
        and timestamp - published_hours[furnace].timestamp() >= _HOUR_SECONDS
    }
