"""Alarms on single tags and in stopped hours, and the alerts on drift."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support.score_hours import edit_rows, make_hours, scale_rows
from tests.support.score_step import read_stored, run_score_step, to_furnace_hours
from tuyere.steps.alerts.context import AlertContext
from tuyere.steps.alerts.drift import evaluate_drift, evaluate_stale_reference
from tuyere_warehouse.config.loader import load_plant

WALL = "lower_hearth_temperature"
TAGS = {"TE 1": WALL, "TE 2": WALL, "Skin": None}
HOURS = to_furnace_hours(make_hours(days=70)).with_columns(
    **{"TE 1": pl.col(WALL) - 30, "TE 2": pl.col(WALL) + 30, "Skin": 60.0}
)


def read_alarms(root):
    causes = read_stored(root, "causes").filter("alarm")
    return causes.join(HOURS.with_row_index("row")["row", "hour_end"], on="hour_end").sort("row")


def list_firing_alerts(root):
    context = AlertContext(load_plant(root), None, "BF1", HOURS["hour_end"][-1])
    evaluations = [*evaluate_drift(context), *evaluate_stale_reference(context)]
    return {key[1:] for key, evaluation in evaluations if evaluation.is_firing}


@pytest.mark.parametrize("settings", ["", f"score.alarms.{WALL}.above = 450"])
def test_one_hot_thermocouple_raises_the_alarm_running_or_stopped(tmp_path, settings):
    hours = edit_rows(HOURS[:800], 790, 792, **{"TE 2": 902})
    run_score_step(tmp_path, edit_rows(hours, 791, 795, stopped=True), settings, tags=TAGS)
    assert read_alarms(tmp_path).select("row", "tag", "value", "rank").rows() == [
        (790, "TE 2", 902, 1),
        (791, "TE 2", 902, 1),
    ]
    stored = read_stored(tmp_path)
    assert stored.select("grade", "alarm")[790:792].rows() == [("C", WALL), (None, WALL)]
    assert len(stored) == 797


def test_alarm_on_a_tag_overrides_that_of_its_parameter(tmp_path):
    settings = f"""
        [score.alarms]
        {WALL}.above = 310
        "te 2".above = 450
        Skin.rise = 20
    """
    hours = edit_rows(HOURS[:30], 20, Skin=90).with_columns(pl.col(WALL) - 20)
    run_score_step(tmp_path, hours, settings, tags=TAGS)
    assert read_alarms(tmp_path).select("row", "parameter", "alarm_limit").rows() == [
        (20, "Skin", 80)
    ]


def test_burnt_out_thermocouple_stays_in_alarm_across_incremental_runs(tmp_path):
    hours = edit_rows(edit_rows(HOURS, 100, **{"TE 2": 902}), 101, len(HOURS), **{"TE 2": None})
    hours = edit_rows(hours, len(hours) - 1, pressure_drop=210)
    for name, lengths in {"incremental": [-30, None], "full": [None]}.items():
        for length in lengths:
            run_score_step(
                tmp_path / name, hours[:length], f"score.alarms.{WALL}.above = 450", tags=TAGS
            )
    assert read_stored(tmp_path / "full")["alarm"][-1] == f"{WALL}, pressure_drop"
    assert_frame_equal(
        *(read_stored(tmp_path / name, "causes") for name in ("incremental", "full"))
    )


def test_slow_creep_is_published_and_alerted_while_the_grade_stays_good(tmp_path):
    days = (pl.int_range(pl.len()) / 24 - 30).clip(0)
    hours = HOURS.with_columns(pl.col(WALL) + days, pl.col("fuel_ratio") + days / 2)
    run_score_step(tmp_path, hours[: 40 * 24], tags=TAGS)
    assert not list_firing_alerts(tmp_path)
    run_score_step(tmp_path, hours, tags=TAGS)
    assert list_firing_alerts(tmp_path) == {("drift", WALL), ("drift", "fuel_ratio")}
    last_day = read_stored(tmp_path, "drift").filter(parameter=WALL).row(-1, named=True)
    assert (last_day["reference"], last_day["difference"]) == pytest.approx((300, 35.5), abs=1)
    assert read_stored(tmp_path)["score"][-168:].median() > 0.8


@pytest.mark.parametrize("baseline", ["fixed", "rolling"])
def test_stale_reference_alerts_only_under_a_fixed_baseline(tmp_path, baseline):
    factors = {"oxygen_flow": 0.3, "top_pressure": 0.7, "blast_volume": 0.92}
    hours = scale_rows(HOURS[:1200], 800, 1200, **factors)
    run_score_step(tmp_path, hours, f'score.baseline = "{baseline}"', tags=TAGS)
    assert (("stale_reference", "") in list_firing_alerts(tmp_path)) == (baseline == "fixed")
