import tomllib

import pytest
from typer.testing import CliRunner

from tests.support.single_feed_plant import build_csv, build_rows, build_xlsx
from tuyere.cli.init import app
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.ingestion.loading import load_feeds
from tuyere_warehouse.scaffolding import draft
from tuyere_warehouse.scaffolding.names import (
    extract_unit,
    propose_tag_settings,
    suggest_parameters,
)


def run_init(root, *args, **files):
    for name, content in files.items():
        (root / f"{name}.csv").write_text(content, encoding="utf-8")
    paths = [str(root / f"{name}.csv") for name in files]
    command = [*paths, *args, "--plant", str(root / "plant")]
    return CliRunner().invoke(app, command, catch_exceptions=False).output


def read_feeds(root):
    return tomllib.loads((root / "plant/plant.toml").read_text(encoding="utf-8"))["feeds"]


def read_tag_settings(root):
    return {tag.column: (tag.parameter, tag.unit) for tag in load_plant(root / "plant").tags}


@pytest.mark.parametrize(
    ("name", "parameter"),
    [
        ("Hot Blast Temperature", "blast_temperature"),
        ("BF2.HotBlastPressure.PV", "hot_blast_pressure"),
        ("uptake_temp_NE", "top_temperature"),
        ("Top gas CO2", "top_gas_co2"),
        ("PCI rate", "coal_injection"),
        ("HM S", "hot_metal_s"),
        ("2#高炉风温", "blast_temperature"),
        ("炉顶温度A", "top_temperature"),
        ("[Si]", "hot_metal_si"),
        ("Blast temperature set point", None),
        ("设定风量", None),
        ("冷风温度", None),
        ("Oxygen pressure", None),
        ("P", None),
    ],
)
def test_parameter_needs_whole_name_match(name, parameter):
    assert suggest_parameters([name], is_assay=False).get(name) == parameter


def test_skips_mean_of_probes_and_ore_oxides():
    assert set(suggest_parameters(["Top temp", "Top temp 1", "Top temp 2"], is_assay=False)) == {
        "Top temp 1",
        "Top temp 2",
    }
    assert suggest_parameters(["TFe", "CaO", "S"], is_assay=True) == {"TFe": "ore_fe"}


@pytest.mark.parametrize(
    ("header", "unit_cell", "unit"),
    [
        ("Blast (Nm³/h)", "", "Nm3/h"),
        ("风温（℃）", "", "°C"),
        ("Blast, m3/min", "", "m3/min"),
        ("top_pressure_kPa", "", "kPa"),
        ("Top pressure", "[kgf/cm2]", "kgf/cm2"),
        ("Top temperature (east)", "210", None),
    ],
)
def test_extracts_unit_from_header_or_unit_row(header, unit_cell, unit):
    assert extract_unit(header, unit_cell)[1] == unit


def test_implausible_declared_unit_needs_confirmation():
    assert propose_tag_settings("top_pressure", "kPa", 220)[1:] == ("kPa", 0, 400)
    assert propose_tag_settings("top_pressure", "MPa", 220).unit == "MPa?"
    assert propose_tag_settings("top_pressure", "kPa", 0.22).unit == "kPa?"
    assert propose_tag_settings("blast_volume", "m3/h", 5000).unit == "m3/h?"
    assert propose_tag_settings("water_flow", "m3/h", 4).unit == "m3/h"
    assert propose_tag_settings("top_pressure", None, 0.22)[1:] == ("MPa?", 0, 0.4)
    assert propose_tag_settings("top_pressure", None, 9000).parameter is None


def test_proposed_unit_is_unused_until_confirmed(tmp_path):
    output = run_init(
        tmp_path, log=build_csv(*build_rows(9), header="When,风量,Blast temperature (degC)")
    )
    assert "m3/min?" in output
    declared = {"Blast temperature (degC)": ("blast_temperature", "degC")}
    assert read_tag_settings(tmp_path) == {"风量": (None, None), **declared}
    summary = load_feeds(load_plant(tmp_path / "plant"))
    assert summary.row_count == 9
    assert "'风量'" in summary.warnings[0]
    run_init(tmp_path, "--confirm")
    assert read_tag_settings(tmp_path) == {"风量": ("blast_volume", "m3/min"), **declared}
    assert load_feeds(load_plant(tmp_path / "plant")).warnings == ()


