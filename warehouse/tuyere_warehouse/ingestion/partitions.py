"""Writes a table's records as partitions: content-addressed Parquet files of one furnace-day."""

import hashlib
import io
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import date, timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.ingestion.minutes import MAX_MAGNITUDE, encode_minutes
from tuyere_warehouse.ingestion.schema import MINUTE_MS, RECORD_SCHEMA, Partition
from tuyere_warehouse.ingestion.windows import (
    OutOfOrderError,
    Window,
    sort_into_windows,
    split_rows,
    stream_windows,
    to_local_dates,
)
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.records import RecordParser
from tuyere_warehouse.paths import PlantPaths, write_atomically

_MAX_WINDOW_CELLS = 1_000_000
_MAX_ORDERED_ROWS = 10_000
_ROW_GROUP_SIZE = 2**15
# A file is change-only if at least 3, and a quarter, of its intervals exceed 1.5 periods.
_LONG_INTERVAL_PERIODS = 1.5
_MIN_LONG_INTERVAL_COUNT = 3
_MIN_LONG_INTERVAL_SHARE = 0.25


class WrittenTable(NamedTuple):
    partitions: list[Partition]
    tags: set[str]
    has_listed_values: bool
    """Whether any tag in tags.csv has a number."""


def get_staging_directory(paths: PlantPaths) -> Path:
    """On the same file system as the partitions, so that a rename commits one."""
    return paths.raw / "loading"


@contextmanager
def prepare_staging_directory(paths: PlantPaths) -> Iterator[None]:
    """Create an empty staging directory, and delete the temporary files of a killed run."""
    for temporary_path in (*paths.raw.glob("*.draft"), *paths.raw.glob("backup/*.draft")):
        temporary_path.unlink()
    directory = get_staging_directory(paths)
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True, exist_ok=True)
    yield
    shutil.rmtree(directory, ignore_errors=True)


def write_partitions(parser: RecordParser, paths: PlantPaths) -> WrittenTable:
    """Parse a table to its end, then move its partitions into the raw store."""
    with TemporaryDirectory(dir=get_staging_directory(paths), ignore_cleanup_errors=True) as name:
        staging_directory = Path(name)
        try:
            with closing(_prefetch_blocks(parser)) as blocks:
                table = _stage_windows(stream_windows(blocks), parser, staging_directory)
        except OutOfOrderError:
            with closing(_prefetch_blocks(parser)) as blocks:
                timezone = parser.options.plant_timezone
                windows = sort_into_windows(blocks, timezone, staging_directory)
                table = _stage_windows(windows, parser, staging_directory)
        for path in (paths.raw / partition.path for partition in table.partitions):
            if not path.exists():
                staged_path = staging_directory / path.name
                with staged_path.open("rb+") as stream:
                    os.fsync(stream.fileno())
                path.parent.mkdir(parents=True, exist_ok=True)
                staged_path.replace(path)
    return table


def rewrite_partition(paths: PlantPaths, partition: Partition, rows: pl.DataFrame) -> Partition:
    """Store `rows` as a new partition with the other fields of `partition`."""
    if "modified_ms" in rows:
        earliest_ms, latest_ms = rows.select(a=pl.min("modified_ms"), b=pl.max("modified_ms")).row(
            0
        )
        partition = partition._replace(modified_ms=latest_ms)
        rows = rows.drop("modified_ms") if earliest_ms == latest_ms else rows
    content, written = _serialize_rows(rows, partition.day)
    if not (paths.raw / written.path).exists():
        with write_atomically(paths.raw / written.path) as temporary_path:
            temporary_path.write_bytes(content)
    return partition._replace(
        path=written.path,
        samples=written.samples,
        first_ms=written.first_ms,
        last_ms=written.last_ms,
    )


def compute_partition_path(content: bytes | memoryview) -> str:
    name = hashlib.sha256(content).hexdigest()[:32]
    return f"parts/{name[:2]}/{name}.parquet"


def has_row_per_tag(feed: Feed) -> bool:
    """Whether each tag has timestamps of its own, as opposed to a column in shared rows."""
    return bool(feed.tag_column or feed.material_column or feed.stores_changes)


def _prefetch_blocks(blocks: Iterable[pl.DataFrame]) -> Generator[pl.DataFrame]:
    """Parse the next block in a thread while the caller encodes the current one."""
    iterator = iter(blocks)
    yield from islice(iterator, 2)  # a small file does not repay the cost of a thread
    with ThreadPoolExecutor(1) as executor:
        next_block = executor.submit(next, iterator, None)
        while (block := next_block.result()) is not None:
            next_block = executor.submit(next, iterator, None)
            yield block


