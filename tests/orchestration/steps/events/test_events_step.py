"""The events step on a real warehouse, against the simulator's ground truth."""

import shutil
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.conftest import SCENARIO
from tests.support.plant_builder import PlantBuilder, build_warehouse
from tuyere.simulator import Scenario, deliver, simulate, write_plant
from tuyere.steps.events.caps import read_event_caps
from tuyere.steps.events.update import update_events
from tuyere.steps.options import RunOptions
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.storage import build, published, results

MINUTE = timedelta(minutes=1)
FAST_SCENARIO = Scenario(days=1, period_s=30, transients=True)
TRANSIENTS = {event.kind: event for event in simulate(FAST_SCENARIO).transients}


def run_step(plant):
    with build.connect_plant(plant) as connection:
        result = update_events(plant, connection, RunOptions())
    return results.read_result(plant.paths, "events").filter(
        pl.col("kind") != "instrument_fault"
    ), result


@pytest.fixture(scope="module")
def live_plant(tmp_path_factory):
    """A plant run once in the middle of a hanging and once at the day's end, and both results."""
    cut = TRANSIENTS["hanging"].start + 8 * MINUTE
    plant = load_plant(write_plant(FAST_SCENARIO, tmp_path_factory.mktemp("live"), cut, []))
    build_warehouse(plant)
    early_events, _ = run_step(plant)
    deliver(FAST_SCENARIO, plant.paths.root, cut, FAST_SCENARIO.end)
    build_warehouse(plant)
    return plant, early_events, run_step(plant)[0]


def test_simulated_transients_are_named_within_minutes_and_stove_changes_are_not(live_plant):
    _, _, events = live_plant
    assert events["kind"].to_list() == list(TRANSIENTS)
    for kind, critical_at, ended_at in events["kind", "critical_at", "ended_at"].rows():
        deadline = (20 if kind == "water_leak" else 5) * MINUTE
        assert timedelta(0) < critical_at - TRANSIENTS[kind].start <= deadline
        assert ended_at <= TRANSIENTS[kind].end + MINUTE


def test_event_is_detected_in_the_open_hour_and_later_data_only_ends_it(live_plant):
    plant, early_events, events = live_plant
    assert early_events["kind", "ended_at"].rows() == [("hanging", None)]
    columns = ["started_at", "detected_at", "severity", "summary"]
    assert_frame_equal(early_events[columns], events[columns].head(1))
    alerts = results.read_result(plant.paths, "alerts").filter(
        pl.col("subject").is_in(list(TRANSIENTS))
    )
    assert alerts["subject", "state"].rows() == [
        (kind, state) for kind in TRANSIENTS for state in ("raised", "cleared")
    ]


def test_incremental_run_equals_full_rebuild(live_plant):
    plant, _, events = live_plant
    shutil.rmtree(plant.paths.work / "events")
    assert_frame_equal(run_step(plant)[0], events)


def test_caps_cover_each_hour_that_a_critical_event_touches(live_plant):
    plant, _, events = live_plant
    leak = events.filter(kind="water_leak").row(0, named=True)
    hour_ends = read_event_caps(plant, "BF1").filter(parameter="water_leak", grade="D")["hour_end"]
    assert timedelta(0) <= hour_ends.min() - leak["critical_at"] < 60 * MINUTE
    assert timedelta(0) <= hour_ends.max() - leak["ended_at"] < 60 * MINUTE
    assert (hour_ends.diff().drop_nulls() == 60 * MINUTE).all()


def test_edited_settings_apply_to_history(live_plant, tmp_path):
    root = shutil.copytree(live_plant[0].paths.root, tmp_path / "plant")
    with (root / "plant.toml").open("a") as file:
        file.write('\n[events.hanging]\nduration = "1h"\n[events.slip]\nenabled = false\n')
    events, result = run_step(load_plant(root))
    assert events["kind"].to_list() == ["channelling", "water_leak"]
    assert "slip" not in result.lines[0]


def test_demo_publishes_every_upset_and_caps_its_grade(demo):
    with published.connect_warehouse(demo.paths) as connection:
        events = connection.sql("from ads_events").pl()
        capped_hours = connection.sql(
            "select grade, parameter from ads_score_hourly as hours "
            "join (from ads_score_causes where rank = 1) using (furnace, hour_end) "
            "semi join ads_events on kind = 'hanging' "
            "and hours.hour_end between critical_at and ended_at where grade is not null"
        ).fetchall()
        coverage = connection.sql(
            "select kind, requires from ads_event_coverage where status <> 'monitored'"
        ).fetchall()
    events = events.with_columns(pl.selectors.datetime().dt.convert_time_zone("UTC"))
    history = simulate(SCENARIO)
    for upset in history.upsets:
        during = events.filter(pl.col("detected_at").is_between(upset.start, upset.end))
        assert upset.kind.replace(" ", "_") in during["kind"]
    assert events.filter(kind="stoppage")["severity"].to_list() == [
        "warning" if stoppage.logged else "critical" for stoppage in history.stoppages
    ]
    assert "STAVE_28_M_12" in events.filter(kind="instrument_fault")["subject"]
    assert capped_hours and set(capped_hours) == {("D", "hanging")}
    assert coverage == [("slip", "stockline every 10 min or faster")]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("[events.hangng]", "hanging"),
        ("[events.hanging]\nthreshold = 0.2", "percentage"),
        ('[events.slip]\nduration = "5min"', "instantaneous"),
        ('[events.hot_spot]\nduration = "2d"', "6h"),
    ],
)
def test_invalid_event_settings_are_rejected(tmp_path, section, message):
    builder = PlantBuilder(tmp_path, f'timezone = "UTC"\n{section}')
    builder.add_feed("BF1", None, {"x": {}}, period="1min")
    with pytest.raises(UsageError, match=message):
        builder.write_plant()
