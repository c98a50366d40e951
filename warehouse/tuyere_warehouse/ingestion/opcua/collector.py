"""Subscribes to the nodes that have no history on their server, and spools their samples."""

import asyncio
import logging
import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import batched

from asyncua import Client, ua
from asyncua.common.subscription import DataChangeEvent
from filelock import FileLock, Timeout

from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.config.loader import Plant, load_plant
from tuyere_warehouse.errors import TuyereError, UsageError
from tuyere_warehouse.ingestion.opcua.spool import FLUSH_INTERVAL, Spool
from tuyere_warehouse.parsing import limits
from tuyere_warehouse.parsing.opcua.connection import (
    MAX_NODES_PER_REQUEST,
    OpcUaError,
    open_session,
    read_attribute,
)
from tuyere_warehouse.parsing.opcua.history import NodeError, find_first_timestamp
from tuyere_warehouse.parsing.opcua.samples import (
    Sample,
    get_node_ids,
    get_timestamp,
    to_frame,
    to_sample,
)
from tuyere_warehouse.paths import PlantPaths

logger = logging.getLogger("tuyere")

RECONNECT_DELAY_SECONDS = 5.0
_SETTINGS_POLL_SECONDS = 10
_REPROBE_SECONDS = 600
_PUBLISHING_INTERVAL_MS = 1000
_SERVER_QUEUE_SIZE = 100
_HEARTBEAT_INTERVAL = timedelta(hours=1)
_MILLISECOND = timedelta(milliseconds=1)


def run_collector(paths: PlantPaths) -> None:
    """Collect until interrupted. Edits to plant.toml and tags.csv take effect while it runs."""
    try:
        with FileLock(paths.data / "opcua.lock", timeout=0):
            asyncio.run(_collect_plant(paths))
    except Timeout:
        raise UsageError(f"Another OPC UA collector is running for {paths.root}.") from None


async def _collect_plant(paths: PlantPaths) -> None:
    plant = load_plant(paths.root)
    while True:
        async with asyncio.TaskGroup() as group:
            names = [name for name, feed in plant.settings.feeds.items() if feed.opcua]
            tasks = [group.create_task(collect_feed(plant, name)) for name in names]
            previous = _get_opcua_settings(plant)
            while _get_opcua_settings(plant) == previous:
                await asyncio.sleep(_SETTINGS_POLL_SECONDS)
                with suppress(UsageError):  # Each run reports invalid settings.
                    plant = await asyncio.to_thread(load_plant, paths.root)
            for task in tasks:
                task.cancel()


def _get_opcua_settings(plant: Plant) -> object:
    feeds = {name: feed for name, feed in plant.settings.feeds.items() if feed.opcua}
    return feeds, [(tag.feed, tag.column, tag.node) for tag in plant.tags if tag.feed in feeds]


async def collect_feed(plant: Plant, feed_name: str) -> None:
    """Record one feed until cancelled, reconnecting after each failure."""
    feed, spool = plant.settings.feeds[feed_name], Spool(plant.paths, feed_name)
    last_failure = None
    while True:
        try:
            spool.commit_outage()
            node_ids = get_node_ids(plant, feed_name)
            async with open_session(feed) as client:
                node_ids = await _select_nodes_without_history(client, feed, node_ids)
                last_failure = None
                if node_ids:
                    await _Recorder(feed, spool).record(client, node_ids)
            await asyncio.sleep(_REPROBE_SECONDS)
        except (TuyereError, OSError) as error:
            if str(error) != last_failure:
                last_failure = str(error)
                logger.warning(f"Feed {feed_name}: {error} Retrying.")
            await asyncio.sleep(RECONNECT_DELAY_SECONDS)


