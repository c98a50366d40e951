"""The status paper's five learners under AdaBoost (4.1). The paper gives no settings."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostRegressor, ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from tuyere_ml.paper.features.elimination import BreimanForest
from tuyere_ml.paper.stack import TimeSeriesStackingRegressor

MAX_SVR_SAMPLES = 4000


class RecentSVR(SVR):
    """An SVR fitted on the last `MAX_SVR_SAMPLES` rows, since its cost is quadratic."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        return super().fit(X[-MAX_SVR_SAMPLES:], y[-MAX_SVR_SAMPLES:])


def standardize_model(model: BaseEstimator) -> TransformedTargetRegressor:
    """Wrap `model` so that it sees standardised inputs and target."""
    return TransformedTargetRegressor(
        make_pipeline(StandardScaler(), model), transformer=StandardScaler()
    )


def build_status_stack() -> TimeSeriesStackingRegressor:
    learners = {
        "neural_network": standardize_model(
            MLPRegressor(
                learning_rate_init=0.003, max_iter=2000, early_stopping=True, random_state=0
            )
        ),
        "extra_trees": standardize_model(
            ExtraTreesRegressor(60, max_features=0.5, min_samples_leaf=5, random_state=0)
        ),
        "random_forest": standardize_model(BreimanForest(60)),
        "svm": standardize_model(RecentSVR()),
        "gradient_boosting": standardize_model(
            HistGradientBoostingRegressor(max_depth=3, early_stopping=False, random_state=0)
        ),
    }
    # A tree base estimator would quantise the predictions and underperform each learner.
    meta_learner = AdaBoostRegressor(
        LinearRegression(positive=True), learning_rate=0.02, random_state=0
    )
    return TimeSeriesStackingRegressor(learners, meta_learner)
