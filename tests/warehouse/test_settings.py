import duckdb
import pytest

from tuyere_warehouse.config import tables
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.config.units import get_conversion
from tuyere_warehouse.errors import UsageError

TOML = """timezone = "Asia/Shanghai"
[furnaces.BF1]
[feeds.process]
furnace = "BF1"
kind = "sensor"
files = "*.csv"
time = "Time"
period = "10min"
[targets.hot_metal_v]
tolerance = 0.02
"""
TAGS = "feed,column,parameter,unit,min,max,group\nprocess,Flow,blast_volume,m3/h,0,450000.5,\n"


def write_and_load(root, toml=TOML, tags=TAGS):
    (root / "plant.toml").write_text(toml, "utf-8")
    (root / "tags.csv").write_text(tags, "utf-8", newline="")
    return load_plant(root)


@pytest.mark.parametrize(
    ("valid", "invalid", "message"),
    [
        ("period", "periode", "feeds.process.periode: unknown key. Did you mean 'period'"),
        ('"10min"', "600", "feeds.process.period: 600 is not a length of time"),
        ('"10min"', '"7min"', "must divide an hour"),
        ('"sensor"', '"sensors"', "feeds.process.kind: Input should be 'sensor'"),
        ("Shanghai", "Shangai", "Did you mean 'Asia/Shanghai'"),
        ('furnace = "BF1"', 'furnace = "BF2"', r"no \[furnaces.BF2\]"),
        ("hot_metal_v", "hot_metal_vanadium", "Did you mean 'hot_metal_v'"),
        ("0.02", "-1", "targets.hot_metal_v.tolerance"),
        ("0.02", "0.02\nmin = 0.3\nmax = 0.2", r"targets.hot_metal_v: min \(0.3\) must be below"),
        ("tolerance = 0.02", "", "tolerance: missing. Add the error that still counts as a hit"),
        ("0.02", '0.02\n[shifts]\nNight = "8pm"', 'write a time such as "20:00"'),
        ("0.02", "0.02\n[score.indexes]\nblast_volume.target = 310000", "near 310000 m3/min"),
        ("0.02", "0.02\n[score.alarms]\ntop_pressure.below = 1.5", "near 1.5 kPa"),
        ('time = "Time"', "", "feeds.process.time: missing"),
        ('"*.csv"', "*.csv", "line 6"),
        ("[feeds.process]", "[feeds]", r"feeds: write it as a section, \[feeds.NAME\]"),
        ("0.02", '0.02\nname = "Works"', "belongs at the top"),
        ("BF1]", "BF1]\nhearth_diameter_m = 11200", "less than 25"),
        ("period", 'time_format = "dd/mm/yyyy"\nperiod', "give a strftime pattern"),
        ("period", 'time_format = "%d/%m/%Y %H:%m"\nperiod', "%M the minute"),
        ("blast_volume", "blast_volum", "tags.csv row 2: parameter.*Did you mean 'blast_volume'"),
        ("m3/h", "kPa", "row 2: cannot convert 'kPa' to m3/min"),
        ("m3/h", "", "row 2: give the unit"),
        (",0,", ",500000,", "row 2: min .* must be below max"),
        ("process,Flow", "proces,Flow", r"row 2: plant.toml has no \[feeds.proces\]"),
        (".5,\n", ".5,\nprocess, flow ,,,,,\n", "row 3: flow is already in row 2"),
        (".5,\n", ",5,,\nprocess,a,,,,,,b\n", "row 3: more cells than the header"),
    ],
)
def test_load_plant_error_names_key_or_row(tmp_path, tuyere, valid, invalid, message):
    with pytest.raises(UsageError, match=message) as raised:
        write_and_load(tmp_path, TOML.replace(valid, invalid), TAGS.replace(valid, invalid))
    assert tuyere("run", "--plant", tmp_path) == (2, "", f"{raised.value}\n")


