import io
from datetime import date, datetime, time, timedelta

import pytest
import xlwt

from tests.support.single_feed_plant import LAB, SingleFeedPlant, build_csv, build_rows, build_xlsx
from tuyere_warehouse.parsing import limits

NOON = datetime(2024, 3, 13, 12)


def test_parses_all_cell_types_below_title(tmp_path):
    timestamps = [NOON, "2024-03-13 13:00", 45364 + 14 / 24, NOON + timedelta(hours=3), "Mean"]
    rows = zip(timestamps, [1.234, "5000,5", "#DIV/0!", 0.00001234567, 3], strict=True)
    book = build_xlsx(Notes=[["Read me"]], Log=[[], ["Furnace 2"], ["Time", "Flow"], *rows])
    plant = SingleFeedPlant(tmp_path).write_file(book, "a.xlsx")
    assert "row 8: missing or invalid time" in plant.load_report().message
    assert [time[11:] for time in plant.load_times()] == [f"{hour}:00:00" for hour in range(12, 16)]
    assert plant.load_readings() == [1.234, 5000.5, None, pytest.approx(0.00001234567, abs=1e-9)]


def test_parses_date_and_time_columns_and_late_starting_column(tmp_path):
    rows = [[date(2024, 3, 13), time(n // 60, n % 60), None] for n in range(1, 1200)]
    last = [date(2024, 3, 13), timedelta(hours=24), 0.31]
    plant = SingleFeedPlant(tmp_path, time=["Date", "Time"])
    plant.write_file(build_xlsx(Log=[["Date", "Time", "Flow"], *rows, last]), "a.xlsx")
    assert plant.load_samples()[-2:] == [
        ("2024-03-13 19:59:00", None),
        ("2024-03-14 00:00:00", 0.31),
    ]


def test_rounds_millisecond_drift_of_fill_series(tmp_path):
    rows = [["Time", "Flow"], [NOON + timedelta(milliseconds=5), 1]]
    assert SingleFeedPlant(tmp_path).write_file(build_xlsx(Log=rows), "a.xlsx").load_times() == [
        str(NOON)
    ]


def test_rejects_dates_with_swapped_day_and_month(tmp_path):
    def build_workbook(twelfth):
        return build_xlsx(Log=[["Time", "Flow"], [twelfth, 1], ["13/03/2024 00:10", 2]])

    plant = SingleFeedPlant(tmp_path).write_file(
        build_workbook(datetime(2024, 12, 3, 23)), "a.xlsx"
    )
    assert "swapped day and month" in plant.load_rejection()
    assert plant.write_file(
        build_workbook(datetime(2024, 3, 12, 23)), "a.xlsx"
    ).load_readings() == [1, 2]


def test_parses_xls_and_text_with_xls_suffix(tmp_path):
    book, buffer = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Log")
    sheet.write(0, 0, "Time"), sheet.write(0, 1, "Flow"), sheet.write(1, 1, 7.5)
    sheet.write(1, 0, NOON, xlwt.easyxf(num_format_str="DD/MM/YY hh:mm"))
    book.save(buffer)
    plant = SingleFeedPlant(tmp_path).write_file(buffer.getvalue(), "a.xls")
    assert plant.write_file(
        build_csv(*build_rows(1)).replace(",", "\t"), "b.xls"
    ).load_readings() == [5000.25, 7.5]
    assert "truncated" in plant.write_file(buffer.getvalue()[:1500], "a.xls").load_rejection()


def test_matching_sheets_need_sheet_key(tmp_path):
    april = [["Flow", "Time"], [2, NOON + timedelta(days=30)]]
    plant = SingleFeedPlant(tmp_path).write_file(
        build_xlsx(March=[["Time", "Flow"], [NOON, 1]], April=april), "a.xlsx"
    )
    assert "`sheet`" in plant.load_rejection()
    assert "no sheet 'May'" in plant.configure(sheet="May").load_rejection()
    assert plant.configure(sheet="march").load_readings() == [1]
    assert plant.configure(sheet="*").load_readings() == [1, 2]


def test_rejects_truncated_workbook_and_ignores_lock_file(tmp_path):
    plant = SingleFeedPlant(tmp_path).write_file(b"Li Wei", "~$a.xlsx")
    assert (
        "truncated"
        in plant.write_file(build_xlsx(Log=[["Time", "Flow"]])[:-200], "a.xlsx").load_rejection()
    )


def test_rejects_workbook_over_size_limits(tmp_path, monkeypatch):
    rows = [["Time", "Flow"], [NOON, 1]]
    plant = SingleFeedPlant(tmp_path).write_file(
        build_xlsx(lambda book: setattr(book["Log"]["XFD1048576"], "value", 1), Log=rows), "a.xlsx"
    )
    assert "stray cell" in plant.load_rejection()
    formatted = build_xlsx(
        lambda book: setattr(book["Log"]["XFD1048576"], "number_format", "0.0"), Log=rows
    )
    assert plant.write_file(formatted, "a.xlsx").load_readings() == [1]
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    assert "unpacks" in plant.write_file(build_xlsx(Log=rows), "a.xlsx").load_rejection()


def build_hourly_rows(*values):
    return [["Time", "Flow"], *([NOON + timedelta(hours=n), v] for n, v in enumerate(values))]


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["12.000", "1.480,5"], None, [12000, 1480.5]),
        (["12.000", "1.480,5", 1.234, 950.5], None, [12000, 1480.5, 1.234, 950.5]),
        (["12.000", 1.234], ",", [12000, 1.234]),
        ([1.234, "0,5"], ",", [1.234, 0.5]),
        (["12.000", 1.234], None, [12, 1.234]),
        (["1.234", "0.452", "0,45"], None, [1.234, 0.452, 0.45]),
    ],
)
def test_decimal_mark_applies_to_text_cells_only(tmp_path, cells, decimal, expected):
    plant = SingleFeedPlant(tmp_path, decimal=decimal)
    plant.write_file(build_xlsx(Log=build_hourly_rows(*cells)), "a.xlsx")
    assert plant.load_readings() == expected


