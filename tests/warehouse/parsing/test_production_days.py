"""Logs whose rows have a date and a time of day, a range or a shift name."""

from datetime import date, datetime, time, timedelta

import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from tests.support.single_feed_plant import (
    LAB,
    LONG,
    SingleFeedPlant,
    build_csv,
    build_xlsx,
    format_utc,
)
from tuyere_warehouse.parsing import text

HOURLY = {"time": ["Date", "Time"], "period": "1h"}
MANUAL = {"time": ["Date", "Time"], "kind": "manual", "period": None}
SHIFTS = {"Morning": "06:00", "Afternoon": "14:00", "Night": "22:00"}


def build_log_rows(first_hour, day_count=2, is_date_repeated=True):
    """Return 24 hourly rows per date from `first_hour`. The flow is the hour since 1 May 00:00."""
    return [
        f"{f'2024-05-0{day + 1}' if is_date_repeated or hour == first_hour else ''},"
        f"{hour % 24}:00,{24 * day + hour}"
        for day in range(day_count)
        for hour in range(first_hour, first_hour + 24)
    ]


def build_log(*rows):
    return build_csv(*rows, header="Date,Time,Flow")


def assert_flow_equals_hour(plant, expected_count):
    samples = plant.load_samples()
    assert len(samples) == expected_count
    assert samples == [(str(datetime(2024, 5, 1) + timedelta(hours=n)), n) for _, n in samples]


def load_day_times(plant):
    return [timestamp[8:16] for timestamp in plant.load_times()]


@pytest.mark.parametrize("is_date_repeated", [True, False])
@pytest.mark.parametrize(
    ("first_hour", "day_start"),
    [
        (0, None),
        (1, None),
        (1, "00:00"),
        (6, "06:00"),
        (7, "06:00"),
        (-2, "-02:00"),
        (-3, "-04:00"),
    ],
)
def test_log_rows_get_calendar_dates(tmp_path, first_hour, day_start, is_date_repeated):
    plant = SingleFeedPlant(tmp_path, **HOURLY, day_start=day_start)
    plant.write_file(build_log(*build_log_rows(first_hour, 2, is_date_repeated)))
    assert_flow_equals_hour(plant, 48)


@pytest.mark.parametrize(("first_hour", "day_start"), [(0, None), (1, None), (7, "06:00")])
def test_descending_log_gets_calendar_dates(tmp_path, first_hour, day_start):
    plant = SingleFeedPlant(tmp_path, **HOURLY, day_start=day_start)
    assert_flow_equals_hour(plant.write_file(build_log(*build_log_rows(first_hour)[::-1])), 48)


@pytest.mark.parametrize("is_date_repeated", [True, False])
def test_production_days_are_independent_of_block_size(tmp_path, monkeypatch, is_date_repeated):
    monkeypatch.setattr(text, "BLOCK_BYTES", 96)
    plant = SingleFeedPlant(tmp_path, **HOURLY)
    plant.write_file(build_log(*build_log_rows(1, 2, is_date_repeated)))
    assert_flow_equals_hour(plant, 48)


@pytest.mark.parametrize(("first_hour", "day_start"), [(1, None), (8, "08:00")])
def test_single_timestamp_column_follows_production_days(tmp_path, first_hour, day_start):
    rows = [row.replace(",", " ", 1) for row in build_log_rows(first_hour)]
    rows[:24] = [row.replace(" 0:00", " 24:00") for row in rows[:24]]
    plant = SingleFeedPlant(tmp_path, period="1h", day_start=day_start)
    assert_flow_equals_hour(plant.write_file(build_csv(*rows, header="Time,Flow")), 48)


@pytest.mark.parametrize("is_sorted_by_tag", [True, False])
def test_long_log_ends_each_tags_day_at_midnight(tmp_path, is_sorted_by_tag):
    pairs = [(tag, row) for row in build_log_rows(1) for tag in ("Flow", "Temp")]
    pairs = sorted(pairs, key=lambda pair: pair[0]) if is_sorted_by_tag else pairs
    content = build_csv(*map(",".join, pairs), header="Name,Date,Time,Value")
    assert_flow_equals_hour(SingleFeedPlant(tmp_path, **HOURLY, **LONG).write_file(content), 48)