@pytest.mark.parametrize(
    ("command", "status", "remedy"),
    [
        ("run", 2, "--plant"),
        ("rn", 2, "Did you mean 'run'"),
        ("status --plant plant", 1, "Run `tuyere run` first"),
        ("init", 2, "Name your exports"),
        ("init log.csv", 2, "There is no file"),
        ("init plant/tags.csv --plant plant", 2, "--add"),
        ("init plant/tags.csv --encoding chinese-windows", 2, "gb18030"),
    ],
)
def test_cli_usage_error_names_remedy(tmp_path, monkeypatch, tuyere, command, status, remedy):
    (tmp_path / "plant").mkdir()
    write_and_load(tmp_path / "plant")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TUYERE_PLANT", raising=False)
    code, _, error = tuyere(*command.split())
    assert code == status
    assert remedy in error


def test_load_plant_accepts_equivalent_spellings(tmp_path):
    typed = TOML.replace("10min", "10 minutes").replace("*.csv", "inbox/*.csv")
    shifts = '[shifts]\nNight = "0:00"\nDay = 08:00:00\nEvening = "16:00"'
    tags = "Tags of BF1\n\n" + TAGS.replace("process", "Process").replace("450000.5", "450 000.5")
    assert write_and_load(
        tmp_path, typed.replace(" = ", "\u00a0= ") + shifts, tags
    ) == write_and_load(tmp_path)


def test_load_plant_normalizes_group_names(tmp_path):
    tags = "feed,column,group\nprocess,a,Stave ring\nprocess,b,stave\u00a0ring\n"
    assert {tag.group for tag in write_and_load(tmp_path, tags=tags).tags} == {"Stave ring"}


def test_load_plant_reads_semicolon_separated_tags(tmp_path):
    saved = "\ufeff" + TAGS.replace(",", ";").replace(".", ",").replace("\n", "\r\n") + ";;;;;;\r\n"
    assert (
        write_and_load(tmp_path, tags=saved.replace("feed;", "Feed;")).tags
        == write_and_load(tmp_path).tags
    )


@pytest.mark.parametrize(
    ("unit", "target_unit", "value", "converted"),
    [
        ("1e4 m3/h", "m3/min", 30, 5000),
        ("万Nm³/h", "m3/min", 30, 5000),
        ("×10⁴m³/h", "m3/min", 30, 5000),
        ("10^3 NM3/HR", "m3/min", 300, 5000),
        ("Kg/cm²(g)", "kPa", 1, 98.0665),
        ("mmWC", "kPa", 1000, 9.80665),
        ("kNm3/h", "m3/min", 300, 5000),
        ("kgf/cm2", "kPa", 1, 98.0665),
        ("bar(g)", "kPa", 2, 200),
        ("KPa", "kPa", 2, 2),
        ("℃", "degC", 1200, 1200),
        ("°F", "degC", 212, 100),
        ("ppm", "%", 2500, 0.25),
        ("kg/tHM", "kg/t", 350, 350),
        ("KW", "GJ/h", 1000, 3.6),
        ("mPa", "kPa", 0.2, 200),
        ("Mbar", "kPa", 2000, 200),
        ("mt", "t", 60, 60),
        ("Mt/Hr", "t/h", 60, 60),
        ("Kg/h", "t/h", 36000, 36),
        ("ºC", "degC", 1200, 1200),
        ("°C", "delta_degC", 40, 40),
        ("degF", "delta_degC", 72, 40),
    ],
)
def test_get_conversion_accepts_plant_unit_spellings(unit, target_unit, value, converted):
    factor, offset = get_conversion(unit, target_unit)
    assert value * factor + offset == pytest.approx(converted)


def test_default_limits_exclude_error_codes_and_admit_zero(tmp_path):
    tags = TAGS + "process,Hot,blast_temperature,degF,,,\nprocess,Other,,degC,,,\n"
    with duckdb.connect() as db:
        db.execute("attach ':memory:' as private")
        tables.write_settings_tables(db, write_and_load(tmp_path, tags=tags))
        given, blank, unknown = db.sql("select min, max from private.settings.tags").fetchall()
    assert (given, unknown) == ((0, 450000.5), (None, None))
    assert -999 < blank[0] < 0 < 2700 < blank[1] < 9999


@pytest.mark.parametrize(("separator", "limit"), [(";", "450.000"), (",", '"450,000"')])
def test_load_plant_rejects_ambiguous_limit(tmp_path, separator, limit):
    with pytest.raises(UsageError, match=r"row 2: max: 450.000 is ambiguous"):
        write_and_load(tmp_path, tags=TAGS.replace(",", separator).replace("450000.5", limit))
