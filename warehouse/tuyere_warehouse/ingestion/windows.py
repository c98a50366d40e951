"""Groups a file's records into windows of one furnace and whole minutes, in bounded memory."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import count
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from tuyere_warehouse.ingestion.schema import MINUTE_MS

STREAMED_WINDOW_BYTES = 24 * 2**20
SPILLED_WINDOW_BYTES = 160 * 2**20

_MINUTE_INDEX = (pl.col("Stamp") - 1) // MINUTE_MS

type Window = tuple[str, pl.DataFrame]
"""A furnace and its records."""


class OutOfOrderError(Exception):
    """The records exceed one window and are not sorted by time."""


def to_local_dates(timestamps_ms: pl.Series, timezone: str) -> pl.Series:
    """The date of each timestamp in `timezone`. Midnight belongs to the day that it ends."""
    first_date, last_date = (
        datetime.fromtimestamp((int(ms) - 1) // 1000, ZoneInfo(timezone)).date()
        for ms in (timestamps_ms.to_numpy().min(), timestamps_ms.to_numpy().max())
    )
    if first_date == last_date:
        return pl.Series("day", [first_date], pl.Date).new_from_index(0, len(timestamps_ms))
    local_time = (pl.first() - 1).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(timezone)
    return timestamps_ms.to_frame().select(day=local_time.dt.date()).to_series()


def stream_windows(blocks: Iterable[pl.DataFrame]) -> Iterator[Window]:
    """Yield each window as soon as the file has passed its last minute.

    Each tag of a long file has its own watermark, so the file may be sorted by time or by tag.
    Raises `OutOfOrderError` if a record belongs to a window that was already yielded.
    """
    buffers: dict[str, pl.DataFrame] = {}
    watermarks: dict[tuple[str, str | None], int] = {}

    def advance_watermarks(furnace: str, rows: pl.DataFrame) -> None:
        by_tag = rows.group_by("Tag" if "Tag" in rows else pl.lit(None))
        ranges = by_tag.agg(first=_MINUTE_INDEX.min(), last=_MINUTE_INDEX.max())
        for tag, first_minute, last_minute in ranges.iter_rows():
            if first_minute < watermarks.get((furnace, tag), first_minute):
                raise OutOfOrderError
            watermarks[furnace, tag] = last_minute

    for block in blocks:
        is_long = "Tag" in block
        window_bytes = STREAMED_WINDOW_BYTES * (2 if is_long else 1)
        latest_minute = _MINUTE_INDEX.max().over("Tag") if is_long else _MINUTE_INDEX.max()
        for (furnace,), rows in split_rows(block, block["Furnace"]):
            if furnace in buffers:
                buffer = buffers[furnace]
                if buffer.estimated_size() > window_bytes / len(buffers):
                    advance_watermarks(furnace, buffer)
                    is_complete = buffer.select(latest_minute > _MINUTE_INDEX).to_series()
                    if is_complete.any():
                        yield furnace, buffer.filter(is_complete)
                        buffer = buffer.filter(~is_complete)
                rows = buffer.vstack(rows)
            buffers[furnace] = rows
    for furnace, rows in buffers.items():
        if watermarks:
            advance_watermarks(furnace, rows)
        yield furnace, rows


def sort_into_windows(
    blocks: Iterable[pl.DataFrame], timezone: str, spill_directory: Path
) -> Iterator[Window]:
    """Yield the windows of records in any order, after bucketing them by day on disk."""
    spill_paths: dict[tuple[str, date], list[Path]] = defaultdict(list)
    byte_counts: dict[tuple[str, date], float] = defaultdict(float)
    file_numbers = count()
    for block in blocks:
        dates = to_local_dates(block["Stamp"], timezone)
        for bucket, rows in split_rows(block, block["Furnace"], dates):
            path = spill_directory / f"{next(file_numbers)}.arrow"
            path.write_bytes(rows.write_ipc(None, compression="lz4").getbuffer())
            spill_paths[bucket].append(path)
            byte_counts[bucket] += rows.estimated_size()
    for (furnace, day), paths in sorted(spill_paths.items()):
        scan = pl.scan_ipc(paths, glob=False)
        minute_range = scan.select(first=_MINUTE_INDEX.min(), last=_MINUTE_INDEX.max())
        first_minute, last_minute = minute_range.collect().row(0)
        window_count = math.ceil(byte_counts[furnace, day] / SPILLED_WINDOW_BYTES)
        step = math.ceil((last_minute + 1 - first_minute) / window_count)
        for start in range(first_minute, last_minute + 1, step):
            rows = scan.filter(_MINUTE_INDEX.is_between(start, start + step, "left")).collect()
            if rows.height:
                yield furnace, rows
        for path in paths:
            path.unlink()


def split_rows(rows: pl.DataFrame, *keys: pl.Series) -> Iterator[tuple[tuple, pl.DataFrame]]:
    """An order-preserving `group_by` that does not copy `rows` if there is only one group."""
    if rows.is_empty():
        return
    if all(key.min() == key.max() for key in keys):
        yield tuple(key[0] for key in keys), rows
    else:
        yield from rows.group_by(keys, maintain_order=True)
