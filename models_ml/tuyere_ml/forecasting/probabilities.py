"""Probabilities that the target passes its limits, and that an alarm caps the grade."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.history import History, to_epoch_hours
from tuyere_ml.forecasting.hourly_features import get_lagged_values
from tuyere_ml.forecasting.prediction_intervals import (
    ConformalCalibrator,
    join_outcomes,
    run_calibration_feedback,
)
from tuyere_ml.forecasting.residual_correction import ObservedChanges
from tuyere_ml.scoring.grades import GRADES

_DECIMALS = 9
"""Sums are rounded to this, so that one that equals a limit does not pass it by rounding error."""
_SHIFT_GRID_SIZE = 31


class LimitSide(NamedTuple):
    """One side of a target's specification, and its columns in the forecasts."""

    limit: float | None
    sign: int
    """1 if values above `limit` are excursions, and -1 if values below it are."""
    limit_column: str
    probability_column: str


class Limits(NamedTuple):
    min: float | None = None
    max: float | None = None

    @property
    def sides(self) -> tuple[LimitSide, LimitSide]:
        return (
            LimitSide(self.max, 1, "max_limit", "probability_above_max"),
            LimitSide(self.min, -1, "min_limit", "probability_below_min"),
        )


def compute_limit_probabilities(
    forecasts: pl.DataFrame,
    calibrator: ConformalCalibrator,
    side: LimitSide,
    past_forecasts: pl.DataFrame,
    outcomes: pl.DataFrame,
    validation: pl.DataFrame,
) -> np.ndarray:
    """Return the probability of an excursion beyond `side.limit`, of shape (len(forecasts),).

    It is the tail of the conformal predictive distribution, with two shifts of its log-odds. The
    first, from this horizon's `validation` rows, corrects what the pooled errors cannot show:
    forecasts near a limit overshoot, and a rounded assay at the limit is no excursion. The second,
    from the recent excess of excursions, follows a tail that has changed since the fit. The other
    parameters are as in `compute_width_factors`.
    """
    if (limit := side.limit) is None or forecasts.is_empty():
        return np.full(forecasts.height, np.nan)

    def compute_tail(rows: pl.DataFrame) -> np.ndarray:
        forecast, scale = rows.select("forecast", "error_scale").to_numpy().T
        below = calibrator.compute_cdf((limit - forecast) / scale)
        return 1 - below if side.sign > 0 else below

    probabilities = compute_tail(forecasts)
    if "error_scale" in validation:  # A stored model of release 0.1.0 lacks it.
        excesses = side.sign * (validation["actual"].to_numpy() - limit).round(_DECIMALS)
        shift = _fit_log_odds_shift(compute_tail(validation), int((excesses > 0).sum()))
        probabilities = _shift_log_odds(probabilities, shift)
    forecasts = forecasts.with_columns(pl.Series(side.probability_column, probabilities))
    # Earlier probabilities are evidence only if they were for the same limit.
    if side.limit_column in past_forecasts:
        past_forecasts = past_forecasts.filter(pl.col(side.limit_column) == side.limit)
    else:
        past_forecasts = past_forecasts.clear()
    is_excursion = side.sign * (pl.col("value") - side.limit) > 0
    return recalibrate_probabilities(
        forecasts, past_forecasts, outcomes, side.probability_column, is_excursion
    )


def _shift_log_odds(probabilities: np.ndarray, shift: np.ndarray | float) -> np.ndarray:
    odds = probabilities / (1 - probabilities) * np.exp(shift)
    return np.clip(odds / (1 + odds), hp.MIN_PROBABILITY, 1 - hp.MIN_PROBABILITY)


def _fit_log_odds_shift(probabilities: np.ndarray, event_count: int) -> float:
    """Fit the penalized intercept of a logistic regression with `probabilities` as its offset."""
    shifts = np.linspace(*hp.LOG_ODDS_SHIFT_BOUNDS, _SHIFT_GRID_SIZE)
    expected_counts = _shift_log_odds(probabilities[:, None], shifts).sum(axis=0)
    gradients = expected_counts - event_count + hp.VALIDATION_SHIFT_PENALTY * shifts
    return float(np.interp(0, gradients, shifts))


