"""The score as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from tuyere_ml.scoring.ahp import Judgements
from tuyere_ml.scoring.alarms import WATCHED_PARAMETERS, Signal, Timeline, evaluate_alarms
from tuyere_ml.scoring.baseline import get_day_numbers
from tuyere_ml.scoring.caps import apply_caps
from tuyere_ml.scoring.explain import Explanation, explain_scores
from tuyere_ml.scoring.fitting import MIN_COVERAGE, fit_score
from tuyere_ml.scoring.model import extract_readings


class FurnaceScorer(BaseEstimator):
    """AHP and entropy weights (equations 1-6) and Mahalanobis TOPSIS (equations 7-18).

    `X` is a pandas or polars frame with one row per running hour, in time order, and one column
    per parameter. The constructor's parameters are the keys of `[score]` in plant.toml.

    Attributes
    ----------
    model_ : ScoreModel
    weights_ : dict of str to float
        The combined weight of each index.
    medians_ : dict of str to float
        The reference median of each parameter that has a default alarm.
    feature_names_in_ : array of shape (n_features_in_,)
    """

    def __init__(
        self,
        method: str = "default",
        indexes: Mapping[str, Mapping[str, Any]] | None = None,
        judgements: Judgements | None = None,
        alarms: Mapping[str, Mapping[str, Any]] | None = None,
        min_coverage: float = MIN_COVERAGE,
        baseline: str = "fixed",
    ) -> None:
        self.method = method
        self.indexes = indexes
        self.judgements = judgements
        self.alarms = alarms
        self.min_coverage = min_coverage
        self.baseline = baseline

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the targets, limits, weights and correlations on the reference hours `X`."""
        self.model_ = fit_score(
            X, self.method, self.indexes, self.judgements, self.min_coverage, self.baseline
        )
        self.weights_ = dict(
            zip(self.model_.names, self.model_.get_weights().tolist(), strict=True)
        )
        columns = zip(WATCHED_PARAMETERS, extract_readings(X, WATCHED_PARAMETERS).T, strict=True)
        self.medians_ = {
            name: float(np.nanmedian(x)) for name, x in columns if np.isfinite(x).any()
        }
        self.feature_names_in_ = np.array(list(X.columns), dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the scores, of shape (n_hours,), with NaN where too much is missing.

        With a rolling baseline, `X` must include the history before the hours of interest.
        """
        check_is_fitted(self)
        return self.model_.score(X)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the R2 of the scores against `y`, or without `y` the mean score.

        Hours with no score are ignored.
        """
        scores = self.predict(X)
        if y is None:
            return float(np.nanmean(scores))
        actual = np.asarray(y, dtype=float)
        is_valid = np.isfinite(scores + actual)
        return float(r2_score(actual[is_valid], scores[is_valid]))

    def explain(self, X: Any) -> Explanation:
        """Return the grades, causes and sub-scores, as frames of the same library as `X`.

        Each has `hour_end` beside `row` if `X` has that column or a time index.
        """
        check_is_fitted(self)
        rows, hour_ends = np.arange(len(X)), _get_hour_ends(X)
        explanation = explain_scores(self.model_, self.model_.mark_hours(X), rows)
        explanation = apply_caps(explanation, self._evaluate_alarms(X, hour_ends))
        if hour_ends is not None:
            explanation = Explanation(
                *(frame.select(hour_ends.gather(frame["row"]), pl.all()) for frame in explanation)
            )
        if isinstance(X, pl.DataFrame):
            return explanation
        return Explanation(*(frame.to_pandas() for frame in explanation))

    def _evaluate_alarms(self, X: Any, hour_ends: pl.Series | None) -> pl.DataFrame:
        settings = self.alarms or {}
        names = list(dict.fromkeys([*WATCHED_PARAMETERS, *settings]))
        signals = [
            Signal(name, None, values, fallback_baseline=self.medians_.get(name, np.nan))
            for name, values in zip(names, extract_readings(X, names).T, strict=True)
        ]
        hours = np.arange(len(X))
        if hour_ends is not None and hour_ends.dtype == pl.Datetime:
            hours = hour_ends.dt.epoch("s").to_numpy() // 3600
        timeline = Timeline(hours, get_day_numbers(X), np.ones(len(X), dtype=bool))
        return evaluate_alarms(signals, timeline, settings, use_defaults=self.method != "paper")


def _get_hour_ends(X: Any) -> pl.Series | None:
    if "hour_end" in X.columns:
        return pl.Series("hour_end", X["hour_end"])
    has_time_index = not isinstance(X, pl.DataFrame) and X.index.dtype.kind == "M"
    return pl.Series("hour_end", X.index) if has_time_index else None
