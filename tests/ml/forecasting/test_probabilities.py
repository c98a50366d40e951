"""Probabilities of passing a limit, and of an alarm's grade cap."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from tests.ml.paper.factories import make_history
from tests.support.factories import SI, join_actual, to_timestamp
from tuyere_ml.forecasting.prediction_intervals import ConformalCalibrator
from tuyere_ml.forecasting.probabilities import (
    Limits,
    add_persistence_probabilities,
    compute_cap_probabilities,
    compute_limit_probabilities,
)
from tuyere_ml.forecasting.replay import PersistenceForecaster, select_issued

LIMITS = Limits(0.43, 0.57)


def calibrate_holdout(model, history, limits=LIMITS):
    rows = select_issued(model.predict(history), history, SI, to_timestamp(900))
    return join_actual(model.calibrate(rows, pl.DataFrame(), history, limits), history)


@pytest.mark.parametrize("side", LIMITS.sides)
def test_probabilities_are_calibrated_and_beat_persistence(model, history, side):
    rows = calibrate_holdout(model, history).filter(horizon_h=2)
    is_excursion = (side.sign * (rows["actual"] - side.limit) > 0).cast(float)
    brier, persistence_brier = (
        ((rows[prefix + side.probability_column] - is_excursion) ** 2).mean()
        for prefix in ("", "persistence_")
    )
    assert is_excursion.sum() > 40
    assert rows[side.probability_column].mean() == pytest.approx(is_excursion.mean(), rel=0.15)
    assert brier < 0.7 * persistence_brier


def test_side_without_limit_has_no_probability(model, history):
    rows = calibrate_holdout(model, history, Limits(max=0.57))
    assert rows["probability_above_max"].is_between(0, 1).all()
    for column in ("probability_below_min", "persistence_probability_below_min", "min_limit"):
        assert rows[column].is_null().all()


def test_feedback_corrects_miscalibrated_tail(model, history):
    horizon_model = model.horizons[1]
    quantiles = horizon_model.calibrator.quantiles.copy()
    quantiles[-45:-10] = np.linspace(quantiles[-45], 3 * quantiles[-10], 35)
    quantiles[-10:] = quantiles[-11]
    calibrator = horizon_model.calibrator._replace(quantiles=quantiles)
    biased = replace(model, horizons={1: horizon_model._replace(calibrator=calibrator)})
    rows = calibrate_holdout(biased, history)[200:]
    unadjusted = 1 - calibrator.compute_cdf((0.57 - rows["forecast"]) / rows["error_scale"])
    observed_rate = (rows["actual"] > 0.57).mean()
    bias = rows["probability_above_max"].mean() - observed_rate
    assert abs(bias) < 0.5 * (unadjusted.mean() - observed_rate)


def test_calibrator_follows_skew_and_volatility():
    rng = np.random.default_rng(0)
    volatility = rng.uniform(1, 4, (4000, 1))
    calibrator = ConformalCalibrator.fit(
        volatility, volatility[:, 0] * (rng.exponential(size=4000) - 1)
    )
    calm, volatile = calibrator.predict_scale(np.array([[1.0], [4.0]]))
    assert calibrator.compute_cdf(-4 / volatile) < 0.05
    assert 1 - calibrator.compute_cdf(4 / volatile) == pytest.approx(np.exp(-2), abs=0.02)
    assert 1 - calibrator.compute_cdf(4 / calm) < 0.03


def test_persistence_probability_uses_only_known_errors():
    history = make_history({SI: [0.4, 0.5, 0.5, 0.6, 0.1]}, SI)
    forecasts = PersistenceForecaster(SI, [1]).predict(history)
    rows = select_issued(forecasts, history, SI, to_timestamp(0))
    rows = add_persistence_probabilities(rows, history, SI, Limits(0.1, 0.6))
    assert rows["persistence_probability_above_max"].to_list() == [None, 0, 0, 2 / 3, 0]
    assert rows["persistence_probability_below_min"].to_list() == [None, 0, 0, 0, 0.25]


@pytest.mark.parametrize(("duration_h", "low", "high"), [(1, 0.05, 0.25), (12, 0.85, 1)])
def test_cap_probability_learns_how_long_alarms_last(duration_h, low, high):
    history = make_history({"score": np.full(600, 0.9)}, "score")
    is_capped = np.arange(600) % 24 < duration_h
    history = replace(history, capped_hours=history.hours["hour_end"].filter(is_capped))
    probabilities = compute_cap_probabilities(history, 1)
    assert low < probabilities[576] < high
    assert 0.02 < probabilities[595] < 0.1
    earlier = compute_cap_probabilities(history.slice_until(to_timestamp(576)), 1)
    np.testing.assert_array_equal(earlier, probabilities[:577])


def test_validation_shift_allows_for_assays_rounded_to_limit():
    errors = np.random.default_rng(0).normal(0, 0.1, 4000)
    calibrator = ConformalCalibrator.fit(np.zeros((4000, 1)), errors)
    validation = pl.DataFrame({"actual": (0.5 + errors).round(1)}).with_columns(
        forecast=0.5, error_scale=calibrator.coefficients[0]
    )
    forecasts = validation[:1].with_columns(issued_at=to_timestamp(0), hour_end=to_timestamp(1))
    outcomes = make_history({SI: [0.5]}, SI).get_settled_outcomes(SI, timedelta(0))
    side = Limits(max=0.6).sides[0]
    [shifted], [unshifted] = (
        compute_limit_probabilities(forecasts, calibrator, side, pl.DataFrame(), outcomes, rows)
        for rows in (validation, validation.drop("error_scale"))
    )
    assert unshifted == pytest.approx(0.159, abs=0.01)  # P(error > 0.1)
    assert shifted == pytest.approx(0.067, abs=0.01)  # P(error > 0.15)
