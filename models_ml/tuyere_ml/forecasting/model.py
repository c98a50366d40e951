"""The fitted default model. It consists of arrays, and predicts with NumPy alone."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.features import (
    FEATURE_WINDOW,
    Feature,
    SelectedInputs,
    build_features,
    stack_features,
)
from tuyere_ml.forecasting.history import History
from tuyere_ml.forecasting.linear import WinsorizingScaler
from tuyere_ml.forecasting.mark_learner import build_mark_features
from tuyere_ml.forecasting.metrics import summarize_by_horizon
from tuyere_ml.forecasting.prediction_intervals import (
    ConformalCalibrator,
    build_scale_features,
    compute_width_factors,
)
from tuyere_ml.forecasting.probabilities import (
    Limits,
    add_persistence_probabilities,
    compute_cap_probabilities,
    compute_limit_probabilities,
    recalibrate_probabilities,
)
from tuyere_ml.forecasting.residual_correction import (
    CORRECTION_WINDOW_H,
    ObservedChanges,
    compute_corrections,
)
from tuyere_ml.forecasting.stack import BaseLearners, blend_predictions
from tuyere_ml.scoring.grades import GRADES

LOOKBACK = FEATURE_WINDOW + timedelta(hours=CORRECTION_WINDOW_H)
"""No point forecast depends on older data."""
_CORRECTION_DRIVER = "recent errors"


class HorizonModel(NamedTuple):
    learners: BaseLearners | None
    """None if they did not beat persistence, which is then served."""
    weights: np.ndarray
    """The meta-learner's."""
    calibrator: ConformalCalibrator


