"""The base learners of one horizon, and the meta-learner that weights them.

All predict the target's change from its current value. A robust autoregression is fitted first,
then a dense ridge, a sparse ridge and CatBoost on its residuals. The score also has the mark
learner.

`X` is the feature matrix, of shape (n_samples, n_features), and `X_scaled` is `X` transformed by
`WinsorizingScaler`. The first feature is always one of the target's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.features import Feature
from tuyere_ml.forecasting.linear import (
    compute_huber_weights,
    factorize_ridge,
    fit_autoregression,
    fit_sparse_ridge,
    solve_ridge,
)
from tuyere_ml.forecasting.mark_learner import MarkLearner
from tuyere_ml.forecasting.trees import ObliviousTrees, fit_catboost

LEARNER_COUNT = len(hp.PRIOR_WEIGHTS)
"""The number of learners that the meta-learner weights."""
_MIN_RESIDUAL_SCALE = 1e-12


class BaseLearners(NamedTuple):
    autoregression: np.ndarray
    """Shape (n_features,). It takes unscaled features, so it extrapolates to any size of jump."""
    ridges: np.ndarray
    """Shape (2, n_features): the dense and the sparse ridge's coefficients of `X_scaled`."""
    intercept: np.ndarray
    residual_scale: float
    """The autoregression's mean absolute residual."""
    trees: ObliviousTrees
    mark_learner: MarkLearner | None = None

    def predict(self, X: np.ndarray, X_scaled: np.ndarray) -> np.ndarray:
        """Return the autoregression's prediction, then each learner's prediction of its residual.

        The shape is (n_samples, 1 + LEARNER_COUNT). `blend_predictions` combines the columns.
        """
        used = np.flatnonzero(self.autoregression)
        base = np.nan_to_num(X[:, used]) @ self.autoregression[used] + self.intercept
        marks = self.mark_learner.predict(X, X_scaled) - base if self.mark_learner else 0 * base
        ridges = X_scaled @ self.ridges.T
        return np.column_stack([base, ridges, self.trees.predict(X_scaled), marks])

    def explain(self, X: np.ndarray, X_scaled: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return contributions with the shape of `X`. Each row sums to its blended prediction.

        `weights` are the meta-learner's. The intercept is attributed to the first feature.
        """
        *ridge_weights, tree_weight, mark_weight = weights
        base = np.nan_to_num(X) * self.autoregression
        base[:, 0] += self.intercept
        contributions = base + X_scaled * (ridge_weights @ self.ridges)
        contributions += tree_weight * self.trees.explain(X_scaled)
        if self.mark_learner:
            contributions += mark_weight * (self.mark_learner.explain(X, X_scaled) - base)
        return contributions


def blend_predictions(predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Combine the columns of `BaseLearners.predict`. The autoregression's weight is always 1."""
    return predictions @ np.append(1, weights)


def is_autoregressive(feature: Feature, target: str) -> bool:
    return feature.source == target and (feature.family == "trend" or feature.kind == "last")


def fit_base_learners(
    features: Sequence[Feature],
    X: np.ndarray,
    X_scaled: np.ndarray,
    y: np.ndarray,
    sample_weight: np.ndarray,
    horizon: int,
    is_validation: bool,
) -> BaseLearners:
    """Fit the autoregression, then the ridges and CatBoost on its residuals.

    Parameters
    ----------
    features : sequence of Feature
        The columns of `X`.
    X, X_scaled : ndarray of shape (n_samples, n_features)
        In time order.
    y : ndarray of shape (n_samples,)
        The target's change over `horizon`.
    sample_weight : ndarray of shape (n_samples,)
    horizon : int
        In hours.
    is_validation : bool
        As in `fit_catboost`.

    Returns
    -------
    BaseLearners
    """
    target = features[0].source
    in_autoregression = np.array([is_autoregressive(feature, target) for feature in features])
    autoregression = np.zeros(len(features))
    X_autoregressive = np.nan_to_num(X[:, in_autoregression])
    autoregression[in_autoregression] = fit_autoregression(X_autoregressive, y)
    residuals = y - X_autoregressive @ autoregression[in_autoregression]
    sample_weight = sample_weight / sample_weight.mean()
    robust_weight = sample_weight * compute_huber_weights(residuals)
    intercept = np.average(residuals, weights=robust_weight)
    residuals = residuals - intercept

    shared_columns = np.flatnonzero([feature.is_shared for feature in features])
    shared_features = [features[column] for column in shared_columns.tolist()]
    X_shared = X_scaled[:, shared_columns]
    ridges = np.zeros((2, len(features)))
    ridges[:, shared_columns], importance = _fit_ridges(
        shared_features, X_shared, residuals, robust_weight, horizon
    )

    importance[[f.source == target and f.family != "tap" for f in shared_features]] = np.inf
    columns = shared_columns[np.argsort(-importance, kind="stable")[: hp.TREE_FEATURE_COUNT]]
    limit = hp.TREE_LABEL_CLIP * residuals.std()
    labels = residuals.clip(-limit, limit)
    trees = fit_catboost(X_scaled, labels, sample_weight, columns, is_validation)
    residual_scale = np.abs(residuals).mean() + _MIN_RESIDUAL_SCALE
    return BaseLearners(autoregression, ridges, np.array(intercept), residual_scale, trees)


def fit_meta_learner(
    predictions: np.ndarray, y: np.ndarray, horizon: int, has_marks: bool
) -> np.ndarray:
    """Fit the learners' weights by robust non-negative least squares, shrunk towards a prior.

    Parameters
    ----------
    predictions : ndarray of shape (n_samples, 1 + LEARNER_COUNT)
        Out of sample. With no rows the prior is returned.
    y : ndarray of shape (n_samples,)
    horizon : int
        In hours.
    has_marks : bool
        Whether the mark learner is among the learners.

    Returns
    -------
    ndarray of shape (LEARNER_COUNT,)
    """
    from scipy.optimize import nnls

    prior = _get_prior_weights(horizon, has_marks)
    if not len(y):
        return prior
    residuals = y - predictions[:, 0]
    row_scale = np.sqrt(compute_huber_weights(residuals))
    noise = np.sqrt(horizon * np.mean((row_scale * residuals) ** 2))
    prior_scale = noise / hp.PRIOR_STANDARD_DEVIATION
    design = np.vstack([predictions[:, 1:] * row_scale[:, None], prior_scale * np.eye(len(prior))])
    return nnls(design, np.concatenate([residuals * row_scale, prior_scale * prior]))[0]


def _get_prior_weights(horizon: int, has_marks: bool) -> np.ndarray:
    weights = hp.PRIOR_WEIGHTS_WITH_MARKS if has_marks else hp.PRIOR_WEIGHTS
    return np.array(weights) / horizon**hp.PRIOR_HORIZON_EXPONENT


def _fit_ridges(
    features: Sequence[Feature],
    X_scaled: np.ndarray,
    y: np.ndarray,
    sample_weight: np.ndarray,
    horizon: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the dense and sparse coefficients as two rows, and each feature's importance."""
    target = features[0].source
    X_weighted = X_scaled * np.sqrt(sample_weight, dtype=X_scaled.dtype)[:, None]
    gram = X_weighted.T @ X_weighted
    cross_products = X_scaled.T @ (sample_weight * y).astype(X_scaled.dtype)
    penalties = np.array(
        [
            hp.TARGET_FEATURE_PENALTY if source == target else hp.FAMILY_PENALTIES[family]
            for source, family, _ in features
        ],
        float,
    )
    factors = [1 if f.source == target else hp.DENSE_RIDGE_PENALTY_FACTOR for f in features]
    dense = solve_ridge(factorize_ridge(gram, penalties * factors), cross_products)

    noise_variance = np.average((y - X_scaled @ dense) ** 2, weights=sample_weight)
    groupings = [
        np.unique([f"{f.family} {f.source}" for f in features], return_inverse=True)[1],
        np.unique([f"{f.family} {f.kind}" for f in features], return_inverse=True)[1],
    ]
    # Labels of consecutive rows overlap, so the effective sample size is divided by `horizon`.
    sparse = fit_sparse_ridge(
        gram / horizon, cross_products / horizon, noise_variance, penalties, groupings
    )
    covariances = np.abs(cross_products) / len(y)
    importance = np.abs(dense) + np.abs(sparse) + hp.TREE_COVARIANCE_WEIGHT * covariances
    return np.array([dense, sparse]), importance
