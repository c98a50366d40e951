"""Principal components of a sensor group (vanadium paper 3.3.2, status paper 4.2.1)."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler


class BlockPCA(TransformerMixin, BaseEstimator):
    """PCA of the correlation matrix. Keeps the first component and any with an eigenvalue above 1.

    Fitted attributes: `mean_`, `scale_` and `eigenvalues_` of shape (n_sensors,), and `loadings_`
    of shape (n_sensors, n_components). Every column of `X` needs a value that is not NaN.
    """

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        scaler = StandardScaler().fit(X)
        self.mean_, self.scale_ = scaler.mean_, scaler.scale_
        standardized = np.nan_to_num(scaler.transform(X))
        eigenvalues, vectors = np.linalg.eigh(standardized.T @ standardized / len(X))
        self.eigenvalues_ = eigenvalues[::-1].clip(min=0)
        components = vectors[:, ::-1][:, : max(1, (self.eigenvalues_ > 1).sum())]
        # An eigenvector's sign is arbitrary, and differs between linear algebra libraries.
        self.loadings_ = components * np.where(components.sum(axis=0) < 0, -1, 1)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Project `X`. NaN is imputed with the mean, but a row of only NaN gives NaN."""
        components = np.nan_to_num((X - self.mean_) / self.scale_) @ self.loadings_
        return np.where(np.isnan(X).all(axis=1, keepdims=True), np.nan, components)
