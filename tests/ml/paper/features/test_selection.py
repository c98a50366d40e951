import numpy as np
import pytest

from tests.ml.paper.factories import make_history, make_lagged_columns
from tuyere.simulator import DESCENT_H, VANADIUM_DRIVERS, Scenario, simulate
from tuyere_ml.paper.features.selection import FeatureSelection
from tuyere_ml.paper.features.v2o5 import classify_v2o5

V = "hot_metal_v"
WALL = {"wall": [f"wall {k}" for k in range(4)]}


def get_selected_lags(selection):
    pairs = zip(selection.names_, selection.lags_, selection.selected_, strict=True)
    return {name: lag for name, lag, chosen in pairs if chosen and name != selection.target}


def test_keep_and_drop_override_screening():
    history = make_history(make_lagged_columns(), V, groups=WALL)
    selection = FeatureSelection(V, keep=["idle", "wall 2"], drop=["burden_v2o5", V]).fit(history)
    assert get_selected_lags(selection).keys() >= {"idle", "wall 2"}
    assert selection.names_[4:] == ["blast", "idle", "wall 2", "wall PC1"]
    assert not selection.selected_[:4].any()
    assert not selection.has_v2o5_class_


def test_selection_falls_back_to_first_target_lag():
    noise = np.random.default_rng(0).standard_normal((2, 900))
    columns = {V: noise[0], "idle": noise[1], "flat": np.ones(900), "dead": np.full(900, np.nan)}
    selection = FeatureSelection(V).fit(make_history(columns, V))
    assert selection.names_ == [V, V, V, V, "idle"]
    assert selection.selected_.tolist() == [True, False, False, False, False]


@pytest.mark.parametrize("horizon", [1, 4])
def test_input_lag_is_relative_to_forecast_hour(horizon):
    columns = make_lagged_columns()
    history = make_history(columns, V)
    selection = FeatureSelection(V, select=False).fit(history)
    row = selection.transform_with_v2o5_class(history, horizon)[100]
    charged = columns["burden_v2o5"][100 + horizon - 6]
    assert row[selection.names_.index("burden_v2o5")] == charged
    assert row[-1] == classify_v2o5(charged)
    assert row[0] == columns[V][100]


def test_selection_rejects_insufficient_labels():
    with pytest.raises(ValueError, match="needs 100 measured hours"):
        FeatureSelection(V).fit(make_history(make_lagged_columns(n=60), V))


def test_selection_recovers_simulated_drivers_and_lags():
    days = 180
    truth = simulate(Scenario(days=days))
    hourly = {name: values[6::6][: 24 * days] for name, values in truth.signals.items()}
    unrelated = ["blast_humidity", "stock_line", "fines", "slag_mgo", "ambient", "iron_flow_rate"]
    random = np.random.default_rng(0)
    columns = {
        name: random.normal(hourly[name], 0.1 * hourly[name].std())
        for name in [V, *VANADIUM_DRIVERS, *unrelated]
    }
    actual = get_selected_lags(
        FeatureSelection(V).fit(make_history(columns, V, stopped=hourly["running"] < 1))
    )
    # The burden's Fe moves vanadium by half a percent, far too little for the papers' screen.
    assert actual == {"burden_v2o5": DESCENT_H, "heat": 1, "basicity": 1}