@pytest.mark.parametrize("error_value", ["#SPILL!", "#CALC!", "#GETTING_DATA"])
def test_newer_error_value_is_missing(tmp_path, error_value):
    rows = build_hourly_rows(1, error_value, 3)
    content = build_xlsx(lambda book: setattr(book["Log"]["B3"], "data_type", "e"), Log=rows)
    assert SingleFeedPlant(tmp_path).write_file(content, "a.xlsx").load_readings() == [1, None, 3]


@pytest.mark.parametrize(
    ("tag", "expected"), [("Flow,,,%", [0.46, 1.234, 0.5]), ("Flow,,,1", [0.0046, 0.01234, 0.5])]
)
def test_percent_cell_is_its_displayed_percentage(tmp_path, tag, expected):
    def format_cells(workbook):
        for cell, number_format in {"C2": "0.00%", "C3": "0.000%", "C4": '0.0"%"'}.items():
            workbook["Log"][cell].number_format = number_format

    rows = [[None, *row] for row in build_hourly_rows(0.0046, 0.01234, 0.5)]
    plant = SingleFeedPlant(tmp_path, [tag], decimal=",")
    plant.write_file(build_xlsx(format_cells, Log=rows), "a.xlsx")
    assert plant.load_readings() == pytest.approx(expected)


def test_merged_key_cells_repeat_and_merged_values_do_not(tmp_path):
    def merge_cells(workbook):
        for cell_range in ("B2:B3", "B4:B5", "C4:C6", "E4:E5"):
            workbook["Log"].merge_cells(cell_range)

    rows = [
        [],
        [None, "Time", "Tap", "Flow", "Temp"],
        [None, None, None, "t", "degC"],
        [None, NOON, 71, 1, 1480],
        [None, None, None, 2],
        [None, NOON + timedelta(hours=1), None, 3],
        [None, None, None, 6],
    ]
    plant = SingleFeedPlant(tmp_path, **LAB, tap_column="Tap")
    plant.write_file(build_xlsx(merge_cells, Log=rows), "a.xlsx")
    assert (plant.load_readings(), plant.load_readings("temp")) == ([1, 2, 3], [1480])
    assert set(plant.read_partitions()["tap"]) == {"71"}


def test_xls_has_merged_and_percent_cells_too(tmp_path):
    workbook, buffer = xlwt.Workbook(), io.BytesIO()
    sheet = workbook.add_sheet("Log")
    sheet.write(0, 0, "Time"), sheet.write(0, 1, "Flow")
    sheet.write_merge(1, 2, 0, 0, NOON, xlwt.easyxf(num_format_str="DD/MM/YY hh:mm"))
    sheet.write(1, 1, 0.0046, xlwt.easyxf(num_format_str="0.00%")), sheet.write(2, 1, 0.5)
    workbook.save(buffer)
    plant = SingleFeedPlant(tmp_path, **LAB).write_file(buffer.getvalue(), "a.xls")
    assert plant.load_readings() == [0.46, 0.5]
