"""The entropy weight method (EWM), and its game-theoretic combination with the AHP weights."""

import numpy as np
from numpy.typing import ArrayLike


def compute_entropy_weights(benefits: np.ndarray) -> np.ndarray:
    """Return one weight per column of `benefits`, proportional to 1 - its normalised entropy.

    NaN values are ignored. If every column is constant, the weights are equal.
    """
    values = benefits - np.minimum(np.nanmin(benefits, axis=0), 0)
    is_varying = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
    shares = values[:, is_varying] / np.nansum(values[:, is_varying], axis=0)
    entropy = -np.nansum(shares * np.log(np.where(shares > 0, shares, 1)), axis=0)
    max_entropy = np.log(np.isfinite(shares).sum(axis=0))
    divergence = np.zeros(len(is_varying))
    divergence[is_varying] = np.maximum(1 - entropy / max_entropy, 0)
    if not divergence.any():
        divergence += 1
    return divergence / divergence.sum()


def combine_weights(vectors: ArrayLike) -> np.ndarray:
    """Equations 1-6: the linear combination of weight vectors that deviates least from each.

    Parameters
    ----------
    vectors : array-like of shape (n_vectors, n_indexes)

    Returns
    -------
    array of shape (n_indexes,)
    """
    basis = np.asarray(vectors, dtype=float)
    if basis.ndim != 2 or not np.isfinite(basis).all() or (basis < 0).any() or not basis.any():
        raise ValueError("`vectors` must be a list of non-negative weight vectors of equal length.")
    gram = basis @ basis.T
    # Least squares, because identical vectors make equation 4 singular.
    coefficients = np.abs(np.linalg.lstsq(gram, np.diag(gram))[0])
    return coefficients / coefficients.sum() @ basis


def cap_weights(weights: np.ndarray, max_weights: np.ndarray) -> np.ndarray:
    """Clip positive `weights` to `max_weights`, and rescale the unclipped ones to keep the sum."""
    is_capped = np.zeros(len(weights), dtype=bool)
    capped = weights
    while (exceeds := capped > max_weights + 1e-12).any():
        is_capped |= exceeds
        scale = (weights.sum() - max_weights[is_capped].sum()) / weights[~is_capped].sum()
        capped = np.where(is_capped, max_weights, weights * scale)
    return capped
