"""Tables that are reshaped before parsing."""

from datetime import date, datetime, time

import pytest

from tests.support.single_feed_plant import LAB, LONG, SingleFeedPlant, build_csv, build_xlsx
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.parsing import text

EXPECTED_FLOWS = [("2024-05-21 01:00:00", 10), ("2024-05-21 02:00:00", 20)]
EXPECTED_TEMPS = [("2024-05-21 03:00:00", 1.5), ("2024-05-21 04:00:00", 2.5)]
NEXT_DAY_FLOWS = [("2024-05-22 01:00:00", 10), ("2024-05-22 02:00:00", 20)]
PAIR_ROWS = ["2024-05-21 01:00,10,2024-05-21 03:00,1.5", "2024-05-21 02:00,20,2024-05-21 04:00,2.5"]
DAY_CSV = build_csv("1:00,10", "2:00,20", header="Time,Flow")
DAY_ROWS = [["Time", "Flow"], [time(1), 10], [time(2), 20]]


@pytest.mark.parametrize(
    ("header", "keys"),
    [
        ("Flow Time,Flow,Temp Time,Temp", {"time": "Flow Time"}),
        ("Time,Flow,Time,Temp", {}),
        ("Time,Flow,Time,Temp", {"time": "Time #1"}),
        ("Time,Flow,Zeit,Temp", {}),
        ("Time,Flow,,Temp", {}),
        ("Time,Flow,When,Temp", LAB),
        ("Flow,,Temp,\nTime,Value,Time,Value", {}),
        (",Flow,,Temp\nTime,Value,Time,Value", {}),
        ("Flow,,Temp,", {"time": "Flow"}),
    ],
)
def test_each_tag_uses_its_own_time_column(tmp_path, header, keys):
    plant = SingleFeedPlant(tmp_path, **keys).write_file(build_csv(*PAIR_ROWS, header=header))
    assert (plant.load_samples(), plant.load_samples("temp")) == (EXPECTED_FLOWS, EXPECTED_TEMPS)


@pytest.mark.parametrize(
    ("header", "row", "keys"),
    [
        ("Flow,Flow time,Temp,Temp time", "{f},D {t},{v},D {u}", {"time": "Flow time"}),
        ("Date,Time,Flow,Date,Time,Temp", "D,{t},{f},D,{u},{v}", {"time": ["Date", "Time"]}),
        ("Date,Time 1,Flow,Time 2,Temp", "D,{t},{f},{u},{v}", {"time": ["Date", "Time 1"]}),
        ("Time,Flow,Level,,Time,Temp", "D {t},{f},7,,D {u},{v}", {}),
        (
            "Time,Flow,Q,Time,Temp,Q",
            "D {t},{f},Good,D {u},{v},Good",
            {"quality_column": "Q", "good_quality": "Good"},
        ),
    ],
)
def test_time_groups_may_have_other_shapes(tmp_path, header, row, keys):
    row = row.replace("D", "2024-05-21")
    rows = [row.format(t=f"0{n}:00", f=10 * n, u=f"0{n + 2}:00", v=n + 0.5) for n in (1, 2)]
    plant = SingleFeedPlant(tmp_path, **keys).write_file(build_csv(*rows, header=header))
    assert (plant.load_samples(), plant.load_samples("temp")) == (EXPECTED_FLOWS, EXPECTED_TEMPS)


def test_time_groups_may_differ_in_length(tmp_path):
    rows = ["2024-05-21 01:00,10,2024-05-21 03:00,1.5", ",,2024-05-21 04:00,2.5"]
    plant = SingleFeedPlant(tmp_path).write_file(build_csv(*rows, header="Time,Flow,Time,Temp"))
    assert plant.load_report().rows_rejected == 0
    assert (plant.load_samples(), plant.load_samples("temp")) == (
        EXPECTED_FLOWS[:1],
        EXPECTED_TEMPS,
    )


@pytest.mark.parametrize("header", ["Time,Flow,Reported,Temp", "Time,Flow,End time,Temp"])
def test_audit_time_column_does_not_date_its_neighbour(tmp_path, header):
    plant = SingleFeedPlant(tmp_path, **LAB).write_file(build_csv(*PAIR_ROWS, header=header))
    assert plant.load_times("temp") == plant.load_times("flow")


@pytest.mark.parametrize(
    ("name", "time_format"),
    [
        ("2024-05-21.csv", None),
        ("BF2_export_20240521.csv", None),
        ("BF2_21_05_2024 (1).csv", None),
        ("log 21.05.24.csv", None),
        ("日报2024年5月21日.csv", None),
        ("May 21, 2024.csv", None),
        ("21May24.csv", None),
        ("2024/05/21.csv", None),
        ("2024-05-21/log.csv", None),
        ("L240521.csv", "%y%m%d %H:%M"),
    ],
)
def test_date_from_file_name(tmp_path, name, time_format):
    plant = SingleFeedPlant(tmp_path, files="**/*", date_from="file", time_format=time_format)
    assert plant.write_file(DAY_CSV, name).load_samples() == EXPECTED_FLOWS


