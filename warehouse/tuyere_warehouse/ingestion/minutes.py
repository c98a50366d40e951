"""Encodes sensor samples as one row for each tag and minute (`schema.MINUTE_SCHEMA`)."""

from collections.abc import Sequence
from itertools import batched
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from tuyere_warehouse.ingestion.schema import MINUTE_MS, MINUTE_SCHEMA

MAX_MAGNITUDE = 1e30
"""Larger values are missing: historians mark a bad reading with sentinels such as 3.4e38."""

_DECIMAL_SCALES = 10.0 ** np.arange(10)
_SCALE_PROBE_STRIDE = 307
"""Candidate scales are first tested on every so many values. Prime, to avoid periodic patterns."""
_MAX_CODE = 2**32 - 1
_MAX_SCALED_MAGNITUDE = 2**48
_TAG_BATCH_SAMPLES = 2**19
"""Allocating memory for all tags at once would cost more than copying them in batches."""
_CHUNK_SAMPLES = 2**15
"""A chunk fits the CPU cache."""


class EncodedMinutes(NamedTuple):
    rows: pl.DataFrame
    intervals_ms: np.ndarray
    """The intervals between consecutive samples of a tag."""
    duplicate_count: int
    """The number of records that were averaged into another with the same timestamp."""


def encode_minutes(records: pl.DataFrame, tags: Sequence[str] = ()) -> EncodedMinutes:
    """Encode long records (`Stamp`, `Tag`, `Value`), or wide ones (`Stamp` and `tags`)."""
    return _encode_long(records) if "Tag" in records else _encode_wide(records, tags)


