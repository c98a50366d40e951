"""Drafting of a feed and its tags from an OPC UA server's address space."""

import asyncio
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from asyncua import Client, ua

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.parsing.opcua.browsing import Variable, browse_variables
from tuyere_warehouse.parsing.opcua.connection import open_session
from tuyere_warehouse.parsing.opcua.history import NodeError, find_first_timestamp, read_samples
from tuyere_warehouse.scaffolding.draft import Draft, DraftOptions, draft_server_feed
from tuyere_warehouse.scaffolding.inference import ColumnProfile

_PROFILED_TAG_COUNT = 20
_PROFILED_SPAN = timedelta(hours=3)
_PERIODS_SECONDS = [seconds for seconds in range(1, 3601) if 3600 % seconds == 0]
_DEFAULT_PERIOD_SECONDS = 10
_MIN_REGULAR_FRACTION = 0.9
_MAX_BACKFILL_SAMPLES = 50_000_000
_GENERIC_NAMES = {"pv", "value", "val", "out", "cv"}


def draft_opcua_plant(feed: Feed, root_node: str, root: Path, options: DraftOptions) -> Draft:
    """Add a feed with a tag for each numeric variable under `root_node`."""
    try:
        root_id = ua.NodeId.from_string(root_node)
    except ua.UaError, ValueError:
        raise UsageError(f"--node {root_node} is not a node ID, such as ns=2;s=BF1.") from None
    variables, intervals, unhistorized_count = asyncio.run(_profile_server(feed, root_id))
    if not variables:
        raise UsageError(f"{feed.opcua} has no numeric variable under {root_node}.")
    period_seconds, is_regular = _infer_period(intervals)
    minutes, seconds = divmod(period_seconds, 60)
    keys: dict[str, Any] = {
        "kind": "sensor",
        "opcua": feed.opcua,
        "security": feed.security,
        "period": f"{period_seconds}s" if seconds else f"{minutes}min",
        "stores_changes": not is_regular or unhistorized_count > 0,
    }
    questions = ["Check `period` and `stores_changes`, and delete the tags that you do not need."]
    if unhistorized_count:
        questions.append(
            f"{unhistorized_count} of {len(variables)} tags have no history on the server. They "
            "are recorded only while `tuyere serve` or `tuyere opcua collect` runs."
        )
    backfill_days = max(1, _MAX_BACKFILL_SAMPLES * period_seconds // (86_400 * len(variables)))
    if backfill_days < feed.backfill.days:
        keys["backfill"] = f"{backfill_days}d"
        questions.append("`backfill` is short, to keep the first run short. Lengthen it later.")
    names = _build_tag_names(variables)
    columns_by_node = {
        node_id.to_string(): ColumnProfile(name, None, unit or "", value, None)
        for name, (node_id, _, unit, value) in zip(names, variables, strict=True)
    }
    return draft_server_feed(root, options, keys, columns_by_node, questions)


async def _profile_server(
    feed: Feed, root_id: ua.NodeId
) -> tuple[list[Variable], list[float], int]:
    """Return the variables, some sampling intervals in seconds, and how many have no history."""
    now, intervals, unhistorized_count = datetime.now(UTC), [], 0
    async with open_session(feed) as client:
        variables = await browse_variables(client, root_id)
        stride = max(1, len(variables) // _PROFILED_TAG_COUNT)
        for index, variable in enumerate(variables):
            try:
                first = await _find_recent_timestamp(client, feed, variable.node_id, now)
                if first and index % stride == 0:
                    end = first + _PROFILED_SPAN
                    samples = await read_samples(client, "", variable.node_id, first, end)
                    times = pairwise([first, *(sample[0] for sample in samples)])
                    intervals += [(later - earlier).total_seconds() for earlier, later in times]
            except NodeError:
                unhistorized_count += 1
    return variables, intervals, unhistorized_count


async def _find_recent_timestamp(
    client: Client, feed: Feed, node_id: ua.NodeId, now: datetime
) -> datetime | None:
    recent = await find_first_timestamp(client, node_id, now - timedelta(days=1), now)
    return recent or await find_first_timestamp(client, node_id, now - feed.backfill, now)


def _infer_period(intervals: list[float]) -> tuple[int, bool]:
    """Return the period in seconds, and whether the server stores a sample in every period."""
    if not intervals:
        return _DEFAULT_PERIOD_SECONDS, False
    # Change-only intervals are multiples of the period, so a low quantile estimates it.
    shortest = np.quantile(intervals, 0.1)
    period = min(_PERIODS_SECONDS, key=lambda seconds: abs(seconds - shortest))
    return period, bool(np.mean(np.less(intervals, 1.5 * period)) >= _MIN_REGULAR_FRACTION)


def _build_tag_names(variables: list[Variable]) -> list[str]:
    """Name each tag by its browse name or, where that is not unique, by its path or node ID."""
    names = [
        ".".join(v.path[-2:] if v.path[-1].casefold() in _GENERIC_NAMES else v.path[-1:])
        for v in variables
    ]
    for fallbacks in (
        [".".join(v.path) for v in variables],
        [f"{v.node_id.to_string()} #{number}" for number, v in enumerate(variables, 1)],
    ):
        counts = Counter(map(normalize_name, names))
        names = [
            name if counts[normalize_name(name)] == 1 and name.strip() else fallback
            for name, fallback in zip(names, fallbacks, strict=True)
        ]
    return names
