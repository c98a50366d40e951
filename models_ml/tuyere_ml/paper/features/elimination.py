"""Random-forest recursive feature elimination (vanadium paper 3.3.3, step 3)."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score

from tuyere_ml.paper.features.folds import make_time_series_split

MAX_TREE_SAMPLES = 2000
MIN_SPLIT_FEATURES = 8
"""Lower bound on `max_features`: a third of few columns often omits the informative one."""


class BreimanForest(RegressorMixin, BaseEstimator):
    """A random forest with Breiman's settings for regression, and `MAX_TREE_SAMPLES`."""

    def __init__(self, tree_count: int) -> None:
        self.tree_count = tree_count

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        rows = min(len(y), MAX_TREE_SAMPLES)
        max_features = max(X.shape[1] // 3, min(X.shape[1], MIN_SPLIT_FEATURES))
        self.forest_ = RandomForestRegressor(
            self.tree_count,
            max_features=max_features,
            min_samples_leaf=5,
            max_samples=rows,
            random_state=0,
        ).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.forest_.predict(X)


class RecursiveElimination(BaseEstimator):
    """Drops the least important fifth of the columns each round, and stops where R2 peaks.

    Elimination runs separately in each time-series fold, so `scores_` (R2 for each of
    `feature_counts_`) is out of sample. `support_` is the mask of the selected columns.
    """

    def __init__(self, fold_count: int = 3, tree_count: int = 30) -> None:
        self.fold_count = fold_count
        self.tree_count = tree_count

    def fit(self, X: np.ndarray, y: np.ndarray, keep: np.ndarray) -> Self:
        """Fit on `X` (n_samples, n_features). `keep` masks columns that are never dropped."""
        min_count = max(1, int(keep.sum()))
        self.feature_counts_ = [X.shape[1]]
        while self.feature_counts_[-1] > min_count:
            self.feature_counts_.append(
                max(min_count, self.feature_counts_[-1] - max(1, self.feature_counts_[-1] // 5))
            )
        y = (y - y.mean()) / (y.std() or 1)
        folds = list(make_time_series_split(self.fold_count).split(X))
        forecasts = np.hstack(
            [
                [
                    model.predict(X[test][:, remaining])
                    for remaining, model in self._iter_rounds(X, y, keep, train)
                ]
                for train, test in folds
            ]
        )
        actual = np.concatenate([y[test] for _, test in folds])
        self.scores_ = np.array([r2_score(actual, forecast) for forecast in forecasts])
        best_count = self.feature_counts_[self.scores_.argmax()]
        rounds = self._iter_rounds(X, y, keep, np.arange(len(y)))
        selected = next(remaining for remaining, _ in rounds if len(remaining) == best_count)
        self.support_ = np.isin(np.arange(X.shape[1]), selected)
        return self

    def _iter_rounds(
        self, X: np.ndarray, y: np.ndarray, keep: np.ndarray, rows: np.ndarray
    ) -> Iterator[tuple[np.ndarray, RandomForestRegressor]]:
        ranked = np.arange(X.shape[1])
        for size in self.feature_counts_:
            remaining = np.sort(ranked[:size])
            model = BreimanForest(self.tree_count).fit(X[np.ix_(rows, remaining)], y[rows]).forest_
            yield remaining, model
            ranked = remaining[
                np.argsort(-(model.feature_importances_ + keep[remaining]), kind="stable")
            ]
