"""The union of Spearman's correlation and MIC above 0.2 (vanadium paper 3.3.3, step 1)."""

from typing import Self

import numpy as np
from scipy.stats import spearmanr
from sklearn.base import BaseEstimator

from tuyere_ml.paper.features.lags import MIN_PAIR_COUNT
from tuyere_ml.paper.features.mic import mic


class CorrelationScreening(BaseEstimator):
    """Scores each column on its non-NaN rows. `support_` masks those above `threshold`."""

    def __init__(self, threshold: float = 0.2) -> None:
        self.threshold = threshold

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.spearman_, self.mic_ = np.array([_score_feature(x, y) for x in X.T]).T
        self.support_ = (np.abs(self.spearman_) > self.threshold) | (self.mic_ > self.threshold)
        return self


def _score_feature(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    known = ~np.isnan(x)
    x, y = x[known], y[known]
    if len(x) < MIN_PAIR_COUNT or np.ptp(x) == 0 or np.ptp(y) == 0:
        return np.nan, np.nan
    return spearmanr(x, y).statistic, mic(x, y)
