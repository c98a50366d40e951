"""Incremental builds and leakage. Each case is a furnace of one plant, built ROUNDS times."""

import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support.plant_builder import (
    PlantBuilder,
    make_record_frame,
    make_sensor_frame,
    to_local_time,
    to_utc_time,
)

DAYS, ROUNDS = 24, 4
HEADER, UTC_OFFSET_HOURS = 'timezone = "Asia/Kolkata"', 5.5
EDITED_HEADER = HEADER + '\nshifts = { Day = "07:00", Night = "19:00" }'
SEEDED_FURNACES = {
    # The seed: the sampling period, whether the files arrive in order, and the feed's settings.
    0: (60, False, {}),
    2: (600, False, {"delay": "5h"}),
    3: (600, False, {"stores_changes": True}),
    7: (300, True, {"stores_changes": True}),
    8: (1800, True, {"delay": "5h"}),
    11: (3600, True, {}),
}
QUOTED_FURNACE = "O'Hara {{ 1 }}"
SENSORS = {
    "flow": {"parameter": "blast_volume", "unit": "m3/min", "min": 0, "max": 9000},
    "hot": {"parameter": "hot_blast_pressure", "unit": "kPa"},
    "top": {"parameter": "top_pressure", "unit": "kPa"},
}
ASSAYS = {"si": {"parameter": "hot_metal_si", "unit": "%", "min": 0, "max": 3}}
TABLES = [
    "dwd_tag_hourly",
    "dwd_repairs",
    "dwd_instrument_faults",
    "dwd_stoppages",
    "dwd_furnace_tap",
    "dwd_furnace_shift",
    "dwd_furnace_daily",
    "pds_parameter_hourly",
    "ads_input_parameters",
    "ads_input_tags",
    "ads_input_assays",
    "ads_tag_health",
]