def recalibrate_probabilities(
    forecasts: pl.DataFrame,
    past_forecasts: pl.DataFrame,
    outcomes: pl.DataFrame,
    column: str,
    event: pl.Expr,
) -> np.ndarray:
    """Return `forecasts[column]`, with its log-odds shifted by the recent excess of events.

    `event` is a condition on an outcome's `hour_end` and `value`. The frames are as in
    `compute_width_factors`.
    """
    rows = join_outcomes(past_forecasts, forecasts, outcomes, column)
    probabilities = rows[column].to_numpy()
    is_event = rows.select(event.fill_null(False)).to_series().to_numpy()

    shifts = run_calibration_feedback(
        rows,
        past_forecasts.height,
        lambda index, shift: is_event[index] - _shift_log_odds(probabilities[index], shift),
        hp.PROBABILITY_LEARNING_RATE,
        hp.LOG_ODDS_SHIFT_BOUNDS,
    )
    return _shift_log_odds(probabilities[past_forecasts.height :], shifts)


def add_persistence_probabilities(
    forecasts: pl.DataFrame, history: History, target: str, limits: Limits
) -> pl.DataFrame:
    """Add the limits, and the benchmark for the model's probabilities of passing them.

    The benchmark is the current value plus each of persistence's errors that were known at the
    issue time, from the last `RECENT_WINDOW_H` hours.

    Parameters
    ----------
    forecasts : DataFrame
        With `issued_at`, `horizon_h` and `persistence`.
    history : History
    target : str
    limits : Limits

    Returns
    -------
    DataFrame
        `forecasts` with `max_limit`, `min_limit`, `persistence_probability_above_max` and
        `persistence_probability_below_min`. They are null on a side with no limit.
    """
    issued_at, current = to_epoch_hours(forecasts["issued_at"]), forecasts["persistence"].to_numpy()
    signs, thresholds = np.array([(side.sign, side.limit) for side in limits.sides], float).T
    probabilities = np.full((forecasts.height, len(signs)), np.nan)
    for horizon in forecasts["horizon_h"].unique() if limits != Limits() else ():
        observed = ObservedChanges.from_history(history, target, horizon)
        for row in np.flatnonzero(forecasts["horizon_h"] == horizon):
            now = issued_at[row]
            window = slice(*np.searchsorted(observed.issued_at, [now - hp.RECENT_WINDOW_H, now]))
            changes = observed.change[window][observed.known_at[window] <= now]
            values = (current[row] + changes[~np.isnan(changes), None]).round(_DECIMALS)
            if len(values):
                probabilities[row] = (signs * (values - thresholds) > 0).mean(axis=0)
    probabilities[:, np.isnan(thresholds)] = np.nan
    for side, column in zip(limits.sides, probabilities.T, strict=True):
        forecasts = forecasts.with_columns(
            pl.lit(side.limit, pl.Float64).alias(side.limit_column),
            pl.Series(f"persistence_{side.probability_column}", column, nan_to_null=True),
        )
    return forecasts


def compute_cap_probabilities(history: History, horizon: int) -> np.ndarray:
    """Return the probability that an alarm caps a grade of B or better, `horizon` hours ahead.

    It is the transition rate, over the last `RECENT_WINDOW_H` hours, from the current state: no
    cap, a new cap, or one that has lasted `SUSTAINED_CAP_H` hours. The shape is (n_hours,).
    """
    is_capped = history.hours["hour_end"].is_in(history.capped_hours.implode()).to_numpy()
    indicator = is_capped[:, None].astype(float)
    lags = [get_lagged_values(history, indicator, lag) for lag in range(1, hp.SUSTAINED_CAP_H)]
    states = is_capped * (1 + (np.hstack(lags) == 1).all(axis=1))

    # Each transition is recorded in the row of its outcome, which is when it becomes known.
    origins = history.get_shifted_rows(-horizon)
    is_counted = (origins >= 0) & (history.to_array(["score"])[:, 0] > GRADES["B"])
    hour_ends = to_epoch_hours(history.hours["hour_end"])
    first_rows = np.searchsorted(hour_ends, hour_ends - hp.RECENT_WINDOW_H)
    probabilities = np.zeros(len(states))
    for state, (hourly_survival, prior_count) in enumerate(hp.CAP_PRIORS):
        is_trial = is_counted & (states[origins] == state)
        totals = np.cumulative_sum(
            np.array([is_trial, is_trial & is_capped]), axis=1, include_initial=True
        )
        trial_count, capped_count = totals[:, 1:] - totals[:, first_rows]
        rates = (capped_count + prior_count * hourly_survival**horizon) / (
            trial_count + prior_count
        )
        probabilities[states == state] = rates[states == state]
    return probabilities
