import pytest

from tests.support.single_feed_plant import LAB, SingleFeedPlant, build_csv, build_rows
from tuyere_warehouse.parsing import text

TIMESTAMP_FORMATS = [
    "2024-03-13T14:30", "2024/3/13 14:30", "2024.03.13 14:30:00.000", "13/03/2024 14:30",
    "3/13/2024 2:30 PM", "13.03.24 14.30", "13-Mar-24 14:30:00", "Mar 13, 2024 2:30 p.m.",
    "Wednesday, 13 March 2024 14:30", "2024年3月13日 14时30分", "2024/3/13 下午2:30:00",
    "20240313143000", "20240313T1430", "2024-03-13T06:30:00Z", "2024-03-13 12:00:00+05:30",
    "2024-03-13 01:30 -0500", "45364.604167", "1710311400", "1710311400000", "13 марта 2024 14:30",
    "2024-03-13T01:30-05:00", "14:30 13/03/2024", "13MAR2024:14:30:00", "2024-03-13 14-30-00",
    "Wed Mar 13 14:30:00 CST 2024", "2024-03-13 1430", "13 de marzo de 2024 14:30",
]  # fmt: skip


def build_timed_csv(*timestamps):
    return build_csv(
        *(f'"{timestamp}",{n}' for n, timestamp in enumerate(timestamps)), header="Time,Flow"
    )


@pytest.mark.parametrize("timestamp", TIMESTAMP_FORMATS)
def test_parses_timestamp_formats(tmp_path, timestamp):
    plant = SingleFeedPlant(tmp_path, zone="Asia/Shanghai").write_file(build_timed_csv(timestamp))
    assert plant.load_times() == ["2024-03-13 06:30:00"]


def test_parses_midnight_hour_24_and_fractional_seconds(tmp_path):
    content = build_timed_csv(
        "2024-03-12 12:05 AM", "2024-03-13", "2024-03-13 24:00", "2024-03-14 0:0:1,25"
    )
    assert SingleFeedPlant(tmp_path).write_file(content).load_times() == [
        "2024-03-12 00:05:00",
        "2024-03-13 00:00:00",
        "2024-03-14 00:00:00",
        "2024-03-14 00:00:01.250",
    ]


@pytest.mark.parametrize("timestamp", ["03/04/2024 00:10", "03.04.2024 00:10", "13/04/24 00:10"])
def test_rejects_ambiguous_date_until_time_format_is_set(tmp_path, timestamp):
    plant = SingleFeedPlant(tmp_path).write_file(build_timed_csv(timestamp))
    assert "`time_format`" in plant.load_rejection()
    assert plant.configure(time_format="%d/%m/%Y %H:%M").load_times() == [
        f"2024-04-{timestamp[:2]} 00:10:00"
    ]


def test_date_in_last_block_resolves_field_order(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 10)
    plant = SingleFeedPlant(tmp_path).write_file(
        build_timed_csv("03/04/2024 00:10", "03/05/2024 0:10", "03/13/2024 0:10")
    )
    assert plant.load_times()[0] == "2024-03-04 00:10:00"


def test_varying_two_digit_field_is_the_day(tmp_path):
    plant = SingleFeedPlant(tmp_path).write_file(
        build_timed_csv("13-07-21 00:10", "14-07-21 00:10")
    )
    assert plant.load_times()[0] == "2021-07-13 00:10:00"


@pytest.mark.parametrize("time_format", [None, "%d/%m/%Y %H:%M"])
def test_rejects_mixed_field_orders(tmp_path, time_format):
    plant = SingleFeedPlant(tmp_path, time_format=time_format)
    assert (
        "`time_format`"
        in plant.write_file(build_timed_csv("13/03/2024 0:10", "03/14/2024 0:10")).load_rejection()
    )


def test_time_format_accepts_hour_24_and_bare_date(tmp_path):
    plant = SingleFeedPlant(tmp_path, time_format="%d/%m/%Y %H:%M")
    plant.write_file(build_timed_csv("01/03/2024 23:50", "01/03/2024 24:00", "03/03/2024"))
    assert plant.load_times()[1:] == ["2024-03-02 00:00:00", "2024-03-03 00:00:00"]


