import pytest

from tests.support.single_feed_plant import LONG, SingleFeedPlant, build_csv
from tuyere_warehouse.config.units import get_conversion


def build_flow_csv(*cells):
    rows = [f"2024-05-21 0{hour}:00;{cell}" for hour, cell in enumerate(cells)]
    return build_csv(*rows, header="Time;Flow")


@pytest.mark.parametrize(
    ("source_unit", "target_unit", "factor"),
    [
        ("mass%", "%", 1),
        ("Mass %", "%", 1),
        ("% (w/w)", "%", 1),
        ("vol-%", "%", 1),
        ("‰", "%", 0.1),
        ("104m3/h", "m3/h", 1e4),
        ("×103 Nm3/h", "m3/h", 1e3),
        ("1000m3/h", "m3/h", 1e3),
        ("T/D", "t/h", 1 / 24),
        ("KG/S", "t/h", 3.6),
        ("Tonnes/Day", "t/h", 1 / 24),
        ("M/S", "m/min", 60),
        ("MPa", "1e4 Pa", 100),
    ],
)
def test_converts_plant_spellings(source_unit, target_unit, factor):
    assert get_conversion(source_unit, target_unit) == pytest.approx((factor, 0))


@pytest.mark.parametrize(
    ("source_unit", "target_unit", "message"),
    [
        ("Mm3/h", "m3/min", "1e6 m3/h"),
        ("MNm³/h", "m3/min", "1e6 m3/h"),
        ("Gm3/h", "m3/min", "cannot convert"),
        ("mass", "%", "milliarcsecond"),
        ("deg", "%", "degree"),
    ],
)
def test_rejects_units_that_pint_would_misread(source_unit, target_unit, message):
    with pytest.raises(ValueError, match=message):
        get_conversion(source_unit, target_unit)


@pytest.mark.parametrize(
    ("tag", "cells", "expected"),
    [
        ("Flow", ["5000.5 m³/min", "5001m3/min", "7"], [5000.5, 5001, 7]),
        ("Flow", ["1.480,5 °C", "1.490℃", "1495 degC"], [1480.5, 1490, 1495]),
        ("Flow", ["1.5 kg/tHM", "3rd", "4 checked"], [1.5, None, None]),
        ("Flow,,,kPa", ["0.35 MPa", "351 kPa", "352", "3 kg"], [350, 351, 352, None]),
        ("Flow,,,degC", ["212 °F", ">1550 °C"], [100, 1550]),
        ("Flow,,,%", ["45 ppm", "<0.005%"], [0.0045, 0.005]),
        ("Flow,,,Grad Celsius", ["1480 °C"], [1480]),
    ],
)
def test_cell_units_are_converted_to_the_tags_unit(tmp_path, tag, cells, expected):
    plant = SingleFeedPlant(tmp_path, [tag])
    assert plant.write_file(build_flow_csv(*cells)).load_readings() == pytest.approx(expected)


def test_mixed_cell_units_need_a_unit_in_tags(tmp_path):
    plant = SingleFeedPlant(tmp_path, ["Flow"]).write_file(build_flow_csv("0.35 MPa", "351 kPa"))
    assert "`unit`" in plant.load_rejection()
    assert plant.set_tags("Flow,,,kPa").load_readings() == pytest.approx([350, 351])


def test_changing_the_tags_unit_converts_cells_again(tmp_path):
    plant = SingleFeedPlant(tmp_path, ["Flow,,,kPa"]).write_file(build_flow_csv("0.35 MPa"))
    assert plant.load_readings() == pytest.approx([350])
    assert plant.set_tags("Flow,,,MPa").load_readings() == [0.35]


def test_long_file_converts_cell_units_per_tag(tmp_path):
    rows = ["2024-05-21 01:00,Flow,60 m3/h", "2024-05-21 01:00,Temp,1150 °C"]
    plant = SingleFeedPlant(tmp_path, ["Flow,,,m3/min", "Temp"], **LONG)
    plant.write_file(build_csv(*rows, header="Time,Name,Value"))
    assert (plant.load_readings(), plant.load_readings("temp")) == ([1], [1150])
