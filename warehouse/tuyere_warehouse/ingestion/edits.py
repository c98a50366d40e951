"""Decides which values a new save of a file withdraws. docs/corrections.md states the rules.

A value that the new save lacks was either removed by an edit, or left the file by rotation or at
the start of a rolling window. The evidence is the anchors: the rows that both saves share. Where
the evidence is ambiguous, the value is kept.
"""

from bisect import bisect_left
from collections.abc import Set
from typing import NamedTuple

import numpy as np
import polars as pl

from tuyere_warehouse.ingestion.cells import CELL_KEY

_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
_MAX_MANUAL_ROWS = 3
"""So many rows may be outliers at either end of a file, or be deleted from a file of any size."""
_OUTLIER_GAP_FACTOR = 10
"""An outlier is further from the other rows than this many median gaps, and than the minimum."""
_MIN_OUTLIER_GAP_MS = {"sensor": 6 * _HOUR_MS, "samples": 2 * _DAY_MS, "stoppages": 300 * _DAY_MS}
_MAX_MISPLACED_SHARE = 0.25

_ROW_KEY = ["time_ms", "keys"]
_SERIES_ROW_KEY = ["series", *_ROW_KEY]


class SaveLayout(NamedTuple):
    kind: str
    """`sensor`, `samples` or `stoppages`."""
    has_row_per_tag: bool
    header_tags: Set[str]
    """The tags that the new save names, with or without values."""
    old_row_order: list[int] | None
    new_row_order: list[int] | None


def find_withdrawn_cells(old: pl.DataFrame, new: pl.DataFrame, layout: SaveLayout) -> pl.DataFrame:
    """Return the `CELL_KEY` of each cell of the previous save that the new one withdraws.

    Args:
        old: The previous save's cells, with the flags `is_removed` and `is_changed`.
        new: The new save's cells.
    """
    # In a long file each tag may have a window of its own, so each is a separate series.
    old = old.with_columns(series=pl.col("tag") if layout.has_row_per_tag else pl.lit(""))
    present_tags = layout.header_tags | set(new["tag"].unique())
    compared = old.filter(pl.col("tag").is_in([*present_tags]))
    if compared.is_empty():
        return compared[CELL_KEY]
    compared = _drop_emptied_columns(compared)
    rows = compared.group_by(_SERIES_ROW_KEY).agg(
        pl.max("row_count", "modified_ms"),
        pl.col("is_removed").all(),
        is_changed=(pl.col("is_changed") | pl.col("is_removed")).any(),
    )
    if rows.is_empty():
        return compared[CELL_KEY]
    old_rows, new_rows = _compute_signatures(compared), _compute_signatures(new)
    added_rows = new_rows.join(old_rows, on=_ROW_KEY, how="anti")
    if _is_shifted_earlier(old_rows, new_rows):
        return old.filter(pl.col("is_removed") | pl.col("is_changed"))[CELL_KEY]
    timestamps = pl.concat([old_rows["time_ms"], added_rows["time_ms"]])
    rows = rows.join(_find_moved_rows(old_rows, added_rows), on=_ROW_KEY, how="left").with_columns(
        pl.col("is_moved", "is_redated").fill_null(False),
        is_outlier=pl.col("time_ms").is_in(_find_outliers(timestamps, layout.kind)),
        position=_get_position(layout.old_row_order),
    )
    rows = _classify_rows(rows.sort("time_ms"), added_rows, layout)
    revised_cells = compared.filter(pl.col("is_removed") | pl.col("is_changed")).join(
        rows.filter("is_revised"), on=_SERIES_ROW_KEY, how="semi"
    )
    deleted_cells = old.join(rows.filter("is_deleted"), on=_SERIES_ROW_KEY, how="semi")
    return pl.concat([revised_cells[CELL_KEY], deleted_cells[CELL_KEY]])


def _classify_rows(
    rows: pl.DataFrame, added_rows: pl.DataFrame, layout: SaveLayout
) -> pl.DataFrame:
    """Add `is_deleted` to the removed rows, and `is_revised` to the others. Sorted by time."""
    time_ms, position, row_count = pl.col("time_ms"), pl.col("position"), pl.col("row_count")
    is_removed, is_outlier, is_moved = (
        pl.col("is_removed"),
        pl.col("is_outlier"),
        pl.col("is_moved"),
    )
    is_unchanged = ~pl.col("is_changed")
    is_changed = pl.col("is_changed") & ~is_removed

    def count_rows(condition: pl.Expr) -> pl.Expr:
        return (row_count * condition).sum().over("series")

    # A changed row may be a late correction from outside the window, so it is weaker evidence.
    is_mostly_changed = count_rows(is_changed) > count_rows(is_unchanged)
    rows = rows.with_columns(is_anchor=is_unchanged | is_changed & is_mostly_changed)
    is_anchor = pl.col("is_anchor")
    has_advanced = _has_advanced(rows.filter(is_anchor & ~is_outlier), added_rows, layout)
    if has_advanced:  # a mistyped old row may stay in a window that has rolled past its successors
        is_anchor &= ~is_outlier

    def is_after_anchor(column: pl.Expr, *, or_ties: bool = False) -> pl.Expr:
        earliest = pl.when(is_anchor).then(column).cum_min().forward_fill().over("series")
        return ((earliest <= column) if or_ties else (earliest < column)).fill_null(False)

    # A window drops the rows that come first: by time, in the file, or by arrival.
    is_inside_window = is_after_anchor(time_ms) & is_after_anchor(position)
    if has_advanced:
        is_inside_window &= is_after_anchor(pl.col("modified_ms"), or_ties=True)
    rows = rows.with_columns(
        is_missing=is_removed & is_inside_window, is_leading=is_removed & ~is_inside_window
    )
    is_missing, is_leading = pl.col("is_missing"), pl.col("is_leading")
    has_rolled = count_rows(is_leading & ~is_outlier) > 0

    evidence = count_rows(is_unchanged) + count_rows(is_changed) / 2
    max_deleted_count = pl.when(has_rolled).then(evidence / 2).otherwise(evidence)
    if added_rows.is_empty():
        is_plain_deletion = ~has_rolled & (count_rows(is_unchanged) > 0)
        max_deleted_count = pl.max_horizontal(
            max_deleted_count, _MAX_MANUAL_ROWS * is_plain_deletion
        )
    is_edit = (evidence > 0) & (count_rows(is_missing & ~is_moved) <= max_deleted_count)

    anchor_position = position.filter(is_anchor)
    is_typed_late = (position > anchor_position.median()).fill_null(False)
    is_inner_outlier = is_outlier & (position > anchor_position.min()).fill_null(False)
    is_typo = is_moved & (is_typed_late | is_inner_outlier) | is_inner_outlier & ~has_rolled
    if not has_advanced:
        is_typo |= is_outlier | is_moved
    is_redated_outlier = is_removed & is_outlier & pl.col("is_redated")
    window_start_ms = time_ms.filter(is_unchanged & ~is_outlier).min().over("series")
    has_left_window = (
        has_advanced & (count_rows(is_removed) > 0) & ((time_ms < window_start_ms).fill_null(True))
    )
    return rows.with_columns(
        is_deleted=is_edit & (is_missing | is_leading & is_typo) | is_redated_outlier,
        is_revised=is_edit & is_changed & ~has_left_window,
    )


