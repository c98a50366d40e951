"""Scaling and linear regression on arrays, so that a stored model needs no scikit-learn."""

from typing import NamedTuple

import numpy as np

from tuyere_ml.forecasting import hyperparameters as hp

_MIN_STANDARD_DEVIATION = 1e-10
_MIN_PENALTY = 1e-30
_MIN_VARIANCE = 1e-300


class WinsorizingScaler(NamedTuple):
    """Clips each feature to its training range, standardizes it, and imputes the mean for NaN."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    """Infinite for a constant feature, which then transforms to 0."""

    @classmethod
    def fit(cls, X: np.ndarray, is_bounded: np.ndarray) -> WinsorizingScaler:
        """Fit on `X` of shape (n_samples, n_features).

        The range excludes `WINSORIZED_FRACTION` of each tail, except in the columns for which
        `is_bounded`, of shape (n_features,), is true.
        """
        is_observed = ~np.isnan(X)
        counts = is_observed.sum(axis=0).clip(1)
        tail_counts = (hp.WINSORIZED_FRACTION * counts * ~is_bounded).astype(int)
        ranks = [tail_counts, counts - 1 - tail_counts]
        low, high = np.nan_to_num(np.take_along_axis(np.sort(X, axis=0), np.array(ranks), axis=0))
        values = X.clip(low, high)  # The only copy of `X`, modified in place.
        values[~is_observed] = 0
        mean = values.sum(axis=0) / counts
        values -= mean
        values *= is_observed
        scale = np.sqrt(np.square(values, out=values).sum(axis=0) / counts)
        return cls(low, high, mean, np.where(scale > _MIN_STANDARD_DEVIATION, scale, np.inf))

    def transform(self, X: np.ndarray) -> np.ndarray:
        X_scaled = X.clip(self.low, self.high)
        X_scaled -= self.mean
        X_scaled /= self.scale
        X_scaled[np.isnan(X_scaled)] = 0
        return X_scaled


def take_rows(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `X[rows]` in column-major order."""
    return X.T.take(rows, axis=1).T


def factorize_ridge(gram: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Return the lower Cholesky factor of `gram + diag(penalties)`, in the dtype of `gram`."""
    from scipy.linalg import cholesky

    matrix = np.array(gram, order="F")
    matrix[np.diag_indices_from(matrix)] += penalties
    return cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)


def solve_ridge(cholesky: np.ndarray, cross_products: np.ndarray) -> np.ndarray:
    """Return the coefficients, given the result of `factorize_ridge` and `X.T @ y`."""
    from scipy.linalg import cho_solve

    return cho_solve((cholesky, True), cross_products, check_finite=False)


def compute_huber_weights(residuals: np.ndarray) -> np.ndarray:
    magnitudes = np.abs(residuals)
    threshold = hp.HUBER_THRESHOLD * magnitudes.mean()
    return np.divide(
        threshold, magnitudes, out=np.ones_like(magnitudes), where=magnitudes > threshold
    )


def fit_autoregression(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Fit a lightly penalized Huber regression by iteratively reweighted least squares.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        Unscaled. NaN counts as 0.
    y : ndarray of shape (n_samples,)

    Returns
    -------
    ndarray of shape (n_features,)
        Coefficients, with no intercept.
    """
    X, weights = np.nan_to_num(X), np.ones(len(X))
    penalty = np.diag(hp.AUTOREGRESSION_PENALTY * (X**2).mean(axis=0) + _MIN_PENALTY)
    for _ in range(hp.AUTOREGRESSION_ITERATIONS):
        coefficients = np.linalg.solve((X.T * weights) @ X + penalty, X.T @ (weights * y))
        weights = compute_huber_weights(y - X @ coefficients)
    return coefficients


def fit_sparse_ridge(
    gram: np.ndarray,
    cross_products: np.ndarray,
    noise_variance: float,
    penalties: np.ndarray,
    groupings: list[np.ndarray],
) -> np.ndarray:
    """Fit a ridge with group-wise automatic relevance determination (MacKay's evidence update).

    Parameters
    ----------
    gram : ndarray of shape (n_features, n_features)
        `X.T @ X`.
    cross_products : ndarray of shape (n_features,)
        `X.T @ y`.
    noise_variance : float
    penalties : ndarray of shape (n_features,)
        Initial values.
    groupings : list of ndarray of shape (n_features,)
        Group labels. The updates alternate between the groupings.

    Returns
    -------
    ndarray of shape (n_features,)
    """
    from scipy.linalg import get_lapack_funcs

    damping = hp.SPARSE_RIDGE_DAMPING
    invert_triangular = get_lapack_funcs("trtri", [gram])
    for groups in groupings * hp.SPARSE_RIDGE_ITERATIONS:
        # The inverse matrix is `root.T @ root`, and only its diagonal is needed.
        root, _ = invert_triangular(factorize_ridge(gram, penalties), lower=True, overwrite_c=True)
        coefficients = root.T @ (root @ cross_products)
        degrees_of_freedom = np.bincount(groups, 1 - penalties * (root**2).sum(axis=0))
        norms = np.bincount(groups, penalties * coefficients**2) / (noise_variance + _MIN_VARIANCE)
        factors = (degrees_of_freedom + damping) / (norms + damping)
        penalties = (penalties * factors[groups]).clip(*hp.SPARSE_RIDGE_PENALTY_BOUNDS)
    return solve_ridge(factorize_ridge(gram, penalties), cross_products)
