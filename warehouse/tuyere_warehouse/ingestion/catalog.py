"""Derives the catalog that dbt reads: the stored values that are neither withdrawn nor future.

A partition that is only partly in effect is listed as a filtered copy, so that the models need no
logic for withdrawals or clocks.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from tuyere_warehouse.ingestion.cells import read_cells, split_minutes, to_partition_rows
from tuyere_warehouse.ingestion.partitions import rewrite_partition
from tuyere_warehouse.ingestion.schema import CATALOG_SCHEMA, MANIFEST_SCHEMA, Partition
from tuyere_warehouse.ingestion.tables import compute_fingerprint, get_table_path, read_table
from tuyere_warehouse.paths import PlantPaths

CLOCK_TOLERANCE_MS = 60_000
"""Values dated further ahead of this computer's clock are held back."""
MAX_TIMESTAMP_MS = 2**62
IS_ACTIVE = (pl.col("state") != "withdrawn") & pl.col("excluded_ms").is_null()
SOURCE_KEY = ["feed", "file", "furnace"]
_ID_LENGTH = 8
_DUE_COLUMNS = ["state", "excluded_ms", "first_ms", "last_ms"]


class ValueFilter(NamedTuple):
    """Selects values by timestamp (inclusive), by tag, and by when they last changed."""

    first_ms: int
    last_ms: int = MAX_TIMESTAMP_MS
    tags: list[str] | None = None
    max_modified_ms: int = MAX_TIMESTAMP_MS

    def is_overlapping(self, partition: Partition) -> bool:
        return self.first_ms <= partition.last_ms and partition.first_ms <= self.last_ms

    def contains(self, partition: Partition) -> bool:
        return (
            self.first_ms <= partition.first_ms <= partition.last_ms <= self.last_ms
            and self.tags is None
            and partition.modified_ms <= self.max_modified_ms
        )

    def to_expression(self) -> pl.Expr:
        return (
            pl.col("time_ms").is_between(self.first_ms, self.last_ms)
            & (pl.col("modified_ms") <= self.max_modified_ms)
            & (pl.col("tag").is_in(self.tags) if self.tags else True)
        )


def read_for_filters(
    paths: PlantPaths, partition: Partition, filters: Sequence[ValueFilter]
) -> pl.DataFrame:
    """The partition's cells, with each minute decoded that a filter selects only in part."""
    cells = read_cells(paths, [partition])
    if partition.layout != "minutes":
        return cells
    cuts = [ms for selection in filters for ms in (selection.first_ms, selection.last_ms + 1)]
    is_cut = [(pl.col("time_ms") < ms) & (pl.col("minute_ms") >= ms) for ms in cuts]
    return split_minutes(cells, pl.any_horizontal(is_cut))


def build_catalog(
    paths: PlantPaths,
    partitions: pl.DataFrame,
    manual_withdrawals: pl.DataFrame,
    previous_catalog: pl.DataFrame,
    cutoff_ms: int,
) -> pl.DataFrame:
    """Values after `cutoff_ms` are left out. Filtered copies in `previous_catalog` are reused."""
    withdrawals = manual_withdrawals.filter(~pl.col("is_restored"))
    filters_by_source: dict[tuple, list[ValueFilter]] = defaultdict(list)
    for row in withdrawals.select(pl.struct(SOURCE_KEY), *ValueFilter._fields).iter_rows():
        filters_by_source[tuple(row[0].values())].append(ValueFilter(*row[1:]))
    copies = {
        row["filter_key"]: row
        for row in previous_catalog.drop_nulls("filter_key").iter_rows(named=True)
        if (paths.raw / row["path"]).exists()
    }
    active = partitions.filter(IS_ACTIVE).with_columns(
        needs_filter=(pl.col("last_ms") > cutoff_ms)
        | pl.struct(SOURCE_KEY).is_in(withdrawals[SOURCE_KEY].to_struct().implode())
    )
    filtered_rows = []
    for row in active.filter("needs_filter").drop("needs_filter").iter_rows():
        partition = Partition(*row)
        candidates = filters_by_source[partition.feed, partition.file, partition.furnace]
        filters = [
            f for f in (*candidates, ValueFilter(cutoff_ms + 1)) if f.is_overlapping(partition)
        ]
        filter_key = compute_fingerprint(row, filters)
        if not filters:
            filtered_rows.append(partition._asdict())
        elif filter_key in copies:
            filtered_rows.append(copies[filter_key])
        elif not any(selection.contains(partition) for selection in filters):
            is_selected = pl.any_horizontal(selection.to_expression() for selection in filters)
            cells = read_for_filters(paths, partition, filters).filter(~is_selected)
            if cells.height:
                copy = rewrite_partition(paths, partition, to_partition_rows(cells))
                filtered_rows.append(copy._asdict() | {"filter_key": filter_key})
    unfiltered = active.filter(~pl.col("needs_filter")).with_columns(
        filter_key=pl.lit(None, pl.String)
    )
    filtered = pl.DataFrame(filtered_rows, CATALOG_SCHEMA)
    return pl.concat([unfiltered[CATALOG_SCHEMA.names()], filtered]).sort(
        "load_id", "furnace", "first_ms", "path"
    )


def create_withdrawal_id(*values: object) -> str:
    return compute_fingerprint(*values)[:_ID_LENGTH]


def summarize_withdrawals(
    partitions: pl.DataFrame, manual_withdrawals: pl.DataFrame
) -> pl.DataFrame:
    """The rows of withdrawals.parquet, oldest first."""
    partitions = partitions.with_columns(is_restored=pl.col("state") != "withdrawn")
    excluded = partitions.drop_nulls("excluded_ms").filter("is_restored")
    excluded_ids = map(create_withdrawal_id, excluded["feed", "file", "excluded_ms"].rows())
    excluded = excluded.with_columns(
        withdrawal_id=pl.Series([*excluded_ids], dtype=pl.String),
        reason=pl.lit("unmatched"),
        withdrawn_ms="excluded_ms",
        is_restored=False,
    )
    summaries = (
        pl.concat([partitions.drop_nulls("withdrawal_id"), excluded])
        .group_by(pl.col("withdrawal_id").alias("id"), "reason", *SOURCE_KEY)
        .agg(
            pl.min("first_ms", "withdrawn_ms"),
            pl.max("last_ms"),
            pl.col("is_restored").all(),
            value_count=pl.sum("samples"),
        )
    )
    withdrawals = pl.concat([manual_withdrawals, summaries], how="diagonal")
    return withdrawals.sort("withdrawn_ms", "id", *SOURCE_KEY)


def has_due_values(paths: PlantPaths, since_ms: int, until_ms: int) -> bool:
    """Whether a load at `since_ms` held back values that may be due at `until_ms`."""
    if until_ms <= since_ms:
        return False
    schema = pl.Schema({name: MANIFEST_SCHEMA[name] for name in _DUE_COLUMNS})
    partitions = read_table(get_table_path(paths, "partitions"), schema)
    is_due = (pl.col("last_ms") > since_ms + CLOCK_TOLERANCE_MS) & (pl.col("first_ms") <= until_ms)
    return partitions is not None and not partitions.filter(IS_ACTIVE, is_due).is_empty()
