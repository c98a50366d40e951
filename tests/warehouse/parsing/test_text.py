import pytest

from tests.support.single_feed_plant import SingleFeedPlant, build_csv, build_rows
from tuyere_warehouse.parsing import limits, text

CLEAN_CSV = build_csv(*build_rows(5))
EXPECTED_FLOWS = [5000.25 + n for n in range(5)]
DIALECTS = {
    "semicolons": CLEAN_CSV.replace(",", ";").replace(".", ","),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "bars": CLEAN_CSV.replace(",", "|"),
    "spaced": CLEAN_CSV.replace(",", " , "),
    "windows": "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
    "spaces": CLEAN_CSV.replace(",", "   "),
    "quoted after spaces": '"' + CLEAN_CSV.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "names over units": CLEAN_CSV.replace("Time,Flow,Temp", ",Flow,Temp\nTime,m3/min,degC"),
    "groups over names": CLEAN_CSV.replace("Time,Flow,Temp", "Time,Blast,\n,Flow,Temp"),
    "times written ahead": CLEAN_CSV + "2024-03-13 01:00:00,,\n2024-03-13 23:00:00,,\n",
    "stray quotes": build_csv(
        *(f'{row},"a' for row in build_rows(5)), header="Time,Flow,Temp,Note"
    ),
    "old mac": CLEAN_CSV.replace("\n", "\r"),
    "quoted": '"' + CLEAN_CSV.replace(",", '","').replace("\n", '"\n"')[:-1],
    "trailing separators": CLEAN_CSV.replace("\n", ",,\n"),
    "blank rows": CLEAN_CSV.replace("\n", "\n\n,,\n"),
    "titles": "sep=,\nLog; furnace 2\nTime,08:00\n\n" + CLEAN_CSV,
    "long title": "Note\n" * 200 + CLEAN_CSV,
    "header case": CLEAN_CSV.replace("Time,Flow", " TIME ,ＦＬＯＷ"),
    "no last line feed": CLEAN_CSV.strip(),
    "footer without line feed": CLEAN_CSV + "End of report",
    "header again": build_csv(*build_rows(5)[:2], "Time,Flow,Temp", *build_rows(5)[2:]),
    "inch marks": build_csv(
        *(f'{row},5" pipe' for row in build_rows(5)), header="Time,Flow,Temp,Note"
    ),
    "two-line cells": build_csv(
        *(f'{row},"a,\nb"' for row in build_rows(5)), header='Time,Flow,Temp,"A\nB"'
    ),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_parses_text_dialects(tmp_path, dialect):
    assert SingleFeedPlant(tmp_path).write_file(DIALECTS[dialect]).load_readings() == EXPECTED_FLOWS


@pytest.mark.parametrize("dialect", ["two-line cells", "old mac", "times written ahead"])
def test_result_is_independent_of_block_size(tmp_path, monkeypatch, dialect):
    monkeypatch.setattr(text, "BLOCK_BYTES", 40)
    assert SingleFeedPlant(tmp_path).write_file(DIALECTS[dialect]).load_readings() == EXPECTED_FLOWS


def test_counts_rejected_rows_by_reason(tmp_path):
    ragged = "2024-03-13 05:00,5,003.5,1150"
    plant = SingleFeedPlant(tmp_path).write_file(
        build_csv(",m3/min,degC", *build_rows(5), "", ragged, "Mean by Li Wei,5002,")
    )
    report = plant.load_report()
    assert (report.rows_read, report.rows_rejected) == (8, 3)
    assert "2 rows, from row 2: missing or invalid time" in report.message
    assert "row 9: cells not aligned" in report.message
    assert "Wei" not in report.message
    assert plant.load_readings() == EXPECTED_FLOWS


@pytest.mark.parametrize("truncated_length", [2, 3, 4, 6, 8, 9, 12, 20, 33])
def test_rejects_truncated_last_line(tmp_path, truncated_length):
    plant = SingleFeedPlant(tmp_path).write_file(CLEAN_CSV[:-truncated_length])
    assert "truncated" in plant.load_rejection()
    assert plant.read_catalog().is_empty()
    assert plant.write_file(CLEAN_CSV).load_readings() == EXPECTED_FLOWS


def test_status_word_does_not_hide_truncated_number(tmp_path):
    assert (
        "truncated"
        in SingleFeedPlant(tmp_path)
        .write_file(CLEAN_CSV.replace("1150.25", "Bad", 1)[:-6])
        .load_rejection()
    )


@pytest.mark.parametrize("content", ["", "Time,Fl"])
def test_incomplete_copy_stores_nothing(tmp_path, content):
    plant = SingleFeedPlant(tmp_path).write_file(content)
    assert plant.load_rejection()
    assert plant.read_catalog().is_empty()


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_non_utf8_file_needs_encoding_key(tmp_path, encoding):
    plant = SingleFeedPlant(tmp_path, ["风量"]).write_file(
        CLEAN_CSV.replace("Flow", "风量").encode(encoding)
    )
    assert "`encoding`" in plant.load_rejection()
    assert plant.configure(encoding=encoding).load_readings("风量") == EXPECTED_FLOWS


def test_missing_column_error_quotes_no_cell_text(tmp_path):
    message = (
        SingleFeedPlant(tmp_path)
        .write_file("Shift of,Li Wei\n" + CLEAN_CSV.replace("Time", "When"))
        .load_rejection()
    )
    assert "'Time'" in message
    assert "Wei" not in message


def test_listed_duplicate_column_needs_suffix(tmp_path):
    plant = SingleFeedPlant(tmp_path, []).write_file(CLEAN_CSV.replace("Temp", "Flow"))
    assert plant.load_report().rows_read == 5
    assert "flow #2" in plant.set_tags("Flow").load_rejection()
    assert plant.set_tags("Flow #1").load_readings("flow #1") == EXPECTED_FLOWS


def test_two_row_header_is_detected_once_tags_are_listed(tmp_path):
    plant = SingleFeedPlant(tmp_path, []).write_file(DIALECTS["names over units"])
    plant.load()
    assert plant.set_tags("Flow").load_readings() == EXPECTED_FLOWS


def test_detects_shifted_row_with_blank_last_cell(tmp_path):
    rows = [f"{row}," for row in [*build_rows(3), "2024-03-13 05:00,5,003.5,1150"]]
    plant = SingleFeedPlant(tmp_path).write_file(build_csv(*rows, header="Time,Flow,Temp,Note"))
    assert "row 5: cells not aligned" in plant.load_report().message
    assert plant.load_readings() == EXPECTED_FLOWS[:3]


@pytest.mark.parametrize("header", ["Time,Temp,Flow", "\ufeffTime,Speed,Level"])
def test_rejects_second_table_with_different_columns(tmp_path, header):
    second = build_csv("2024-03-14 00:10,1150,5000", header=header)
    assert (
        "Row 7 starts a table"
        in SingleFeedPlant(tmp_path).write_file(CLEAN_CSV + second).load_rejection()
    )


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_COLUMNS", "columns"), ("MAX_TEXT_BYTES", "GiB")]
)
def test_rejects_file_over_limit(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 3)
    assert (
        message
        in SingleFeedPlant(tmp_path)
        .write_file(CLEAN_CSV.replace("Temp", f"Temp,{limit}"))
        .load_rejection()
    )


