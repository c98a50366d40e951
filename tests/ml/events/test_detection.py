from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tuyere_ml.events.detection import LOOKBACK, find_segments
from tuyere_ml.events.episodes import build_events
from tuyere_ml.events.hearth import find_hearth_segments
from tuyere_ml.events.kinds import HOUR, MINUTE, configure_rules
from tuyere_ml.events.segments import TIMESTAMP, truncate_segments
from tuyere_ml.events.signals import EventInputs

START = datetime(2025, 1, 1, tzinfo=UTC)
TAGS = {
    "flow": ("blast_volume", 4000, 20),
    "hot": ("hot_blast_pressure", 360, 1.5),
    "cold": ("cold_blast_pressure", 370, 1.5),
    "top": ("top_pressure", 200, 0.7),
    "uptake1": ("top_temperature", 180, 12),
    "uptake2": ("top_temperature", 190, 12),
    "uptake3": ("top_temperature", 170, 12),
    "h2": ("top_gas_h2", 2.5, 0.05),
    "coal": ("coal_injection", 25, 0.3),
    "rod1": ("stockline", 1.5, 0.1),
    "rod2": ("stockline", 1.5, 0.1),
    "stave1": ("stack_stave_temperature", 120, 2),
    "stave2": ("stack_stave_temperature", 130, 2),
    "wall": ("lower_hearth_temperature", 300, 1),
    "supply": ("water_flow", 1000, 2),
    "return": ("return_water_flow", 990, 2),
}
"""Tag -> (parameter, level, standard deviation)."""
BLAST = ("flow", "hot", "cold", "top")
UPTAKES = ("uptake1", "uptake2", "uptake3")
HANGING = {"hot": 40, "cold": 40, "flow": -150}


def to_time(hours):
    return START + timedelta(hours=hours)


class SyntheticFurnace:
    """Steady samples with hourly stove changes and two-hourly taps, for a test to disturb."""

    def __init__(self, hours=30, period_min=1, without=()):
        self.rng = np.random.default_rng(0)
        self.period = period_min * MINUTE
        self.hours = np.arange(period_min, hours * 60 + 1, period_min) / 60
        self.values = {
            tag: self.rng.normal(level, sigma, len(self.hours))
            for tag, (_, level, sigma) in TAGS.items()
            if tag not in without
        }
        is_stove_change = (self.hours % 1 > 0.8) & (self.hours % 1 < 0.92)
        for tag, offset in {"hot": -30, "cold": -30, "flow": 250}.items():
            self.values[tag] += offset * is_stove_change
        self.tap_hours = np.arange(1, hours, 2.0)
        self.assays = {
            "hot_metal_temperature": self.rng.normal(1500, 6, len(self.tap_hours)),
            "hot_metal_si": self.rng.normal(0.45, 0.03, len(self.tap_hours)),
        }
        self.stoppage_log, self.delay = [], timedelta(0)

    def add(self, start_h, end_h, **offsets):
        for tag, offset in offsets.items():
            self.values[tag][(self.hours > start_h) & (self.hours <= end_h)] += offset
        return self

    def scale(self, start_h, end_h, factor, tags):
        for tag in tags:
            self.values[tag][(self.hours > start_h) & (self.hours <= end_h)] *= factor
        return self

    def set_metal(self, start_h, end_h, temperature, silicon):
        is_selected = (self.tap_hours > start_h) & (self.tap_hours <= end_h)
        self.assays["hot_metal_temperature"][is_selected] = temperature
        self.assays["hot_metal_si"][is_selected] = silicon
        return self

    def build_inputs(self):
        times = pl.Series([to_time(hour) for hour in self.hours]).dt.round("1m")
        samples = (
            pl.DataFrame(self.values)
            .with_columns(sampled_at=times, known_at=times + self.delay)
            .unpivot(index=["sampled_at", "known_at"], variable_name="tag_id")
            .drop_nans()
        )
        hour_end = (pl.col("sampled_at") - MINUTE).dt.truncate("1h") + HOUR
        hours = samples.group_by("tag_id", hour_end=hour_end).agg(
            pl.mean("value"), spread=pl.std("value")
        )
        stopped = hours.filter(pl.col("value") < 100, tag_id="cold")
        tags = pl.DataFrame(
            {"tag_id": list(self.values), "parameter": [TAGS[tag][0] for tag in self.values]}
        ).with_columns(
            tag="tag_id",
            circuit=pl.lit(None, pl.String),
            period=self.period,
            is_change_only=False,
            last_sample_at=times[-1],
        )
        return EventInputs(
            tags, samples, hours.join(stopped, on="hour_end", how="anti"), START, times[-1]
        )

    def detect_events(self, segments=None, **overrides):
        inputs, rules = self.build_inputs(), configure_rules(overrides)
        times = pl.Series([to_time(hour) for hour in self.tap_hours])
        assays = (
            pl.DataFrame(self.assays)
            .with_columns(sampled_at=times, known_at=times + 30 * MINUTE)
            .unpivot(index=["sampled_at", "known_at"], variable_name="parameter")
            .drop_nans()
        )
        segments = find_segments(inputs, rules) if segments is None else segments
        segments = pl.concat([segments, find_hearth_segments(assays, rules, inputs.end)])
        spans = [tuple(map(to_time, span)) for span in self.stoppage_log]
        log = pl.DataFrame(
            spans, dict.fromkeys(["started_at", "ended_at"], TIMESTAMP), orient="row"
        )
        return build_events(segments, rules, inputs.tags, log, assays, inputs.end)

    def detect_kinds(self, **overrides):
        return self.detect_events(**overrides)["kind"].to_list()


