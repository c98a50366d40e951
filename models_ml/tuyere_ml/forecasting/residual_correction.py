"""Online correction between fits: a Gaussian process on the model's recent residuals.

The kernel is linear in the whitened features and decays with time, which amounts to a regression
with drifting coefficients. It is stateless and has a fixed window, so a replay equals a live run.
"""

from datetime import timedelta
from typing import NamedTuple

import numpy as np

from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.history import History, to_epoch_hours

CORRECTION_WINDOW_H = hp.CORRECTION_HISTORY_H + hp.CORRECTION_BLOCK_H
"""No correction depends on older rows."""
_SUBSTITUTION_BLOCK_ROWS = 48


class ObservedChanges(NamedTuple):
    """The target's change over one horizon. Shapes are (n_hours,), and times are epoch hours."""

    issued_at: np.ndarray
    change: np.ndarray
    known_at: np.ndarray

    @classmethod
    def from_history(cls, history: History, target: str, horizon: int) -> ObservedChanges:
        outcomes = history.get_settled_outcomes(target, timedelta(0))
        rows = history.hours.select("hour_end", persistence=target).join(
            outcomes, on="hour_end", how="left", maintain_order="left"
        )
        future_rows = history.get_shifted_rows(horizon)
        actual = np.append(rows["value"].to_numpy(), np.nan)[future_rows]
        known_at = np.append(to_epoch_hours(rows["settled_at"]), np.nan)[future_rows]
        change = actual - rows["persistence"].to_numpy()
        return cls(to_epoch_hours(rows["hour_end"]), change, known_at)


def fit_whitening(X_scaled: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """Fit a regularized PCA whitening, so that correlated features count once in the kernel.

    Parameters
    ----------
    X_scaled : ndarray of shape (n_samples, n_features)
    is_used : ndarray of bool, of shape (n_features,)

    Returns
    -------
    ndarray of shape (n_features, n_components)
        Whitened rows have a mean squared norm of about 1.
    """
    from scipy.linalg import eigh

    X_used = X_scaled[:, is_used]
    eigenvalues, eigenvectors = eigh(X_used.T @ X_used / len(X_used), driver="evd")
    eigenvalues = eigenvalues[-hp.WHITENING_COMPONENT_COUNT :]
    eigenvectors = eigenvectors[:, -hp.WHITENING_COMPONENT_COUNT :]
    regularized = eigenvalues + hp.WHITENING_REGULARIZATION
    effective_rank = max(np.sum(eigenvalues / regularized), 1)
    projection = np.zeros((X_scaled.shape[1], len(eigenvalues)), np.float32)
    projection[is_used] = eigenvectors / np.sqrt(regularized * effective_rank)
    return projection


def compute_corrections(
    observed: ObservedChanges,
    X_whitened: np.ndarray,
    predicted_change: np.ndarray,
    residual_scale: float,
    horizon: int,
    first_row: int,
) -> np.ndarray:
    """Predict each row's residual from the residuals that were known when it was issued.

    Parameters
    ----------
    observed : ObservedChanges
    X_whitened : ndarray of shape (n_hours, n_components)
        Its dtype sets the precision of the kernel.
    predicted_change : ndarray of shape (n_hours,)
    residual_scale : float
        The mean absolute residual in training.
    horizon : int
        In hours.
    first_row : int
        Earlier rows are only learned from.

    Returns
    -------
    ndarray of shape (n_hours - first_row,)
        To be added to `predicted_change`.
    """
    issued_at, actual_change, known_at = observed
    residuals = actual_change - predicted_change
    scaled_change = hp.CORRECTION_FORECAST_WEIGHT * predicted_change / residual_scale
    inputs = np.hstack([X_whitened, scaled_change[:, None]], dtype=X_whitened.dtype)
    # Scale the noise variance by the horizon (its residuals overlap), by the squared feature norm,
    # and by the residual's excess over OUTLIER_THRESHOLD.
    squared_norms = (inputs**2).sum(axis=1)
    noise = np.sqrt(horizon) * (
        hp.CORRECTION_NOISE_BASE + hp.CORRECTION_NOISE_SLOPE * squared_norms
    )
    noise *= np.fmax(np.abs(residuals) / (hp.OUTLIER_THRESHOLD * residual_scale), 1)

    block_starts = issued_at // hp.CORRECTION_BLOCK_H * hp.CORRECTION_BLOCK_H
    corrections = np.zeros(len(issued_at))
    for block_start in np.unique(block_starts[first_row:]):
        test_rows = first_row + np.flatnonzero(block_starts[first_row:] == block_start)
        train_rows = np.flatnonzero(
            (issued_at >= block_start - hp.CORRECTION_HISTORY_H)
            & (known_at <= issued_at[test_rows[-1]])
            & ~np.isnan(residuals)
        )
        train_rows = train_rows[np.argsort(known_at[train_rows], kind="stable")]
        all_rows = np.concatenate([train_rows, test_rows])
        # The decay 2 ** -|t1 - t2| is the smaller of two ratios, which avoids a power per pair.
        growth = np.exp2((issued_at[all_rows] - block_start) / hp.CORRECTION_HALF_LIFE_H)
        growth, train_count = growth.astype(inputs.dtype), len(train_rows)
        kernel = hp.CORRECTION_VARIANCE * inputs[train_rows] @ inputs[all_rows].T
        kernel *= np.minimum(
            growth[:train_count, None] / growth, growth / growth[:train_count, None]
        )
        train_kernel, cross_kernel = np.hsplit(kernel, [train_count])
        # With rows sorted by known_at, forward substitution gives each residual's innovation. One
        # factorization then serves the block: each test row sums the innovations known by then.
        train_kernel[np.diag_indices(train_count)] += noise[train_rows]
        right_side = np.hstack([residuals[train_rows, None], cross_kernel], dtype=inputs.dtype)
        solution = _solve_lower_triangular(np.linalg.cholesky(train_kernel), right_side)
        is_known = known_at[train_rows, None] <= issued_at[test_rows]
        corrections[test_rows] = solution[:, 0] @ (solution[:, 1:] * is_known)
    return corrections[first_row:]


def _solve_lower_triangular(matrix: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    """Solve by block forward substitution. NumPy has no such solver, and SciPy imports slowly."""
    solution = np.empty_like(right_side)
    for start in range(0, len(matrix), _SUBSTITUTION_BLOCK_ROWS):
        block = slice(start, start + _SUBSTITUTION_BLOCK_ROWS)
        remainder = right_side[block] - matrix[block, :start] @ solution[:start]
        solution[block] = np.linalg.inv(matrix[block, block]) @ remainder
    return solution
