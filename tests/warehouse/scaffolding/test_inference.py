"""Each export is drafted, loaded without edits, and compared with the samples that it holds."""

import gzip
from datetime import date, datetime, timedelta

import pytest
from typer.testing import CliRunner

from tests.support.single_feed_plant import SingleFeedPlant, build_xlsx
from tuyere.cli.init import app
from tuyere_warehouse.config.loader import load_plant

START = datetime(2024, 5, 21)
HOURS = range(1, 7)
EXPECTED_FLOWS = [(str(START + timedelta(hours=hour)), 5000.5 + hour) for hour in HOURS]
FLOW_CELLS = ",".join(str(flow) for _, flow in EXPECTED_FLOWS)


def format_rows(*templates, header, hours=HOURS):
    """Format each template for each hour: `t` is its end, `s` its start, `f` and `v` values."""
    lines = [header]
    for hour in hours:
        end = START + timedelta(hours=hour)
        fields = {"t": end, "s": end - timedelta(hours=1), "h": hour % 24, "f": 5000.5 + hour}
        fields |= {"v": 1150.25 - hour, "ms": 1_716_249_600_000 + 3_600_000 * hour}
        lines += [template.format(**fields) for template in templates]
    return "\n".join(lines) + "\n"


class DraftedPlant(SingleFeedPlant):
    def __init__(self, directory, files, *options):
        self.root = directory / "plant"
        for name, content in files.items():
            (directory / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        paths = [str(directory / name) for name in files]
        arguments = [*paths, *options, "--timezone=UTC", f"--plant={self.root}"]
        self.result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        plant = load_plant(self.root)
        self.feeds, self.tags = list(plant.settings.feeds.values()), plant.tags


EXPORTS = {
    "wincc": format_rows(
        '"Flow";"{t:%d.%m.%Y %H:%M:%S}";{f};1;{ms}',
        '"Temp";"{t:%d.%m.%Y %H:%M:%S}";{v};1;{ms}',
        header='"VarName";"TimeString";"VarValue";"Validity";"Time_ms"',
    )
    .replace(".5;", ",5;")
    .replace(".25;", ",25;"),
    "aspen": format_rows(
        "Flow,{t:%d-%b-%y %H:%M:%S}.0,{f},Good",
        "Temp,{t:%d-%b-%y %H:%M:%S}.0,{v},Good",
        header="NAME,IP_TREND_TIME,IP_TREND_VALUE,IP_TREND_QSTATUS",
    ),
    "ignition": format_rows(
        "Flow,,{f},192,{ms}",
        "Temp,,{v},192,{ms}",
        header="tagpath,intvalue,floatvalue,dataintegrity,t_stamp",
    ),
    "influx": format_rows(
        ",,0,2024-05-20T00:00:00Z,2024-05-22T00:00:00Z,{t:%FT%TZ},{f},Flow,bf",
        ",,1,2024-05-20T00:00:00Z,2024-05-22T00:00:00Z,{t:%FT%TZ},{v},Temp,bf",
        header="#datatype,string,long,dateTime,dateTime,dateTime,double,string,string\n"
        ",result,table,_start,_stop,_time,_value,_field,_measurement",
    ),
    "long with unknown names": format_rows("{t},Flow,{f}", "{t},Temp,{v}", header="Z,Messstelle,X"),
    "staggered with unknown names": format_rows(
        "{t},Flow,{f}", "{s:%F %H}:59:30,Temp,{v}", header="Z,Messstelle,X"
    ),
    "hour numbers": format_rows("{t:%d/%m/%Y},{h},{f},{v}", header="Date,Hour,Flow,Temp"),
    "start and end": format_rows("{s},{t},{f},{v}", header="From,To,Flow,Temp"),
    "unnamed start and end": format_rows("{s},{t},{f},{v}", header="A,B,Flow,Temp"),
    "start and stop times": format_rows(
        "{s:%F},{s:%H:%M},{t:%H:%M},{f},{v}", header="Date,StartTime,StopTime,Flow,Temp"
    ),
    "ranges": format_rows("{s:%F},{s:%H:%M}-{t:%H:%M},{f},{v}", header="Date,Time,Flow,Temp"),
    "preamble": format_rows(
        "{t:%Y/%m/%d},{t:%T},{f},{v}",
        header="Model,GX20\nStart Time,2024/05/21,00:00:00,0.000\n"
        "End Time,2024/05/22,00:00:00,0.000\n"
        + "Setting,On\n" * 30
        + "Ch,,1,2\nDate,Time,Flow,Temp\nUnit,,m3/min,°C",
    ),
    "time column per tag": format_rows("{t},{f},{s},{v}", header="Time,Flow,Time,Temp"),
    "units in cells": format_rows("{t},{f} m³/min,{v} °C", header="Time,Flow,Temp"),
    "date in title": format_rows("{t:%H:%M},{f},{v}", header="Log,21.05.2024\nTime,Flow,Temp"),
    "transposed": f"Tag,{','.join(time for time, _ in EXPECTED_FLOWS)}\n"
    f"Flow,{FLOW_CELLS}\nTemp,{FLOW_CELLS}\n",
    "hours across": "Date,Tag,1:00,2:00,3:00,4:00,5:00,6:00\n"
    f"2024-05-21,Flow,{FLOW_CELLS}\n2024-05-21,Temp,{FLOW_CELLS}\n",
    "html": format_rows("<tr><td>{t}<td>{f}<td>{v}", header="<table><tr><th>Time<th>Flow<th>Temp")
    + "</table>",
}


@pytest.mark.parametrize("layout", EXPORTS)
def test_draft_loads_layout_without_edits(tmp_path, layout):
    plant = DraftedPlant(tmp_path, {"export.csv": EXPORTS[layout]})
    assert plant.result.exit_code == 0, plant.result.output
    assert [tag.column for tag in plant.tags] == ["Flow", "Temp"]
    assert [(feed.kind, feed.period) for feed in plant.feeds] == [("sensor", timedelta(hours=1))]
    assert plant.load_samples("flow", "BF1") == EXPECTED_FLOWS


def test_operator_column_does_not_make_a_file_long(tmp_path):
    rows = [f"2024-05-21 0{n}:{7 * n:02},0.4{n % 3},{'Li' if n % 2 else 'Wu'}" for n in range(8)]
    plant = DraftedPlant(tmp_path, {"lab.csv": "\n".join(["Time,Si %,By", *rows, ""])})
    assert [(tag.column, tag.parameter) for tag in plant.tags] == [("Si %", "hot_metal_si")]
    assert "`delay`" in plant.result.output


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("utf-16", "Time,Flow,风温"),
        ("gb18030", "时间,Flow,热风温度"),
        ("cp1251", "Время,Flow,Температура дутья"),
        ("cp1252", "Zeit,Flow,Heißwind (°C)"),
        ("cp1252", "Time,Flow,Temp (°C)"),
        ("utf-8", "Time,Flow,Temp (°C)"),
    ],
)
def test_detects_encoding(tmp_path, encoding, header):
    content = gzip.compress(format_rows("{t},{f},{v}", header=header).encode(encoding))
    plant = DraftedPlant(tmp_path, {"a.csv.gz": content})
    assert (plant.feeds[0].encoding, plant.tags[1].column) == (encoding, header.split(",")[2])


