import numpy as np
import polars as pl
import pytest

from tests.support.plant_builder import (
    PlantBuilder,
    make_record_frame,
    make_sensor_frame,
    to_local_time,
    to_utc_time,
)

LIMITED = {"x": {"min": 0, "max": 500}}
BLAST = {
    "flow": {"parameter": "blast_volume", "unit": "m3/min"},
    "cold": {"parameter": "cold_blast_pressure", "unit": "kPa"},
    "x": {},
}


def generate_noise(count, level=100.0, scale=1.0):
    return level + scale * np.random.default_rng(count).normal(size=count)


def replace_values(values, changes):
    values = list(map(float, values))
    for indices, value in changes.items():
        for index in indices if isinstance(indices, range) else [indices]:
            values[index] = value
    return values


def make_assay_frame(changes):
    return make_sensor_frame(3600, x=replace_values(generate_noise(120, 0.45, 0.05), changes))


def make_blast_frame(flow, cold, x=()):
    return make_sensor_frame(
        600,
        flow=replace_values(generate_noise(72, 5000, 20), flow),
        cold=replace_values(generate_noise(72, 400, 2), cold),
        x=replace_values(generate_noise(72), dict(x)),
    )


def add_shared_cases(builder):
    builder.add_feed("hot_period", make_assay_frame({range(80, 84): 1.5}))
    builder.add_feed(
        "overshoot", make_sensor_frame(3600, x=[0, 0, 10, None, 10, 0, 0]), period="1h"
    )


