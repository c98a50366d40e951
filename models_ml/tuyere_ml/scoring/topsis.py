"""TOPSIS with the Mahalanobis distance: equations 15-18."""

import numpy as np

DISTINGUISHING_COEFFICIENT = 0.5
"""Rho in Deng's grey relational coefficient."""
_MAX_ITERATIONS = 40
_TOLERANCE = 1e-9
"""Of the dual variables. The error of the squared norm is of the order of its square."""
_STEP_SIZE = 0.8
"""A full step overshoots, because every pair of indexes is positively correlated."""
_SCORE_DECIMALS = 9
_CHUNK_ROWS = 2048
"""The solver passes over a chunk hundreds of times, so it should fit the CPU cache."""


def compute_deng_correlation(values: np.ndarray) -> np.ndarray:
    """Equations 16 and 17: the mean grey relational coefficient of each pair of columns."""
    offset = np.ptp(values, axis=1).max() * DISTINGUISHING_COEFFICIENT or 1.0
    return np.array(
        [(offset / (np.abs(values - column[:, None]) + offset)).mean(axis=0) for column in values.T]
    )


def compute_mahalanobis(gaps: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """Equation 15 for each row of weighted `gaps`. It is not monotone in the gaps."""
    precision = np.linalg.pinv(correlation, hermitian=True)
    return np.sqrt(np.maximum(np.einsum("ij,jk,ik->i", gaps, precision, gaps), 0))


def compute_monotone_mahalanobis(gaps: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """For each row of `gaps`, the minimum Mahalanobis norm of any elementwise larger vector.

    The squared norm is the dual optimum, `max(2 p.gaps - p.correlation.p)` over p >= 0. Coordinate
    ascent solves it for all rows at once, and converges quickly for a shrunk correlation.
    """
    lower_bounds = np.ascontiguousarray(gaps.T)
    dual = np.zeros_like(lower_bounds)
    transition = np.eye(len(correlation)) - _STEP_SIZE * correlation
    offsets = _STEP_SIZE * lower_bounds
    for _ in range(_MAX_ITERATIONS):
        previous = dual.copy()
        for row, coefficients, offset in zip(dual, transition, offsets, strict=True):
            np.maximum(coefficients @ dual + offset, 0, out=row)
        if np.abs(dual - previous).max(initial=0) < _TOLERANCE:
            break
    return np.sqrt((dual * (2 * lower_bounds - correlation @ dual)).sum(axis=0))


def compute_closeness(
    marks: np.ndarray, weights: np.ndarray, correlation: np.ndarray, literal: bool
) -> np.ndarray:
    """Equation 18: relative closeness to the positive ideal.

    Parameters
    ----------
    marks : array of shape (n_hours, n_indexes)
        1 at the positive ideal and 0 at the negative ideal.
    weights : array of shape (n_indexes,)
    correlation : array of shape (n_indexes, n_indexes)
    literal : bool
        Use the paper's Mahalanobis distance instead of the monotone one.

    Returns
    -------
    array of shape (n_hours,)
    """
    compute_distance = compute_mahalanobis if literal else compute_monotone_mahalanobis
    gaps = np.vstack([1 - marks, marks]) * weights
    chunks = np.array_split(gaps, len(gaps) // _CHUNK_ROWS + 1)
    distances = np.concatenate([compute_distance(chunk, correlation) for chunk in chunks])
    to_positive, to_negative = np.split(distances, 2)
    total = to_positive + to_negative
    closeness = np.divide(to_negative, total, out=np.ones_like(total), where=total > 0)
    # The iteration count depends on the batch; rounding keeps each row independent of it.
    return closeness.round(_SCORE_DECIMALS)
