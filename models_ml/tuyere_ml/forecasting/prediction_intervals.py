"""Normalized conformal prediction intervals, adapted online to their observed coverage."""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.history import History, to_epoch_hours
from tuyere_ml.forecasting.hourly_features import build_volatility_features, compute_ewma

QUANTILE_LEVELS = np.linspace(0, 1, hp.QUANTILE_COUNT)
_MIN_SCALE = 1e-12


def build_scale_features(history: History, target: str) -> np.ndarray:
    """Build non-negative predictors of the error's size, of shape (n_hours, n_scale_features).

    They are the target's volatility, and its distance above and below its long average.
    """
    values = history.to_array([target])
    deviation = values - compute_ewma(history, values, hp.SCALE_HALF_LIFE_H)
    volatility = build_volatility_features(history, values).values()
    return np.hstack([*volatility, deviation.clip(0), -deviation.clip(max=0)])


class ConformalCalibrator(NamedTuple):
    """A linear model of the error scale, and the distribution of errors divided by that scale."""

    fill_values: np.ndarray
    """Imputed for scale features that are NaN, as after a restart."""
    coefficients: np.ndarray
    """The intercept, then one for each scale feature."""
    quantiles: np.ndarray
    """Of the conformity scores (out-of-sample errors over their scale), at `QUANTILE_LEVELS`."""

    @classmethod
    def fit(cls, scale_features: np.ndarray, errors: np.ndarray) -> ConformalCalibrator:
        """Calibrate on out-of-sample errors.

        Parameters
        ----------
        scale_features : ndarray of shape (n_samples, n_scale_features)
        errors : ndarray of shape (n_samples,)
            Actual minus forecast.
        """
        from scipy.optimize import nnls

        fill_values = np.quantile(
            np.nan_to_num(scale_features), hp.SCALE_IMPUTATION_QUANTILE, axis=0
        )
        imputed = np.where(np.isnan(scale_features), fill_values, scale_features)
        design = np.column_stack([np.ones(len(errors)), imputed])
        coefficients = (1 - hp.SCALE_SHRINKAGE) * nnls(design, np.abs(errors))[0]
        coefficients[0] += hp.SCALE_SHRINKAGE * np.abs(errors).mean() + _MIN_SCALE
        conformity_scores = errors / (design @ coefficients)
        quantiles = np.quantile(conformity_scores, QUANTILE_LEVELS, method="weibull")
        return cls(fill_values, coefficients, quantiles)

    def predict_scale(self, scale_features: np.ndarray) -> np.ndarray:
        """Return the expected absolute error, of shape (n_samples,)."""
        imputed = np.where(np.isnan(scale_features), self.fill_values, scale_features)
        return self.coefficients[0] + imputed @ self.coefficients[1:]

    def get_bounds(self) -> tuple[float, float]:
        """Return the interval's offsets from the forecast, in scales. They always enclose 0."""
        levels = [hp.MISCOVERAGE / 2, 1 - hp.MISCOVERAGE / 2]
        low, high = np.interp(levels, QUANTILE_LEVELS, self.quantiles)
        return min(low, 0.0), max(high, 0.0)

    def compute_cdf(self, scaled_errors: np.ndarray) -> np.ndarray:
        """Return the probability of a conformity score at or below each of `scaled_errors`."""
        probabilities = np.interp(scaled_errors, self.quantiles, QUANTILE_LEVELS)
        return probabilities.clip(hp.MIN_PROBABILITY, 1 - hp.MIN_PROBABILITY)


def compute_width_factors(
    forecasts: pl.DataFrame,
    bounds: tuple[float, float],
    past_forecasts: pl.DataFrame,
    outcomes: pl.DataFrame,
) -> np.ndarray:
    """Run adaptive conformal inference on the intervals' width.

    Parameters
    ----------
    forecasts : DataFrame
        One horizon's `issued_at`, `hour_end`, `forecast` and `error_scale`, in time order.
    bounds : tuple of float
        From `ConformalCalibrator.get_bounds`.
    past_forecasts : DataFrame
        That horizon's earlier forecasts in time order, with `low` and `high` as issued.
    outcomes : DataFrame
        From `History.get_settled_outcomes`.

    Returns
    -------
    ndarray of shape (len(forecasts),)
        Each interval's multiplier, from the outcomes that had settled when it was issued.
    """
    low, high = (pl.col("forecast") + bound * pl.col("error_scale") for bound in bounds)
    forecasts = forecasts.with_columns(low=low, high=high)
    rows = join_outcomes(past_forecasts, forecasts, outcomes, "forecast", "low", "high")
    low_offsets, high_offsets, errors = (
        rows.select(pl.col("low", "high", "value") - pl.col("forecast")).to_numpy().T
    )

    def compute_excess_miscoverage(index: slice | int, log_factor: float) -> np.ndarray:
        error = errors[index] / np.exp(log_factor)
        is_covered = (low_offsets[index] <= error) & (error <= high_offsets[index])
        return ~is_covered - hp.MISCOVERAGE

    log_factors = run_calibration_feedback(
        rows,
        past_forecasts.height,
        compute_excess_miscoverage,
        hp.COVERAGE_LEARNING_RATE,
        hp.LOG_WIDTH_FACTOR_BOUNDS,
    )
    return np.exp(log_factors)


def join_outcomes(
    past_forecasts: pl.DataFrame, forecasts: pl.DataFrame, outcomes: pl.DataFrame, *columns: str
) -> pl.DataFrame:
    """Concatenate the times and `columns` of both frames, and add `value` and `settled_at`."""
    frames = [past_forecasts, forecasts] if past_forecasts.height else [forecasts]
    rows = pl.concat(frame.select("issued_at", "hour_end", *columns) for frame in frames)
    return rows.join(outcomes, on="hour_end", how="left", maintain_order="left")


def run_calibration_feedback(
    rows: pl.DataFrame,
    past_count: int,
    compute_error: Callable[[slice | int, float], np.ndarray],
    learning_rate: float,
    bounds: tuple[float, float],
) -> np.ndarray:
    """Adjust each forecast by the sum of the calibration errors that had settled at its issue.

    The errors' weights decay linearly to 0 over `COVERAGE_WINDOW`.

    Parameters
    ----------
    rows : DataFrame
        From `join_outcomes`.
    past_count : int
        The number of leading rows that were already issued, with their adjustment applied.
    compute_error : callable
        Maps an index into `rows` and an adjustment to the calibration error there.
    learning_rate : float
    bounds : tuple of float
        Of an adjustment.

    Returns
    -------
    ndarray of shape (len(rows) - past_count,)
    """
    issued_at, settled_at = to_epoch_hours(rows["issued_at"]), to_epoch_hours(rows["settled_at"])
    window_h = hp.COVERAGE_WINDOW / timedelta(hours=1)
    adjustments, errors = np.zeros((2, rows.height))
    errors[:past_count] = compute_error(slice(past_count), 0.0)
    for row in range(past_count, rows.height):
        now = issued_at[row]
        window = slice(np.searchsorted(issued_at, now - window_h), row)
        weights = (1 - (now - issued_at[window]) / window_h) * (settled_at[window] <= now)
        adjustments[row] = np.clip(learning_rate * weights @ errors[window], *bounds)
        errors[row] = compute_error(row, adjustments[row])
    return adjustments[past_count:]
