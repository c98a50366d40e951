import math
import os
from functools import partial
from types import SimpleNamespace

import duckdb
import pytest

from tuyere.steps import arrivals
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.ingestion.loading import load_feeds

SETTINGS = """
timezone = "UTC"
furnaces.BF1 = {}
feeds.process = {furnace = "BF1", kind = "sensor", files = "p*", time = "t", period = "1min"}
feeds.metal = {furnace = "BF1", kind = "lab", files = "m*", time = "t"}
"""


@pytest.fixture
def plant(tmp_path):
    """Published up to 10:00."""
    (tmp_path / "plant.toml").write_text(SETTINGS)
    (tmp_path / "tags.csv").write_text("feed,column\nprocess,x\nmetal,x\n")
    plant = load_plant(tmp_path)
    plant.paths.inbox.mkdir()
    plant.paths.published.mkdir(parents=True)
    (plant.paths.published / "current").write_text("one.duckdb")
    with duckdb.connect(plant.paths.published / "one.duckdb") as db:
        db.execute(
            "create table udm_plant as select 'UTC' as timezone; create table dwd_furnace_hourly "
            "as select 'BF1' as furnace, timestamptz '2025-01-01 10:00:00+00' as hour_end, "
            "false as stopped"
        )
    return plant


@pytest.fixture
def clock(monkeypatch):
    """A fake clock. `sleep` advances it and calls the `events` that are due."""

    def advance_clock(seconds):
        clock.now += seconds
        for second in sorted(second for second in clock.events if second <= clock.now):
            clock.events.pop(second)()

    clock = SimpleNamespace(now=0, events={}, sleep=advance_clock, time=lambda: clock.now)
    monkeypatch.setattr(arrivals, "time", clock)
    return clock


def append_row(plant, name, time):
    with (plant.paths.inbox / name).open("a") as file:
        file.write("t,x\n" * (file.tell() == 0) + f"2025-01-01 {time},1.5\n")


def load_inbox(plant, max_sleep_seconds=math.inf):
    summary = arrivals.load_stable_files(plant, partial(load_feeds, plant, None), max_sleep_seconds)
    assert not summary.refused
    return {report.file: report.rows_read for report in summary.loaded}


def test_growing_file_is_deferred_until_stable(plant, clock):
    append_row(plant, "m1.csv", "10:01")
    append_row(plant, "p1.csv", "10:01")
    clock.events[5] = partial(append_row, plant, "p1.csv", "10:02")
    assert load_inbox(plant) == {"m1.csv": 1}
    assert load_inbox(plant) == {"p1.csv": 2}
    assert clock.now == 2 * 20


def test_continuously_growing_file_is_loaded_after_timeout(plant, clock):
    clock.events = {s: partial(append_row, plant, "p.csv", "10:01") for s in range(5, 2000, 10)}
    append_row(plant, "p.csv", "10:01")
    while not load_inbox(plant):
        assert clock.now < 1000
    assert clock.now > 900
    assert load_inbox(plant)


def test_new_hour_waits_for_other_feeds_though_inbox_is_never_idle(plant, clock):
    append_row(plant, "p0.csv", "11:00")
    clock.events = {
        10 * n: partial(append_row, plant, f"p{n}.csv", f"11:{n:02}") for n in range(1, 60)
    }
    clock.events[175] = partial(append_row, plant, "m.csv", "10:55")
    assert {"p0.csv", "m.csv"} <= load_inbox(plant).keys()
    assert clock.now == 20 + 180 + 20


def test_sensor_run_never_sleeps_and_leaves_deadline_for_late_feeds(plant, clock):
    def load_at(seconds):
        clock.now = seconds
        loaded = load_inbox(plant, max_sleep_seconds=5)
        assert clock.now == seconds
        return [*loaded], arrivals.LoadState.read(plant.paths).deadline

    append_row(plant, "p0.csv", "11:00")
    assert [load_at(0), load_at(19), load_at(20)] == [([], None), ([], None), (["p0.csv"], 220)]
    append_row(plant, "p1.csv", "11:01")
    assert [load_at(60), load_at(80)] == [([], 220), (["p1.csv"], 220)]
    append_row(plant, "m.csv", "10:55")
    assert [load_at(200), load_at(220)] == [([], 220), (["m.csv"], None)]
    # The hour is still unpublished, so it is awaited again, also after a downtime or a clock reset.
    assert [load_at(300), load_at(5000), load_at(100)] == [([], 500), ([], 5200), ([], 300)]


def test_file_with_old_modification_time_must_still_settle(plant, clock):
    append_row(plant, "m.csv", "10:01")
    os.utime(plant.paths.inbox / "m.csv", (0, 0))
    clock.now = 1000
    assert load_inbox(plant, max_sleep_seconds=5) == {}