@pytest.mark.parametrize(
    ("files", "tag"),
    [
        ({"a.csv": format_rows("{t},{v},{f}", header="Time,Flow BF1,Flow BF-2")}, "flow bf-2"),
        ({"a.csv": format_rows("{t},{v},{f}", header="Time,1#高炉风量,2#高炉风量")}, "2#高炉风量"),
        (
            {
                "a.csv": format_rows(
                    "{t},1,{v},{f},2", header="Time,BF 1,,BF 2,\n,Flow,Temp,Flow,Temp"
                )
            },
            "flow #2",
        ),
        (
            {"a.csv": format_rows("{t},BF1.Flow,{v}", "{t},BF2.Flow,{f}", header="Time,Tag,Value")},
            "bf2.flow",
        ),
        (
            {"a.csv": format_rows("{t},BF1,{v},1", "{t},BF2,{f},2", header="Time,Plant,Flow,Temp")},
            "flow",
        ),
        (
            {
                "bf1.csv": format_rows("{t},{v},1", header="Time,Flow,Temp"),
                "bf2.csv": format_rows("{t},{f},2", header="Time,Flow,Temp"),
            },
            "flow",
        ),
    ],
)
def test_two_furnaces_stay_separate(tmp_path, files, tag):
    plant = DraftedPlant(tmp_path, files)
    assert set(load_plant(plant.root).settings.furnaces) == {"BF1", "BF2"}
    assert plant.load_samples(tag, "BF2") == EXPECTED_FLOWS
    first_feeds = [
        n for n, f in load_plant(plant.root).settings.feeds.items() if f.furnace == "BF1"
    ]
    listed = {t.column.lower() for t in plant.tags if t.feed in first_feeds}
    assert tag == "flow" or tag not in listed


