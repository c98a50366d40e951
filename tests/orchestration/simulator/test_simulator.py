from collections import Counter
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tuyere.simulator import (
    DESCENT_H,
    SENSORS,
    Scenario,
    damage_records,
    damage_sensors,
    deliver,
    records,
    sensor_day,
    simulate,
    write_plant,
)
from tuyere.simulator.events import KINDS
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import UsageError

SENSOR_INDEX = {sensor.column: row for row, sensor in enumerate(SENSORS)}


@pytest.fixture(scope="module")
def history():
    return simulate(Scenario())


def read_exports(root, feed):
    files = sorted((root / "inbox" / feed).glob("*.csv"))
    return pl.concat(pl.read_csv(file, infer_schema=False) for file in files)


def test_plant_has_tag_counts_of_paper(tmp_path):
    plant = load_plant(write_plant(Scenario(days=1, furnaces=2), tmp_path))
    feeds = Counter(tag.feed.removeprefix("bf1_") for tag in plant.tags)
    assert len(plant.tags) == 2 * 535
    assert feeds["ores"] + feeds["coke"] + feeds["coal"] == 60
    assert feeds["metal"] + feeds["runner"] + feeds["slag"] + feeds["taps"] == 21
    assert feeds["charges"] + feeds["log"] == 13
    assert (feeds["process"], feeds["hearth"], feeds["cooling"]) == (69, 156, 216)
    assert plant.settings.simulated
    assert all(tag.column in read_exports(tmp_path, tag.feed).columns for tag in plant.tags[::7])
    assert not read_exports(tmp_path, "bf1_metal").equals(read_exports(tmp_path, "bf2_metal"))


def test_exports_are_independent_of_batching_and_duration(tmp_path):
    scenario = Scenario(days=3)
    write_plant(scenario, tmp_path / "single")
    longer = replace(scenario, days=4)
    write_plant(longer, tmp_path / "batches", until=longer.at(5.5))
    for since, until in pairwise([5.5, 6, 30, 60, 72]):
        deliver(longer, tmp_path / "batches", longer.at(since), longer.at(until))
    for feed in (tmp_path / "single" / "inbox").iterdir():
        assert_frame_equal(*(read_exports(tmp_path / x, feed.name) for x in ("single", "batches")))


def test_deliver_respects_assay_delay_and_open_stoppage(tmp_path):
    scenario = Scenario(days=3)
    history = simulate(scenario)
    sampled = records(history)["metal"]["Time"][4]
    for minutes, rows in ((39, 4), (40, 5)):
        root = write_plant(scenario, tmp_path / str(rows), sampled + timedelta(minutes=minutes))
        assert len(read_exports(root, "bf1_metal")) == rows
    write_plant(scenario, tmp_path / "open", history.stoppages[0].start + timedelta(hours=1))
    assert read_exports(tmp_path / "open", "bf1_stoppages")["End"].to_list() == [None]


def test_long_and_wide_layouts_hold_same_values(tmp_path):
    wide, long = (
        read_exports(write_plant(Scenario(days=1, layout=x), tmp_path / x), "bf1_process")
        for x in ("wide", "long")
    )
    assert_frame_equal(long.pivot("Tag", index="Time", values="Value"), wide)


def test_iron_and_vanadium_mass_balances_close(history):
    tables = records(history)
    fe = v2o5 = 0
    for (ore,), assays in tables["ores"].group_by("Material"):
        dry = tables["charges"][ore.title()].sum() * (1 - assays["Moisture"].mean() / 100)
        fe += dry * assays["Fe"].mean() / 100
        v2o5 += dry * assays["V2O5"].mean() / 100
    iron = tables["taps"]["Tap weight"].sum()
    assert iron == pytest.approx(fe * 0.99 / 0.945, rel=0.03)
    in_metal = iron * tables["metal"]["V"].mean() / 100
    in_slag = 0.42 * iron * tables["slag"]["Slag V2O5"].mean() / 100 * 0.5602
    assert in_metal + in_slag == pytest.approx(v2o5 * 0.5602, rel=0.03)


def test_vanadium_lags_burden_by_descent_time(history):
    burden, metal = (np.diff(history.signals[x][::6]) for x in ("burden_v2o5", "hot_metal_v"))
    correlations = {lag: np.corrcoef(burden[:-lag], metal[lag:])[0, 1] for lag in range(1, 13)}
    assert max(correlations, key=correlations.get) == DESCENT_H


def test_default_scenario_has_every_upset_and_one_unlogged_stoppage(history):
    assert {upset.kind for upset in history.upsets} == set(KINDS)
    assert [stoppage.logged for stoppage in history.stoppages].count(False) == 1
    for stoppage in history.stoppages:
        is_stopped = history.build_trapezoid(stoppage.start, stoppage.end, 0.5, 0.5) == 1
        assert history.signals["blast_volume"][is_stopped].max() == 0
    for upset in history.upsets:
        at_peak = history.build_trapezoid(upset.start, upset.end, 4, 4) == 1
        assert history.signals["blast_volume"][at_peak].mean() < 0.95 * 4600


def test_damage_sensors_lists_every_fault_and_preserves_input():
    original = sensor_day(simulate(Scenario(days=7, period_s=30)), 6)
    damaged = damage_sensors(original)
    is_listed = np.zeros(original.values.shape, dtype=bool)
    for _, tag, kind, start, end in damaged.planted.filter(pl.col("kind") != "step").iter_rows():
        during = original.timestamps.is_between(start, end).to_numpy()
        is_listed[SENSOR_INDEX[tag]] |= during
        if kind == "spike":
            jump = np.abs(damaged.values - original.values)[SENSOR_INDEX[tag], during]
            assert jump > 14 * SENSORS[SENSOR_INDEX[tag]].noise
    assert set(damaged.planted["kind"]) == {"step", "spike", "gap", "outage", "stuck", "dead"}
    assert np.array_equal(damaged.values[~is_listed], original.values[~is_listed])
    assert np.isfinite(original.values).all()


def test_damage_records_lists_typos_with_true_value(history):
    tables, errors = damage_records(history, records(history))
    typos = errors.filter(kind="typo")
    assert len(typos) > 5
    for tag, _, sampled_at, truth in typos.iter_rows():
        assert tables["metal"].filter(Time=sampled_at)[tag].item() == pytest.approx(10 * truth)


def test_scenario_rejects_period_that_does_not_divide_hour():
    with pytest.raises(UsageError, match="divide an hour"):
        Scenario(period_s=7)
