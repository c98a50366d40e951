"""The default alarms, and rate alarms."""

import polars as pl
import pytest

from tests.support.score_hours import edit_rows
from tuyere_ml import FurnaceScorer

ROW = 800


def explain_edit(hours, values, stop=ROW + 3, **options):
    hours = hours[: ROW + 40]
    return FurnaceScorer(**options).fit(hours[:720]).explain(edit_rows(hours, ROW, stop, **values))


def test_ordinary_running_raises_no_alarm(hours):
    assert FurnaceScorer().fit(hours).explain(hours).hours["alarm"].count() == 0


@pytest.mark.parametrize(
    "values",
    [
        {"hot_metal_temperature": 1350},
        {"hot_metal_temperature": 1590},
        {"hot_metal_temperature": 1470, "hot_metal_si": 0.2, "hot_metal_s": 0.08},
        {"hot_metal_temperature": 1550, "hot_metal_si": 0.9},
        {"hot_metal_s": 0.072},
        {"pressure_drop": 205},
        {"top_temperature": 400},
        {"top_gas_h2": 8},
        {"lower_hearth_temperature": 500},
    ],
)
def test_one_severe_fault_caps_the_grade_and_ranks_first(hours, values):
    explanation = explain_edit(hours, values)
    assert explanation.hours["grade"][ROW + 2] in ("C", "D")
    assert explanation.causes.filter(row=ROW + 2, rank=1)["parameter"].item() == next(iter(values))


def test_silicon_shows_the_heat_only_without_a_temperature(hours):
    values = {"hot_metal_si": 0.1}
    assert explain_edit(hours, values).hours["alarm"].count() == 0
    explanation = explain_edit(hours.drop("hot_metal_temperature"), values)
    assert explanation.hours["alarm"][ROW + 2] == "hot_metal_si"


@pytest.mark.parametrize(
    ("options", "is_alarm"),
    [
        ({"alarms": {"top_gas_h2": {"above": 9}}}, False),
        ({"alarms": {"top_gas_h2": {"use": False}}}, False),
        ({"alarms": {"top_gas_h2": {"below": 0.1}}}, True),
        ({"method": "paper"}, False),
    ],
)
def test_settings_replace_a_default_limit(hours, options, is_alarm):
    alarms = explain_edit(hours, {"top_gas_h2": 8}, **options).hours["alarm"]
    assert (alarms[ROW] == "top_gas_h2") == is_alarm


def test_default_alarm_outlasts_its_sensor_by_one_day(hours):
    failing = edit_rows(hours, ROW + 1, len(hours), top_gas_h2=None)
    assert explain_edit(failing, {"top_gas_h2": 8}, ROW + 1).hours["alarm"].count() == 25


def test_default_alarm_stands_through_a_week_long_fault(hours):
    cold = edit_rows(hours, ROW, ROW + 168, hot_metal_temperature=1465, hot_metal_si=0.2)
    explanation = FurnaceScorer(baseline="rolling").fit(hours[:720]).explain(cold)
    assert explanation.hours["alarm"][ROW + 167] == "hot_metal_temperature"


def test_rate_alarm_fires_on_the_change_within_its_window(hours):
    name = "lower_hearth_temperature"
    alarms = {name: {"rise": 40, "within_hours": 3}}
    explanation = explain_edit(hours, {name: pl.col(name) + 80}, len(hours), alarms=alarms)
    assert explanation.causes.filter("alarm")["row"].to_list() == [ROW, ROW + 1, ROW + 2]