@pytest.mark.parametrize(
    ("name", "key"), [("log.csv", "date_from"), ("03.04.2024.csv", "time_format")]
)
def test_missing_or_ambiguous_file_date_is_refused(tmp_path, name, key):
    plant = SingleFeedPlant(tmp_path, date_from="file").write_file(DAY_CSV, name)
    assert f"`{key}`" in plant.load_rejection()


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("2024-05-{}", "a.xlsx"),
        ("{}.05.2024", "a.xlsx"),
        ("{}", "BF2 2024-05.xlsx"),
        ("{}", "May 2024.xlsx"),
        ("5月{}日", "2024.xlsx"),
        ("{} May", "2024.xlsx"),
    ],
)
def test_date_from_sheet_name(tmp_path, pattern, name):
    sheets = {pattern.format(day): DAY_ROWS for day in (22, 21)} | {"Template": DAY_ROWS}
    plant = SingleFeedPlant(tmp_path, date_from="sheet").write_file(build_xlsx(**sheets), name)
    assert plant.load_report().rows_rejected == 2
    assert plant.load_samples() == EXPECTED_FLOWS + NEXT_DAY_FLOWS


@pytest.mark.parametrize(
    "title",
    [
        ["No. 2 furnace, 21/05/2024"],
        ["Date", date(2024, 5, 21), "Printed", datetime(2024, 5, 22, 9)],
        ["Tuesday 21st May 2024, printed on 22 May 2024"],
        [2024, "年", 5, "月", 21, "日"],
    ],
)
def test_date_from_title(tmp_path, title):
    plant = SingleFeedPlant(tmp_path, date_from="title")
    assert (
        plant.write_file(build_xlsx(Log=[title, *DAY_ROWS]), "a.xlsx").load_samples()
        == EXPECTED_FLOWS
    )


def test_title_with_two_dates_is_refused(tmp_path):
    plant = SingleFeedPlant(tmp_path, date_from="title")
    assert "several dates" in plant.write_file(f"2024-05-21,2024-05-23\n{DAY_CSV}").load_rejection()


@pytest.mark.parametrize(
    "second_table", [f"Log of 2024-05-22\n{DAY_CSV}", "Date:,2024-05-22\n1:00,10\n2:00,20\n"]
)
def test_stacked_daily_tables_use_their_own_titles(tmp_path, second_table):
    content = f"Log of 2024-05-21\n{DAY_CSV}Mean,15\n\n{second_table}"
    plant = SingleFeedPlant(tmp_path, date_from="title").write_file(content)
    assert plant.load_samples() == EXPECTED_FLOWS + NEXT_DAY_FLOWS


def test_date_in_remark_never_dates_rows(tmp_path):
    content = f"2024-05-21\n{DAY_CSV}Tuyere changed on 2024-05-02,\n3:00,30\n"
    plant = SingleFeedPlant(tmp_path, date_from="title").write_file(content)
    assert plant.load_samples() == EXPECTED_FLOWS


