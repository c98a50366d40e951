"""Stacking (status paper 4.1, Figure 7), on forward-only folds."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone

from tuyere_ml.paper.features.folds import make_time_series_split


class TimeSeriesStackingRegressor(RegressorMixin, BaseEstimator):
    """Fits `meta_learner` on the time-series out-of-fold predictions of `learners`.

    scikit-learn's StackingRegressor needs a prediction for every row, so its folds train on
    later rows. Rows must be in time order.
    """

    def __init__(
        self,
        learners: Mapping[str, BaseEstimator],
        meta_learner: BaseEstimator,
        fold_count: int = 5,
    ) -> None:
        self.learners = learners
        self.meta_learner = meta_learner
        self.fold_count = fold_count

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        forecasts, actual = [], []
        for train, test in make_time_series_split(self.fold_count).split(X):
            forecasts.append(_stack_predictions(self._fit_learners(X[train], y[train]), X[test]))
            actual.append(y[test])
        self.meta_learner_ = clone(self.meta_learner).fit(
            np.vstack(forecasts), np.concatenate(actual)
        )
        self.learners_ = self._fit_learners(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.meta_learner_.predict(_stack_predictions(self.learners_, X))

    def _fit_learners(self, X: np.ndarray, y: np.ndarray) -> dict[str, BaseEstimator]:
        return {name: clone(learner).fit(X, y) for name, learner in self.learners.items()}


def _stack_predictions(learners: Mapping[str, BaseEstimator], X: np.ndarray) -> np.ndarray:
    return np.column_stack([learner.predict(X) for learner in learners.values()])
