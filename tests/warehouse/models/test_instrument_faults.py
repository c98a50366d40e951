import numpy as np
import pytest

from tests.support.plant_builder import PlantBuilder, make_sensor_frame, to_utc_time

HOURS = 120
SENSORS = {
    "flow": ("blast_volume", "m3/min", 5000),
    "hot": ("hot_blast_pressure", "kPa", 390),
    "cold": ("cold_blast_pressure", "kPa", 400),
    "oxygen": ("oxygen_flow", "m3/h", 15000),
    "co": ("top_gas_co", "%", 25),
    "co2": ("top_gas_co2", "%", 21),
    "h2": ("top_gas_h2", "%", 0.8),
    "wall": ("lower_hearth_temperature", "degC", 90),
}
PRESSURES, BLAST = ("hot", "cold"), ("flow", "hot", "cold")
# Each change multiplies some tags from one hour to another.
CASES = {
    "megapascals": [(PRESSURES, 30, None, 0.001)],
    "restored": [(PRESSURES, 20, 100, 0.001)],
    "changed_while_stopped": [(BLAST, 50, 56, 0), (PRESSURES, 53, None, 0.001)],
    "stopped_while_changed": [(PRESSURES, 30, None, 0.001), (BLAST, 60, 66, 0)],
    "corrected": [(["hot"], 0, 30, 0.001)],
    "idle": [(BLAST, 50, 60, 0.01)],
    "upset": [(["wall", "h2"], 50, 60, 10), (["oxygen"], 70, 80, 0.013), (["co2"], 70, 80, 0.7)],
    "analyser": [(["co2"], 50, 53, 0.55), (["co", "co2"], 100, None, -0.2)],
    "leak_and_analyser": [(["co2"], 50, 53, 0.4), (["h2"], 50, 53, 10)],
    "dead": [(["wall"], 50, 60, np.nan)],
}


def add_case(builder, name, changes, period_seconds=3600):
    rng, per_hour = np.random.default_rng(0), 3600 // period_seconds
    columns = {
        tag: level * rng.normal(1, 0.005, HOURS * per_hour) for tag, (*_, level) in SENSORS.items()
    }
    for tags, start, end, factor in changes:
        for tag in tags:
            columns[tag][int(start * per_hour) : end and int(end * per_hour)] *= factor
    tags = {tag: {"parameter": name, "unit": unit} for tag, (name, unit, _) in SENSORS.items()}
    rows = make_sensor_frame(period_seconds, **columns).fill_nan(None)
    builder.add_feed(name, rows, tags, period=f"{period_seconds}s")


def add_fast_feed(builder):
    """Three hours and 40 minutes at 1 Hz."""
    rng, minutes = np.random.default_rng(0), np.arange(220 * 60) / 60

    def generate_frozen(*spans):
        values = rng.normal(100, 1, len(minutes)).round(2)
        for start, end in spans:
            values[int(start * 60) : end * 60] = values[int(start * 60)]
        return values

    columns = {
        "frozen": generate_frozen((52, 220)),
        "recovered": generate_frozen((57, 100)),
        "just_frozen": generate_frozen((200, 220)),
        "ramp": np.minimum(minutes, 70),
        "coarse": np.round(rng.normal(80 + 0.5 * (minutes < 70), 0.05)),
        "closed": generate_frozen() * (minutes < 70),
    }
    builder.add_feed("fast", make_sensor_frame(1, **columns), period="1s")


@pytest.fixture(scope="module")
def query(tmp_path_factory):
    builder = PlantBuilder(tmp_path_factory.mktemp("faults"))
    for name, changes in CASES.items():
        add_case(builder, name, changes)
    add_case(builder, "within_hour", [(PRESSURES, 30.5, 40.5, 0.001)], period_seconds=300)
    add_fast_feed(builder)
    return builder.build()


def get_faults(query, furnace):
    rows = query(
        "select tag, kind, started_at, detected_at, ended_at from dwd_instrument_faults "
        f"where furnace = '{furnace}'"
    )
    return set(rows.rows())


