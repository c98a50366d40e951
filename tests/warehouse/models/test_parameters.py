import pytest

from tests.support.plant_builder import (
    PlantBuilder,
    make_record_frame,
    make_sensor_frame,
    to_utc_time,
)

HEADER = """timezone = "Asia/Kolkata"
shifts = { Morning = "06:00", Afternoon = "14:00", Night = "22:00" }"""
GEOMETRY = {"hearth_diameter_m": 11.2, "tuyeres": 30, "tuyere_diameter_m": 0.12}
BLAST = {
    "blast_volume": (300_000, "m3/h"),
    "oxygen_flow": (12_000, "m3/h"),
    "blast_temperature": (1473.15, "K"),
    "blast_humidity": (10, "g/m3"),
    "coal_injection": (36_000, "kg/h"),
    "hot_blast_pressure": (0.39, "MPa"),
    "top_pressure": (220, "kPa"),
    "upper_pressure_drop": (51, "kPa"),
    "lower_pressure_drop": (119, "kPa"),
    "top_gas_co": (24, "%"),
    "top_gas_co2": (21, "%"),
    "centre_temperature": (600, "degC"),
    "edge_temperature": (150, "degC"),
}
CHECK_VALUES = {
    "pressure_drop": 170,
    "permeability_index": 29.41,
    "gas_utilisation": 46.67,
    "actual_wind_speed": 284.10,
    "blast_kinetic_energy": 150.75,
    "bosh_gas_volume": 6848.2,
    "bosh_gas_index": 69.51,
    "flame_temperature": 2333.2,
    "upper_pressure_drop_share": 30,
    "lower_pressure_drop_share": 70,
    "centre_edge_ratio": 4,
}
IRON = (200 * 0.55 + 100 * 0.9 * 0.65) * 0.99 / 0.945


def add_constant_feed(builder, furnace, values, **geometry):
    rows = make_sensor_frame(3600, **{name: [value] * 14 for name, (value, _) in values.items()})
    tags = {name: {"parameter": name, "unit": unit} for name, (_, unit) in values.items()}
    builder.add_feed(furnace, rows, tags, period="1h")
    builder.furnaces[furnace] = GEOMETRY | geometry


def make_tag(parameter, unit, **settings):
    return {"parameter": parameter, "unit": unit, **settings}


