import shutil
from importlib.metadata import version

import duckdb

from tuyere.summary import describe_furnaces


def test_sql_uses_plant_timezone_and_escapes_formulas(demo, tuyere):
    query = "select min(hour_end) as first, '=1+1' as text, -1.5 as number from dwd_furnace_hourly"
    status, output, _ = tuyere("sql", "--plant", demo.paths.root, "--format", "csv", query)
    assert (status, output) == (0, "first,text,number\n2025-01-01 01:00:00+08,'=1+1,-1.5\n")


def test_csv_has_every_row_and_escapes_header(demo, tuyere):
    query = 'select range as "=a" from range(25000)'
    output = tuyere("sql", "--plant", demo.paths.root, "--format", "csv", query)[1]
    assert output.split() == ["'=a", *map(str, range(25000))]


def test_sql_cannot_change_the_warehouse(demo, tuyere):
    status, _, errors = tuyere("sql", "--plant", demo.paths.root, "drop table dwd_repairs")
    assert status == 2
    assert "read-only" in errors


def test_sql_shows_all_columns_and_explains_unknown_table(demo, tuyere):
    plant_option = "--plant", demo.paths.root
    assert (
        "pressure_drop_fluctuation" in tuyere("sql", *plant_option, "describe dwd_furnace_shift")[1]
    )
    assert "`show tables`" in tuyere("sql", *plant_option, "from scores")[2]


def test_version_option_prints_version(tuyere):
    assert tuyere("--version")[:2] == (0, f"Tuyere {version('tuyere')}\n")


def test_status_shows_old_data_without_a_grade(demo, tuyere):
    status, output, _ = tuyere("status", "--plant", demo.paths.root)
    assert status == 0
    assert output.startswith("Simulated data.\nBF1 at 2025-02-06 00:00: score 0.")
    assert "so there is no grade" in output
    assert ", grade" not in output
    assert "Score forecast for 01:00: 0." in output


def test_status_before_first_run_names_next_command(tmp_path, tuyere):
    assert "tuyere init" in tuyere("status", "--plant", tmp_path)[2]
    (tmp_path / "plant.toml").touch()
    assert "Run `tuyere run` first" in tuyere("status", "--plant", tmp_path)[2]


def test_status_lists_only_ongoing_events(demo, tmp_path):
    copy = shutil.copyfile(demo.paths.data / "warehouse.duckdb", tmp_path / "copy.duckdb")
    with duckdb.connect(copy) as db:
        db.execute(
            "set TimeZone = 'UTC'; truncate ads_events; insert into ads_events by name "
            "select 'BF1' as furnace, kind, 'critical' as severity, 'Evidence.' as summary, "
            "'2025-02-05 03:12' as started_at, ended_at "
            "from (values ('cold_hearth', null), ('slip', now())) as t(kind, ended_at)"
        )
        lines = [line for line in describe_furnaces(db) if "ONGOING" in line]
    assert lines == ["  ONGOING cold hearth since 2025-02-05 03:12 (critical). Evidence."]
