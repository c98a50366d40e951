import pytest

from tests.support.single_feed_plant import LAB, SingleFeedPlant, build_csv, build_rows
from tuyere_warehouse.parsing import numbers, options, text


def build_flow_csv(*cells, separator=";"):
    timestamps = [row.split(",")[0] for row in build_rows(len(cells))]
    rows = [
        f"{timestamp}{separator}{cell}" for timestamp, cell in zip(timestamps, cells, strict=True)
    ]
    return build_csv(*rows, header=f"Time{separator}Flow")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234,5", "1.234", "950"], [1234.5, 1234, 950]),
        (["1,234.5", "1,234", "950"], [1234.5, 1234, 950]),
        (["0,5", "1,234", "1.234"], [0.5, 1.234, 1234]),
        (["0.452", "1.185"], [0.452, 1.185]),
        (["5 000,5", "5\u00a0001", "5'002.5", "3,11,727"], [5000.5, 5001, 5002.5, 311727]),
        (["\u22121.5", "(2.5)", "3.5-", "+4", "1e3", "45 %"], [-1.5, -2.5, -3.5, 4, 1000, 45]),
        (["1.5", "I/O Timeout", "#DIV/0!", "-", "", "NaN", "inf", "3.4e38"], [1.5] + [None] * 7),
        (["1,5", "Bad", "13.03.2024", "<0,005"], [1.5, None, None, 0.005]),
        (["TRUE", "false"], [1, 0]),
    ],
)
def test_parses_number_formats(tmp_path, cells, expected):
    assert SingleFeedPlant(tmp_path).write_file(build_flow_csv(*cells)).load_readings() == expected


@pytest.mark.parametrize("separator", [",", ";"])
def test_keeps_late_fraction_in_integer_column(tmp_path, separator):
    content = build_flow_csv(*["20"] * 3000, "0.31", separator=separator)
    assert SingleFeedPlant(tmp_path).write_file(content).load_readings()[-2:] == [20, 0.31]


@pytest.mark.parametrize(("mark", "number"), [(",", 1234), (".", 1.234)])
def test_rejects_ambiguous_number_until_decimal_is_set(tmp_path, mark, number):
    plant = SingleFeedPlant(tmp_path).write_file(build_flow_csv("1.234", "950"))
    assert "`decimal`" in plant.load_rejection()
    assert plant.configure(decimal=mark).load_readings() == [number, 950]


def test_comma_separator_implies_decimal_point(tmp_path):
    assert SingleFeedPlant(tmp_path).write_file(
        build_flow_csv("1.234", separator=",")
    ).load_readings() == [1.234]


def test_evidence_in_last_block_resolves_first_block(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 10_000)
    assert (
        SingleFeedPlant(tmp_path)
        .write_file(build_flow_csv(*["1.234"] * 1100, "1,5"))
        .load_readings()[0]
        == 1234
    )


def test_ambiguous_column_rejects_file_only_once_listed(tmp_path):
    plant = SingleFeedPlant(tmp_path, []).write_file(build_flow_csv("1.234"))
    assert plant.load_report().rows_read == 1
    assert "`decimal`" in plant.set_tags("Flow").load_rejection()


def test_counts_status_words_but_not_blank_cells(tmp_path):
    report = (
        SingleFeedPlant(tmp_path, ["Flow"])
        .write_file(build_flow_csv("1.5", "Bad", "", "Shutdown"))
        .load_report()
    )
    assert report.message == "Cells without a number, taken as missing: 2."


def test_stores_operator_grade_as_rank(tmp_path):
    plant = SingleFeedPlant(tmp_path, ["Flow,operator_grade"], **LAB).write_file(
        build_flow_csv("A+", " b ", "D", "4")
    )
    assert plant.load_readings() == [6, 3, 1, 4]


def test_censored_value_is_its_limit_and_is_counted(tmp_path):
    cells = ["<0.005", "< 0.004", "≤0.003", "＜0.002", ">1550", ">=2.5", "<LOD", "0.02"]
    plant = SingleFeedPlant(tmp_path, ["Flow"], **LAB).write_file(build_flow_csv(*cells))
    assert "Censored values, taken at their limit: 6." in plant.load_report().message
    assert plant.load_readings() == [0.005, 0.004, 0.003, 0.002, 1550, 2.5, 0.02]


def test_new_parser_version_parses_inbox_files_again(tmp_path, monkeypatch):
    plant = SingleFeedPlant(tmp_path, ["Flow"], **LAB)
    with monkeypatch.context() as patch:
        patch.setattr(options, "PARSER_VERSION", options.PARSER_VERSION - 1)
        patch.setattr(numbers, "CENSORING_PREFIX", "^unused")
        plant.write_file(build_flow_csv("0.02", "<0.005"))
        plant.write_file("Time;Flow\n2024-05-01 00:00;0.03\n", "removed.csv")
        assert plant.load_readings() == [0.02, 0.03]
    (tmp_path / "inbox/removed.csv").unlink()
    assert plant.load_readings() == [0.02, 0.005, 0.03]