def test_date_from_combines_with_day_start(tmp_path):
    content = build_csv("22:00,1", "23:00,2", "0:00,3", "1:00,4", header="Time,Flow")
    plant = SingleFeedPlant(tmp_path, date_from="file").write_file(content, "2024-05-21.csv")
    assert "`day_start`" in plant.load_rejection()
    assert plant.configure(day_start="08:00").load_times()[-1] == "2024-05-22 01:00:00"


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("Time,{a} 01:00,{a} 02:00,{b} 01:00,{b} 02:00\nFlow,10,20,10,20\nTemp,1,2,3,4", {}),
        ("Time,{a} 01:00,{a} 02:00\nFlow,10,20\n\nTime,{b} 01:00,{b} 02:00\nFlow,10,20", {}),
        (
            "Tag,Unit,{a} 01:00,{a} 02:00,{b} 01:00,{b} 02:00,Mean\nFlow,m3/h,10,20,10,20,15",
            {"tag_column": "Tag"},
        ),
        (
            "Date,Tag,1,2,3,Total\n{a},Temp,,,,\n,Flow,10,20,,30\n{b},Flow,10,20,,30",
            {"time": "Date", "tag_column": "Tag"},
        ),
        ("Date,Tag,0-1,1-2\n{a},Flow,10,20\n{b},Flow,10,20", {"time": "Date", "tag_column": "Tag"}),
        ("Time,Tag,{a},{b}\n1:00,Flow,10,10\n2:00,Flow,20,20", {"tag_column": "Tag"}),
        ("Date,{a},,{b},\nTime,1:00,2:00,1:00,2:00\nFlow,10,20,10,20", {"time": ["Date", "Time"]}),
        ("Time,1:00,2:00,1:00,2:00\nDate,{a},,{b},\nFlow,10,20,10,20", {"time": ["Date", "Time"]}),
        ("{a}\nTime,1,2\nFlow,10,20\nLog {b}\nTime,1,2\nFlow,10,20", {"date_from": "title"}),
        ("Date,1:00,2:00\n{a},10,20\n{b},10,20", {"time": "Date", "tag_from": "file"}),
    ],
)
@pytest.mark.parametrize("block_bytes", [32, 10_000])
def test_times_across_columns(tmp_path, monkeypatch, content, keys, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    plant = SingleFeedPlant(tmp_path, time_axis="columns", period="1h", **keys)
    plant.write_file(content.format(a="2024-05-21", b="2024-05-22") + "\n", "Flow.csv")
    assert plant.load_samples() == EXPECTED_FLOWS + NEXT_DAY_FLOWS


def test_transposed_sheets_end_their_days_at_midnight(tmp_path):
    rows = [["Tag", time(8), time(16), time(0)], ["Flow", 1, 2, 3], ["Temp", 4, 5, 6]]
    plant = SingleFeedPlant(tmp_path, time="Tag", time_axis="columns", date_from="sheet")
    plant.write_file(build_xlsx(**{f"2024-05-2{day}": rows for day in range(4)}), "a.xlsx")
    assert plant.load_samples()[-1] == ("2024-05-24 00:00:00", 3)
    assert plant.load_readings("temp") == [4, 5, 6] * 4


def test_time_axis_without_times_in_header_is_refused(tmp_path):
    plant = SingleFeedPlant(tmp_path, time_axis="columns").write_file(DAY_CSV)
    assert "`time_axis`" in plant.load_rejection()


@pytest.mark.parametrize(
    "name",
    ["FLOW.csv", "Flow_2024-05.csv", "20240521_Flow.txt", "Flow (1).csv", "Flow/2024-05-21.csv"],
)
def test_tag_from_file_name(tmp_path, name):
    plant = SingleFeedPlant(tmp_path, files="**/*", tag_from="file")
    plant.write_file(
        build_csv(*(f"{t},{v},Good" for t, v in EXPECTED_FLOWS), header="Time,PV,Q"), name
    )
    plant.write_file(
        build_csv(*(f"{t},{v}" for t, v in EXPECTED_TEMPS), header="Time,X"), "Temp.csv"
    )
    assert (plant.load_samples(), plant.load_samples("temp")) == (EXPECTED_FLOWS, EXPECTED_TEMPS)


def test_tag_from_file_needs_value_column_among_several_numeric_columns(tmp_path):
    content = build_csv(*(f"{t},192,{v}" for t, v in EXPECTED_FLOWS), header="Time,Code,PV")
    plant = SingleFeedPlant(tmp_path, ["BF1.Flow"], tag_from="file").write_file(
        content, "BF1.Flow.csv"
    )
    assert "`value_column`" in plant.load_rejection()
    assert plant.configure(value_column="PV").load_samples("bf1.flow") == EXPECTED_FLOWS


def test_numeric_tag_ids_match_however_they_are_padded(tmp_path):
    rows = [f"2024-05-21 0{n}:00,{tag},{n}" for n, tag in enumerate(["12", "12.0", "0012", "12.1"])]
    plant = SingleFeedPlant(tmp_path, ["12"], **LONG)
    assert plant.write_file(build_csv(*rows, header="Time,Name,Value")).load_readings("12") == [
        0,
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"day_start": "7"}, "not a time of day"),
        ({"date_from": "file", "time": ["Date", "Time"]}, "only the column of the time of day"),
        ({"tag_from": "file", **LONG}, "either `tag_from` or `tag_column`"),
        ({"time_axis": "columns", **LONG}, "remove `value_column`"),
        ({"time_format": "%H.%M"}, "whole date"),
    ],
)
def test_contradictory_layout_keys_are_settings_errors(tmp_path, keys, message):
    with pytest.raises(UsageError, match=message):
        SingleFeedPlant(tmp_path, **keys).load()


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (build_csv("2024-05-21 01:00,1,7,1", header="Time,Name,Value,Flag"), LONG),
        (build_csv("2024-05-21 01:00,7,2,3", header="Time,1,8,9"), {}),
    ],
)
def test_data_row_with_numeric_tag_names_is_not_a_header(tmp_path, content, keys):
    plant = SingleFeedPlant(tmp_path, ["1", "2", "3"], **keys).write_file(content)
    assert plant.load_readings("1") == [7]


@pytest.mark.parametrize(
    ("minutes", "is_change_only"), [(range(0, 60, 5), False), ([0, 3, 9, 11, 30, 58], True)]
)
def test_evenly_spaced_time_groups_do_not_store_changes(tmp_path, minutes, is_change_only):
    rows = [f"2024-05-21 01:{n:02},1,2024-05-21 02:{n:02},2" for n in minutes]
    plant = SingleFeedPlant(tmp_path, period="1min")
    plant.write_file(build_csv(*rows, header="Time,Flow,Time,Temp")).load()
    assert set(plant.read_catalog()["holds"]) == {is_change_only}