@pytest.fixture(scope="module")
def query(tmp_path_factory):
    builder = PlantBuilder(tmp_path_factory.mktemp("it's [a] plant=1"), HEADER)
    add_constant_feed(builder, "A", BLAST)
    overrides = {
        "blast_volume": (5200, "m3/min"),
        "hot_blast_pressure": (491.325, "kPa"),
        "top_pressure": (321.325, "kPa"),
    }
    add_constant_feed(
        builder, "B", BLAST | overrides, pressures="absolute", blast_includes_oxygen=True
    )
    add_constant_feed(builder, "own", BLAST | {"flame_temperature": (2100, "degC")})

    builder.furnaces["A"]["copper_circuits"] = ["copper"]
    water = {"inlet": 30, "flow1": 2000, "out1": 36, "flow2": 1000, "out2": 34}
    rows = make_sensor_frame(3600, **{name: [value] * 14 for name, value in water.items()})
    rows[3, "flow2"], rows[4, "flow2"], rows[5, "flow2"] = None, None, None
    tags = {"inlet": make_tag("inlet_water_temperature", "degC")}
    for n, circuit in enumerate(["copper", "iron"], 1):
        tags[f"flow{n}"] = make_tag("water_flow", "m3/h", circuit=circuit)
        tags[f"out{n}"] = make_tag("outlet_water_temperature", "degC", circuit=circuit)
    builder.add_feed("A", rows, tags, name="water", period="1h")

    # Two charges an hour, but a single one in the second hour.
    sample_hours = [n / 2 + 0.25 for n in range(28) if n != 3]
    charges = make_record_frame(
        sample_hours, sinter=[100] * 27, pellets=[50] * 27, coke=[32_000] * 27
    )
    tags = {name: make_tag("ore_charged", "t", material=name) for name in ("sinter", "pellets")}
    builder.add_feed(
        "A", charges, tags | {"coke": make_tag("coke_charged", "kg")}, name="charges", kind="manual"
    )
    ores = make_record_frame(
        [0.1, 0.1], Ore=["sinter", "pellets"], Fe=[55, 65], V=[0.3, 0.6], Wet=[0, 10]
    )
    builder.add_feed("A", ores, {}, name="ores", material_column="Ore")
    builder.tags += [
        {"feed": "ores", "column": column} | make_tag(parameter, "%", material=material)
        for column, parameter in {"Fe": "ore_fe", "V": "ore_v2o5", "Wet": "ore_moisture"}.items()
        for material in ("sinter", "pellets")
    ]
    metal = {
        "hot_metal_v": [0.25, 0.27, 0.3],
        "hot_metal_si": [0.2] * 3,
        "hot_metal_ti": [0.15] * 3,
        "slag_cao": [36] * 3,
        "slag_sio2": [30] * 3,
        "slag_mgo": [9] * 3,
        "slag_al2o3": [15] * 3,
    }
    tags = {name: make_tag(name, "%") for name in metal}
    tags |= {"weight": make_tag("tap_weight", "t"), "length": make_tag("tap_duration", "h")}
    taps = make_record_frame(
        [7.2, 7.8, 9.5], Tap=[71, 71, 72], weight=[480] * 3, length=[2] * 3, **metal
    )
    builder.add_feed("A", taps, tags, name="taps", tap_column="Tap")
    charges = make_record_frame([n * 7 / 60 + 0.05 for n in range(70)], ore=[50] * 70, fe=[60] * 70)
    tags = {"ore": make_tag("ore_charged", "t"), "fe": make_tag("burden_fe", "%")}
    builder.add_feed("steady", charges, tags, kind="manual")

    add_constant_feed(builder, "late", BLAST | {"water_flow": (2000, "m3/h")})
    rows = make_record_frame([9, 10], flame=[2100] * 2, flow=[500] * 2)
    tags = {"flame": make_tag("flame_temperature", "degC"), "flow": make_tag("water_flow", "m3/h")}
    builder.add_feed("late", rows, tags, name="added", period="1h")

    ratios = {"coke_ratio": 350, "coal_ratio": 150, "fuel_ratio": 530}
    add_constant_feed(builder, "rates", {name: (value, "kg/t") for name, value in ratios.items()})
    rows = make_sensor_frame(3600, sinter=[300] * 14, pellets=[100] * 6 + [None] * 8, fe=[60] * 14)
    tags = {name: make_tag("ore_charged", "t/h", material=name) for name in ("sinter", "pellets")}
    builder.add_feed(
        "rates", rows, tags | {"fe": make_tag("burden_fe", "%")}, name="belts", period="1h"
    )
    rows = make_sensor_frame(3600, coal=[30] * 7 + [None] * 4 + [30] * 3, other=range(14))
    builder.add_feed(
        "gaps", rows, {"coal": make_tag("coal_injection", "t/h"), "other": {}}, period="1h"
    )
    return builder.build()


def get_hour(query, furnace, number):
    rows = query(f"from pds_parameter_hourly where furnace = '{furnace}' order by hour_end")
    return rows.row(number - 1, named=True)


@pytest.mark.parametrize(("parameter", "value"), CHECK_VALUES.items())
def test_derived_parameters_match_documented_example(query, parameter, value):
    assert get_hour(query, "A", 1)[parameter] == pytest.approx(value, rel=1e-4)


def test_absolute_pressures_and_oxygen_inclusive_meter_are_converted(query):
    for parameter in CHECK_VALUES.keys() - {"permeability_index"}:
        assert get_hour(query, "B", 1)[parameter] == pytest.approx(
            get_hour(query, "A", 1)[parameter]
        )


def test_mapped_tag_overrides_formula(query):
    assert get_hour(query, "own", 1)["flame_temperature"] == 2100


def test_late_starting_tag_does_not_change_earlier_hours(query):
    for table in "pds_parameter_hourly", "ads_input_parameters":
        actual = query(
            f"select flame_temperature, water_flow from {table} "
            "where furnace = 'late' order by hour_end"
        )
        assert actual.row(7) == pytest.approx((2333.2, 2000), rel=1e-4)
        assert actual.row(8) == (2100, 2500)
        assert actual.row(13) == (None, None)