async def _select_nodes_without_history(
    client: Client, feed: Feed, node_ids: Mapping[str, ua.NodeId]
) -> dict[str, ua.NodeId]:
    """Servers set the Historizing attribute unreliably, so each node's history is also read."""
    flags = await read_attribute(client, [*node_ids.values()], ua.AttributeIds.Historizing)
    now, selected = datetime.now(UTC), {}
    for (tag, node_id), flag in zip(node_ids.items(), flags, strict=True):
        try:
            first = await find_first_timestamp(client, node_id, now - feed.backfill, now)
            has_history = bool(first or flag.to_python())
        except NodeError:
            has_history = False
        if not has_history:
            selected[tag] = node_id
    return selected


class _Recorder:
    """Spools the notifications of one subscription."""

    def __init__(self, feed: Feed, spool: Spool) -> None:
        self._feed, self._spool = feed, spool
        self._buffer: list[Sample] = []
        self._latest_samples: dict[str, Sample] = {}
        self._subscribed_at = self._last_contact = datetime.now(UTC)

    async def record(self, client: Client, node_ids: Mapping[str, ua.NodeId]) -> None:
        """Run until the connection is lost, which raises `OpcUaError`."""
        tags_by_node: dict[ua.NodeId, list[str]] = {}
        for tag, node_id in node_ids.items():
            tags_by_node.setdefault(node_id, []).append(tag)
        subscription = await client.create_subscription(_PUBLISHING_INTERVAL_MS, queue_maxsize=0)
        period_ms = (self._feed.period or timedelta()) / _MILLISECOND
        for batch in batched(tags_by_node, MAX_NODES_PER_REQUEST, strict=False):
            handles = await subscription.subscribe_data_change_many(
                list(map(client.get_node, batch)),
                queuesize=_SERVER_QUEUE_SIZE,
                sampling_interval=period_ms,
            )
            for node_id, handle in zip(batch, handles, strict=True):
                if isinstance(handle, ua.UaStatusCodeError):
                    logger.warning(f"Cannot subscribe to {node_id.to_string()}: {handle}")
        try:
            while True:
                flush_at = datetime.now(UTC) + FLUSH_INTERVAL
                while (remaining := (flush_at - datetime.now(UTC)).total_seconds()) > 0:
                    event = await subscription.next_event(remaining)
                    if isinstance(event, DataChangeEvent):
                        for tag in tags_by_node[event.node.nodeid]:
                            self._add_sample(tag, event.data.monitored_item.Value)
                    elif event is not None:
                        raise OpcUaError(f"Lost the subscription on {self._feed.opcua}.")
                await client.nodes.server_state.read_value()
                self._last_contact = datetime.now(UTC)
                self._flush()
        finally:
            self._flush()
            self._spool.commit_outage()

    def _add_sample(self, tag: str, data_value: ua.DataValue) -> None:
        now = self._last_contact = datetime.now(UTC)
        timestamp = get_timestamp(data_value)
        if not timestamp or timestamp > now + limits.MAX_FUTURE_OFFSET:
            timestamp = now
        if self._feed.stores_changes and tag not in self._latest_samples:
            # The initial value may be days old. It is known to hold from the subscription on.
            timestamp = max(timestamp, self._subscribed_at)
        self._latest_samples[tag] = to_sample(timestamp, tag, data_value)
        self._buffer.append(self._latest_samples[tag])

    def _flush(self) -> None:
        outage_samples: list[Sample] = []
        if self._feed.stores_changes:
            for tag, (timestamp, _, value, status) in self._latest_samples.items():
                # Repeat a constant value, which would otherwise expire after `carry`.
                if self._last_contact - timestamp > _HEARTBEAT_INTERVAL:
                    self._latest_samples[tag] = (self._last_contact, tag, value, status)
                    self._buffer.append(self._latest_samples[tag])
                outage_start = max(timestamp, self._last_contact) + _MILLISECOND
                outage_samples.append((outage_start, tag, math.nan, "Bad"))
        if self._buffer:
            self._spool.append(to_frame(self._buffer))
            self._buffer.clear()
        self._spool.stage_outage(to_frame(outage_samples))
