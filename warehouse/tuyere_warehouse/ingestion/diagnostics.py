"""Warnings after a load: evidence that the settings do not describe the files."""

from collections.abc import Iterable, Iterator, Set
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from tuyere_warehouse.config.base import normalize_name, suggest_name
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.config.ranges import is_plausible_tag_median
from tuyere_warehouse.ingestion.catalog import IS_ACTIVE
from tuyere_warehouse.ingestion.manifest import FileKey, LoadManifest
from tuyere_warehouse.ingestion.plan import LoadPlan

_MAX_LISTED_NAMES = 5
_SAMPLED_PARTITION_COUNT = 7


def format_names(names: Iterable[str]) -> str:
    sorted_names = sorted(names)
    omitted_count = len(sorted_names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(map(repr, sorted_names[:_MAX_LISTED_NAMES])) + suffix


def format_timestamp(plant: Plant, timestamp_ms: int) -> str:
    """On the plant's clock, with seconds only if they are not zero."""
    timestamp = datetime.fromtimestamp(timestamp_ms // 1000, ZoneInfo(plant.settings.timezone))
    return f"{timestamp:%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def find_future_files(manifest: LoadManifest) -> dict[FileKey, int]:
    """The last timestamp of each file whose values are held back until their time comes."""
    future = manifest.partitions.filter(IS_ACTIVE, pl.col("last_ms") > manifest.cutoff_ms)
    ends = future.group_by("feed", "file").agg(pl.max("last_ms")).sort("feed", "file")
    return {(feed, file): last_ms for feed, file, last_ms in ends.iter_rows()}


def check_clocks(plant: Plant, future_files: dict[FileKey, int]) -> Iterator[str]:
    for feed in sorted({feed for feed, _ in future_files}):
        ends = {key[1]: last_ms for key, last_ms in future_files.items() if key[0] == feed}
        yield (
            f"Feed {feed}: rows in {format_names(ends)} are dated in the future, up to "
            f"{format_timestamp(plant, max(ends.values()))}, and are held back until their time "
            "comes. Check the dates, the source's clock and the feed's `timezone`."
        )


def check_names(plan: LoadPlan, manifest: LoadManifest) -> Iterator[str]:
    """Warn of files without a feed, feeds without a file, and tags without a column."""
    if manifest.unmatched_files:
        yield f"No feed's `files` matches {format_names(manifest.unmatched_files)} in the inbox."
    tag_lists: dict[str, set[str]] = {feed: set() for feed, _ in plan.matched_files}
    for entry in manifest.files.values():
        tag_lists.setdefault(entry.feed, set()).add(entry.tags)
    for feed, options in plan.options.items():
        tags = {tag for tag_list in tag_lists.get(feed, ()) for tag in tag_list.splitlines()}
        if feed not in tag_lists and options.feed.files:
            yield f"Feed {feed}: nothing in the inbox matches {options.feed.files!r}."
        elif tags and (missing_tags := options.listed_tags.keys() - tags):
            hint = suggest_name(min(missing_tags), tags.difference(options.listed_tags))
            names = format_names(missing_tags)
            yield f"Feed {feed}: tags.csv lists {names}, which no file has.{hint}"


def check_units(plant: Plant) -> Iterator[str]:
    if unconfirmed := {tag.column for tag in plant.tags if tag.unconfirmed}:
        yield (
            f"Not scored until their units are confirmed: {format_names(unconfirmed)}. "
            "Check each unit that ends in ? in tags.csv, then run `tuyere init --confirm`."
        )


def check_values(plant: Plant, catalog: pl.DataFrame, feeds: Set[str]) -> Iterator[str]:
    """Warn where the values of `feeds` contradict their `period`, unit or limits."""
    catalog = catalog.filter(pl.col("feed").is_in([*feeds]))
    for (feed,), partitions in catalog.group_by("feed", maintain_order=True):
        settings = plant.settings.feeds[feed]
        if settings.stores_changes is None and partitions["holds"].all():
            yield (
                f"Feed {feed}: its rows are further apart than `period`, so each value is held "
                "until the next. Correct `period`, or confirm this with `stores_changes = true`."
            )
        medians = _estimate_medians(plant, partitions)
        implausible_tags = [
            f"{tag.column} = {medians[name]:.6g} {tag.unit or ''}".strip()
            for tag in plant.tags
            if tag.feed == feed
            and (name := normalize_name(tag.get_name(settings))) in medians
            and not is_plausible_tag_median(tag, medians[name])
        ]
        if implausible_tags:
            yield (
                f"Feed {feed}: the median {format_names(implausible_tags)} is outside `min` and "
                "`max`, or implausible for a furnace. Check the unit and the limits in tags.csv."
            )


def _estimate_medians(plant: Plant, partitions: pl.DataFrame) -> dict[str, float]:
    """The median nonzero value of each tag, in a sample of `partitions`."""
    layout = partitions["layout"][-1]
    paths = partitions.filter(layout=layout)["path"]
    paths = paths.gather_every(1 + len(paths) // _SAMPLED_PARTITION_COUNT)
    value = pl.col("last_reading" if layout == "minutes" else "reading")
    scan = pl.concat(
        pl.scan_parquet(plant.paths.raw / path, glob=False).select("tag", value) for path in paths
    )
    return dict(scan.filter(value != 0).group_by("tag").agg(value.median()).collect().rows())
