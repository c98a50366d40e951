"""Brings the raw store up to date with the inbox, the SQL feeds and the settings."""

import logging
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from typing import NamedTuple

from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.ingestion.diagnostics import (
    check_clocks,
    check_names,
    check_units,
    check_values,
    find_future_files,
    format_names,
)
from tuyere_warehouse.ingestion.inbox import InboxFile
from tuyere_warehouse.ingestion.manifest import PULL_FILE_NAME, FileKey, LoadManifest
from tuyere_warehouse.ingestion.partitions import prepare_staging_directory
from tuyere_warehouse.ingestion.plan import LoadPlan
from tuyere_warehouse.ingestion.pulls import pull_feed
from tuyere_warehouse.ingestion.recovery import open_manifest
from tuyere_warehouse.ingestion.tasks import LoadTask, TaskMapper, load_file, map_in_threads
from tuyere_warehouse.ingestion.withdrawals import describe_withdrawals
from tuyere_warehouse.storage.integrity import mark_verified

type FilePredicate = Callable[[InboxFile], bool]

_MAX_BATCH_BYTES = 8 * 2**30
_MAX_BATCH_FILES = 1000
_FUTURE_MESSAGE = "Rows dated in the future are held back until their time comes."


class FileReport(NamedTuple):
    feed: str
    file: str
    rows_read: int
    rows_rejected: int
    message: str


class LoadSummary(NamedTuple):
    loaded: tuple[FileReport, ...]
    """The files that this call loaded."""
    refused: tuple[FileReport, ...]
    """Every file whose status is `refused`, from this call or an earlier one."""
    warnings: tuple[str, ...]
    withdrawals: tuple[str, ...]
    """A description of each withdrawal that this call made."""

    @property
    def row_count(self) -> int:
        return sum(report.rows_read - report.rows_rejected for report in self.loaded)


def load_feeds(
    plant: Plant, map_tasks: TaskMapper | None = None, is_ready: FilePredicate | None = None
) -> LoadSummary:
    """Load new and modified files, and pull the other feeds. The caller holds the plant's lock.

    Args:
        map_tasks: Runs the load tasks on workers that share the plant directory. The default
            uses threads.
        is_ready: A file for which this returns False is deferred to a later call.
    """
    with translate_os_errors(plant):
        return _load_feeds(plant, map_tasks or map_in_threads, is_ready or (lambda file: True))


@contextmanager
def translate_os_errors(plant: Plant) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TuyereError(
            f"Failed to update {plant.paths.raw}: {error}. Committed partitions are unchanged. "
            "Fix the error and rerun the command."
        ) from None


def _load_feeds(plant: Plant, map_tasks: TaskMapper, is_ready: FilePredicate) -> LoadSummary:
    manifest, plan = open_manifest(plant), LoadPlan(plant)
    _prune_entries(plan, manifest)
    checked_feeds = {
        entry.feed
        for entry in manifest.files.values()
        if entry.status == "loaded"
        and (entry.options_fingerprint, entry.tags_fingerprint) == plan.fingerprints[entry.feed]
    }

    with prepare_staging_directory(plant.paths):
        tasks = [task for task in plan.list_tasks(manifest.files) if is_ready(task.file)]
        loaded_keys = [
            *_load_files(plan, manifest, tasks, map_tasks),
            *_pull_feeds(plant, plan, manifest),
        ]
    future_files = find_future_files(manifest)
    _update_messages(plan, manifest, future_files.keys())
    manifest.commit()
    manifest.delete_superseded_partitions()
    mark_verified(plant.paths, "raw")

    def build_report(key: FileKey) -> FileReport:
        return FileReport(*(getattr(manifest.files[key], field) for field in FileReport._fields))

    refused_keys = sorted(key for key, entry in manifest.files.items() if entry.status == "refused")
    warnings = (
        *check_names(plan, manifest),
        *manifest.warnings,
        *check_clocks(plant, future_files),
        *check_values(
            plant, manifest.catalog, {feed for feed, _ in manifest.files} - checked_feeds
        ),
        *check_units(plant),
    )
    return LoadSummary(
        tuple(map(build_report, loaded_keys)),
        tuple(map(build_report, refused_keys)),
        warnings,
        tuple(describe_withdrawals(plant, manifest.list_new_withdrawals())),
    )


