"""Loads an OPC UA feed's new history, and the samples that the collector has spooled."""

import asyncio
import logging
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import batched

import polars as pl
from asyncua import Client, ua
from pydantic import BaseModel

from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.ingestion.diagnostics import format_names
from tuyere_warehouse.ingestion.manifest import PULL_FILE_NAME, LoadManifest
from tuyere_warehouse.ingestion.opcua.spool import Spool
from tuyere_warehouse.ingestion.tasks import LoadResult, load_table
from tuyere_warehouse.parsing import limits
from tuyere_warehouse.parsing.opcua.connection import OpcUaError, open_session
from tuyere_warehouse.parsing.opcua.history import NodeError, find_first_timestamp, read_samples
from tuyere_warehouse.parsing.opcua.samples import get_node_ids, to_frame, to_table
from tuyere_warehouse.parsing.options import ParseOptions

logger = logging.getLogger("tuyere")

WINDOW_SAMPLES = 2_000_000
"""A backfill is read and committed in time windows of about this many samples."""
_SPOOL_FILES_PER_BATCH = 360
_LOOK_BACK_PERIODS = 60
_MIN_LOOK_BACK = timedelta(minutes=15)
_HOUR = timedelta(hours=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class _Cursor(BaseModel):
    backfill: timedelta = timedelta(0)
    watermarks: dict[str, datetime] = {}
    """The newest stored timestamp of each tag and node, so that each resumes from its own."""


def pull_opcua_feed(
    plant: Plant, manifest: LoadManifest, feed_name: str, options: ParseOptions
) -> bool:
    """Return whether new samples arrived. A failure is recorded as a refusal."""
    pull = _Pull(manifest, feed_name, options)
    try:
        spooled_count = pull.load_spool()
        asyncio.run(pull.load_history(get_node_ids(plant, feed_name)))
        pull.report_node_errors(spooled_count)
    except OpcUaError as error:
        manifest.record_pull(feed_name, options, LoadResult("refused", str(error)), None)
        return False
    return pull.has_new_samples


class _Pull:
    def __init__(self, manifest: LoadManifest, feed_name: str, options: ParseOptions) -> None:
        self._manifest, self._feed_name, self._options = manifest, feed_name, options
        self._feed, self._spool = options.feed, Spool(manifest.paths, feed_name)
        stored = manifest.get_pull_cursor(feed_name, options) or ""
        # A feed that was a SQL feed has another kind of cursor.
        self._cursor = _Cursor.model_validate_json(stored) if stored[:1] == "{" else _Cursor()
        if self._feed.backfill > self._cursor.backfill:
            self._cursor = _Cursor(backfill=self._feed.backfill)
        self._now = datetime.now(UTC)
        self._node_ids: dict[str, ua.NodeId] = {}
        self._node_errors: dict[str, NodeError] = {}
        self._has_stored = self.has_new_samples = False

    def load_spool(self) -> int:
        """Return the number of files loaded. Each is kept, and loaded again, for `look_back`."""
        if not self._spool.is_recording():
            self._spool.commit_outage()
        paths = self._spool.list_files()
        expiry = _compute_since(self._feed, self._now)
        for batch in batched(paths, _SPOOL_FILES_PER_BATCH, strict=False):
            frames = [pl.read_parquet(path, glob=False) for path in batch]
            self._store(pl.concat(frames).unique())
            for path, samples in zip(batch, frames, strict=True):
                if (samples["time"] < expiry).all():
                    path.unlink()
        return len(paths)

    async def load_history(self, node_ids: dict[str, ua.NodeId]) -> None:
        self._node_ids = node_ids
        window = max(WINDOW_SAMPLES // len(node_ids) * (self._feed.period or _HOUR), _HOUR)
        async with open_session(self._feed) as client:
            starts = await self._find_starts(client)
            while starts:
                end = min(_floor(min(starts.values()) + window, _HOUR), self._now)
                samples = await self._read_window(client, starts, end)
                if len(samples):  # In a thread, so that the session's keep-alive continues.
                    await asyncio.to_thread(self._store, samples)
                starts = {
                    tag: max(start, end)
                    for tag, start in starts.items()
                    if end < self._now and tag not in self._node_errors
                }
                if starts:
                    logger.debug(f"Feed {self._feed_name}: read history to {end:%F %H:%M} UTC")

    def report_node_errors(self, spooled_count: int) -> None:
        """Add the unreadable nodes to the pull's message. Refuse the pull if that is all nodes."""
        tags_by_reason: dict[str, set[str]] = defaultdict(set)
        for tag, error in self._node_errors.items():
            if not error.means_no_history:
                tags_by_reason[f"The server responded with {error}"].add(tag)
            elif not self._spool.is_recording():
                reason = (
                    f"No history is readable ({error}), and neither `tuyere serve` nor "
                    "`tuyere opcua collect` is subscribed,"
                )
                tags_by_reason[reason].add(tag)
        message = " ".join(
            f"{reason} for {format_names(tags)}." for reason, tags in tags_by_reason.items()
        )
        if sum(map(len, tags_by_reason.values())) == len(self._node_ids) and not spooled_count:
            raise OpcUaError(message)
        if not self._has_stored:  # This clears an earlier refusal.
            self._store(to_frame([]))
        key = self._feed_name, PULL_FILE_NAME
        parse_message = self._manifest.files[key].parse_message
        # With `tags_fingerprint` unset, loading derives `message` from `parse_message`.
        if message and message not in parse_message:
            logger.warning(f"Feed {self._feed_name}: {message}")
            parse_message = f"{message} {parse_message}".strip()
            self._manifest.update_file(key, parse_message=parse_message, tags_fingerprint=None)

    async def _find_starts(self, client: Client) -> dict[str, datetime]:
        """Return the time after which each tag is read.

        All are read again for `look_back`. A new or lagging tag starts at its first unread sample.
        """
        watermarks = {
            tag: self._cursor.watermarks.get(self._get_key(tag)) for tag in self._node_ids
        }
        since = _compute_since(
            self._feed, max(filter(None, watermarks.values()), default=self._now)
        )
        backfill_start = max(self._now - self._feed.backfill, limits.EARLIEST_TIMESTAMP)
        starts = {}
        for tag, node_id in self._node_ids.items():
            start, first = watermarks[tag] or backfill_start, None
            try:
                if start < since:
                    first = await find_first_timestamp(client, node_id, start, since)
            except NodeError as error:
                self._node_errors[tag] = error
            else:
                starts[tag] = max(start, first - _HOUR) if first else since
        return starts

    async def _read_window(
        self, client: Client, starts: dict[str, datetime], end: datetime
    ) -> pl.DataFrame:
        frames = [to_frame([])]
        for tag in (tag for tag, start in starts.items() if start < end):
            try:
                samples = await read_samples(client, tag, self._node_ids[tag], starts[tag], end)
            except NodeError as error:
                self._node_errors[tag] = error
                continue
            if samples:
                frames.append(to_frame(samples))
                self._cursor.watermarks[self._get_key(tag)] = max(sample[0] for sample in samples)
        # Of values with one timestamp, a server returns the correction last.
        return pl.concat(frames).unique(["time", "tag"], keep="last")

    def _store(self, samples: pl.DataFrame) -> None:
        manifest = self._manifest
        result = load_table(lambda: to_table(samples), self._options, manifest.paths)
        if result.status == "refused":
            raise OpcUaError(result.message)
        cursor = self._cursor.model_dump_json()
        # A server can forget any tag's history, so a sample that a pull lacks is not withdrawn.
        is_new = manifest.record_pull(
            self._feed_name, self._options, result, cursor, is_partial=True
        )
        manifest.commit()
        self._has_stored = True
        self.has_new_samples |= is_new and len(samples) > 0

    def _get_key(self, tag: str) -> str:
        return f"{tag} {self._node_ids[tag].to_string()}"


def _compute_since(feed: Feed, newest: datetime) -> datetime:
    """Start on a whole (quarter) hour, so that unchanged samples give identical partitions."""
    look_back = feed.look_back or max(_LOOK_BACK_PERIODS * (feed.period or _HOUR), _MIN_LOOK_BACK)
    return _floor(newest - look_back, _HOUR if look_back >= _HOUR else _MIN_LOOK_BACK)


def _floor(timestamp: datetime, step: timedelta) -> datetime:
    return timestamp - (timestamp - _EPOCH) % step
