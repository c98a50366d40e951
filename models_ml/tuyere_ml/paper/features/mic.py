"""The maximal information coefficient, as its estimator MICe.

Reshef et al., "Measuring Dependence Powerfully and Equitably" (2016), defines MICe; the clumps and
the dynamic programme are those of "Detecting Novel Associations in Large Data Sets" (2011).
One axis is partitioned into rows of equal size, and the other into the columns that maximise the
mutual information. Every entropy is a sum of k log k over integer counts, taken from a table.
"""

from math import log
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike

ALPHA = 0.6
"""A grid has at most n ** ALPHA cells."""
CLUMP_FACTOR = 5
"""Column edges are chosen among this many candidates for each column allowed."""

Index = np.uint32
"""Unsigned, so that numba need not check for a negative index."""
Axis = tuple[np.ndarray, np.ndarray]
"""The argsort of the points, and the end index of each run of equal values."""

# With no NUMBA_CACHE_DIR, numba would write its cache beside this file, in site-packages.
_NUMBA_OPTIONS: dict[str, Any] = {
    "cache": bool(numba.config.CACHE_DIR),  # type: ignore[attr-defined]
    "nogil": True,
    "error_model": "numpy",
}
_jit = numba.njit(**_NUMBA_OPTIONS)


def mic(x: ArrayLike, y: ArrayLike) -> float:
    """MICe of two series: near 0 if they are independent, 1 if one is a function of the other.

    Pairs with a missing value are excluded. With fewer than two pairs the result is NaN.
    """
    a, b = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    if a.ndim != 1 or a.shape != b.shape:
        raise ValueError(f"mic needs two series of one length, not shapes {a.shape} and {b.shape}")
    is_complete = ~(np.isnan(a) | np.isnan(b))
    n = int(is_complete.sum())
    if n < 2:
        return float("nan")
    first, second = _sort_axis(a[is_complete]), _sort_axis(b[is_complete])
    counts = np.arange(n + 1)
    klogk = counts * np.log(np.maximum(counts, 1))
    # A square grid has its equal bins in x, as in minepy, so mic(y, x) can differ a little.
    best = max(
        _find_best_grid(first, second, klogk, True), _find_best_grid(second, first, klogk, False)
    )
    return min(best, 1.0)


def _sort_axis(values: np.ndarray) -> Axis:
    order = np.argsort(values)
    ranked = values[order]
    ties = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]) + 1, len(values))
    return order, ties.astype(Index)


def _find_best_grid(
    row_axis: Axis, column_axis: Axis, klogk: np.ndarray, allow_square: bool
) -> float:
    """Return the maximum normalised information over grids with equipartitioned rows."""
    (row_order, row_ties), (column_order, column_ties) = row_axis, column_axis
    n = len(row_order)
    cells = max(n**ALPHA, 4)
    column_rank = np.empty(n, Index)
    column_rank[column_order] = np.arange(n)
    column_rank = column_rank[row_order]
    row, row_ends, edges = np.empty(n, Index), np.empty(n, Index), np.zeros(n + 1, Index)
    ends, segment_costs = edges[1:], np.empty(n)
    best = 0.0
    for requested_rows in range(2, int(cells / 2) + 1):
        max_columns = int(cells / requested_rows)
        columns = min(max_columns, requested_rows if allow_square else requested_rows - 1)
        rows = _partition_equally(row_ties, requested_rows, row_ends)
        if min(rows, columns) < 2:
            continue
        _assign_rows(column_rank, row_ends[:rows], row)
        clumps = _find_clumps(row, column_ties, ends)
        if clumps > CLUMP_FACTOR * max_columns:
            clumps = _partition_equally(ends[:clumps], CLUMP_FACTOR * max_columns, ends)
        cumulative_counts, cost = (
            np.zeros((clumps + 1, rows), Index),
            np.empty((columns, clumps + 1)),
        )
        _optimize_columns(row, edges[: clumps + 1], klogk, cumulative_counts, segment_costs, cost)
        unsplit_cost, *split = cost[:, -1].tolist()
        best = max(best, *((unsplit_cost - c) / log(min(k, rows)) for k, c in enumerate(split, 2)))
    return best / n


@_jit
def _partition_equally(ends: np.ndarray, bins: int, out: np.ndarray) -> int:
    """Merge the runs ending at `ends` into about `bins` equal bins. Returns the bin count."""
    n = ends[len(ends) - 1]
    count, i = 0, 0
    target = n / bins
    while i < len(ends):
        # A bin takes the next run while that brings its end nearer to the target.
        high = len(ends) - 1
        while i < high:
            middle = (i + high) >> 1
            if ends[middle] + ends[middle + 1] < 2 * target:
                i = middle + 1
            else:
                high = middle
        out[count] = ends[i]
        count += 1
        target = ends[i] + (n - ends[i]) / (bins - count)
        i += 1
    return count


@_jit
def _assign_rows(column_rank: np.ndarray, row_ends: np.ndarray, row: np.ndarray) -> None:
    """Write each point's row index to `row`, at the point's rank on the column axis."""
    start = Index(0)
    for r in range(len(row_ends)):
        for point in range(start, row_ends[r]):
            row[column_rank[point]] = r
        start = row_ends[r]


@_jit
def _find_clumps(row: np.ndarray, ties: np.ndarray, out: np.ndarray) -> int:
    """Write the end of each same-row run of points to `out`, and return the run count."""
    count, start, previous = 0, Index(0), np.intp(-1)
    for i in range(len(ties)):
        end, label = ties[i], np.intp(row[start])
        if end - start > 1:
            for point in range(start, end):
                if row[point] != label:
                    label = np.intp(-2 - i)  # ties over several rows are a clump by themselves
                    break
        count += label != previous
        out[Index(count - 1)] = end
        start, previous = end, label
    return count


@_jit
def _optimize_columns(
    row: np.ndarray,
    edges: np.ndarray,
    klogk: np.ndarray,
    cumulative_counts: np.ndarray,
    segment_costs: np.ndarray,
    cost: np.ndarray,
) -> None:
    """Set cost[k, t] to the minimum n H(row | column) up to edge t, with k + 1 columns."""
    last_edge, rows = len(edges) - 1, cumulative_counts.shape[1]
    for t in range(1, last_edge + 1):
        for r in range(rows):
            cumulative_counts[t, r] = cumulative_counts[t - 1, r]
        for point in range(edges[t - 1], edges[t]):
            cumulative_counts[t, row[point]] += 1
        # The largest column count is needed only at the last edge.
        depth = len(cost) - (t < last_edge)
        for s in range(t if depth > 1 else 1):
            entropy = klogk[edges[t] - edges[s]]
            for r in range(rows):
                entropy -= klogk[cumulative_counts[t, r] - cumulative_counts[s, r]]
            segment_costs[s] = entropy
        cost[0, t] = segment_costs[0]
        for k in range(1, depth):
            best_cost = cost[k - 1, t]
            for s in range(1, t):
                split = cost[k - 1, s] + segment_costs[s]
                best_cost = split if split < best_cost else best_cost
            cost[k, t] = best_cost
