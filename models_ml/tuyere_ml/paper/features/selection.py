"""The papers' feature pipeline, from a `History` to a design matrix."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer

from tuyere_ml.forecasting.history import History
from tuyere_ml.paper.features.autocorrelation import compute_autocorrelation, select_target_lags
from tuyere_ml.paper.features.blocks import BlockPCA
from tuyere_ml.paper.features.elimination import RecursiveElimination
from tuyere_ml.paper.features.lags import apply_lags, select_best_lags
from tuyere_ml.paper.features.screening import CorrelationScreening
from tuyere_ml.paper.features.v2o5 import classify_v2o5

MIN_LABEL_COUNT = 100


def has_enough_labels(labels: np.ndarray) -> bool:
    """Whether `labels` has `MIN_LABEL_COUNT` measurements, not all equal."""
    measured = labels[~np.isnan(labels)]
    return len(measured) >= MIN_LABEL_COUNT and np.ptp(measured) > 0


class FeatureSelection(BaseEstimator):
    """Block PCA, lags, screening, `keep` and `drop`, and elimination, at horizon 1.

    A candidate feature is one of `names_` at its `lags_`, counted back from the hour forecast.
    `keep` and `drop` are inputs that must and must not be used. With `select` off every input is
    used at its lag, with no PCA: the papers' rows "without feature selection".
    """

    def __init__(
        self, target: str, keep: Sequence[str] = (), drop: Sequence[str] = (), select: bool = True
    ) -> None:
        self.target = target
        self.keep = keep
        self.drop = drop
        self.select = select

    def fit(self, history: History) -> Self:
        labels = history.get_labels(self.target, 1)
        if not has_enough_labels(labels):
            raise ValueError(f"{self.target} needs {MIN_LABEL_COUNT} measured hours, not all equal")
        self._fit_sources(history)
        self.acf_ = compute_autocorrelation(history, self.target)
        target_lags, sources = select_target_lags(self.acf_), self._build_sources(history)
        self.columns_ = np.r_[np.zeros_like(target_lags), 1 : sources.shape[1]]
        self.lags_ = np.r_[target_lags, select_best_lags(history, sources[:, 1:], self.target)]
        names = [self.target, *self.ungrouped_inputs_] + [
            f"{block} PC{component + 1}"
            for block, (_, pca) in self.blocks_.items()
            for component in range(pca.loadings_.shape[1])
        ]
        self.names_ = [names[column] for column in self.columns_]
        self.has_v2o5_class_ = self.target == "hot_metal_v" and "burden_v2o5" in self.names_

        measured = ~np.isnan(labels)
        X, y = self._build_candidates(history, 1)[measured], labels[measured]
        self.imputer_ = SimpleImputer(strategy="median", keep_empty_features=True).fit(X)
        self.selected_ = np.ones(len(self.names_), bool)
        if self.select:
            self._select_features(X, y)
        return self

    def transform(self, history: History, horizon: int) -> np.ndarray:
        """Return the selected features for `horizon`, of shape (n_hours, n_selected)."""
        return self.imputer_.transform(self._build_candidates(history, horizon))[:, self.selected_]

    def transform_with_v2o5_class(self, history: History, horizon: int) -> np.ndarray:
        """As `transform`, with the lagged V2O5 class appended if `has_v2o5_class_`."""
        X = self.transform(history, horizon)
        if not self.has_v2o5_class_:
            return X
        v2o5 = self._build_candidates(history, horizon)[:, self.names_.index("burden_v2o5")]
        return np.column_stack([X, classify_v2o5(v2o5)])

    def _fit_sources(self, history: History) -> None:
        """Partition the non-constant inputs into PCA blocks and ungrouped columns."""
        usable = [
            name
            for name in history.inputs
            if name != self.target
            and name not in self.drop
            and history.hours[name].fill_nan(None).drop_nulls().n_unique() > 1
        ]
        self.blocks_: dict[str, tuple[list[str], BlockPCA]] = {}
        for block, members in sorted(history.groups.items()) if self.select else ():
            if len(sensors := [name for name in usable if name in members]) > 1:
                self.blocks_[block] = sensors, BlockPCA().fit(history.to_array(sensors))
        grouped_inputs = {name for sensors, _ in self.blocks_.values() for name in sensors}
        self.ungrouped_inputs_ = [
            name for name in usable if name not in grouped_inputs or name in self.keep
        ]

    def _build_sources(self, history: History) -> np.ndarray:
        blocks = [pca.transform(history.to_array(names)) for names, pca in self.blocks_.values()]
        return np.hstack([history.to_array([self.target, *self.ungrouped_inputs_]), *blocks])

    def _build_candidates(self, history: History, horizon: int) -> np.ndarray:
        # Target lags are relative to the issue time. Other lags are relative to the forecast
        # hour, and are clipped to the issue time when they are shorter than the horizon.
        offsets = np.where(self.columns_ == 0, self.lags_ - 1, (self.lags_ - horizon).clip(min=0))
        return apply_lags(history, self._build_sources(history)[:, self.columns_], offsets)

    def _select_features(self, X: np.ndarray, y: np.ndarray) -> None:
        self.screening_ = CorrelationScreening().fit(X, y)
        is_required = np.isin(self.names_, self.keep)
        self.screened_ = (self.screening_.support_ | is_required) & ~np.isin(self.names_, self.drop)
        # If no feature passes, select the target's first lag so that `X` is not empty.
        self.screened_[0] |= not self.screened_.any()
        passed = self.imputer_.transform(X)[:, self.screened_]
        self.elimination_ = RecursiveElimination().fit(passed, y, is_required[self.screened_])
        self.selected_ = self.screened_.copy()
        self.selected_[self.screened_] = self.elimination_.support_