def _has_advanced(anchors: pl.DataFrame, added_rows: pl.DataFrame, layout: SaveLayout) -> bool:
    """Whether the new save has a row after all the anchors, by time or by position."""
    if anchors.is_empty() or added_rows.is_empty():
        return not added_rows.is_empty()
    ends = pl.max("time_ms"), _get_position(layout.new_row_order).max().alias("position")
    anchor_ends, added_ends = anchors.select(ends).row(0), added_rows.select(ends).row(0)
    return any(added > anchor for added, anchor in zip(added_ends, anchor_ends, strict=True))


def _drop_emptied_columns(cells: pl.DataFrame) -> pl.DataFrame:
    """Drop the tags that lost most of their values in rows that remain: an export's fault."""
    has_value = ~pl.col("is_blank")
    is_in_remaining_row = ~pl.col("is_removed").all().over(_SERIES_ROW_KEY)
    cells = cells.with_columns(is_cleared=pl.col("is_removed") & has_value & is_in_remaining_row)
    remaining_count = (~pl.col("is_removed") & has_value).sum().over("tag")
    return cells.filter(pl.col("is_cleared").sum().over("tag") <= remaining_count.clip(1))


def _compute_signatures(cells: pl.DataFrame) -> pl.DataFrame:
    """A hash of each row's values, sorted by time."""
    signature = pl.struct("tag", "value").hash().sum()
    return cells.group_by(_ROW_KEY).agg(signature=signature).sort(_ROW_KEY)


def _is_shifted_earlier(old_rows: pl.DataFrame, new_rows: pl.DataFrame) -> bool:
    """Whether all rows were moved back in time, which no rotation does."""
    return (
        old_rows["signature"].equals(new_rows["signature"])
        and (old_rows.height == 1 or old_rows["signature"].n_unique() > 1)
        and (new_rows["time_ms"] < old_rows["time_ms"]).all()
    )


def _find_moved_rows(old_rows: pl.DataFrame, added_rows: pl.DataFrame) -> pl.DataFrame:
    """The old rows whose values, unique in the file, now have another timestamp or keys."""
    is_unique = pl.col("signature").is_unique()
    pairs = old_rows.filter(is_unique).join(added_rows.filter(is_unique), on="signature")
    has_same_time_of_day = (pl.col("time_ms") - pl.col("time_ms_right")) % _DAY_MS == 0
    return pairs.select(*_ROW_KEY, is_moved=True, is_redated=has_same_time_of_day)


def _find_outliers(timestamps: pl.Series, kind: str) -> list[int]:
    """The few timestamps that a long gap separates from the rest, at either end."""
    times = timestamps.unique().sort().to_numpy()
    gaps = np.diff(times)
    if len(gaps) < 2:
        return []
    median_gap = np.quantile(gaps, 0.5, method="lower")
    is_long = gaps > max(_OUTLIER_GAP_FACTOR * median_gap, _MIN_OUTLIER_GAP_MS[kind])
    max_count = min(_MAX_MANUAL_ROWS, len(times) // 2)
    outliers = []
    for ordered_times, ordered_flags in ((times, is_long), (times[::-1], is_long[::-1])):
        outlier_count = max(np.flatnonzero(ordered_flags[:max_count]) + 1, default=0)
        outliers += ordered_times[:outlier_count].tolist()
    return outliers


def _get_position(row_order: list[int] | None) -> pl.Expr:
    """Each row's order of entry: its index in a nearly sorted file, or else its timestamp."""
    if row_order:
        order = max(row_order, row_order[::-1], key=_count_sorted_items)
        if len(order) - _count_sorted_items(order) <= max(2, _MAX_MISPLACED_SHARE * len(order)):
            return pl.col("time_ms").replace_strict(order, range(len(order)), default=0)
    return pl.col("time_ms")


def _count_sorted_items(items: list[int]) -> int:
    """The length of the longest increasing subsequence."""
    tails: list[int] = []
    for item in items:
        index = bisect_left(tails, item)
        tails[index : index + 1] = [item]
    return len(tails)
