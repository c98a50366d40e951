"""Withdraws and restores stored values at the user's request, and describes withdrawals."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from tuyere_warehouse.config.base import normalize_name, suggest_name
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.ingestion.catalog import (
    IS_ACTIVE,
    SOURCE_KEY,
    ValueFilter,
    create_withdrawal_id,
    read_for_filters,
)
from tuyere_warehouse.ingestion.diagnostics import format_names, format_timestamp
from tuyere_warehouse.ingestion.manifest import LoadManifest
from tuyere_warehouse.ingestion.recovery import is_partition_intact
from tuyere_warehouse.ingestion.schema import WITHDRAWAL_SCHEMA, Partition
from tuyere_warehouse.ingestion.tables import get_time_ms

_REASON_TEXTS = {
    "deleted": "deleted from the file",
    "overwritten": "overwritten in the file",
    "reparsed": "the file was parsed again with other settings",
    "unmatched": "the file no longer matches the feed's `files`",
    "damaged": "the stored partition is damaged",
    "manual": "by `tuyere withdraw`",
}


class Selection(NamedTuple):
    """The values to withdraw. A field that is None selects everything."""

    file: str | None = None
    feed: str | None = None
    furnace: str | None = None
    first_ms: int | None = None
    last_ms: int | None = None
    tags: Sequence[str] = ()


def withdraw_values(manifest: LoadManifest, selection: Selection) -> pl.DataFrame:
    """Add a manual withdrawal to `manifest`, and return its rows. The caller commits."""
    partitions = manifest.partitions.filter(IS_ACTIVE)
    for column in SOURCE_KEY:
        if (name := getattr(selection, column)) is not None:
            stored_names = set(partitions[column])
            if name not in stored_names:
                hint = suggest_name(name, stored_names)
                raise UsageError(f"No values are stored for the {column} {name!r}.{hint}")
            partitions = partitions.filter(pl.col(column) == name)
    tags = sorted(map(normalize_name, selection.tags)) or None
    value_filter = ValueFilter(selection.first_ms or 0, tags=tags)
    if selection.last_ms is not None:
        value_filter = value_filter._replace(last_ms=selection.last_ms)
    now_ms = get_time_ms()
    shared_fields = {
        "id": create_withdrawal_id(selection, now_ms),
        "reason": "manual",
        "withdrawn_ms": now_ms,
        "is_restored": False,
        "tags": tags,
    }
    rows, matched_tags = [], Counter[str]()
    for source, group in partitions.group_by(SOURCE_KEY, maintain_order=True):
        extents = []
        for partition in filter(
            value_filter.is_overlapping, map(Partition._make, group.iter_rows())
        ):
            if value_filter.contains(partition):
                extents.append((partition.samples, partition.first_ms, partition.last_ms))
                continue
            cells = read_for_filters(manifest.paths, partition, [value_filter])
            if (cells := cells.filter(value_filter.to_expression())).height:
                matched_tags.update(cells["tag"].unique())
                end_ms = pl.col("time_ms")
                if "minute_ms" in cells:
                    end_ms += (pl.col("last_ms") - pl.col("first_ms")).fill_null(0)
                extent = pl.sum("row_count"), pl.min("time_ms"), end_ms.max().alias("end_ms")
                extents.append(cells.select(extent).row(0))
        if extents:
            counts, starts, ends = zip(*extents, strict=True)
            rows.append(
                shared_fields
                | dict(zip(SOURCE_KEY, source, strict=True))
                | {"first_ms": min(starts), "last_ms": max(ends), "value_count": sum(counts)}
                | {"max_modified_ms": group["modified_ms"].max()}
            )
    if not rows or (missing_tags := set(tags or ()) - matched_tags.keys()):
        subject = f" of {format_names(missing_tags)}" if rows else ""
        raise UsageError(
            f"No stored value{subject} matches. Check the tags, and use the plant's time zone."
        )
    withdrawal = pl.DataFrame(rows, WITHDRAWAL_SCHEMA)
    manifest.manual_withdrawals = pl.concat([manifest.manual_withdrawals, withdrawal])
    return withdrawal


def restore_values(manifest: LoadManifest, id_or_file: str) -> pl.DataFrame:
    """Undo the withdrawal with this ID, or a file's manual ones. The caller commits."""
    is_manual_of_file = (pl.col("file") == id_or_file) & (pl.col("reason") == "manual")
    is_selected = (pl.col("id") == id_or_file) | is_manual_of_file
    withdrawals = manifest.list_withdrawals().filter(is_selected, ~pl.col("is_restored"))
    if withdrawals.is_empty():
        raise UsageError(
            f"{id_or_file!r} is neither the ID of a withdrawal in effect, nor a file that "
            "`tuyere withdraw` withdrew. `tuyere withdrawals` lists the IDs."
        )
    if "unmatched" in withdrawals["reason"]:
        raise UsageError(
            f"To restore {withdrawals['file'][0]}, make the `files` of the feed "
            f"{withdrawals['feed'][0]} match it again."
        )
    manifest.manual_withdrawals = manifest.manual_withdrawals.with_columns(
        pl.col("is_restored") | is_selected
    )
    for key in withdrawals.select("feed", "file").unique().iter_rows():
        partitions = manifest.get_partitions(key)
        # An overwritten value must take precedence over the one that replaced it.
        latest_ms = max(get_time_ms(), *(partition.modified_ms + 1 for partition in partitions))
        for index, partition in enumerate(partitions):
            if partition.withdrawal_id != id_or_file:
                continue
            if not is_partition_intact(manifest.paths, partition.path):
                path = manifest.paths.raw / partition.path
                raise UsageError(f"{path} is missing or damaged. Restore it from a backup first.")
            if partition.reason in ("overwritten", "reparsed"):
                partition = partition._replace(modified_ms=latest_ms)
            partitions[index] = partition._replace(state="retained")
        manifest.set_partitions(key, partitions)
    return withdrawals


def describe_withdrawals(plant: Plant, withdrawals: pl.DataFrame) -> Iterator[str]:
    """Yield one line for each ID in `withdrawals`, in their order."""
    for (withdrawal_id, reason), rows in withdrawals.group_by("id", "reason", maintain_order=True):
        value_count, first_ms, last_ms = rows.select(
            pl.sum("value_count"), pl.min("first_ms"), pl.max("last_ms")
        ).row(0)
        span = f"at {format_timestamp(plant, first_ms)}"
        if last_ms != first_ms:
            span = f"from {format_timestamp(plant, first_ms)} to {format_timestamp(plant, last_ms)}"
        tags = f" of {format_names(rows['tags'][0])}" if rows["tags"][0] is not None else ""
        yield (
            f"{withdrawal_id}: {value_count:,} value{'s' * (value_count != 1)}{tags} {span} in "
            f"{format_names(set(rows['file']))} ({_REASON_TEXTS[reason]})."
        )
