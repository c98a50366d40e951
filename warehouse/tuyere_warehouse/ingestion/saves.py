"""Merges a new save of a file into the partitions that are stored for that file.

The new save becomes the `current` partitions. Each of its unchanged values keeps its `modified_ms`,
which decides precedence between files. Each value of the previous save that the new one lacks or
changes is either `retained` or `withdrawn`. No value is stored twice.
"""

from collections import defaultdict
from collections.abc import Iterator, Set
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from tuyere_warehouse.ingestion.cells import (
    CELL_KEY,
    MINUTE_KEY,
    read_cells,
    split_minutes,
    to_partition_rows,
)
from tuyere_warehouse.ingestion.edits import SaveLayout, find_withdrawn_cells
from tuyere_warehouse.ingestion.partitions import rewrite_partition
from tuyere_warehouse.ingestion.schema import Partition
from tuyere_warehouse.paths import PlantPaths

_MAX_CHUNK_SAMPLES = 2_000_000
"""Days are compared in chunks of about this size, and at most so many changed samples decoded."""
_MAX_TYPED_SAMPLES = 100_000
"""A larger save that does not overlap the previous one is a rotation, without a comparison."""
_EVIDENCE_COLUMNS = [*CELL_KEY, "row_count", "value", "is_blank", "modified_ms"]
_FLAG_COLUMNS = ["is_removed", "is_changed"]


class Save(NamedTuple):
    partitions: list[Partition]
    header_tags: Set[str] = frozenset()
    has_row_per_tag: bool = False
    is_reparse: bool = False
    """The same data under other options: it replaces the previous save, and is no newer."""
    is_pull: bool = False
    """It is compared with all stored values from its first timestamp on, and with no others."""
    is_partial: bool = False
    """A pull from a source that may lack any value: it overwrites, but never deletes."""


class _Chunk(NamedTuple):
    """The partitions of some whole days."""

    previous: list[Partition]
    archived: list[Partition]
    """Retained or deleted partitions, whose values the new save may deliver again."""
    new: list[Partition]


def merge_save(paths: PlantPaths, stored: list[Partition], save: Save) -> list[Partition]:
    """Return the file's partitions after `save`. Newly withdrawn ones have no `withdrawal_id`."""
    groups: dict[tuple[str, str], tuple[list[Partition], list[Partition]]] = defaultdict(
        lambda: ([], [])
    )
    for index, partitions in enumerate((stored, save.partitions)):
        for partition in partitions:
            groups[partition.furnace, partition.layout][index].append(partition)
    return [
        partition
        for old, new in groups.values()
        for partition in _SaveMerger(paths, old, save._replace(partitions=new)).merge()
    ]