@pytest.mark.parametrize("is_date_repeated", [True, False])
@pytest.mark.parametrize(("first_hour", "suggestion"), [(6, '"06:00"'), (-2, '"-02:00"')])
def test_undeclared_production_day_is_refused(tmp_path, first_hour, suggestion, is_date_repeated):
    plant = SingleFeedPlant(tmp_path, **HOURLY)
    plant.write_file(build_log(*build_log_rows(first_hour, 1, is_date_repeated)))
    message = plant.load_rejection()
    assert "`day_start`" in message
    assert suggestion in message


def test_day_start_at_midnight_declares_calendar_dates(tmp_path):
    plant = SingleFeedPlant(tmp_path, **HOURLY, day_start="00:00")
    times = plant.write_file(build_log(*build_log_rows(6, 1))).load_times()
    assert (times[0], times[-1]) == ("2024-05-01 00:00:00", "2024-05-01 23:00:00")


def test_late_entries_are_not_a_production_day(tmp_path):
    times = ["01,08:10", "01,15:00", "01,03:20", "02,14:00", "02,09:00", "02,00:00", "03,10:00"]
    plant = SingleFeedPlant(tmp_path, **LAB, time=["Date", "Time"])
    plant.write_file(build_log(*(f"2024-05-{cell},1" for cell in times)))
    assert load_day_times(plant) == sorted(cell.replace(",", " ") for cell in times)


def test_stoppage_log_follows_day_start(tmp_path):
    keys = {"kind": "stoppages", "period": None, "time": ["Day", "From"], "end": ["Day", "To"]}
    rows = ["2024-05-01,23:00,01:00", "2024-05-01,05:00,09:00"]
    plant = SingleFeedPlant(tmp_path, [], **keys, day_start="08:00")
    samples = plant.write_file(build_csv(*rows, header="Day,From,To")).load_samples("")
    assert [(start[8:13], format_utc(end)[8:13]) for start, end in samples] == [
        ("01 23", "02 01"),
        ("02 05", "02 09"),
    ]


@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize(
    "cells",
    [
        ["06:00-14:00", "14:00-22:00", "22:00-06:00"],
        ["6-14", "14-22", "22-6"],
        ["06-14", "14-22", "22-06"],
        ["06.00 – 14.00", "14.00 – 22.00", "22.00 – 06.00"],
        ["0600~1400", "1400~2200", "2200~0600"],
        ["6点至14点", "14点至22点", "22点至次日6点"],
        ["6 AM to 2 PM", "2 PM to 10 PM", "10 PM to 6 AM"],
        ["A (06:00:00-14:00:00)", "B (14:00:00-22:00:00)", "C (22:00:00-06:00:00)"],
        ["Morning", " AFTERNOON ", "Night shift"],
    ],
)
def test_range_or_shift_name_is_its_end(tmp_path, cells, separator):
    header = separator.join(["Date", "Time"])
    plant = SingleFeedPlant(tmp_path, shifts=SHIFTS, **MANUAL | {"time": header.split(",")})
    rows = [f"2024-05-01{separator}{cell},1" for cell in cells]
    plant.write_file(build_csv(*rows, header=f"{header},Flow"))
    assert load_day_times(plant) == ["01 14:00", "01 22:00", "02 06:00"]


@pytest.mark.parametrize(
    "pattern", ["{0:02}:00-{1:02}:00", "{0}-{1}", "{0:02}:00 - 2024-05-01 {1:02}:00"]
)
def test_hour_ranges_in_timestamp_column_are_not_offsets(tmp_path, pattern):
    rows = [f"2024-05-01 {pattern.format(hour, hour + 1)},{hour + 1}" for hour in range(24)]
    plant = SingleFeedPlant(tmp_path, period="1h")
    assert_flow_equals_hour(plant.write_file(build_csv(*rows, header="Time,Flow")), 24)


