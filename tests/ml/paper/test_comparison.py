from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.ml.paper.factories import make_history, make_lagged_columns
from tuyere_ml.paper import comparison, vanadium
from tuyere_ml.paper.comparison import compare
from tuyere_ml.paper.status import build_status_stack

V = "hot_metal_v"
TABLE_10 = ["neural_network", "extra_trees", "random_forest", "svm", "gradient_boosting", "stack"]


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(vanadium, "SEARCH_GRID", {"depth": (4,)})
    monkeypatch.setitem(vanadium.TABLE_5, "border_count", 16)
    monkeypatch.setattr(
        comparison, "build_status_stack", lambda: build_status_stack().set_params(fold_count=2)
    )


def test_compare_gives_table_10_for_score():
    columns = make_lagged_columns("score")
    history = make_history(columns, "score", groups={"wall": ["wall 0", "wall 1", "wall 2"]})
    tables = compare(history, "score", [0.02, 0.01])
    table = tables["comparison"].filter(tolerance=0.02)
    assert table["model"].to_list() == ["persistence", *TABLE_10, *TABLE_10]
    assert table["selection"].to_list() == [None] + [False] * 6 + [True] * 6
    changes = np.diff(columns["score"])[-50:]
    assert table["rmse"][0] == pytest.approx(np.sqrt(np.mean(changes**2)))
    assert table["hit_rate"][0] == np.mean(abs(changes) <= 0.02)
    assert table["ratio"][-1] < 0.9
    assert tables["components"]["kept"].to_list() == [True, False, False]
    assert tables["components"]["cumulative_share"][-1] == pytest.approx(1)
    assert tables["elimination"].filter("chosen")["features"].item() == table["features"][-1]
    assert tables["screening"]["selected"].sum() == table["features"][-1]


def test_compare_evaluates_measured_hours_without_leakage(monkeypatch):
    monkeypatch.setattr(comparison, "has_lstm", lambda: False)
    history = make_history(make_lagged_columns(), V)
    history = replace(history, outcomes=history.outcomes.gather_every(2))
    tables = compare(history, V, [0.02])
    assert tables["comparison"]["hours"].unique().to_list() == [25]

    later = pl.col("hour_end") > tables["comparison"]["tested_from"][0]
    changed = replace(
        history,
        hours=history.hours.with_columns(pl.col(pl.Float64) + later),
        outcomes=history.outcomes.with_columns(pl.col("value") + later),
    )
    others = compare(changed, V, [0.02])
    assert [name for name in tables if not tables[name].equals(others[name])] == ["comparison"]


@pytest.mark.parametrize("target", ["score", V])
def test_compare_reports_no_skill_on_random_walk(target):
    walks = np.random.default_rng(0).standard_normal((2, 400)).cumsum(axis=1)
    table = compare(make_history({target: walks[0], "other": walks[1]}, target), target, [1])
    assert not table["comparison"]["beats_persistence"].any()


def test_compare_returns_no_tables_with_insufficient_data():
    history = make_history(make_lagged_columns(n=105), V)
    assert compare(history, V, [0.02]) == compare(history, "hot_metal_si", [0.1]) == {}