def make_fault(tag, kind, *hours):
    return tag, kind, *(hour and to_utc_time(hour) for hour in hours)


def get_stoppages(query, furnace):
    return query(
        f"select started_at, ended_at from dwd_stoppages where furnace = '{furnace}'"
    ).rows()


def get_input_hours(query, furnace, condition):
    rows = query(f"from ads_input_parameters where furnace = '{furnace}' and {condition}")
    return {(time - to_utc_time(0)).total_seconds() / 3600 for time in rows["hour_end"]}


@pytest.mark.parametrize(
    ("furnace", "start", "end"),
    [("megapascals", 30, None), ("restored", 20, 100), ("within_hour", 30, 41)],
)
def test_scale_jump_is_fault_and_not_stoppage(query, furnace, start, end):
    expected = {make_fault(tag, "scale_jump", start, start + 1, end) for tag in PRESSURES}
    assert get_faults(query, furnace) == expected
    assert get_stoppages(query, furnace) == []
    missing_hours = get_input_hours(query, furnace, "hot_blast_pressure is null")
    assert missing_hours == set(range(start + 1, (end or HOURS) + 1))


@pytest.mark.parametrize(
    ("furnace", "start", "end"),
    [("changed_while_stopped", 50, 56), ("stopped_while_changed", 60, 66), ("idle", 50, 60)],
)
def test_real_stoppage_is_detected_with_or_without_scale_jump(query, furnace, start, end):
    assert get_stoppages(query, furnace) == [(to_utc_time(start), to_utc_time(end))]


@pytest.mark.parametrize("furnace", ["idle", "upset", "corrected"])
def test_process_changes_and_unit_corrections_are_not_faults(query, furnace):
    assert get_faults(query, furnace) == set()


def test_implausible_analysis_is_removed_from_its_first_hour(query):
    assert get_faults(query, "analyser") == {
        make_fault(tag, "implausible", *hours)
        for tag in ("co", "co2", "h2")
        for hours in [(50, 51, 53), (100, 101, None)]
    }
    missing_hours = get_input_hours(query, "analyser", "gas_utilisation is null")
    # A reading beyond its limits is a gap, so the last valid value stands for two more hours.
    assert missing_hours == {51, 52, 53, *range(103, HOURS + 1)}


def test_high_hydrogen_is_kept_during_analyser_fault(query):
    assert get_input_hours(query, "leak_and_analyser", "top_gas_h2 > 7") == {51, 52, 53}


def test_sensor_without_readings_is_dead_after_three_hours(query):
    assert get_faults(query, "dead") == {make_fault("wall", "dead", 50, 53, 60)}


def test_noisy_sensor_is_stuck_five_minutes_after_freezing_in_first_hour(query):
    assert get_faults(query, "fast") == {
        make_fault("frozen", "stuck", 52 / 60, 57 / 60, None),
        make_fault("recovered", "stuck", 57 / 60, 62 / 60, 100 / 60),
        make_fault("just_frozen", "stuck", 200 / 60, 205 / 60, None),
    }
    inputs = query("from ads_input_tags where furnace = 'fast' and tag in ('frozen', 'recovered')")
    expected = {("recovered", to_utc_time(1)), ("recovered", to_utc_time(3))}
    assert set(inputs.select("tag", "hour_end").rows()) == expected


def test_tag_health_reports_open_faults(query):
    rows = query(
        "from ads_tag_health where furnace in ('megapascals', 'analyser', 'restored', 'fast')"
    )
    assert dict(rows.filter(rows["status"] != "ok").select("tag", "status").rows()) == (
        dict.fromkeys(PRESSURES, "scale_jump")
        | dict.fromkeys(["co", "co2", "h2"], "implausible")
        | dict.fromkeys(["frozen", "just_frozen"], "stuck")
    )
    assert "1/1000 times" in rows.filter(status="scale_jump")["detail"][0]
