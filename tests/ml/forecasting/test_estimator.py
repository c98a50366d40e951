"""The forecaster in a notebook, with no warehouse."""

import re
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from tests.support.factories import SI, make_score_history, to_timestamp
from tuyere_ml import Forecaster

MANUAL = Path(__file__).parents[3] / "docs/forecasts.md"


def test_documented_example_runs():
    [example] = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    namespace = {}
    exec(example, namespace)
    assert namespace["model"].skill_["beats_persistence"].all()
    assert namespace["forecasts"]["issued_at"].max() == namespace["hours"].index[-1]
    assert set(namespace["drivers"]["driver"]) == {"si", "coal", "recent errors"}


def test_pandas_and_polars_inputs_give_equal_forecasts(history):
    hours = history.slice_until(to_timestamp(800)).hours
    local = hours.to_pandas().set_index("hour_end").tz_convert("Asia/Kolkata")
    polars_model = Forecaster(SI, horizons=[1, 6]).fit(hours, assays=history.assays)
    pandas_model = clone(polars_model).fit(local[::-1], assays=history.assays.to_pandas())
    expected, actual = (
        polars_model.predict(hours, history.assays),
        pandas_model.predict(local, history.assays),
    )
    assert isinstance(actual, pd.DataFrame) and str(actual["hour_end"].dt.tz) == "Asia/Kolkata"
    assert set(expected["horizon_h"]) == {1, 6}
    columns = ["forecast", "low", "high"]
    assert_frame_equal(pl.from_pandas(actual[columns]), expected[columns])


def test_score_model_enables_mark_learner():
    history = make_score_history(800)
    model = Forecaster(horizons=[1], score_model=history.score_model).fit(history.hours)
    assert model.model_.horizons[1].learners.mark_learner is not None
    assert model.predict(history.hours)["chance_c_or_below"].is_between(0, 1).all()


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda hours: hours.drop("hour_end"), "an hour_end column"),
        (lambda hours: hours.drop(SI), "no numeric column 'hot_metal_si'"),
        (lambda hours: pl.concat([hours, hours]), "one row an hour, of one furnace"),
        (lambda hours: hours[:100], "needs 30 running days and has 4"),
    ],
)
def test_fit_rejects_invalid_frame(history, transform, message):
    with pytest.raises(ValueError, match=message):
        Forecaster(SI).fit(transform(history.hours))


def test_predict_accepts_nan_column_and_rejects_absent_column(history):
    hours = history.slice_until(to_timestamp(800)).hours
    model = Forecaster(SI, horizons=[1]).fit(hours)
    assert model.predict(hours.with_columns(coal=float("nan"))).height
    with pytest.raises(ValueError, match="no numeric column 'coal', which the model was fitted on"):
        model.predict(hours.drop("coal"))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_cross_val_score_reports_skill_over_persistence(history, library):
    hours = history.hours[:1200]
    X = hours.to_pandas().set_index("hour_end") if library == "pandas" else hours
    cv = TimeSeriesSplit(2, test_size=200)
    scores = cross_val_score(Forecaster(SI, horizons=[8]), X, cv=cv, error_score="raise")
    assert ((scores > 0.2) & (scores < 1)).all()


def test_limits_add_probabilities_and_fit_records_feature_names(history):
    hours = history.hours[:800]
    model = Forecaster(SI, horizons=[1], limits=(None, 0.55)).fit(hours)
    assert list(model.feature_names_in_) == hours.columns
    rows = model.predict(hours)
    assert rows.select(pl.corr("forecast", "probability_above_max")).item() > 0.7
    assert rows["probability_below_min"].is_null().all()