def test_blank_date_is_forward_filled_until_midnight(tmp_path):
    rows = ["2024-03-13,9:00,1", ",23:00,2", ",01:00,3", "2024-03-14,6.00,4", "2024-03-14,7:30,5"]
    plant = SingleFeedPlant(tmp_path, time=["Date", "Time"]).write_file(
        build_csv(*rows, header="Date,Time,Flow")
    )
    assert plant.load_report().rows_rejected == 1
    assert [time[8:16] for time in plant.load_times()] == [
        "13 09:00",
        "13 23:00",
        "14 06:00",
        "14 07:30",
    ]


@pytest.mark.parametrize(
    "cells",
    [
        ["0.0069444", "0.25", "1"],
        ["10", "600", "2400"],
        ["001000", "60000", "240000"],
        ["0.10", "6.00", "24.00"],
    ],
)
def test_infers_numeric_time_format_from_column(tmp_path, cells):
    content = build_csv(*(f"2024-03-13,{cell},1" for cell in cells), header="Date,Time,Flow")
    times = SingleFeedPlant(tmp_path, time=["Date", "Time"]).write_file(content).load_times()
    assert [time[8:16] for time in times] == ["13 00:10", "13 06:00", "14 00:00"]


def test_rejects_out_of_range_timestamps(tmp_path):
    invalid_rows = [
        "1900-01-01 00:00,1,1",
        "2099-01-01 00:00,1,1",
        "2024-02-30 00:00,1,1",
        "36000,1,1",
    ]
    plant = SingleFeedPlant(tmp_path).write_file(build_csv(*build_rows(5), *invalid_rows))
    report = plant.load_report()
    assert report.rows_rejected == 4
    assert "before 1980" in report.message
    assert "in the future" in report.message
    assert plant.read_catalog()["day"].n_unique() == 1


@pytest.mark.parametrize(
    "timestamps",
    [
        ["day 73, 6h"],
        ["1.71031E+09"],
        ["2024-03-13 14:30 IST"],
    ],
)
def test_rejects_file_with_unparseable_timestamps(tmp_path, timestamps):
    assert (
        "`time_format`"
        in SingleFeedPlant(tmp_path).write_file(build_timed_csv(*timestamps)).load_rejection()
    )


def test_rejects_sensor_file_without_time_of_day(tmp_path):
    plant = SingleFeedPlant(tmp_path).write_file(build_timed_csv(*["2024-03-13"] * 3))
    assert "time of day" in plant.load_rejection()
    assert plant.configure(**LAB).load_readings() == [0, 1, 2]


LOCAL_TIMES = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
UTC_TIMES = ["23:30", "00:00", "00:30", "01:00", "01:30", "02:00"]


@pytest.mark.parametrize(
    "order",
    [
        [0, 1, 2, 3, 4, 5],
        [5, 4, 3, 2, 1, 0],
        [0, 1, 3, 2, 4, 5],  # sorted by the wall clock
        [0, 1, 3, 5],
        [0, 2, 3, 5],
        [0, 1, 2],
        [3, 4, 5],
        [2, 3, 4],
    ],
)
def test_row_order_resolves_repeated_hour(tmp_path, order):
    rows = [f"2023-10-29 {LOCAL_TIMES[n]},{n}" for n in order]
    plant = SingleFeedPlant(tmp_path, zone="Europe/Berlin").write_file(
        build_csv(*rows, header="Time,Flow")
    )
    assert [(time[11:16], n) for time, n in plant.load_samples()] == [
        (UTC_TIMES[n], n) for n in sorted(order)
    ]


def test_rejects_nonexistent_time_unless_feed_has_fixed_offset(tmp_path):
    plant = SingleFeedPlant(tmp_path, zone="Europe/Berlin").write_file(
        build_csv(*build_rows(4, "2024-03-31 01:30", 3600))
    )
    assert "row 3: local time skipped" in plant.load_report().message
    assert plant.configure(timezone="Etc/GMT-1").load_times()[1] == "2024-03-31 01:30:00"