def generate_faulty_data(seed, period):
    """Spikes, gaps, flatlines, a unit change, an outage and a stoppage; assays with typos."""
    rng = np.random.default_rng(seed)
    count, hour = DAYS * 86400 // period, 3600 // period
    values = np.array([5000, 390, 220]) * (1 + 0.01 * rng.normal(size=(count, 3)))
    for column in values.T:
        column[rng.integers(count, size=30)] *= 2
        for start in rng.integers(count, size=30):
            column[start : start + rng.choice([1, 2, 3, 5 * hour])] = np.nan
        start = rng.integers(count)
        column[start : start + rng.choice([12, 150]) * hour] = column[start]
    start = rng.integers(count)
    values[start : start + rng.choice([9, 300]) * hour, 1] /= 1000
    start = rng.integers(count)
    values[start : start + 7 * hour] = 0
    start = rng.integers(count)
    sensors = make_sensor_frame(period, **dict(zip(SENSORS, values.T, strict=True))).fill_nan(None)
    sensors = pl.concat([sensors[:start], sensors[start + rng.choice([3, 130]) * hour :]])
    sample_hours = np.sort(rng.choice(DAYS * 24 * 4, size=300, replace=False)) / 4 + 0.1
    si = (0.45 + 0.05 * rng.normal(size=300)) * rng.choice([1, 4, 10], 300, p=[0.94, 0.04, 0.02])
    known = [to_local_time(hour + rng.choice([0.5, 1.5, 30])) for hour in sample_hours]
    taps = np.minimum(np.arange(300) // 3, 50)  # The last number repeats for days.
    return sensors, make_record_frame(sample_hours, si=si, Known=known, Tap=taps)


def add_furnace(builder, name, period, **settings):
    builder.add_feed(
        name, None, SENSORS, period=f"{period}s", **{"stores_changes": False} | settings
    )
    builder.add_feed(
        name, None, ASSAYS, name=f"{name}_lab", available_column="Known", tap_column="Tap"
    )


def read_sorted_table(query, name, where="true"):
    rows = query(f"from {name} where {where}")
    return rows.sort(rows.select(pl.exclude(pl.Float64)).columns)


def to_timestamp(local_hours):
    return to_utc_time(local_hours - UTC_OFFSET_HOURS)


def add_seeded_furnaces(builder):
    """Return the arguments of `write_file` for each round. Files overlap, and one corrects."""
    deliveries = [[] for _ in range(ROUNDS)]
    for seed, (period, is_in_order, settings) in SEEDED_FURNACES.items():
        rng = np.random.default_rng(seed)
        add_furnace(builder, f"F{seed}", period, **settings)
        feeds = f"F{seed}", f"F{seed}_lab"
        for feed, rows in zip(feeds, generate_faulty_data(seed, period), strict=True):
            cuts = [0, *np.sort(rng.choice(rows.height, 6, replace=False)), rows.height]
            for n in range(7):
                overlapping = rows[max(cuts[n] - 5, 0) : cuts[n + 1] + 1]
                round_index = n * ROUNDS // 7 if is_in_order else rng.integers(ROUNDS)
                modified = 1e9 + rng.integers(1e6)
                deliveries[round_index].append((feed, f"{n}.csv", overlapping, modified))
            corrected = rows.slice(rng.integers(rows.height - 20), 20)
            corrected = corrected.with_columns(pl.col(pl.Float64) * 1.01)
            deliveries[rng.integers(ROUNDS)].append((feed, "fix.csv", corrected, 1.1e9))
    return deliveries


def add_truncated_furnaces(builder):
    """Return the name of the complete furnace for each truncated copy of it."""
    complete_names = {}
    for seed, period in {0: 60, 1: 600, 2: 3600, 3: 600}.items():
        sensors, assays = generate_faulty_data(seed, period)
        blanks = sensors.filter(pl.col("flow").is_null())["Time"].dt.truncate("1h").unique().sort()
        random_time = to_local_time(int(np.random.default_rng(seed).integers(48, DAYS * 24)))
        for n, cut in enumerate(
            [to_local_time(DAYS * 24 + 48), *blanks.sample(2, seed=0), random_time]
        ):
            name = f"T{seed}_{n}"
            add_furnace(builder, name, period, stores_changes=seed == 3)
            builder.write_file(name, "a.csv", sensors.filter(pl.col("Time") <= cut))
            builder.write_file(f"{name}_lab", "a.csv", assays.filter(pl.col("Known") <= cut))
            if n:
                complete_names[name] = f"T{seed}_0"
    return complete_names


def add_corrected_furnace(builder):
    for name, settings in {"sensor": {"period": "1h"}, "lab": {}}.items():
        builder.add_feed("corrected", None, {"x": {}}, name=name, **settings)
        builder.write_file(
            name, "latest.csv", make_record_frame([1, 2, 3, 8], x=[1, 2, 3, 8], y=[0.2] * 4), 1.0e9
        )
        builder.write_file(name, "deleted.csv", make_record_frame([12, 13], x=[12, 13]), 1.2e9)
        builder.write_file(name, "month.csv", make_record_frame([16, 17, 30], x=[-1, 17, 30]), 1e9)
        builder.write_file(name, "fix.csv", make_record_frame([16, 18], x=[16, -1]), 1.1e9)


def write_corrections(builder):
    for name in "sensor", "lab":
        builder.write_file(name, "latest.csv", make_record_frame([2, 4], x=[20, 40]), 1.1e9)
        builder.write_file(name, "older.csv", make_record_frame([13, 14], x=[-1, 14]), 0.9e9)
        builder.write_file(name, "month.csv", make_record_frame([16, 17, 18], x=[-1, 17, 18]))
        (builder.root / "inbox" / name / "deleted.csv").unlink()
    (builder.root / "inbox/stray.csv").touch()
    builder.tags.append(
        {"feed": "sensor", "column": "y", "parameter": "top_pressure", "unit": "MPa"}
    )


def read_known_hours(query):
    return query("select hour_end, value from dwd_known_hourly where furnace ^@ 'O' order by 1")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    builder = PlantBuilder(tmp_path_factory.mktemp("history"), HEADER)
    rounds = iter(add_seeded_furnaces(builder))

    def build_round(**variables):
        for delivery in next(rounds):
            builder.write_file(*delivery)
        return builder.build(**variables)

    rows = make_sensor_frame(60, x=range(630))
    builder.add_feed(QUOTED_FURNACE, rows, name="live", period="1min", stores_changes=False)
    builder.furnaces[json.dumps(QUOTED_FURNACE)] = builder.furnaces.pop(QUOTED_FURNACE)
    build_round()

    add_corrected_furnace(builder)
    builder.header = EDITED_HEADER
    build_round()

    write_corrections(builder)
    builder.write_file("live", "next.csv", make_record_frame([24.5, 25, 96], x=[1, 2, 3]))
    known_hours = read_known_hours(build_round())

    complete_names = add_truncated_furnaces(builder)
    days = {"first_day": "2024-03-02", "last_day": "2024-03-03", "furnace": QUOTED_FURNACE}
    query = build_round(rebuild=days)
    return SimpleNamespace(query=query, known_hours=known_hours, complete_names=complete_names)


def test_incremental_builds_equal_full_build(history, tmp_path):
    builder = PlantBuilder(tmp_path, EDITED_HEADER)
    for deliveries in add_seeded_furnaces(builder):
        for delivery in deliveries:
            builder.write_file(*delivery)
    full = builder.build(window_rows=22_000)  # Windows of 16 days divide every furnace.
    rules = set(full("select rule from dwd_repairs")["rule"])
    assert rules == {"spike", "gap", "limit", "stuck", "scale_jump", "lone"}
    for name in TABLES:
        assert_frame_equal(
            read_sorted_table(history.query, name, "furnace ^@ 'F'"),
            read_sorted_table(full, name),
            rel_tol=1e-9,
            abs_tol=1e-6,
        )


def test_hours_closed_by_later_data_are_built(history):
    expected = [to_timestamp(hour) for hour in (10, 11, 12, 13, 25)]
    assert history.known_hours["hour_end"].to_list()[9:14] == expected


def test_rebuild_variable_selects_days(history):
    changed = history.query(
        "select furnace, day_ms from private.int_days "
        "where is_changed and feed in ('live', 'sensor', 'lab')"
    )
    assert changed.rows() == [(QUOTED_FURNACE, to_timestamp(24).timestamp() * 1000)]
    assert_frame_equal(read_known_hours(history.query), history.known_hours)


def test_later_data_does_not_change_model_inputs(history):
    inputs = read_sorted_table(history.query, "ads_input_parameters")
    for name, complete_name in history.complete_names.items():
        truncated = inputs.filter(furnace=name).drop("furnace")
        assert truncated.height
        expected = inputs.filter(
            pl.col("hour_end") <= truncated["hour_end"].max(), furnace=complete_name
        )
        assert_frame_equal(truncated, expected.drop("furnace"), rel_tol=1e-9, abs_tol=1e-6)


def test_corrections_change_only_their_rows(history):
    query = history.query
    for name in "sensor", "lab":
        actual = query(
            "select hour_end, value from dwd_tag_hourly "
            f"where feed = '{name}' and tag = 'x' and coverage > 0"
        )
        expected = {1: 1, 2: 20, 3: 3, 4: 40, 8: 8, 12: 12, 13: 13, 14: 14, 16: 16, 17: 17, 18: 18}
        assert dict(actual.rows()) == {to_timestamp(hour): x for hour, x in expected.items()}
    hours = read_sorted_table(query, "pds_parameter_hourly", "furnace = 'corrected'")
    assert hours["top_pressure"][0] == pytest.approx(200)
    assert query("select file from ods_files where status = 'unmatched'").item() == "stray.csv"
    withdrawals = query(
        "select reason, file, first_sampled_at from ods_withdrawals order by 2 desc"
    )
    assert withdrawals.rows() == [
        ("deleted", f"{name}/month.csv", to_timestamp(30)) for name in ("sensor", "lab")
    ]