def test_proposes_tag_from_file(tmp_path):
    files = {
        f"{tag}_2024-05.csv": format_rows(template, header="Time,Value")
        for tag, template in {"Flow": "{t},{f}", "Temp": "{t},{v}"}.items()
    }
    plant = DraftedPlant(tmp_path, files)
    assert {tag.column for tag in plant.tags} == {"Flow", "Temp"}
    assert plant.load_samples("flow", "BF1") == EXPECTED_FLOWS


def test_proposes_date_from_file_with_the_order_that_any_file_shows(tmp_path):
    content = format_rows("{h}:00,{f},{v}", header="Time,Flow,Temp")
    plant = DraftedPlant(tmp_path, {"log 21.05.2024.csv": content, "log 01.06.2024.csv": content})
    assert plant.load_samples("flow", "BF1")[:7] == [
        *EXPECTED_FLOWS,
        ("2024-06-01 01:00:00", 5001.5),
    ]


def test_daily_sheets_become_one_feed(tmp_path):
    rows = [["Hour", "Flow", "Temp"], *([hour, 5000.5 + hour, 1150] for hour in HOURS)]
    plant = DraftedPlant(tmp_path, {"log 2024-05.xlsx": build_xlsx(**{"21": rows, "22": rows})})
    assert [(feed.sheet, feed.date_from) for feed in plant.feeds] == [("*", "sheet")]
    assert plant.load_samples("flow", "BF1")[:6] == EXPECTED_FLOWS


def test_proposes_day_start(tmp_path):
    content = format_rows(
        "2024-05-21,{h}:00,{f},{v}", header="Date,Time,Flow,Temp", hours=range(7, 31)
    )
    plant = DraftedPlant(tmp_path, {"a.csv": content})
    assert "`day_start`" in plant.result.output
    assert plant.load_samples("flow", "BF1")[-1] == ("2024-05-22 06:00:00", 5030.5)


def test_proposes_format_of_numeric_times(tmp_path):
    rows = [["Date", "Time", "Flow"], *([date(2024, 5, 21), n, 1] for n in (8, 8.3, 9, 9.3))]
    plant = DraftedPlant(tmp_path, {"a.xlsx": build_xlsx(Log=rows)})
    assert "`time_format`" in plant.result.output
    assert plant.load_times("flow", "BF1")[-1] == "2024-05-21 09:30:00"


def test_shift_totals_are_a_manual_feed(tmp_path):
    rows = [f"2024-05-2{day},{name},900" for day in (1, 2) for name in ("Night", "Day", "Evening")]
    plant = DraftedPlant(tmp_path, {"a.csv": "\n".join(["Date,Shift,Iron", *rows, ""])})
    assert plant.feeds[0].kind == "manual"
    assert plant.load_times("iron", "BF1")[-1] == "2024-05-23 00:00:00"


@pytest.mark.parametrize(
    ("content", "key"),
    [
        ("Time,Flow\n03/04/2024 00:10,1\n03/04/2024 00:20,2\n", "`time_format`"),
        ("Time;Flow\n2024-05-21 00:10;1.234\n2024-05-21 00:20;950\n", "`decimal`"),
        ("Date,Shift,Iron\n2024-05-21,A,900\n2024-05-21,B,950\n", "[shifts]"),
    ],
)
def test_draft_that_does_not_load_exits_with_status_3(tmp_path, content, key):
    result = DraftedPlant(tmp_path, {"a.csv": content}).result
    assert result.exit_code == 3
    assert key in result.output.partition("do not load")[2]