class _SaveMerger:
    """Merges the partitions of one furnace and layout."""

    def __init__(self, paths: PlantPaths, stored: list[Partition], save: Save) -> None:
        self.paths, self.save = paths, save
        self.start_ms = min((partition.first_ms for partition in save.partitions), default=2**62)
        self.end_ms = max((partition.last_ms for partition in save.partitions), default=0)
        self.previous: list[Partition] = []
        self.archived: list[Partition] = []
        for partition in stored:
            is_pulled_again = save.is_pull and partition.last_ms >= self.start_ms
            if save.is_partial:
                is_previous = is_pulled_again and partition.first_ms <= self.end_ms
            else:
                is_previous = is_pulled_again or partition.state == "current"
            is_previous &= partition.state != "withdrawn"
            (self.previous if is_previous else self.archived).append(partition)
        self.chunks: list[_Chunk] = []
        self.compare_chunk = lru_cache(maxsize=2)(self._compare_chunk)

    def merge(self) -> Iterator[Partition]:
        new = {partition.path: partition for partition in self.save.partitions}
        unchanged, previous = [], []
        for partition in self.previous:
            if partition.state == "current" and partition.parsed_path in new:
                parsed = new.pop(partition.parsed_path)
                unchanged.append(
                    parsed._replace(path=partition.path, modified_ms=partition.modified_ms)
                )
            else:
                previous.append(partition)
        yield from unchanged

        if not unchanged and not self.save.is_reparse and self._is_rotation(previous):
            yield from map(_to_retained, previous)
            previous = []
        new_by_day: dict[date, list[Partition]] = defaultdict(list)
        for partition in new.values():
            new_by_day[partition.day].append(partition)
        archived = []
        for partition in self.archived:
            may_return = partition.state == "retained" or partition.reason == "deleted"
            if may_return and any(
                _is_overlapping(partition, p) for p in new_by_day.get(partition.day, ())
            ):
                archived.append(partition)
            else:
                yield partition
        self.chunks = _split_into_chunks(_Chunk(previous, archived, [*new.values()]))

        withdrawn_keys = self._find_withdrawn_keys(unchanged)
        for index, chunk in enumerate(self.chunks):
            if chunk.previous or chunk.archived:
                yield from self._rewrite_chunk(index, withdrawn_keys)
            else:
                yield from chunk.new

    def _is_rotation(self, previous: list[Partition]) -> bool:
        overlaps = any(p.first_ms <= self.end_ms and p.last_ms >= self.start_ms for p in previous)
        is_large = sum(partition.samples for partition in previous) > _MAX_TYPED_SAMPLES
        return not self.save.partitions or (is_large and not overlaps)

    def _compare_chunk(self, index: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The stored cells with flags, and the new cells with their inherited `modified_ms`."""
        chunk = self.chunks[index]
        stored = [*chunk.previous, *chunk.archived]
        cells = read_cells(self.paths, [*stored, *chunk.new])
        is_new = pl.col("source") >= len(stored)
        if "minute_ms" in cells and stored and chunk.new:
            cells = _split_differing_minutes(cells)
        old, new = cells.filter(~is_new), cells.filter(is_new)
        matches = new.select(*CELL_KEY, new_checksum="checksum", is_now_blank="is_blank")
        is_equal = pl.col("checksum").eq_missing(pl.col("new_checksum"))
        is_lost = pl.col("is_now_blank").is_null() | pl.col("is_now_blank") & ~pl.col("is_blank")
        old = old.join(matches, on=CELL_KEY, how="left").with_columns(
            is_equal=is_equal,
            is_removed=is_lost,
            is_changed=~is_lost & ~is_equal & ~pl.col("is_blank"),
            is_previous=pl.col("source") < len(chunk.previous),
        )
        # Of the stored cells with one key, only the one in effect can be the new cell's original.
        if chunk.archived or self.save.is_pull:
            withdrawn_sources = [i for i, p in enumerate(stored) if p.state == "withdrawn"]
            is_active = ~pl.col("source").is_in(withdrawn_sources)
            precedence = ~pl.col("is_blank"), "is_previous", is_active, "modified_ms", "source"
            old = old.sort(precedence, descending=True)
            is_in_effect = pl.struct(CELL_KEY).is_first_distinct() | pl.col("is_blank")
            old = old.with_columns(is_equal=pl.col("is_equal") & is_in_effect)
        is_original = pl.col("is_equal") | pl.col("is_previous") & self.save.is_reparse
        originals = old.filter(is_original).group_by(CELL_KEY).agg(original=pl.max("modified_ms"))
        new = new.join(originals, on=CELL_KEY, how="left")
        new = new.with_columns(modified_ms=pl.coalesce("original", "modified_ms"))
        return old.drop("new_checksum", "is_now_blank"), new.drop("original")

    def _find_withdrawn_keys(self, unchanged: list[Partition]) -> pl.DataFrame | None:
        """The keys of the lost cells that are withdrawn, or None if all of them are."""
        if (
            self.save.is_reparse
            or self.save.is_partial
            or not any(chunk.previous for chunk in self.chunks)
        ):
            return None
        old_frames, new_frames = [], []
        for index in range(len(self.chunks)):
            old, new = self.compare_chunk(index)
            old_frames.append(old.filter("is_previous")[[*_EVIDENCE_COLUMNS, *_FLAG_COLUMNS]])
            new_frames.append(new[_EVIDENCE_COLUMNS])
        if not any(frame["is_removed"].any() for frame in old_frames):
            return None
        for chunk in _split_into_chunks(_Chunk(unchanged, [], [])):
            cells = read_cells(self.paths, chunk.previous)[_EVIDENCE_COLUMNS]
            old_frames.append(cells.with_columns(**dict.fromkeys(_FLAG_COLUMNS, False)))
            new_frames.append(cells)
        old, new = pl.concat(old_frames), pl.concat(new_frames)
        if self.previous[0].layout == "minutes":
            kind = "sensor"
        else:
            kind = "stoppages" if old["tag"][0] == "" else "samples"
        layout = SaveLayout(
            kind,
            self.save.has_row_per_tag,
            self.save.header_tags,
            *(_get_row_order(partitions) for partitions in (self.previous, self.save.partitions)),
        )
        return find_withdrawn_cells(old, new, layout)

    def _rewrite_chunk(
        self, index: int, withdrawn_keys: pl.DataFrame | None
    ) -> Iterator[Partition]:
        chunk = self.chunks[index]
        stored = [*chunk.previous, *chunk.archived]
        old, new = self.compare_chunk(index)
        for (source,), cells in new.partition_by("source", as_dict=True).items():
            yield self._rewrite_new(chunk.new[source - len(stored)], cells)

        is_lost = pl.col("is_removed") | pl.col("is_changed")
        is_withdrawn = pl.lit(True)
        if withdrawn_keys is not None:
            is_withdrawn = pl.struct(CELL_KEY).is_in(withdrawn_keys.to_struct().implode())
        if self.save.is_pull:
            is_withdrawn &= pl.col("time_ms") >= self.start_ms
        if self.save.is_partial:
            is_withdrawn &= pl.col("is_changed")
        reason = pl.when("is_removed").then(pl.lit("deleted")).otherwise(pl.lit("overwritten"))
        lost_cells = old.filter("is_previous", is_lost).with_columns(
            reason=pl.when(is_withdrawn).then(
                pl.lit("reparsed") if self.save.is_reparse else reason
            )
        )
        lost_cells = lost_cells.filter(pl.col("reason").is_null() | ~pl.col("is_blank"))
        for (source, reason_name), cells in lost_cells.group_by(
            "source", "reason", maintain_order=True
        ):
            partition = _to_retained(self._rewrite_stored(stored[source], cells, reason_name))
            if reason_name:
                partition = partition._replace(
                    state="withdrawn", reason=reason_name, withdrawal_id=None
                )
            yield partition

        archived = old.filter(~pl.col("is_previous"))
        # A single returning row may be a late repeat, whose removal must not lose the original.
        is_single_row = archived.filter("is_equal")["time_ms"].n_unique() == 1
        for (source,), cells in archived.group_by("source", maintain_order=True):
            if not is_single_row or stored[source].state == "withdrawn":
                cells = cells.filter(~pl.col("is_equal"))
            if cells.height:
                yield self._rewrite_stored(stored[source], cells)

    def _rewrite_new(self, partition: Partition, cells: pl.DataFrame) -> Partition:
        if cells["modified_ms"].n_unique() == 1:
            return partition._replace(modified_ms=cells["modified_ms"][0])
        # Repeats of a sample, and the samples of a minute, share one precedence.
        key = MINUTE_KEY if partition.layout == "minutes" else ["tag", "sampled_ms", "keys"]
        modified = cells.group_by(key).agg(pl.max("modified_ms"))
        rows = pl.read_parquet(self.paths.raw / partition.path, glob=False)
        rows = rows.join(modified, on=key, maintain_order="left")
        return rewrite_partition(self.paths, partition, rows)

    def _rewrite_stored(
        self, partition: Partition, cells: pl.DataFrame, reason: str | None = None
    ) -> Partition:
        """Reduce a stored partition to `cells`."""
        if cells["row_count"].sum() == partition.samples and reason != "overwritten":
            return partition
        helper_columns = [*_FLAG_COLUMNS, "is_equal", "is_previous", "reason"]
        rows = to_partition_rows(cells.drop(helper_columns, strict=False))
        if reason == "overwritten":  # restoring it must give all of its rows a new `modified_ms`
            rows = rows.drop("modified_ms")
        return rewrite_partition(self.paths, partition, rows)


def _to_retained(partition: Partition) -> Partition:
    return partition._replace(state="retained", parsed_path=None, row_order=None)


def _is_overlapping(first: Partition, second: Partition) -> bool:
    return first.first_ms <= second.last_ms and second.first_ms <= first.last_ms


def _get_row_order(partitions: list[Partition]) -> list[int] | None:
    return next((partition.row_order for partition in partitions if partition.row_order), None)


def _split_into_chunks(partitions: _Chunk) -> list[_Chunk]:
    days: dict[date, _Chunk] = defaultdict(lambda: _Chunk([], [], []))
    for index, group in enumerate(partitions):
        for partition in group:
            days[partition.day][index].append(partition)
    chunks: list[_Chunk] = []
    sample_count = _MAX_CHUNK_SAMPLES
    for _, day in sorted(days.items()):
        if sample_count >= _MAX_CHUNK_SAMPLES:
            chunks.append(_Chunk([], [], []))
            sample_count = 0
        for chunk_group, day_group in zip(chunks[-1], day, strict=True):
            chunk_group.extend(day_group)
            sample_count += sum(partition.samples for partition in day_group)
    return chunks


def _split_differing_minutes(cells: pl.DataFrame) -> pl.DataFrame:
    """Decode the minutes that cannot be compared as a whole, in every partition that has them."""
    timing = pl.struct("first_ms", "last_ms", "stamps", pl.col("offsets_ms").hash()).hash()

    def is_varying(column: pl.Expr) -> pl.Expr:
        return column.min().over("minute_id") != column.max().over("minute_id")

    cells = cells.with_columns(minute_id=pl.struct(MINUTE_KEY).hash(), timing=timing)
    has_other_values = is_varying(pl.col("checksum")) & (pl.col("stamps") > 1)
    is_affordable = (pl.col("stamps") * has_other_values).sum() <= _MAX_CHUNK_SAMPLES
    cells = cells.with_columns(
        is_split=is_varying(pl.col("timing")) | has_other_values & is_affordable
    )
    return split_minutes(cells, pl.col("is_split")).drop("minute_id", "timing", "is_split")
