import os

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from tests.ml.paper.factories import make_history, make_lagged_columns
from tuyere_ml.paper import vanadium
from tuyere_ml.paper.comparison import has_lstm
from tuyere_ml.paper.forecaster import PaperForecaster
from tuyere_ml.paper.stack import TimeSeriesStackingRegressor

V = "hot_metal_v"


class RowOffsetRegressor(DummyRegressor):
    """Forecasts how far each row lies past the last one that it was fitted on."""

    def fit(self, X, y):
        self.last_ = X[:, 0].max()
        return self

    def predict(self, X):
        return X[:, 0] - self.last_


class RecordingRegression(LinearRegression):
    def fit(self, X, y):
        self.training_inputs_ = X
        return super().fit(X, y)


def test_meta_learner_fits_on_out_of_fold_predictions():
    hours = np.arange(120.0)
    stack = TimeSeriesStackingRegressor(
        {"latest": RowOffsetRegressor()}, RecordingRegression()
    ).fit(hours[:, None], hours)
    assert len(stack.meta_learner_.training_inputs_) == 100
    assert stack.meta_learner_.training_inputs_.min() > 4
    assert stack.learners_["latest"].last_ == 119


def test_catboost_treats_class_as_categorical_and_writes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = np.column_stack([np.random.default_rng(0).random(300), np.arange(300) % 4])
    model = vanadium.PaperCatBoost(has_category=True).fit(X, X[:, 1] % 2)
    assert model.model_.get_cat_feature_indices() == [1]
    assert r2_score(X[:, 1] % 2, model.predict(X)) > 0.9
    assert not list(tmp_path.iterdir())


def test_xgboost_fits_small_scale_target():
    X = np.random.default_rng(0).random((300, 2))
    y = 0.02 + 0.002 * X[:, 0]
    assert r2_score(y, vanadium.build_xgboost().fit(X, y).predict(X)) > 0.9


def test_tune_catboost_accepts_only_lower_cv_error(monkeypatch):
    monkeypatch.setattr(vanadium, "SEARCH_GRID", {"iterations": (5,), "depth": (2,)})
    X = np.random.default_rng(0).random((200, 3))
    model, trials = vanadium.tune_catboost(X, X[:, 0], has_category=False)
    assert model.settings == vanadium.TABLE_5 | {"depth": 2}
    assert trials.filter("chosen")["value"].to_list() == [150, 2]
    assert trials["chosen"][trials["cv_rmse"].arg_min()]


@pytest.mark.skipif(not has_lstm() and not os.environ.get("CI"), reason="needs the lstm extra")
def test_lstm_learns_three_hour_lag_deterministically():
    from tuyere_ml.paper.lstm import LSTM, build_sequences

    x = np.random.default_rng(0).standard_normal(700)
    y = 1450 + 20 * np.roll(x, 3)
    steps = build_sequences(make_history({"x": x}, "x"), x[:, None])
    first, second = (LSTM(epochs=20).fit(steps[:600], y[:600]).predict(steps[600:]) for _ in "ab")
    assert r2_score(y[600:], first) > 0.8
    assert first.tolist() == second.tolist()


def test_paper_forecaster_beats_persistence_without_leakage():
    history = make_history(make_lagged_columns(), V)
    times = history.hours["hour_end"]
    model = PaperForecaster(V).fit(history.slice_until(times[400]))
    forecasts = model.predict(history)
    for horizon in (1, 2, 3, 4):
        actual = history.get_labels(V, horizon)[400:-4]
        predicted = forecasts.filter(horizon_h=horizon)["forecast"][400:-4]
        assert r2_score(actual, predicted) > r2_score(actual, history.hours[V][400:-4])
    earlier = forecasts.filter(pl.col("issued_at") <= times[450])
    assert model.predict(history.slice_until(times[450])).equals(earlier)


@pytest.mark.parametrize("values", [np.arange(60.0), np.ones(300)])
def test_paper_forecaster_skips_short_or_constant_target(values):
    history = make_history({V: values}, V)
    assert PaperForecaster(V).fit(history).predict(history).is_empty()
