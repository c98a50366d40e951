"""The vanadium paper's boosted trees (Tables 5 and 6), and its tuning search (Figure 12)."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd
import polars as pl
from catboost import CatBoostRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import cross_val_score

from tuyere_ml.paper.features.folds import make_time_series_split
from tuyere_ml.paper.status import standardize_model

TABLE_5 = {
    "depth": 6,
    "learning_rate": 0.06,
    "iterations": 150,
    "border_count": 275,
    "l2_leaf_reg": 2,
    "bagging_temperature": 1,
}
TABLE_6 = {
    "max_depth": 9,
    "learning_rate": 0.1,
    "n_estimators": 40,
    "min_child_weight": 2,
    "gamma": 0.1,
    "reg_alpha": 0,
    "reg_lambda": 1,
}
SEARCH_GRID = {
    "depth": (4, 8),
    "learning_rate": (0.03, 0.12),
    "iterations": (75, 300),
    "border_count": (32, 128),
    "l2_leaf_reg": (1, 8),
    "bagging_temperature": (0, 2),
}


class PaperCatBoost(RegressorMixin, BaseEstimator):
    """CatBoost with Table 5's defaults. With `has_category`, the last column is categorical."""

    def __init__(self, has_category: bool = False, settings: Mapping[str, float] = TABLE_5) -> None:
        self.has_category = has_category
        self.settings = settings

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.model_ = CatBoostRegressor(
            **self.settings,
            loss_function="RMSE",
            bootstrap_type="Bayesian",  # the only one that has a bagging temperature
            cat_features=[X.shape[1] - 1] if self.has_category else None,
            allow_const_label=True,
            allow_writing_files=False,
            thread_count=1,
            verbose=False,
        ).fit(self._to_frame(X), y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(self._to_frame(X), thread_count=1)

    def _to_frame(self, X: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(X).astype({X.shape[1] - 1: int} if self.has_category else float)


def build_xgboost() -> BaseEstimator:
    from xgboost import XGBRegressor

    # `gamma` is in the target's unit squared: unscaled, trace vanadium would never be split.
    return standardize_model(XGBRegressor(**TABLE_6, n_jobs=1))


def tune_catboost(
    X: np.ndarray, y: np.ndarray, has_category: bool
) -> tuple[PaperCatBoost, pl.DataFrame]:
    """Run a coordinate search over `SEARCH_GRID` from Table 5, minimising the CV RMSE.

    Returns the best model, unfitted, and each trial's `setting`, `value`, `cv_rmse` and `chosen`.
    """

    def compute_cv_rmse(settings: Mapping[str, float]) -> float:
        model, folds = PaperCatBoost(has_category, settings), make_time_series_split(3)
        scores = cross_val_score(model, X, y, cv=folds, scoring="neg_mean_squared_error")
        return float(np.sqrt(-scores.mean()))

    best, best_rmse, trials = dict(TABLE_5), compute_cv_rmse(TABLE_5), []
    for setting, candidates in SEARCH_GRID.items():
        errors = {best[setting]: best_rmse} | {
            v: compute_cv_rmse(best | {setting: v}) for v in candidates
        }
        best[setting], best_rmse = min(errors.items(), key=lambda trial: trial[1])
        trials += [(setting, float(v), e, v == best[setting]) for v, e in sorted(errors.items())]
    columns = ["setting", "value", "cv_rmse", "chosen"]
    return PaperCatBoost(has_category, best), pl.DataFrame(trials, columns, orient="row")
