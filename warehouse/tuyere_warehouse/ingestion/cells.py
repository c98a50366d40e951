"""One view of both partition layouts, for comparing and filtering stored values.

A cell is one tag's value at one timestamp. To keep 1 Hz data cheap, a whole minute row counts as
one cell until `split_minutes` decodes it. A frame of cells has the partition's columns, and:

    source       the index of its partition in the list that was read
    modified_ms  when a save last changed it
    time_ms      its timestamp; of a minute row, that of the first sample
    row_count    the number of samples that it stands for
    value        the reading; of a minute row, the sum of the readings
    is_blank     whether it is a sensor sample without a number
    checksum     equal for equal readings
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tuyere_warehouse.ingestion.minutes import encode_minutes
from tuyere_warehouse.ingestion.schema import MINUTE_MS, MINUTE_SCHEMA, Partition
from tuyere_warehouse.paths import PlantPaths

CELL_KEY = ["tag", "time_ms", "keys", "repeat"]
MINUTE_KEY = ["tag", "minute_ms"]
_DERIVED_COLUMNS = ["source", "time_ms", "row_count", "value", "is_blank", "checksum"]
_MINUTE_STATISTICS = ["good", "total", "squares", "low", "high", "first_reading", "last_reading"]


def read_cells(paths: PlantPaths, partitions: Sequence[Partition]) -> pl.DataFrame:
    """Read one or more partitions of one layout."""
    frames = []
    for index, partition in enumerate(partitions):
        rows = pl.read_parquet(paths.raw / partition.path, glob=False)
        if "modified_ms" not in rows:
            rows = rows.with_columns(modified_ms=pl.lit(partition.modified_ms, pl.Int64))
        frames.append(rows.with_columns(source=pl.lit(index, pl.Int32)))
    rows = pl.concat(frames, how="diagonal", rechunk=True)
    if "minute_ms" not in rows:
        return rows.with_columns(
            time_ms="sampled_ms",
            row_count=pl.lit(1, pl.Int32),
            value="reading",
            is_blank=False,
            checksum=pl.col("reading").hash(),
        )
    return rows.with_columns(
        time_ms=pl.col("minute_ms") - MINUTE_MS + pl.col("first_ms"),
        keys=pl.lit(""),
        repeat=pl.lit(0, pl.Int32),
        row_count="stamps",
        value="total",
        is_blank=pl.col("good") == 0,
        checksum=pl.struct(_MINUTE_STATISTICS).hash(),
    )


def split_minutes(cells: pl.DataFrame, is_selected: pl.Expr) -> pl.DataFrame:
    """Replace the selected minute rows by one cell for each sample, with null `readings`."""
    selected = cells.filter(is_selected)
    width = pl.col("readings").bin.size() // pl.col("stamps")
    groups = selected.group_by(width.alias("width"), pl.col("scale").is_not_null())
    samples = [_decode_minutes(rows, *encoding) for encoding, rows in groups]
    return pl.concat([cells.filter(~is_selected), *samples], how="diagonal")


def _decode_minutes(rows: pl.DataFrame, width: int, is_scaled: bool) -> pl.DataFrame:
    packed = b"".join(rows["readings"].to_list())
    numbers = np.frombuffer(packed, f">u{width}" if is_scaled else ">f8").astype(np.float64)
    number, scale = pl.lit(pl.Series(numbers)), pl.col("scale")
    if is_scaled:
        value = pl.when(number > 0).then(((pl.col("low") * scale).round() + number - 1) / scale)
    else:
        value = pl.when(number.is_not_nan()).then(number)
    first, last = pl.col("first_ms").cast(pl.Int64), pl.col("last_ms").cast(pl.Int64)
    step = pl.max_horizontal((last - first) // pl.max_horizontal(pl.col("stamps") - 1, 1), 1)
    offsets = pl.coalesce("offsets_ms", pl.int_ranges(first, last + 1, step))
    shared_columns = [*MINUTE_KEY, "keys", "repeat", "known_ms", "modified_ms", "source"]
    return (
        rows.select(*shared_columns, "low", "scale", time_ms=offsets)
        .explode("time_ms")
        .select(*shared_columns, pl.col("time_ms") + pl.col("minute_ms") - MINUTE_MS, value=value)
        .with_columns(
            row_count=pl.lit(1, pl.Int32),
            is_blank=pl.col("value").is_null(),
            checksum=pl.col("value").hash(),
        )
    )


def to_partition_rows(cells: pl.DataFrame) -> pl.DataFrame:
    """The inverse of `read_cells` and `split_minutes`, with the column `modified_ms`."""
    if "minute_ms" not in cells:
        return cells.drop(_DERIVED_COLUMNS).sort("tag", "sampled_ms", "keys", "repeat")
    is_sample = pl.col("readings").is_null()
    frames = [cells.filter(~is_sample).select(*MINUTE_SCHEMA.names(), "modified_ms")]
    if (samples := cells.filter(is_sample)).height:
        records = samples.select(Tag="tag", Stamp="time_ms", Value="value", Known="known_ms")
        modified = samples.group_by(MINUTE_KEY).agg(pl.max("modified_ms"))
        frames.append(encode_minutes(records.sort("Stamp")).rows.join(modified, on=MINUTE_KEY))
    return pl.concat(frames).sort(MINUTE_KEY)