def test_hanging_has_start_detection_end_and_evidence():
    [event] = SyntheticFurnace().add(20.1, 20.6, **HANGING).detect_events().to_dicts()
    assert (event["kind"], event["severity"]) == ("hanging", "critical")
    assert [event[name] for name in ("started_at", "detected_at", "ended_at")] == [
        to_time(20.1),
        to_time(20.15),
        to_time(20.6),
    ]
    drop = next(item for item in event["evidence"] if item["parameter"] == "pressure_drop")
    assert (drop["value"], drop["usual"]) == pytest.approx((200, 157), abs=5)


@pytest.mark.parametrize(
    ("kind", "severity", "offsets"),
    [
        ("channelling", "critical", dict.fromkeys(UPTAKES, 250)),
        ("slip", "critical", {"rod1": 2.6, "rod2": 2.6}),
        ("wind_cut", "warning", {"flow": -900, "hot": -70, "cold": -70, "top": -40}),
        ("hot_spot", "critical", {"wall": 80}),
        ("hot_spot", "warning", {"stave1": 70}),
        ("skull_loss", "critical", {"stave1": 70, "stave2": 70}),
        ("water_leak", "warning", {"h2": 1.2}),
        ("water_leak", "warning", {"return": -40}),
        ("water_leak", "critical", {"h2": 0.6, "return": -40}),
        ("instrument_fault", "warning", {"flow": -3000}),
    ],
)
def test_signs_trigger_only_their_kind(kind, severity, offsets):
    events = SyntheticFurnace().add(20.1, 21.6, **offsets).detect_events()
    assert events["kind", "severity", "started_at"].rows() == [(kind, severity, to_time(20.1))]


@pytest.mark.parametrize(
    ("tag", "factor"),
    [
        ("top", 0),
        ("hot", 0.001),
        ("hot", 1.3),
        ("cold", 0),
        ("flow", 0.75),
        ("uptake1", 4),
        ("rod1", 3),
        ("return", 0),
    ],
)
def test_one_failed_instrument_triggers_no_event(tag, factor):
    assert SyntheticFurnace().scale(20, 23, factor, [tag]).detect_kinds() == []


def test_hydrogen_from_more_coal_is_not_a_leak():
    assert SyntheticFurnace().add(20, 25, h2=1.2, coal=15).detect_kinds() == []


def test_slip_is_detected_from_pressures_without_a_stockline():
    furnace = SyntheticFurnace(without=["rod1", "rod2"]).add(20, 20.5, **HANGING)
    assert furnace.add(20.5, 20.52, top=20).detect_kinds() == ["hanging", "slip"]


def test_standing_stockline_lowers_the_hanging_threshold():
    furnace = SyntheticFurnace().add(20, 20.75, hot=16, cold=16)
    assert furnace.detect_kinds() == []
    furnace.scale(20, 20.75, 0, ["rod1", "rod2"]).add(20, 20.75, rod1=1.5, rod2=1.5)
    assert furnace.detect_kinds() == ["hanging"]


def test_top_that_heats_slowly_during_a_hanging_is_not_channelling():
    furnace = SyntheticFurnace().add(20, 20.75, **HANGING)
    for minute in range(30):
        furnace.add(20.1 + minute / 60, 20.75, **dict.fromkeys(UPTAKES, 8))
    assert furnace.detect_kinds() == ["hanging"]


def test_ongoing_event_has_no_end_and_detection_waits_for_the_feed_delay():
    furnace = SyntheticFurnace().add(29.5, 30, **HANGING)
    furnace.delay = 10 * MINUTE
    assert furnace.detect_events()["detected_at", "ended_at"].rows() == [
        (to_time(29.5) + 13 * MINUTE, None)
    ]


def test_baseline_is_carried_across_a_gap_of_weeks():
    furnace = SyntheticFurnace().add(20, 20.5, **HANGING)
    furnace.hours[furnace.hours > 20] += 1000
    assert furnace.detect_events()["kind", "detected_at"].rows() == [("hanging", to_time(1020.05))]