@pytest.mark.parametrize("truncated_length", [0, 4])
def test_preallocated_copy_stores_no_wrong_value(tmp_path, truncated_length):
    content = CLEAN_CSV[: len(CLEAN_CSV) - truncated_length] + "\0" * 5000
    plant = SingleFeedPlant(tmp_path).write_file(content)
    assert set(plant.load_readings()) <= {*EXPECTED_FLOWS, None}
    assert set(plant.load_readings("temp")) <= {1150.25, None}


@pytest.mark.parametrize(
    "remark",
    [
        "1. slag high, checked, ok\n2. tuyere 4, leak, fixed, again",
        'a\n\n5"" pipe, b, c, d\n10:30, e, f, g',
    ],
)
def test_quoted_cell_may_contain_lines_with_many_separators(tmp_path, remark):
    rows = [f'{row},"{remark}"' for row in build_rows(5)]
    plant = SingleFeedPlant(tmp_path).write_file(build_csv(*rows, header="Time,Flow,Temp,Note"))
    assert plant.load_report().rows_rejected == 0
    assert plant.load_readings() == EXPECTED_FLOWS


def test_ditto_marks_do_not_join_rows(tmp_path):
    content = build_csv(*(f'{row},"' for row in build_rows(5)), header="Time,Flow,Temp,Note")
    assert SingleFeedPlant(tmp_path).write_file(content).load_readings() == EXPECTED_FLOWS