def test_offsets_are_not_ranges(tmp_path):
    rows = [f"2024-05-01 0{hour}:00-05:00,{hour + 5}" for hour in range(1, 5)]
    plant = SingleFeedPlant(tmp_path, period="1h")
    assert_flow_equals_hour(plant.write_file(build_csv(*rows, header="Time,Flow")), 4)


def test_night_shift_before_its_date_needs_day_start(tmp_path):
    cells = ["22:00-06:00", "06:00-14:00", "14:00-22:00"]
    plant = SingleFeedPlant(tmp_path, **MANUAL)
    plant.write_file(build_log(*(f"2024-05-02,{cell},1" for cell in cells)))
    assert '"-02:00"' in plant.load_rejection()
    assert load_day_times(plant.configure(day_start="-02:00")) == [
        "02 06:00",
        "02 14:00",
        "02 22:00",
    ]


@pytest.mark.parametrize("names", [["白班", "中班", "夜班"], ["1", "2", "3"]])
def test_shift_names_follow_the_plants_production_day(tmp_path, names):
    plant = SingleFeedPlant(
        tmp_path, shifts=dict(zip(names, ["08:00", "16:00", "00:00"], strict=True)), **MANUAL
    )
    plant.write_file(build_log(*(f"2024-05-01,{name},1" for name in names)))
    assert load_day_times(plant) == ["01 16:00", "02 00:00", "02 08:00"]


def test_unknown_shift_names_are_refused_until_shifts_has_them(tmp_path):
    plant = SingleFeedPlant(tmp_path, **MANUAL).write_file(build_log("2024-05-01,Morning,1"))
    assert "[shifts]" in plant.load_rejection()
    plant.shifts = SHIFTS
    assert load_day_times(plant.configure()) == ["01 14:00"]


@pytest.mark.parametrize(
    ("numbers", "time_format", "expected_times"),
    [
        ([0.1, 8.3, 9], "%H.%M", ["00:10", "08:30", "09:00"]),
        ([0.1, 8.45, 9], "%Y-%m-%d %H.%M", ["00:10", "08:45", "09:00"]),
        ([0.5, 8.5, 9], "%H", ["00:30", "08:30", "09:00"]),
        ([10, 20], "%H%M", ["00:10", "00:20"]),
        ([8.25, 8.5, 8.75], None, ["08:15", "08:30", "08:45"]),
        ([8.1667, 8.3333], None, ["08:10", "08:20"]),
        ([0.25, 0.5, 0.75], None, ["06:00", "12:00", "18:00"]),
        ([45413.25, 45413.354167], None, ["06:00", "08:30"]),
        ([30, 830, 1200], None, ["00:30", "08:30", "12:00"]),
        ([1, 2, 23], None, ["01:00", "02:00", "23:00"]),
    ],
)
def test_parses_times_typed_as_numbers(tmp_path, numbers, time_format, expected_times):
    rows = [["Date", "Time", "Flow"], *([date(2024, 5, 1), number, 1] for number in numbers)]
    plant = SingleFeedPlant(tmp_path, **MANUAL, time_format=time_format)
    plant.write_file(build_xlsx(Log=rows), "a.xlsx")
    assert load_day_times(plant) == [f"01 {expected}" for expected in expected_times]


@pytest.mark.parametrize(
    "cells", [["0.1", "0.2", "1"], ["8", "8.3", "9"], ["8.00", "8.50"], ["60", "70", "80", "90"]]
)
def test_ambiguous_numeric_times_are_refused(tmp_path, cells):
    content = build_log(*(f"2024-05-01,{cell},1" for cell in cells))
    assert (
        "`time_format`" in SingleFeedPlant(tmp_path, **MANUAL).write_file(content).load_rejection()
    )


def test_hour_24_in_1904_workbook_ends_its_date(tmp_path):
    day = date(2024, 5, 1)
    rows = [["Date", "Time", "Flow"], [day, time(12), 12], [day, timedelta(hours=24), 24]]
    content = build_xlsx(lambda workbook: setattr(workbook, "epoch", CALENDAR_MAC_1904), Log=rows)
    assert_flow_equals_hour(SingleFeedPlant(tmp_path, **HOURLY).write_file(content, "a.xlsx"), 2)