@dataclass(frozen=True)
class StackedForecastModel:
    target: str
    inputs: SelectedInputs
    features: list[Feature]
    scaler: WinsorizingScaler
    whitening: np.ndarray
    """Shape (n_features, n_components), for the residual correction."""
    horizons: dict[int, HorizonModel]
    bounds: tuple[float, float]
    """The target's possible range, to which forecasts and intervals are clipped."""
    validation: pl.DataFrame
    """Out-of-sample `forecast`, `persistence`, `actual` and `error_scale` by `issued_at` and
    `horizon_h`, and whether the learners are `served` at that horizon."""

    @property
    def served_validation(self) -> pl.DataFrame:
        """`validation`, with persistence as the forecast at the horizons that serve it."""
        forecast = pl.when("served").then("forecast").otherwise("persistence")
        return self.validation.with_columns(forecast=forecast)

    @property
    def skill(self) -> pl.DataFrame:
        return summarize_by_horizon(self.validation, beats_persistence=pl.first("served"))

    @threadpool_limits.wrap(limits=1, user_api="blas")
    def predict(
        self, history: History, start: datetime | None = None, explain: bool = False
    ) -> pl.DataFrame:
        """Forecast every horizon from each hour.

        Parameters
        ----------
        history : History
            It should begin `LOOKBACK` before `start`.
        start : datetime, optional
            The first issue time. By default, the first hour of `history`.
        explain : bool
            Add the list columns `driver` and `effect`: the largest contributions, by input.

        Returns
        -------
        DataFrame of n_horizons * n_hours rows
            `issued_at`, `horizon_h`, `forecast`, `error_scale`, `model`, `low`, `high` and
            `chance_c_or_below`. `forecast` is null where the target's current value is.
        """
        history = history.slice_after(start - LOOKBACK) if start else history
        first_row = history.hours["hour_end"].search_sorted(start) if start else 0
        columns = build_features(history, self.inputs) | build_mark_features(history, self.target)
        X = stack_features(columns, self.features)
        X_scaled = self.scaler.transform(X)
        X_whitened = X_scaled @ self.whitening
        current = history.to_array([self.target])[first_row:, 0]
        scale_features = build_scale_features(history, self.target)[first_row:]
        frames = []
        for horizon, (learners, weights, calibrator) in self.horizons.items():
            change = np.zeros(len(current))
            contributions = np.zeros((len(current), len(self.features) + 1))
            if learners:
                blended = blend_predictions(learners.predict(X, X_scaled), weights)
                observed = ObservedChanges.from_history(history, self.target, horizon)
                correction = compute_corrections(
                    observed, X_whitened, blended, learners.residual_scale, horizon, first_row
                )
                change = blended[first_row:] + correction
                if explain:
                    by_feature = learners.explain(X[first_row:], X_scaled[first_row:], weights)
                    contributions = np.column_stack([by_feature, correction])
            rows = history.hours[first_row:].select(
                issued_at="hour_end",
                horizon_h=pl.lit(horizon, pl.Int32),
                forecast=(current + change).clip(*self.bounds),
                error_scale=calibrator.predict_scale(scale_features),
                model=pl.lit("default" if learners else "persistence"),
                **(self._rank_drivers(contributions) if explain else {}),
            )
            frames.append(self._add_intervals(rows, history, horizon))
        return pl.concat(frames)

    def calibrate(
        self,
        forecasts: pl.DataFrame,
        past_forecasts: pl.DataFrame,
        history: History,
        limits: Limits,
    ) -> pl.DataFrame:
        """Adapt the intervals to their recent coverage, and add the limits' probabilities.

        Parameters
        ----------
        forecasts : DataFrame
            From `replay.select_issued`.
        past_forecasts : DataFrame
            Earlier results of this method, in time order. It may be empty.
        history : History
        limits : Limits

        Returns
        -------
        DataFrame
            `forecasts` by horizon, with `probability_above_max`, `probability_below_min` and the
            columns of `add_persistence_probabilities`.
        """
        outcomes = history.get_settled_outcomes(self.target, hp.OUTCOME_SETTLING_TIME)
        frames = []
        for horizon, (_, _, calibrator) in self.horizons.items():
            rows = forecasts.filter(horizon_h=horizon)
            past = past_forecasts.filter(horizon_h=horizon) if past_forecasts.height else rows[:0]
            factors = compute_width_factors(rows, calibrator.get_bounds(), past, outcomes)
            rows = rows.with_columns(pl.col("error_scale") * pl.Series(factors))
            validation = self.served_validation.filter(horizon_h=horizon)
            for side in limits.sides:
                probabilities = compute_limit_probabilities(
                    rows, calibrator, side, past, outcomes, validation
                )
                rows = rows.with_columns(pl.Series(side.probability_column, probabilities))
            rows = self._add_intervals(rows, history, horizon)
            if self.target == "score":
                is_capped = pl.col("hour_end").is_in(history.capped_hours.implode())
                is_c_or_below = (pl.col("value") <= GRADES["B"]) | is_capped
                chance = recalibrate_probabilities(
                    rows, past, outcomes, "chance_c_or_below", is_c_or_below
                )
                rows = rows.with_columns(chance_c_or_below=chance)
            frames.append(rows)
        return add_persistence_probabilities(pl.concat(frames), history, self.target, limits)

    def _rank_drivers(self, contributions: np.ndarray) -> dict[str, pl.Series]:
        """Sum contributions by source, and return each row's largest as list columns."""
        sources = [*(feature.source for feature in self.features), _CORRECTION_DRIVER]
        names, source_indexes = np.unique(sources, return_inverse=True)
        effects = contributions @ np.eye(len(names))[source_indexes]
        top = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, : hp.DRIVER_COUNT]
        return {
            "driver": pl.Series(names[top].ravel().tolist()).reshape(top.shape).arr.to_list(),
            "effect": pl.Series(np.take_along_axis(effects, top, axis=1)).arr.to_list(),
        }

    def _add_intervals(self, rows: pl.DataFrame, history: History, horizon: int) -> pl.DataFrame:
        """Add `low`, `high` and `chance_c_or_below` to one horizon's forecasts."""
        calibrator = self.horizons[horizon].calibrator
        forecast, scale = rows.select("forecast", "error_scale").to_numpy().T
        low, high = (
            (forecast + bound * scale).clip(*self.bounds) for bound in calibrator.get_bounds()
        )
        chance = np.full(rows.height, np.nan)
        if self.target == "score":
            chance = calibrator.compute_cdf((GRADES["B"] - forecast) / scale)
            issue_rows = history.hours["hour_end"].search_sorted(rows["issued_at"]).to_numpy()
            chance += (1 - chance) * compute_cap_probabilities(history, horizon)[issue_rows]
        return rows.with_columns(low=low, high=high, chance_c_or_below=chance).fill_nan(None)


def extract_drivers(forecasts: pl.DataFrame) -> pl.DataFrame:
    """Unnest the output of `predict(explain=True)` to one row for each non-zero effect.

    The columns are `issued_at`, `horizon_h`, `rank`, `driver` and `effect`.
    """
    rank = pl.int_ranges(1, pl.col("effect").list.len() + 1, dtype=pl.Int32).alias("rank")
    return (
        forecasts.select("issued_at", "horizon_h", rank, "driver", "effect")
        .explode("rank", "driver", "effect")
        .filter(pl.col("effect") != 0)
    )