def test_each_export_kind_becomes_a_loadable_feed(tmp_path):
    long_rows = [
        f"{row[:19]};{bf};{tag};1,5;Good"
        for row in build_rows(9)
        for bf in "12"
        for tag in ("a", "=b")
    ]
    run_init(
        tmp_path,
        "--timezone=Asia/Shanghai",
        log_20240313="Furnace log\n\n" + build_csv(",m3/min,degC", *build_rows(9, seconds=60)),
        log_20240314=build_csv(*build_rows(3, "2024-03-14", 60)),
        historian=build_csv(*long_rows, header="Timestamp;Furnace;Tag;Value;Quality"),
        assays=build_csv(
            "13/03/2024,06:10,71,0.4,Li",
            "13/03/2024,08:47,72,0.5,Li",
            header="Date,Time,Tap No,Si %,By",
        ),
        charges=build_csv(
            "2024-03-13 06:10,Sinter,60",
            "2024-03-13 06:10,Coke,14",
            header="Time,Material,Weight (t)",
        ),
        stops=build_csv(
            "2024-03-13 06:00,2024-03-13 09:00,tuyere", header="Start time,End time,Reason"
        ),
    )
    drafted = read_feeds(tmp_path)
    assert {name: feed["kind"] for name, feed in drafted.items()} == {
        "log": "sensor",
        "historian": "sensor",
        "assays": "lab",
        "charges": "manual",
        "stops": "stoppages",
    }
    assert (drafted["log"]["period"], drafted["assays"]["time_format"]) == (
        "1min",
        "%d/%m/%Y %H:%M",
    )
    plant = load_plant(tmp_path / "plant")
    assert set(plant.settings.furnaces) == {"BF1", "1", "2"}
    assert {tag.parameter for tag in plant.tags} == {
        None,
        "hot_metal_si",
        "ore_charged",
        "coke_charged",
    }
    summary = load_feeds(plant)
    assert (summary.row_count, summary.refused, summary.warnings) == (
        9 + 3 + 36 + 2 + 2 + 1,
        (),
        (),
    )
    assert ",=b" not in (tmp_path / "plant/tags.csv").read_text(encoding="utf-8")


def test_legend_sheet_supplies_parameters_and_units(tmp_path):
    legend = [["Fb", "Blast flowrate, m3/min"], ["X", "CO2 content of top gas, %"]]
    rows = [["dt", "Fb", "X"], *([row[:19], 5000, 21] for row in build_rows(9))]
    (tmp_path / "a.xlsx").write_bytes(build_xlsx(Symbols=legend, Log=rows))
    run_init(tmp_path, str(tmp_path / "a.xlsx"))
    assert read_tag_settings(tmp_path) == {
        "Fb": ("blast_volume", "m3/min"),
        "X": ("top_gas_co2", "%"),
    }


def test_detects_two_row_header_and_quality_columns(tmp_path):
    rows = [f"{row},192" for row in build_rows(9)]
    run_init(tmp_path, log=build_csv(",Flow,Temp,Temp quality", *rows, header="Time,Blast,,"))
    assert [*read_tag_settings(tmp_path)] == ["Flow", "Temp"]
    assert read_feeds(tmp_path)["log"]["quality_column"] == "{} quality"
    assert load_feeds(load_plant(tmp_path / "plant")).warnings == ()


def test_numbered_sensors_form_group_and_dated_file_uses_directory_name(tmp_path):
    header = "Time,Flow,Temp," + ",".join(f"Stave {n}" for n in range(5))
    (tmp_path / "cooling").mkdir()
    content = build_csv(*(row + ",50" * 5 for row in build_rows(9)), header=header)
    (tmp_path / "cooling/20240313T0000.csv").write_text(content)
    run_init(tmp_path, str(tmp_path / "cooling"))
    tags = load_plant(tmp_path / "plant").tags
    assert {(tag.feed, tag.group) for tag in tags} == {("cooling", None), ("cooling", "Stave")}


