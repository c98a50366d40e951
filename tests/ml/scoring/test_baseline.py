"""The rolling baseline, and the marks of missing indexes."""

import numpy as np
import polars as pl
import pytest

from tests.support.score_hours import edit_rows, scale_rows
from tuyere_ml import FurnaceScorer

START = 35 * 24
UPSET = {"blast_volume": 0.8, "oxygen_flow": 0.6, "gas_utilisation": 0.9}


def predict_daily_medians(hours, **options):
    scores = FurnaceScorer(**{"baseline": "rolling"} | options).fit(hours[:720]).predict(hours)
    return np.median(scores[START:].reshape(-1, 24), axis=1)


def test_rolling_baseline_follows_new_practice_within_five_days(hours):
    changed = scale_rows(
        hours, START, len(hours), oxygen_flow=0.3, top_pressure=0.7, blast_volume=0.94
    )
    expected = predict_daily_medians(hours)[5:]
    assert predict_daily_medians(changed)[5:].mean() == pytest.approx(expected.mean(), abs=0.02)
    assert predict_daily_medians(changed, baseline="fixed")[5:].mean() < expected.mean() - 0.05


def test_configured_target_stays_fixed_under_a_rolling_baseline(hours):
    changed = scale_rows(hours, START, len(hours), blast_volume=0.9)
    assert predict_daily_medians(changed)[-1] > 0.8
    assert predict_daily_medians(changed, indexes={"blast_volume": {"target": 5000}})[-1] < 0.75


def test_long_upset_changes_neither_the_baseline_nor_the_scale(hours):
    upsets = scale_rows(hours, START, START + 7 * 24, **UPSET)
    upsets = scale_rows(upsets, START + 14 * 24, START + 21 * 24, **UPSET)
    weeks = predict_daily_medians(upsets)[:21].reshape(3, 7)
    assert weeks[[0, 2]].max() <= 0.6
    assert weeks[1].min() > 0.8


def test_permanent_upset_becomes_the_baseline_after_ten_days(hours):
    medians = predict_daily_medians(scale_rows(hours, START, len(hours), **UPSET))
    assert medians[:9].max() <= 0.6
    assert medians[11:].min() > 0.8


def test_mark_lost_in_an_upset_is_held_until_the_upset_ends(hours):
    upset = scale_rows(hours, START, START + 72, **UPSET, pressure_drop=1.1)
    lost = edit_rows(upset, START + 2, len(hours), gas_utilisation=None)
    medians = predict_daily_medians(lost)
    assert medians[:3] == pytest.approx(predict_daily_medians(upset)[:3], abs=0.01)
    assert medians[3:].min() > 0.8


def test_low_pressure_drop_at_full_wind_costs_no_points(hours):
    scorer = FurnaceScorer().fit(hours)
    hour = hours.median()
    assert scorer.predict(hour.with_columns(pressure_drop=140)) >= scorer.predict(hour)


def test_steady_set_point_gets_at_most_its_ahp_weight(hours):
    dips = hours.with_columns(pl.col("top_pressure") - 80 * (pl.int_range(pl.len()) % 20 == 0))
    [index] = [i for i in FurnaceScorer().fit(dips).model_.indexes if i.parameter == "top_pressure"]
    assert index.ewm > 2 * index.ahp
    assert index.weight == pytest.approx(index.ahp)


def test_substitute_index_is_used_only_without_the_original(hours):
    with_spread = hours.with_columns(edge_temperature_spread="top_temperature")
    substitutes = {"hot_metal_si", "edge_temperature_spread"}
    assert substitutes <= FurnaceScorer().fit(with_spread).weights_.keys()
    complete = with_spread.with_columns(hot_metal_si_ti="hot_metal_si", centre_edge_ratio=5)
    assert not substitutes & FurnaceScorer().fit(complete).weights_.keys()
    assert not substitutes & FurnaceScorer("paper").fit(with_spread).weights_.keys()
