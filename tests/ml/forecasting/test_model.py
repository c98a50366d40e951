"""One fitted version of the default model, evaluated out of sample."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from catboost import CatBoostRegressor
from polars.testing import assert_frame_equal

from tests.ml.paper.factories import make_history
from tests.support.factories import (
    SI,
    compute_coverage,
    compute_rmse_ratio,
    join_actual,
    make_score_history,
    make_silicon_history,
    replace_columns,
    to_timestamp,
)
from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.features import UnknownFeatureError, build_features, stack_features
from tuyere_ml.forecasting.mark_learner import build_mark_features
from tuyere_ml.forecasting.model import LOOKBACK, extract_drivers
from tuyere_ml.forecasting.probabilities import Limits
from tuyere_ml.forecasting.replay import select_issued
from tuyere_ml.forecasting.stack import blend_predictions
from tuyere_ml.forecasting.training import InsufficientDataError, train_model
from tuyere_ml.forecasting.trees import fit_catboost


def forecast_holdout(model, history, start=900):
    return join_actual(
        select_issued(model.predict(history), history, model.target, to_timestamp(start)), history
    )


def remove_outcomes(history):
    """Disables the residual correction."""
    return replace(history, outcomes=history.outcomes.clear())


@pytest.fixture(scope="module")
def score(fast_catboost):
    history = make_score_history()
    return history, train_model(history.slice_until(to_timestamp(1000)), "score")


@pytest.mark.parametrize("horizon", [1, 2, 3, 4])
def test_model_beats_persistence_with_nominal_coverage(model, history, horizon):
    rows = forecast_holdout(model, history).filter(horizon_h=horizon)
    assert set(rows["model"]) == {"default"}
    assert compute_rmse_ratio(rows) < 0.75
    assert 0.85 < compute_coverage(rows) < 0.95
    assert (rows["low"] <= rows["forecast"]).all() and (rows["forecast"] <= rows["high"]).all()


def test_drivers_rank_causal_input_first_and_sum_to_change(model, history):
    drivers = extract_drivers(model.predict(history, explain=True))
    sizes = dict(drivers.group_by("driver").agg(pl.col("effect").abs().mean()).rows())
    assert sizes["coal"] > 5 * sizes["idle"]
    sums = drivers.group_by("issued_at", "horizon_h").agg(pl.sum("effect"))
    rows = forecast_holdout(model, history).join(sums, on=("issued_at", "horizon_h"))
    np.testing.assert_allclose(rows["effect"], rows["forecast"] - rows["persistence"], atol=1e-9)


def test_forecast_is_robust_to_level_shift(model, history):
    higher = pl.col("value") + 0.25
    shifted = replace(
        replace_columns(history, **{SI: pl.col(SI) + 0.25}, coal=pl.col("coal") + 30),
        assays=history.assays.with_columns(higher),
        outcomes=history.outcomes.with_columns(higher),
    )
    assert compute_rmse_ratio(forecast_holdout(model, shifted)) < 1.15 * compute_rmse_ratio(
        forecast_holdout(model, history)
    )


@pytest.mark.parametrize("removed", ["column", "values", "assays"])
def test_missing_input_degrades_at_most_to_persistence(model, history, removed):
    degraded = {
        "column": replace(history, hours=history.hours.drop("coal")),
        "values": replace_columns(history, coal=pl.lit(None, pl.Float64)),
        "assays": replace(history, assays=history.assays.clear()),
    }[removed]
    rows = forecast_holdout(model, degraded)
    assert rows.height == forecast_holdout(model, history).height
    assert compute_rmse_ratio(forecast_holdout(model, history)) < compute_rmse_ratio(rows) < 1.02


def test_input_outlier_keeps_forecast_in_range(model, history):
    outlier = pl.when(pl.col("hour_end") == to_timestamp(950)).then(1e9).otherwise("coal")
    rows = forecast_holdout(model, replace_columns(history, coal=outlier))
    assert rows["forecast"].is_between(0, 1).all()


def test_features_do_not_cross_stoppage(model, history):
    before = pl.col("hour_end") < to_timestamp(1000)
    other = replace(
        replace_columns(history, coal=pl.when(before).then(0.0).otherwise("coal")),
        assays=history.assays.filter(pl.col("sampled_at") > to_timestamp(1000)),
    )
    actual, expected = (build_features(hours, model.inputs) for hours in (other, history))
    restarted = history.hours["hour_end"].search_sorted(to_timestamp(1006))
    for feature, values in actual.items():
        np.testing.assert_array_equal(values[restarted:], expected[feature][restarted:])
    assert forecast_holdout(model, history, 1006)["issued_at"][0] == to_timestamp(1006)


def test_forecast_depends_only_on_lookback_window(model, history, score):
    for fitted, full_history in ((model, history), score[::-1]):
        recent = full_history.slice_after(to_timestamp(1500) - LOOKBACK)
        assert_frame_equal(
            forecast_holdout(fitted, recent, 1500),
            forecast_holdout(fitted, full_history, 1500),
            abs_tol=1e-9,
        )


def test_residual_correction_adapts_to_concept_drift(model):
    history = make_silicon_history(coal_effect=np.where(np.arange(1700) < 900, 1, 0))
    fixed = select_issued(model.predict(remove_outcomes(history)), history, SI, to_timestamp(1100))
    assert compute_rmse_ratio(forecast_holdout(model, history, 1100)) < 0.75 * compute_rmse_ratio(
        join_actual(fixed, history)
    )


def test_outcome_outlier_barely_moves_correction(model, history):
    typo = pl.when(pl.col("hour_end") == to_timestamp(950)).then(50.0).otherwise("value")
    corrupted = replace(history, outcomes=history.outcomes.with_columns(value=typo))
    shifted = (
        forecast_holdout(model, corrupted)["forecast"]
        - forecast_holdout(model, history)["forecast"]
    )
    assert 0 < shifted.abs().max() < 0.02


def test_standing_alarm_raises_chance_of_grade_c(score):
    history, model = score
    capped = replace(history, capped_hours=history.hours["hour_end"][-30:])
    chances = [
        model.predict(variant, history.hours["hour_end"][-1])["chance_c_or_below"]
        for variant in (history, capped)
    ]
    assert (chances[0] < 0.6).all() and (chances[1] > 0.9).all()


def test_mark_learner_lowers_score_rmse(score):
    history, model = score
    without_marks = replace(history, score_model=None)
    baseline = forecast_holdout(
        train_model(without_marks.slice_until(to_timestamp(1000)), "score", [1]),
        without_marks,
        1000,
    )
    rows = forecast_holdout(model, history, 1000).filter(horizon_h=1)
    assert compute_rmse_ratio(rows) < compute_rmse_ratio(baseline) < 1
    assert rows["low"].min() >= 0 and rows["high"].max() <= 1


def test_score_drivers_sum_to_blended_prediction(score, monkeypatch):
    history, model = score
    monkeypatch.setattr(hp, "DRIVER_COUNT", 99)
    learners, weights, _ = model.horizons[1]
    columns = build_features(history, model.inputs) | build_mark_features(history, "score")
    X = stack_features(columns, model.features)
    expected = blend_predictions(learners.predict(X, model.scaler.transform(X)), weights)
    effects = model.predict(remove_outcomes(history), explain=True).filter(horizon_h=1)["effect"]
    np.testing.assert_allclose(effects.list.sum(), expected, atol=1e-9)


def test_chance_of_grade_c_is_calibrated(model, history):
    # Low scores come in episodes, so a shorter holdout has too few to estimate their rate.
    score_history = make_score_history(12_000)
    score_model = train_model(score_history.slice_until(to_timestamp(1000)), "score", [2])
    rows = forecast_holdout(score_model, score_history, 1000)
    rows = score_model.calibrate(rows, pl.DataFrame(), score_history, Limits())
    chance, is_c_or_below = rows["chance_c_or_below"], rows["actual"] <= 0.6
    assert is_c_or_below.sum() > 80
    assert chance.mean() == pytest.approx(is_c_or_below.mean(), abs=0.005)
    assert chance.filter(is_c_or_below).mean() > 3 * chance.filter(~is_c_or_below).mean()
    assert forecast_holdout(model, history)["chance_c_or_below"].is_null().all()


def test_keep_and_drop_override_input_selection(history):
    model = train_model(
        history.slice_until(to_timestamp(800)), SI, [1], keep=["idle"], drop=["coal"]
    )
    assert model.inputs.trended == [SI, "idle"]


def test_constant_target_serves_persistence():
    history = make_history({SI: np.full(800, 0.4), "coal": np.arange(800.0)}, SI)
    rows = forecast_holdout(train_model(history, SI), history, 700)
    assert set(rows["model"]) == {"persistence"}
    np.testing.assert_allclose(rows.select("low", "forecast", "high"), 0.4)


def test_train_model_rejects_insufficient_data(history):
    with pytest.raises(InsufficientDataError, match="needs 30 running days and has 20"):
        train_model(history.slice_until(to_timestamp(480)), SI)
    with pytest.raises(InsufficientDataError, match="needs 40 hours with a measurement"):
        train_model(replace(history, outcomes=history.outcomes[::100]), SI)


def test_copied_trees_match_catboost():
    X = np.random.default_rng(0).standard_normal((400, 8))
    y = X[:, 2] * (X[:, 5] > 0)
    y /= y.std()
    settings = {"depth": hp.TREE_DEPTH, "random_seed": 0, "thread_count": 1, "silent": True}
    reference = CatBoostRegressor(**settings, **hp.CATBOOST_PARAMETERS, allow_writing_files=False)
    expected = reference.fit(X[:, 1:], y, sample_weight=np.ones(400)).predict(X[:, 1:])
    predicted = fit_catboost(X, y, np.ones(400), np.arange(1, 8)).predict(X)
    np.testing.assert_allclose(predicted, expected - expected.mean(), atol=1e-6)


@pytest.mark.parametrize("family", ["trend", "order"])
def test_predict_rejects_feature_that_is_no_longer_built(model, history, family):
    renamed = model.features[0]._replace(family=family, kind="renamed")
    with pytest.raises(UnknownFeatureError, match="kind='renamed'"):
        replace(model, features=[renamed, *model.features[1:]]).predict(history)


def test_only_long_history_gets_level_features(model, history, monkeypatch):
    monkeypatch.setattr("tuyere_ml.forecasting.history.LONG_HISTORY_ROWS", 800)
    with_levels = train_model(history.slice_until(to_timestamp(900)), SI, [1])
    added = set(with_levels.features) - set(model.features)
    assert {(f.source, f.kind) for f in added} == {(n, "level") for n in (SI, "coal", "idle")}
    assert compute_rmse_ratio(forecast_holdout(with_levels, history)) < 0.75
