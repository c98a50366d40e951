"""The papers' pipeline as one model, for any target and horizon."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import polars as pl
from sklearn import config_context
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

from tuyere_ml.forecasting.history import HORIZONS, UTC_DATETIME, History
from tuyere_ml.paper.features.selection import FeatureSelection, has_enough_labels
from tuyere_ml.paper.status import build_status_stack
from tuyere_ml.paper.vanadium import PaperCatBoost


class PaperForecaster(BaseEstimator):
    """The papers' selection, then their stack for the score or their CatBoost for anything else.

    The papers forecast one hour ahead. Features are selected at that horizon, and each
    horizon gets its own model. A horizon with too few labels has no forecast.
    `report_progress` is called with the fraction of a fit's stages that are done.
    """

    def __init__(
        self,
        target: str,
        keep: Sequence[str] = (),
        drop: Sequence[str] = (),
        horizons: Sequence[int] = HORIZONS,
        report_progress: Callable[[float], None] | None = None,
    ) -> None:
        self.target = target
        self.keep = keep
        self.drop = drop
        self.horizons = horizons
        self.report_progress = report_progress

    def fit(self, history: History) -> Self:
        self.models_: dict[int, BaseEstimator] = {}
        if has_enough_labels(history.get_labels(self.target, 1)):
            # A forest would validate its constant parameters again for every tree.
            with config_context(skip_parameter_validation=True), threadpool_limits(1):
                self._fit_models(history)
        return self

    def _fit_models(self, history: History) -> None:
        self.selection_ = FeatureSelection(self.target, self.keep, self.drop).fit(history)
        for stage, horizon in enumerate(self.horizons, 1):
            if self.report_progress:
                self.report_progress(stage / (len(self.horizons) + 1))
            if has_enough_labels(labels := history.get_labels(self.target, horizon)):
                measured = ~np.isnan(labels)
                model = (
                    build_status_stack()
                    if self.target == "score"
                    else PaperCatBoost(self.selection_.has_v2o5_class_)
                )
                X = self.selection_.transform_with_v2o5_class(history, horizon)
                self.models_[horizon] = model.fit(X[measured], labels[measured])

    def predict(self, history: History) -> pl.DataFrame:
        schema = pl.Schema(
            {"issued_at": UTC_DATETIME, "horizon_h": pl.Int32(), "forecast": pl.Float64()}
        )
        frames = [
            history.hours.select(
                issued_at="hour_end",
                horizon_h=pl.lit(horizon, pl.Int32),
                forecast=model.predict(self.selection_.transform_with_v2o5_class(history, horizon)),
            )
            for horizon, model in self.models_.items()
            if history.hours.height
        ]
        return pl.concat([schema.to_frame(), *frames])
