from datetime import datetime

import duckdb
import openpyxl
import polars as pl
import pytest

from tuyere_warehouse.paths import PlantPaths

QUERY = """select '=1+1' as "=name", '007' as code, 1.5::double as number, 'nan'::double as invalid,
    12345678901234567890 as id, null::text as blank, timestamptz '2025-01-01 00:00Z' as hour_end"""


@pytest.fixture
def root(tmp_path):
    paths = PlantPaths(tmp_path)
    paths.published.mkdir(parents=True)
    (tmp_path / "plant.toml").touch()
    (paths.published / "current").write_text("one.duckdb")
    with duckdb.connect(paths.published / "one.duckdb") as db:
        db.execute("create table udm_plant as select 'Asia/Shanghai' as timezone")
    return tmp_path


def test_workbook_keeps_text_as_text_and_times_local(root, tuyere):
    assert tuyere("sql", QUERY, "--plant", root, "-o", root / "out.xlsx")[0] == 0
    header, row = openpyxl.load_workbook(root / "out.xlsx").active.rows
    assert [cell.value for cell in row] == [
        *("=1+1", "007", 1.5, "nan", "12345678901234567890", None),
        datetime(2025, 1, 1, 8),
    ]
    assert header[0].data_type == row[0].data_type == "s"


def test_parquet_keeps_values_unchanged(root, tuyere):
    assert tuyere("sql", QUERY, "--plant", root, "-o", root / "out.parquet")[0] == 0
    assert pl.read_parquet(root / "out.parquet").row(0)[:3] == ("=1+1", "007", 1.5)


def test_csv_file_escapes_formulas(root, tuyere):
    assert tuyere("sql", QUERY, "--plant", root, "-o", root / "out.csv")[0] == 0
    assert "\n'=1+1,007,1.5" in (root / "out.csv").read_text("utf-8-sig")


@pytest.mark.parametrize(
    ("query", "name", "message"),
    [
        ("from range(2000000)", "out.xlsx", "at most 1,048,575 rows"),
        ("select repeat('x', 40000)", "out.xlsx", "would truncate"),
        ("select 1", "out.pdf", "name a .csv"),
    ],
)
def test_unwritable_result_is_refused_and_leaves_no_file(root, tuyere, query, name, message):
    status, _, errors = tuyere("sql", query, "--plant", root, "-o", root / name)
    assert status == 2
    assert message in errors
    assert not list(root.glob("out.*"))