def _load_files(
    plan: LoadPlan, manifest: LoadManifest, tasks: list[LoadTask], map_tasks: TaskMapper
) -> list[FileKey]:
    """Returns the keys of the loaded files."""
    loaded_keys, files_without_values = [], set()
    replaced_keys = {
        (entry.feed, entry.digest): key
        for key, entry in manifest.files.items()
        if key not in plan.matched_files or plan.matched_files[key].stat_signature != entry.cursor
    }
    for batch in _split_into_batches(tasks):
        for task, result in zip(batch, map_tasks(load_file, batch), strict=True):
            key = task.feed, task.file.name
            old_key = replaced_keys.get((task.feed, result.digest), key)
            if result.digest and old_key != key and not manifest.get_partitions(key):
                manifest.move_save(old_key, key, result.digest)
            if result.status != "unchanged":
                fingerprint = plan.fingerprints[task.feed].options
                manifest.record_result(key, result, fingerprint, task.file.modified_ms)
            manifest.update_file(key, cursor=task.file.stat_signature)
            if result.status == "loaded":
                loaded_keys.append(key)
            if result.lacks_listed_values:
                files_without_values.add(task.file.name)
        manifest.commit()
    if names := format_names(files_without_values):
        manifest.warnings.append(f"No tag of tags.csv has a number in {names}. See ods_files.")
    return loaded_keys


def _pull_feeds(plant: Plant, plan: LoadPlan, manifest: LoadManifest) -> Iterator[FileKey]:
    for feed, options in plan.options.items():
        if not options.feed.files and pull_feed(plant, manifest, feed, options):
            yield feed, PULL_FILE_NAME


def _prune_entries(plan: LoadPlan, manifest: LoadManifest) -> None:
    """Withdraw the partitions of inbox files that no longer match their feed's `files` glob.

    Files deleted from the inbox keep their partitions.
    """
    for key, entry in list(manifest.files.items()):
        feed = plan.options[entry.feed].feed if entry.feed in plan.options else None
        if key in plan.matched_files or (feed and not feed.files and entry.file == PULL_FILE_NAME):
            continue
        is_in_inbox = entry.file in plan.inbox
        if feed and feed.files and is_in_inbox:
            manifest.exclude_file(key)
        if not feed or is_in_inbox or entry.status == "refused":
            del manifest.files[key]
    unmatched_names = plan.inbox.keys() - {name for _, name in plan.matched_files}
    manifest.unmatched_files = {name: plan.inbox[name].modified_ms for name in unmatched_names}


def _split_into_batches(tasks: list[LoadTask]) -> Iterator[list[LoadTask]]:
    """Each batch is committed, so that an interrupted load resumes after the last one."""
    batch: list[LoadTask] = []
    batch_bytes = 0
    for task_count, task in enumerate(tasks, 1):
        batch.append(task)
        batch_bytes += task.file.size
        is_full = batch_bytes > _MAX_BATCH_BYTES or len(batch) == _MAX_BATCH_FILES
        if is_full or task_count == len(tasks):
            yield batch
            if len(batch) < len(tasks):
                logging.getLogger("tuyere").info(f"Read {task_count:,} of {len(tasks):,} files.")
            batch, batch_bytes = [], 0


def _update_messages(plan: LoadPlan, manifest: LoadManifest, future_keys: Set[FileKey]) -> None:
    for key, entry in manifest.files.items():
        options, tags_fingerprint = plan.options[entry.feed], plan.fingerprints[entry.feed].tags
        is_future, was_future = key in future_keys, entry.message.endswith(_FUTURE_MESSAGE)
        if entry.tags_fingerprint == tags_fingerprint and is_future == was_future:
            continue
        sentences = [entry.parse_message]
        missing_columns = set(options.listed_tags.values()).difference(entry.tags.splitlines())
        if missing_columns and entry.status == "loaded" and not options.feed.is_long:
            names = format_names(missing_columns)
            sentences.append(f"Listed in tags.csv but not in the file: {names}.")
        if is_future:
            sentences.append(_FUTURE_MESSAGE)
        message = " ".join(sentences).strip()
        manifest.update_file(key, tags_fingerprint=tags_fingerprint, message=message)