def _encode_wide(records: pl.DataFrame, tags: Sequence[str]) -> EncodedMinutes:
    record_count = records.height
    if (np.diff(records["Stamp"].to_numpy()) <= 0).any():
        is_duplicated = records["Stamp"].is_duplicated()
        aggregations = _build_duplicate_aggregations(records, pl.selectors.by_name(tags))
        averaged = records.filter(is_duplicated).group_by("Stamp").agg(aggregations)
        unique = records.filter(~is_duplicated).select(averaged.columns)
        records = pl.concat([unique, averaged]).sort("Stamp")
    timestamps = records["Stamp"].to_numpy()
    starts = _find_run_starts((timestamps - 1) // MINUTE_MS)
    time_columns = _encode_timestamps(timestamps, starts, records.get_column("Known", default=None))
    value_frames = []
    for tag_batch in batched(tags, max(1, _TAG_BATCH_SAMPLES // len(timestamps)), strict=False):
        values = records[list(tag_batch)].to_numpy(order="fortran").ravel("F")
        tag_offsets = np.arange(len(tag_batch))[:, None] * len(timestamps)
        value_frames.append(_encode_values(values, (starts + tag_offsets).ravel()))
    row_indexes = np.arange(len(tags) * len(starts), dtype=np.uint32)
    tag_indexes, minute_indexes = np.divmod(row_indexes, len(starts))
    key_columns = [pl.Series("tag", tags).gather(tag_indexes), *time_columns[minute_indexes]]
    rows = pl.concat(value_frames).hstack(key_columns)[MINUTE_SCHEMA.names()]
    return EncodedMinutes(rows, np.diff(timestamps), record_count - len(timestamps))


def _encode_long(records: pl.DataFrame) -> EncodedMinutes:
    record_count = records.height
    tag_names = records["Tag"].unique().cast(pl.String).sort()
    tag_column = records["Tag"].cast(pl.Enum(tag_names)).to_physical()
    records = records[[name for name in ("Stamp", "Value", "Known") if name in records]]
    tag_order = np.argsort(tag_column.to_numpy(), kind="stable")
    records = records.hstack([tag_column]).rechunk()[tag_order]
    tag_codes, timestamps = records["Tag"].to_numpy(), records["Stamp"].to_numpy()
    intervals = np.diff(timestamps)[tag_codes[1:] == tag_codes[:-1]]
    if (intervals <= 0).any():
        aggregations = _build_duplicate_aggregations(records, pl.col("Value"))
        records = records.group_by("Tag", "Stamp").agg(aggregations).sort("Tag", "Stamp")
        tag_codes, timestamps = records["Tag"].to_numpy(), records["Stamp"].to_numpy()
        intervals = np.diff(timestamps)[tag_codes[1:] == tag_codes[:-1]]
    starts = _find_run_starts((timestamps - 1) // MINUTE_MS, tag_codes)
    time_columns = _encode_timestamps(timestamps, starts, records.get_column("Known", default=None))
    rows = _encode_values(records["Value"].to_numpy(), starts)
    rows = rows.hstack([tag_names.gather(tag_codes[starts]).alias("tag"), *time_columns])
    return EncodedMinutes(rows[MINUTE_SCHEMA.names()], intervals, record_count - len(timestamps))


def _build_duplicate_aggregations(records: pl.DataFrame, values: pl.Expr) -> list[pl.Expr]:
    mean = values.filter(values.abs() < MAX_MAGNITUDE).mean()
    return [mean, pl.max("Known")] if "Known" in records else [mean]


def _find_run_starts(*keys: np.ndarray) -> np.ndarray:
    """The index at which each run of equal keys starts."""
    is_boundary = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.concatenate([[0], np.flatnonzero(is_boundary) + 1])


def _encode_timestamps(
    timestamps: np.ndarray, starts: np.ndarray, known_ms: pl.Series | None
) -> pl.DataFrame:
    """The time columns of the minutes whose samples start at the indexes `starts`."""
    ends = np.append(starts[1:], len(timestamps))
    sample_counts = ends - starts
    minute_start_ms = (timestamps[starts] - 1) // MINUTE_MS * MINUTE_MS
    # A minute is irregular if two consecutive intervals within it differ.
    intervals = np.diff(timestamps)
    change_indexes = np.flatnonzero(intervals[1:] != intervals[:-1])
    change_minutes = np.searchsorted(starts, change_indexes, side="right") - 1
    is_irregular = np.zeros(len(starts), bool)
    is_irregular[change_minutes[change_indexes + 2 < ends[change_minutes]]] = True
    offsets = (timestamps[np.repeat(is_irregular, sample_counts)] - 1) % MINUTE_MS + 1
    offset_lists = _to_arrow_lists(
        _to_arrow(offsets.astype(np.int32)), sample_counts * is_irregular, is_irregular
    )
    if known_ms is None:
        max_known_ms = np.zeros_like(minute_start_ms)
    else:
        max_known_ms = np.maximum.reduceat(known_ms.fill_null(0).to_numpy(), starts)
    columns = {
        "minute_ms": _to_arrow(minute_start_ms + MINUTE_MS),
        "first_ms": _to_arrow((timestamps[starts] - minute_start_ms).astype(np.int32)),
        "last_ms": _to_arrow((timestamps[ends - 1] - minute_start_ms).astype(np.int32)),
        "offsets_ms": offset_lists,
        "stamps": _to_arrow(sample_counts.astype(np.int32)),
        "known_ms": _to_arrow(max_known_ms, max_known_ms > 0),
    }
    return _to_frame(columns)


def _encode_values(values: np.ndarray, starts: np.ndarray) -> pl.DataFrame:
    """The statistics and packed readings of the minutes whose samples start at `starts`."""
    boundaries = np.append(starts, len(values)).astype(np.int64)
    valid_counts = np.diff(boundaries).astype(np.int32)
    byte_counts = np.diff(boundaries)
    statistics = np.empty((7, len(starts)))
    minimums, maximums, sums, sums_of_squares, first_values, last_values, scales = statistics
    packed_chunks = []
    minutes_per_chunk = max(1, _CHUNK_SAMPLES * len(starts) // len(values))
    for first_minute in range(0, len(starts), minutes_per_chunk):
        minutes = slice(first_minute, first_minute + minutes_per_chunk)
        bounds = boundaries[first_minute : first_minute + minutes_per_chunk + 1]
        chunk = zero_filled = values[bounds[0] : bounds[-1]]
        chunk_starts, chunk_ends = bounds[:-1] - bounds[0], bounds[1:] - bounds[0]
        lows = np.minimum.reduceat(chunk, chunk_starts)
        highs = np.maximum.reduceat(chunk, chunk_starts)
        if not (lows.min() > -MAX_MAGNITUDE and highs.max() < MAX_MAGNITUDE):
            is_valid = np.abs(chunk) < MAX_MAGNITUDE
            valid_counts[minutes] = np.add.reduceat(is_valid, chunk_starts, dtype=np.int32)
            chunk, zero_filled = np.where(is_valid, chunk, np.nan), np.where(is_valid, chunk, 0)
            lows = np.fmin.reduceat(chunk, chunk_starts)
            highs = np.fmax.reduceat(chunk, chunk_starts)
        minimums[minutes], maximums[minutes] = lows, highs
        sums[minutes] = np.add.reduceat(zero_filled, chunk_starts)
        sums_of_squares[minutes] = np.add.reduceat(zero_filled * zero_filled, chunk_starts)
        first_values[minutes], last_values[minutes] = chunk[chunk_starts], chunk[chunk_ends - 1]
        scales[minutes], packed = _pack_values(chunk, zero_filled, lows, highs, np.diff(bounds))
        byte_counts[minutes] *= packed.itemsize
        packed_chunks.append(packed.view(np.uint8))
    statistics[:-1, valid_counts == 0] = np.nan
    names = "low", "high", "total", "squares", "first_reading", "last_reading", "scale"
    columns = {
        name: _to_arrow(column, ~np.isnan(column))
        for name, column in zip(names, statistics, strict=True)
    }
    byte_offsets = pa.py_buffer(np.append(0, byte_counts.cumsum()))
    buffers = [None, byte_offsets, pa.py_buffer(np.concatenate(packed_chunks))]
    readings = pa.Array.from_buffers(pa.large_binary(), len(starts), buffers)
    return _to_frame(columns | {"readings": readings, "good": _to_arrow(valid_counts)})


def _pack_values(
    values: np.ndarray,
    zero_filled: np.ndarray,
    minimums: np.ndarray,
    maximums: np.ndarray,
    sample_counts: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Frame-of-reference encoding: a decimal scale, and integer codes above each minute's minimum.

    `zero_filled` is `values` with 0 for NaN. If no scale is lossless, returns NaN and doubles.
    """
    probe, scale_column = zero_filled[::_SCALE_PROBE_STRIDE], _DECIMAL_SCALES[:, None]
    is_candidate = (np.rint(probe * scale_column) / scale_column == probe).all(axis=1)
    extremes = np.where(np.isnan(minimums), 0, [minimums, maximums])
    for scale in _DECIMAL_SCALES[is_candidate]:
        scaled_minimums, scaled_maximums = np.rint(extremes * scale)
        max_code = int((scaled_maximums - scaled_minimums).max()) + 1
        magnitude = max(-scaled_minimums.min(), scaled_maximums.max())
        if max_code > _MAX_CODE or magnitude > _MAX_SCALED_MAGNITUDE:
            break
        codes = np.rint(zero_filled * scale)
        if np.array_equal(codes / scale, zero_filled):
            codes -= np.repeat(scaled_minimums - 1, sample_counts)
            if zero_filled is not values:
                codes[np.isnan(values)] = 0
            return scale, codes.astype(np.min_scalar_type(max_code).newbyteorder(">"))
    return np.nan, values.astype(">f8")


def _to_arrow(items: np.ndarray, is_valid: np.ndarray | None = None) -> pa.Array:
    """Zero-copy. `pa.array` would import pandas, which takes a second."""
    buffers = [_to_validity_bitmap(is_valid), pa.py_buffer(items)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(items.dtype), len(items), buffers)


def _to_arrow_lists(items: pa.Array, lengths: np.ndarray, is_valid: np.ndarray) -> pa.Array:
    offsets = np.append(0, lengths.cumsum()).astype(np.int64)
    buffers = [_to_validity_bitmap(is_valid), pa.py_buffer(offsets)]
    return pa.Array.from_buffers(pa.large_list(items.type), len(lengths), buffers, children=[items])


def _to_validity_bitmap(is_valid: np.ndarray | None) -> pa.Buffer | None:
    return None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))


def _to_frame(columns: dict[str, pa.Array]) -> pl.DataFrame:
    """Uses the Arrow C interface: given a `pa.Array`, polars imports the slow pyarrow.compute."""
    return pl.DataFrame(
        [
            pl.Series(SimpleNamespace(__arrow_c_array__=array.__arrow_c_array__)).alias(name)
            for name, array in columns.items()
        ]
    )