def test_skips_trailing_separator_and_header_only_file(tmp_path):
    rows = build_csv(*(f"{row}," for row in build_rows(9)), header="Time,Flow,Temp,")
    assert "no rows under its header" in run_init(tmp_path, log=rows, empty="Time,Si\n")
    assert [*read_tag_settings(tmp_path)] == ["Flow", "Temp"]


def test_ambiguous_date_order_is_not_proposed(tmp_path):
    assert "`time_format`" in run_init(
        tmp_path, log=build_csv("03/04/2024 00:10,1,1", "03/04/2024 00:20,1,1")
    )
    assert "time_format" not in read_feeds(tmp_path)["log"]


def test_existing_plant_needs_add_option(tmp_path):
    run_init(tmp_path, log=build_csv(*build_rows(9)))
    with pytest.raises(UsageError, match="--add"):
        run_init(tmp_path, log=build_csv(*build_rows(9)))
    run_init(tmp_path, "--add", "--furnace=BF 2", log=build_csv(*build_rows(5)))
    assert [feed["furnace"] for feed in read_feeds(tmp_path).values()] == ["BF1", "BF 2"]
    assert load_feeds(load_plant(tmp_path / "plant")).row_count == 14


def test_later_export_creates_no_duplicate_feed(tmp_path):
    run_init(tmp_path, log=build_csv(*build_rows(9)))
    with pytest.raises(UsageError, match=r"feed log already reads .* inbox/\*\.csv"):
        run_init(tmp_path, "--add", april=build_csv(*build_rows(9, "2024-04-13")))
    assert [*read_feeds(tmp_path)] == ["log"]


def test_unrelated_file_is_reported_but_not_refused(tmp_path):
    run_init(tmp_path, log=build_csv(*build_rows(9)))
    (tmp_path / "plant/inbox/readme.txt").write_text("Ask Li for more")
    summary = load_feeds(load_plant(tmp_path / "plant"))
    assert (summary.row_count, summary.refused) == (9, ())
    assert "readme.txt" in summary.warnings[0]


def test_added_feed_uses_only_furnace_or_needs_option(tmp_path):
    run_init(tmp_path, "--furnace=No5", log=build_csv(*build_rows(9)))
    run_init(tmp_path, "--add", log=build_csv(*build_rows(9), header="Time,A,B"))
    run_init(tmp_path, "--add", "--furnace=NO5", log=build_csv(*build_rows(9), header="Time,C,D"))
    assert [feed["furnace"] for feed in read_feeds(tmp_path).values()] == ["No5"] * 3
    run_init(tmp_path, "--add", "--furnace=No6", log=build_csv(*build_rows(9)))
    with pytest.raises(UsageError, match=r"--furnace .* No5, No6"):
        run_init(tmp_path, "--add", log=build_csv(*build_rows(9)))


def test_timezone_defaults_to_local_and_added_feed_keeps_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(draft, "get_localzone_name", lambda: "Asia/Kolkata")
    assert "`timezone` is Asia/Kolkata" in run_init(tmp_path, log=build_csv(*build_rows(9)))
    run_init(tmp_path, "--add", "--timezone=UTC", log=build_csv(*build_rows(9), header="Time,A,B"))
    settings = load_plant(tmp_path / "plant").settings
    assert settings.timezone == "Asia/Kolkata"
    assert [feed.timezone for feed in settings.feeds.values()] == [None, "UTC"]


def test_files_in_inbox_are_not_copied(tmp_path):
    (tmp_path / "plant/inbox").mkdir(parents=True)
    (tmp_path / "plant/inbox/bf1_2024-03.csv").write_text(build_csv(*build_rows(9)))
    run_init(tmp_path, str(tmp_path / "plant/inbox"))
    assert read_feeds(tmp_path)["bf1"]["files"] == "bf1_*.csv"


@pytest.mark.parametrize(
    ("args", "message"),
    [([], "No feed"), (["--timezone=Peking"], "--timezone"), (["b.csv"], "no file")],
)
def test_usage_error_writes_nothing(tmp_path, args, message):
    with pytest.raises(UsageError, match=message):
        run_init(tmp_path, *args, letter="Dear all,\nthanks\n")
    assert not (tmp_path / "plant").exists()