def test_theoretical_iron_is_null_while_one_ore_is_missing(query):
    assert get_hour(query, "rates", 1)["theoretical_iron"] == pytest.approx(240 * 0.99 / 0.945)
    assert get_hour(query, "rates", 12)["theoretical_iron"] is None


def test_shift_keeps_reported_fuel_ratio(query):
    actual = query("select fuel_ratio from dwd_furnace_shift where furnace = 'rates'")
    assert actual["fuel_ratio"].to_list() == pytest.approx([530, 530])


def test_heat_load_sums_circuits_and_requires_all(query):
    assert get_hour(query, "A", 1)["heat_load"] == pytest.approx(0.00418 * (2000 * 6 + 1000 * 4))
    assert get_hour(query, "A", 1)["copper_stave_share"] == pytest.approx(75)
    assert get_hour(query, "A", 5)["heat_load"] is None


def test_burden_is_blended_by_dry_weight(query):
    actual = get_hour(query, "A", 8)
    assert actual["burden_v2o5"] == pytest.approx((200 * 0.3 + 90 * 0.6) / 290)
    assert actual["burden_fe"] == pytest.approx((200 * 55 + 90 * 65) / 290)
    assert actual["theoretical_iron"] == pytest.approx(IRON)
    assert actual["coke_ratio"] == pytest.approx(64_000 / IRON)
    assert actual["fuel_ratio"] == pytest.approx(100_000 / IRON)
    vanadium_charged = (200 * 0.003 + 90 * 0.006) * 0.5602
    assert actual["vanadium_recovery"] == pytest.approx(100 * IRON * 0.0026 / vanadium_charged)


def test_shift_ratios_are_ratios_of_totals(query):
    shifts = query("from dwd_furnace_shift where furnace = 'A' order by shift_start")
    assert shifts.select("shift", "hours").rows() == [("Night", 6), ("Morning", 8)]
    assert shifts["shift_end"][0] == to_utc_time(6 - 5.5)
    assert shifts["day"].dt.day().to_list() == [29, 1]
    assert shifts["theoretical_iron_t"][0] == pytest.approx(5.5 * IRON)
    assert shifts["coal_ratio"][0] == pytest.approx(6 * 36_000 / (5.5 * IRON))
    assert shifts["fuel_ratio"][0] == pytest.approx((5.5 * 64_000 + 6 * 36_000) / (5.5 * IRON))


def test_shift_coal_total_is_measured_sum_with_coverage(query):
    shifts = query("from dwd_furnace_shift where furnace = 'gaps' order by shift_start")
    assert shifts.select("coal_t", "coal_coverage").rows() == [(180, 1), (120, 0.5)]


def test_pace_removes_charge_count_aliasing(query):
    for table in "pds_parameter_hourly", "ads_input_parameters":
        hours = query(f"from {table} where furnace = 'steady' order by hour_end")[:7]
        assert set(hours["ore_charged"]) == {400, 450}
        assert hours["theoretical_iron"].to_list() == pytest.approx(
            [3000 / 7 * 0.6 * 0.99 / 0.945] * 7
        )
    day = query("from dwd_furnace_daily where furnace = 'steady'")
    assert day["theoretical_iron_t"].sum() == pytest.approx(day["ore_t"].sum() * 0.6 * 0.99 / 0.945)


def test_tap_averages_its_samples(query):
    taps = query("from dwd_furnace_tap order by first_sampled_at")
    assert taps["tap"].to_list() == ["71", "72"]
    columns = "hot_metal_v", "hot_metal_si_ti", "slag_basicity", "slag_mgo_al2o3", "iron_flow_rate"
    assert taps.select(columns).row(0) == pytest.approx((0.26, 0.35, 1.2, 0.6, 4))


def test_shift_totals_taps_and_averages_only_sampled_hours(query):
    shifts = query("from dwd_furnace_shift where furnace = 'A' order by shift_start")
    actual = shifts.select("iron_tapped_t", "weighed_taps", "hot_metal_v").rows()
    assert actual == [(None, 0, None), (960, 2, pytest.approx((0.26 + 0.3) / 2))]


def test_outcomes_exclude_carried_assays(query):
    actual = query(
        "select hot_metal_v from ads_input_outcomes where hot_metal_v is not null order by hour_end"
    )
    assert actual["hot_metal_v"].to_list() == pytest.approx([0.26, 0.3])