def _stage_windows(
    windows: Iterable[Window], parser: RecordParser, staging_directory: Path
) -> WrittenTable:
    partitions: dict[str, list[Partition]] = defaultdict(list)
    tags, has_listed_values = set[str](), False
    row_orders: dict[str, list[int] | None] = {}
    interval_counts, long_interval_counts = Counter[str](), Counter[str]()
    period_ms = (parser.feed.period or timedelta()) / timedelta(milliseconds=1)
    timezone = parser.options.plant_timezone
    for furnace, records in _split_large_windows(windows, timezone):
        is_order_useful = furnace not in row_orders and not has_row_per_tag(parser.feed)
        row_orders[furnace] = _get_row_order(records) if is_order_useful else None
        if parser.feed.kind == "sensor":
            rows, intervals_ms = _build_minute_rows(records, parser)
            is_long = intervals_ms > _LONG_INTERVAL_PERIODS * period_ms
            interval_counts[furnace] += len(intervals_ms)
            long_interval_counts[furnace] += int(is_long.sum())
        else:
            rows = _build_record_rows(records, parser)
        if rows.is_empty():
            continue
        tags.update(rows["tag"].unique())
        has_listed_values = has_listed_values or _has_listed_values(rows, parser.options)
        timestamps = rows["minute_ms" if "minute_ms" in rows else "sampled_ms"]
        for (day,), day_rows in split_rows(rows, to_local_dates(timestamps, timezone)):
            content, partition = _serialize_rows(day_rows, day)
            (staging_directory / Path(partition.path).name).write_bytes(content)
            partitions[furnace].append(partition)
    staged_partitions = []
    for furnace, (first, *others) in partitions.items():
        is_change_only = not parser.has_per_tag_periods and long_interval_counts[furnace] >= max(
            _MIN_LONG_INTERVAL_COUNT, _MIN_LONG_INTERVAL_SHARE * interval_counts[furnace]
        )
        for partition in (first._replace(row_order=row_orders[furnace]), *others):
            staged_partitions.append(partition._replace(furnace=furnace, holds=is_change_only))
    return WrittenTable(staged_partitions, tags, has_listed_values)


def _get_row_order(records: pl.DataFrame) -> list[int] | None:
    """The distinct timestamps in file order, if they are few and not sorted."""
    first_rows = records.select("Row", "Stamp")
    if "Tag" in records:  # unpivoted: each row occurs once for each tag
        first_rows = first_rows.unique("Row")
    if first_rows.height > _MAX_ORDERED_ROWS:
        return None
    timestamps = first_rows.sort("Row")["Stamp"].unique(maintain_order=True)
    is_sorted = timestamps.is_sorted() or timestamps.is_sorted(descending=True)
    return None if is_sorted else timestamps.to_list()


def _split_large_windows(windows: Iterable[Window], timezone: str) -> Iterator[Window]:
    """Bounds memory: a slow sensor's sample becomes a minute row of fifteen times its size."""
    for furnace, records in windows:
        if records.height * records.width < _MAX_WINDOW_CELLS:
            yield furnace, records
        else:
            for _, day_records in split_rows(records, to_local_dates(records["Stamp"], timezone)):
                yield furnace, day_records


def _build_minute_rows(
    records: pl.DataFrame, parser: RecordParser
) -> tuple[pl.DataFrame, np.ndarray]:
    """Returns the minute rows, and the intervals between samples in milliseconds."""
    null_counts = dict(zip(records.columns, records.null_count().row(0), strict=True))

    def has_numbers(column: str) -> bool:
        if column in parser.number_parser.non_numeric_columns:
            return records[column].is_finite().any()
        return null_counts[column] < records.height

    columns = sorted(null_counts.keys() & parser.value_columns)
    tags = [name for name in columns if name in parser.required_columns or has_numbers(name)]
    if not tags and "Tag" not in records:
        return pl.DataFrame(schema={"tag": pl.String}), np.empty(0)
    rows, intervals_ms, duplicate_count = encode_minutes(records, tags)
    parser.statistics.add_note(duplicate_count, "Rows averaged with another of the same timestamp")
    return rows, intervals_ms


def _build_record_rows(records: pl.DataFrame, parser: RecordParser) -> pl.DataFrame:
    """Drop blank and duplicate values, and count the source rows that have nothing else."""
    sample_key = ["Tag", "Stamp", "Keys"]
    records = records.with_columns(pl.col("Tag").cast(pl.String)).sort(*sample_key, "Row")
    if parser.feed.kind != "stoppages":
        is_valid = (pl.col("Value").abs() < MAX_MAGNITUDE).fill_null(False)
        blank_rows = records.filter(~is_valid.any().over("Row")).unique("Row")
        parser.statistics.reject(blank_rows, {"no number": ~is_valid})
        records = records.filter(is_valid)
    records = records.with_columns(IsDuplicate=~pl.struct(*sample_key, "Value").is_first_distinct())
    is_duplicate = pl.col("IsDuplicate")
    duplicate_rows = records.filter(is_duplicate.all().over("Row")).unique("Row")
    parser.statistics.reject(duplicate_rows, {"an exact repeat": is_duplicate})
    records = records.filter(~is_duplicate)
    return records.select(
        tag="Tag",
        sampled_ms="Stamp",
        keys="Keys",
        tap="Tap",
        repeat=pl.int_range(pl.len()).over(sample_key),
        reading="Value",
        known_ms=records.get_column("Known", default=None),
    ).cast(RECORD_SCHEMA)


def _has_listed_values(rows: pl.DataFrame, options: ParseOptions) -> bool:
    tags = rows["tag"].filter(rows["good"] > 0) if "minute_ms" in rows else rows["tag"]
    return tags.first() in options.listed_tags or tags.is_in([*options.listed_tags]).any()


def _serialize_rows(rows: pl.DataFrame, day: date) -> tuple[memoryview, Partition]:
    buffer = io.BytesIO()
    rows.write_parquet(buffer, compression="lz4", statistics=False, row_group_size=_ROW_GROUP_SIZE)
    content = buffer.getbuffer()
    if "minute_ms" in rows:
        layout, sample_count = "minutes", int(rows["stamps"].to_numpy().sum())
        minute_start_ms = rows["minute_ms"].to_numpy() - MINUTE_MS
        first_ms = minute_start_ms + rows["first_ms"].to_numpy()
        last_ms = minute_start_ms + rows["last_ms"].to_numpy()
    else:
        layout, sample_count = "values", rows.height
        first_ms = last_ms = rows["sampled_ms"].to_numpy()
    path = compute_partition_path(content)
    return content, Partition(
        path, layout, day, sample_count, int(first_ms.min()), int(last_ms.max())
    )