@pytest.fixture(scope="module")
def query(tmp_path_factory):
    builder = PlantBuilder(tmp_path_factory.mktemp("cleaning"))
    add_shared_cases(builder)
    fast = generate_noise(7200)
    spikes = {500: 140, range(900, 903): 60, 3599: 150, 3660: 130}
    builder.add_feed("spikes", make_sensor_frame(1, x=replace_values(fast, spikes)), period="1s")
    events = fast.copy()
    events[1000:] += 40
    events[2000:2020] -= 50
    events[3598:] += 40
    events[5000:] += np.minimum(np.arange(2200), 8) * 20
    builder.add_feed("events", make_sensor_frame(1, x=events), period="1s")
    minutes = replace_values(generate_noise(180), {70: 160, range(130, 133): 50})
    builder.add_feed("minutes", make_sensor_frame(60, x=minutes), period="1min")
    builder.add_feed(
        "means",
        make_sensor_frame(600, x=replace_values(generate_noise(12), {3: 300, 8: 900})),
        LIMITED,
        period="10min",
    )
    builder.add_feed(
        "curve", make_sensor_frame(3600, x=[1, 8, 27, None, 125, 216, 343]), period="1h"
    )
    slow_readings = [None if index % 2 else float(index) for index in range(1, 19)]
    builder.add_feed(
        "slow_tag", make_sensor_frame(600, x=slow_readings, y=generate_noise(18)), period="10min"
    )
    builder.add_feed(
        "long_gap",
        make_sensor_frame(600, x=replace_values(generate_noise(36), {range(9, 27): None})),
        period="10min",
    )
    changes = make_record_frame([1 / 3600, 0.5, 0.75, 1.5, 4], x=[100, 200, 100, 300, 300])
    builder.add_feed("changes", changes, period="1s")
    burst = make_record_frame([1 / 60, 2 / 60, 3 / 60, *np.arange(1, 7) / 6], x=[70] * 4 + [10] * 5)
    builder.add_feed("burst", burst, period="10min")
    flat = make_sensor_frame(
        600,
        frozen=replace_values(generate_noise(288), {range(180, 288): 101.5}),
        set_point=[40 + n // 50 for n in range(288)],
        coarse=np.round(generate_noise(288, 80, 0.22)),
        shut=replace_values(generate_noise(288), {range(180, 288): 0}),
        dead=replace_values(generate_noise(288), {range(180, 288): None}),
    )
    builder.add_feed("flat", flat, period="10min")
    builder.add_feed(
        "off_scale",
        make_sensor_frame(3600, x=replace_values(generate_noise(30), {range(20, 30): 999})),
        LIMITED,
        period="1h",
    )
    builder.add_feed("typo", make_assay_frame({80: 1.5, 100: 900, 119: 1.5}), LIMITED)
    totals = make_assay_frame({80: 0.1}).with_columns(made=pl.col("x") * 5800)
    builder.add_feed("manual", totals, {"x": {"unit": "%"}, "made": {}}, kind="manual")
    builder.add_feed("carry", make_sensor_frame(3600, x=generate_noise(30)), period="1h")
    builder.add_feed(
        "carry",
        make_record_frame([0.2, 0.7], y=[1, 2]),
        name="carry_lab",
        carry="5h",
        delay="90min",
    )
    off = range(26, 40)
    builder.add_feed(
        "stop",
        make_blast_frame({off: None}, {off: 0}, {range(25, 27): None}),
        BLAST,
        period="10min",
    )
    builder.add_feed("stop", make_record_frame([3.5], y=[1]), name="stop_lab")
    builder.add_feed("dead_meter", make_blast_frame({off: 0}, {}), BLAST, period="10min")
    builder.add_feed("outage", make_blast_frame({off: None}, {off: None}), BLAST, period="10min")
    builder.add_feed("upset", make_blast_frame({off: 2800}, {off: 210}), BLAST, period="10min")
    builder.add_feed("logged", make_blast_frame({}, {}), BLAST, period="10min")
    log = make_record_frame([2.5], End=[to_local_time(4)])
    builder.add_feed("logged", log, {}, name="log", kind="stoppages", end="End")
    add_long_cases(builder)
    add_historian_cases(builder)
    return builder.build()


def add_historian_cases(builder):
    """Timestamp jitter, zeros during a signal dropout, and change-only storage."""
    for name, period, off in ("dropout", 1, 8), ("one_zero", 60, 1), ("short_stop", 60, 6):
        count, dropout_indices = 3 * 3600 // period, range(5000 // period, 5000 // period + off)
        flow, cold = (
            replace_values(generate_noise(count, level, 2), {dropout_indices: 0})
            for level in (5000, 400)
        )
        tags = {"flow": BLAST["flow"] | {"min": 500}, "cold": BLAST["cold"]}
        builder.add_feed(
            name, make_sensor_frame(period, flow=flow, cold=cold), tags, period=f"{period}s"
        )
    sample_hours = [0.1, 0.5, 1.2, 1.5, 5.5, 6.2, 7.5]
    rows = make_record_frame(
        sample_hours, flow=[5000, 5010, 5005, 0, 5000, 5010, 5000], x=sample_hours
    )
    builder.add_feed("silent_stop", rows, {"flow": BLAST["flow"]}, period="1s", stores_changes=True)
    row_hours = np.arange(1, 7) + np.array([0, 2, -1, 1, 40, 3]) / 3600
    builder.add_feed("jitter", make_record_frame(row_hours, x=range(1, 7)), period="1h")
    builder.add_feed("dense", make_sensor_frame(20, x=[1] * 180 + [2] * 180), period="1h")
    builder.add_feed("rare", make_sensor_frame(3600, x=generate_noise(24 * 45)), period="1h")
    builder.add_feed(
        "rare", make_record_frame(range(1, 24 * 45, 240), y=generate_noise(5)), name="rare_lab"
    )


def add_long_cases(builder):
    """Faults and stoppages that are longer than the windows of the rolling statistics."""
    idle = range(40 * 24, 80 * 24)
    rows = make_sensor_frame(
        3600,
        flow=replace_values(generate_noise(82 * 24, 5000, 20), {idle: 200}),
        cold=replace_values(generate_noise(82 * 24, 400, 2), {idle: 0}),
        x=generate_noise(82 * 24),
    )
    builder.add_feed("banked", rows, BLAST, period="1h")
    builder.add_feed("paused", rows[38 * 24 : 44 * 24], BLAST, period="1h")
    builder.add_feed(
        "paused",
        make_record_frame(range(38 * 24, 40 * 24), y=generate_noise(48)),
        name="paused_lab",
    )
    rows = make_sensor_frame(
        3600,
        flow=replace_values(generate_noise(600, 5000, 20), {range(400, 404): 0}),
        cold=replace_values(generate_noise(600, 400, 2), {range(400, 404): 0}),
        x=replace_values(generate_noise(600), {range(100, 600): 101.5}),
    )
    builder.add_feed("long_stuck", pl.concat([rows[:480], rows[520:]]), BLAST, period="1h")
    builder.add_feed(
        "open_entry", make_blast_frame({range(72): 0}, {range(12, 24): 0}), BLAST, period="10min"
    )
    log = make_record_frame([-9, 2], End=[to_local_time(-8), None])
    builder.add_feed("open_entry", log, {}, name="open_log", kind="stoppages", end="End")


@pytest.fixture(scope="module")
def paper_query(tmp_path_factory):
    builder = PlantBuilder(
        tmp_path_factory.mktemp("paper"), 'timezone = "UTC"\ncleaning.method = "paper"'
    )
    add_shared_cases(builder)
    return builder.build()


def get_tag_hours(query, furnace, tag="x"):
    return query(
        f"from dwd_tag_hourly where furnace = '{furnace}' and tag = '{tag}' order by hour_end"
    )


def get_repairs(query, furnace):
    return query(f"from dwd_repairs where furnace = '{furnace}' order by tag, sampled_at")


def get_known_values(query, furnace, tag):
    rows = query(
        f"select hour_end, value from ads_input_tags where furnace = '{furnace}' and tag = '{tag}'"
    )
    return dict(rows.iter_rows())


def test_spike_rule_replaces_spikes_at_hour_boundaries(query):
    actual = get_repairs(query, "spikes")
    assert actual["raw_value"].to_list() == [140, 60, 60, 60, 150, 130]
    assert set(actual["rule"]) == {"spike"}
    assert actual["value"].is_between(96, 104).all()
    assert get_tag_hours(query, "spikes")["quality"].to_list() == ["repaired"] * 2


def test_spike_rule_keeps_steps_ramps_and_dips(query):
    assert get_repairs(query, "events").is_empty()
    actual = get_tag_hours(query, "events")
    assert actual["value"].to_list() == pytest.approx(actual["raw_value"].to_list())
    assert actual["coverage"].to_list() == [1, 1]


def test_spike_rule_at_one_minute_period_replaces_only_single_samples(query):
    assert get_repairs(query, "minutes")["raw_value"].to_list() == [160]


def test_spike_rule_skips_ten_minute_feeds(query):
    assert get_repairs(query, "means").select("raw_value", "rule").rows() == [(900, "limit")]


def test_spread_is_standard_deviation_within_hour(query):
    assert get_tag_hours(query, "minutes")["spread"][0] == pytest.approx(
        generate_noise(180)[:60].std()
    )


def test_gap_rule_interpolates_with_lagrange_cubic(query):
    assert get_tag_hours(query, "curve").select("value", "quality", "coverage").row(3) == (
        pytest.approx(64),
        "filled",
        0,
    )


def test_gap_rule_clamps_to_neighbouring_values(query, paper_query):
    assert get_tag_hours(query, "overshoot")["value"][3] == 10
    assert get_tag_hours(paper_query, "overshoot")["value"][3] == pytest.approx(40 / 3)


def test_known_values_exclude_interpolation(query):
    assert get_known_values(query, "curve", "x")[to_utc_time(4)] == 27


def test_gap_rule_skips_tag_that_is_slower_than_its_feed(query):
    assert get_tag_hours(query, "slow_tag")["value"].to_list() == [4, 10, 16]


def test_gap_rule_leaves_long_gap_null(query):
    actual = get_tag_hours(query, "long_gap")
    assert actual["quality"].to_list() == [
        "good",
        "partial",
        "missing",
        "missing",
        "partial",
        "good",
    ]
    assert actual["coverage"].to_list() == [1, 0.5, 0, 0, 0.5, 1]


def test_change_only_readings_are_weighted_by_duration(query):
    actual = get_tag_hours(query, "changes")
    assert actual["value"].to_list() == pytest.approx([125, 200, 300, 300], abs=0.1)
    assert actual["quality"][2] == "held"


def test_samples_in_one_period_count_once(query):
    assert get_tag_hours(query, "burst")["value"].to_list() == pytest.approx([20])


def test_stuck_rule_flags_frozen_sensor_but_not_set_point(query):
    assert set(get_repairs(query, "flat").select("tag", "rule").rows()) == {("frozen", "stuck")}
    assert get_tag_hours(query, "flat", "frozen")["value"].null_count() == 18
    assert get_known_values(query, "flat", "frozen")[to_utc_time(31)] == 101.5
    assert to_utc_time(40) not in get_known_values(query, "flat", "frozen")


def test_stuck_rule_persists_across_stoppage_and_gap(query):
    actual = get_tag_hours(query, "long_stuck").filter(
        pl.col("hour_end") > to_utc_time(101), stopped=False
    )
    # One hourly reading cannot show that the value is constant.
    assert actual.filter(quality="good")["hour_end"].to_list() == [to_utc_time(521)]


def test_tag_health_reports_status_and_start_time(query):
    actual = query(
        "select tag, status, since from ads_tag_health where furnace in ('flat', 'off_scale')"
    )
    assert {row for row in actual.rows() if row[1] != "ok"} == {
        ("frozen", "stuck", to_utc_time(30)),
        ("dead", "dead", to_utc_time(30)),
        ("x", "beyond_limits", to_utc_time(20)),
    }
    assert query("select status from ads_tag_health where feed = 'carry_lab'").item() == "late"


def test_lone_rule_replaces_only_unconfirmed_assay(query):
    actual, delivered = get_repairs(query, "typo"), make_assay_frame({})["x"]
    assert actual.select("raw_value", "rule").rows() == [(1.5, "lone"), (900, "limit")]
    assert actual["value"].to_list() == pytest.approx([delivered[79], delivered[99]])
    assert get_known_values(query, "typo", "x")[to_utc_time(81)] == 1.5


def test_lone_rule_skips_totals_in_manual_feed(query):
    assert get_repairs(query, "manual").select("tag", "rule").rows() == [("x", "lone")]


def test_lone_rule_keeps_excursion_that_fence_rule_replaces(query, paper_query):
    assert get_repairs(query, "hot_period").is_empty()
    assert get_repairs(paper_query, "hot_period")["raw_value"].to_list() == [1.5] * 4


def test_assay_is_carried_with_age_until_carry_limit(query):
    actual = get_tag_hours(query, "carry", "y")
    assert actual["value"].to_list() == [1.5] * 6
    assert actual["quality"].to_list() == ["good"] + ["carried"] * 5
    assert actual["age_h"].to_list() == [0, 1, 2, 3, 4, 5]


def test_known_values_respect_feed_delay(query):
    actual = get_known_values(query, "carry", "y")
    assert (actual.get(to_utc_time(1)), actual[to_utc_time(2)], actual[to_utc_time(3)]) == (
        None,
        1,
        1.5,
    )


def test_stoppages_come_from_log_or_blast_but_not_missing_data(query):
    cases = "('stop', 'dead_meter', 'outage', 'upset', 'logged')"
    assert query(f"from dwd_stoppages where furnace in {cases} order by furnace").rows() == [
        ("logged", to_utc_time(2.5), to_utc_time(4), "log"),
        ("stop", to_utc_time(4), to_utc_time(7), "detected"),
    ]


def test_stoppage_detection_ignores_signal_dropout(query):
    actual = query("from dwd_stoppages where furnace in ('dropout', 'one_zero', 'short_stop')")
    assert actual.rows() == [("short_stop", to_utc_time(1), to_utc_time(2), "detected")]


def test_stoppage_continues_while_change_only_feed_has_no_rows(query):
    actual = query("select started_at, ended_at from dwd_stoppages where furnace = 'silent_stop'")
    assert actual.rows() == [(to_utc_time(1), to_utc_time(6))]


def test_timestamp_jitter_does_not_change_hour(query):
    assert get_tag_hours(query, "jitter").select("hour_end", "value").rows() == [
        (to_utc_time(hour), hour) for hour in range(1, 7)
    ]
    assert get_tag_hours(query, "dense")["value"].to_list() == [1, 2]


def test_assay_carry_is_capped_at_one_week(query):
    assert get_tag_hours(query, "rare", "y")["age_h"].max() == 168


def test_stoppage_detection_covers_weeks_long_stoppage(query):
    actual = query("select started_at, ended_at from dwd_stoppages where furnace = 'banked'")
    assert actual.rows() == [(to_utc_time(40 * 24), to_utc_time(80 * 24))]


def test_open_stoppage_ends_when_blast_resumes_despite_dead_meter(query):
    actual = query("select ended_at from dwd_stoppages where furnace = 'open_entry' order by 1")
    assert actual["ended_at"][-1] == to_utc_time(4)


def test_tag_health_does_not_report_late_assays_during_stoppage(query):
    assert query("select status from ads_tag_health where feed = 'paused_lab'").item() == "ok"


@pytest.mark.parametrize("table", ["pds_parameter_hourly", "ads_input_parameters"])
def test_stopped_hours_are_excluded_after_dwd(query, table):
    assert get_tag_hours(query, "logged").filter(pl.col("stopped"))["hour_end"].to_list() == [
        to_utc_time(3),
        to_utc_time(4),
    ]
    actual = query(f"select hour_end from {table} where furnace = 'logged'")["hour_end"]
    assert set(actual) == {to_utc_time(hour) for hour in range(1, 13) if hour not in (3, 4)}


def test_values_are_not_filled_or_carried_across_stoppage(query):
    assert get_repairs(query, "stop").is_empty()
    assert get_tag_hours(query, "stop", "y")["hour_end"].to_list() == [to_utc_time(4)]