def test_hourly_samples_show_a_long_hanging():
    assert SyntheticFurnace(period_min=60).add(20, 22, **HANGING).detect_kinds() == ["hanging"]


def test_settings_tune_and_disable_a_kind():
    furnace = SyntheticFurnace().add(20.1, 20.6, **HANGING)
    for override in ({"enabled": False}, {"threshold": 60}, {"duration": HOUR}):
        assert furnace.detect_kinds(hanging=override) == []


def test_planned_stoppage_and_blow_in_raise_only_the_stoppage():
    furnace = SyntheticFurnace().scale(15, 16, 0.6, BLAST).scale(16, 19, 0, BLAST)
    furnace.scale(19, 21, 0.7, BLAST).add(21.1, 21.6, **HANGING).set_metal(19, 26, 1440, 0.2)
    assert furnace.detect_events()["kind", "severity"].rows() == [
        ("wind_cut", "critical"),
        ("stoppage", "critical"),
    ]
    furnace.stoppage_log = [(16, 19)]
    assert furnace.detect_events()["kind", "severity", "started_at", "ended_at"].rows() == [
        ("stoppage", "warning", to_time(16), to_time(19))
    ]


def test_event_that_outlasts_the_blow_in_is_detected_at_its_end():
    furnace = SyntheticFurnace().scale(16, 17, 0, BLAST).scale(17, 25, 0.75, BLAST)
    assert furnace.detect_events().filter(kind="wind_cut")["detected_at"].to_list() == [to_time(19)]


def test_logged_stoppage_with_normal_blast_needs_confirmation_and_hides_nothing():
    furnace = SyntheticFurnace().add(20.1, 20.6, **HANGING)
    furnace.stoppage_log = [(18, 22)]
    assert furnace.detect_events()["kind", "needs_confirmation"].rows() == [
        ("stoppage", True),
        ("hanging", False),
    ]


def test_data_gap_needs_confirmation_only_with_restart_chemistry():
    furnace = SyntheticFurnace(hours=60, period_min=60).scale(30, 45, np.nan, TAGS)
    assert furnace.set_metal(30, 45, np.nan, np.nan).detect_kinds() == []
    events = furnace.set_metal(45, 52, 1540, 1.5).detect_events()
    assert events["kind", "needs_confirmation", "started_at", "ended_at"].rows() == [
        ("stoppage", True, to_time(30), to_time(45))
    ]


@pytest.mark.parametrize(
    ("temperature", "silicon", "end_h", "expected"),
    [
        (1450, 0.2, 38, ["cold_hearth"]),
        (1550, 0.95, 38, ["hot_hearth"]),
        (1450, 0.45, 38, []),
        (1500, 4.5, 32, []),
    ],
)
def test_hearth_needs_temperature_and_silicon_together(temperature, silicon, end_h, expected):
    furnace = SyntheticFurnace(hours=60, period_min=60).set_metal(30, end_h, temperature, silicon)
    assert furnace.detect_kinds() == expected


def test_silicon_alone_needs_two_assays():
    furnace = SyntheticFurnace(hours=60, period_min=60)
    del furnace.assays["hot_metal_temperature"]
    furnace.assays["hot_metal_si"][[12, 20, 21]] = 4.5, 0.15, 0.15
    assert furnace.detect_events()["kind", "detected_at"].rows() == [("cold_hearth", to_time(43.5))]


@pytest.mark.parametrize("cut_h", [14, 20, 21, 24, 25])
def test_evaluating_in_two_windows_equals_one_and_uses_no_later_sample(cut_h):
    furnace = SyntheticFurnace(hours=40).add(13.98, 14.5, **HANGING).add(19.5, 23, h2=1.2, wall=30)
    furnace.add(20.5, 22, **{"return": -40}).scale(23.6, 26, 0, BLAST).scale(26, 35, 0.7, BLAST)
    inputs, rules, cut = furnace.build_inputs(), configure_rules({}), to_time(cut_h)
    earlier = replace(
        inputs,
        samples=inputs.samples.filter(pl.col("sampled_at") <= cut + HOUR / 2),
        hours=inputs.hours.filter(pl.col("hour_end") <= cut),
    )
    later = replace(inputs, samples=inputs.samples.filter(pl.col("sampled_at") > cut - LOOKBACK))
    segments = pl.concat(
        [truncate_segments(find_segments(earlier, rules), cut), find_segments(later, rules, cut)]
    )
    expected = furnace.detect_events()
    assert set(expected["kind"]) == {"hanging", "water_leak", "stoppage", "wind_cut"}
    assert_frame_equal(furnace.detect_events(segments), expected)
