from datetime import UTC, date, datetime

import duckdb
import pytest

from tests.support.database_servers import PASSWORD, Postgres, execute_sql, run_server
from tuyere.steps.export import export_tables
from tuyere_warehouse.config.loader import load_plant

TOML = """timezone = "Asia/Shanghai"
furnaces.BF1 = {}
feeds.lab = {furnace = "BF1", kind = "lab", files = "*", time = "Time"}
export = {tables = ["costs"], url_env = "REPORTS_URL", directory = "exports"}
"""
COSTS = """select 'O''Hara %s' as "name (x)", 1.5 as cost, date '2025-01-02' as day,
    timestamptz '2025-01-01 00:00Z' as hour_end, [1, 2] as items, null::double as blank"""


@pytest.fixture(scope="module")
def postgres():
    yield from run_server(Postgres)


@pytest.fixture
def publish_and_export(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("REPORTS_URL", postgres.url)
    execute_sql(postgres.url, "drop table if exists costs, tuyere_exports cascade")
    (tmp_path / "plant.toml").write_text(TOML)
    (tmp_path / "tags.csv").write_text("feed,column\n")
    plant = load_plant(tmp_path)
    plant.paths.published.mkdir(parents=True)
    (plant.paths.published / "current").write_text("one.duckdb")

    def run_export(query):
        with duckdb.connect(plant.paths.published / "one.duckdb") as db:
            db.execute("create or replace table udm_plant as select 'Asia/Shanghai' as timezone")
            db.execute(f"create or replace table costs as {query}")
        result, errors = export_tables(plant)
        return "\n".join([*result.lines, *errors])

    return run_export


def test_export_writes_typed_rows_and_skips_unchanged_table(publish_and_export, postgres, tmp_path):
    assert "Exported 1 changed" in publish_and_export(COSTS)
    assert execute_sql(postgres.url, "select * from costs") == [
        ("O'Hara %s", 1.5, date(2025, 1, 2), datetime(2025, 1, 1, tzinfo=UTC), "[1, 2]", None)
    ]
    assert (tmp_path / "exports/costs.parquet").exists()
    assert "Exported 0 changed" in publish_and_export(COSTS)


def test_export_replaces_rows_under_a_view(publish_and_export, postgres):
    publish_and_export("select 1 as cost")
    execute_sql(postgres.url, "create view report as select * from costs")
    publish_and_export("select 2 as cost")
    assert execute_sql(postgres.url, "select * from report") == [(2,)]
    assert "views on a table whose columns changed" in publish_and_export("select 3 as price")
    assert execute_sql(postgres.url, "select * from report") == [(2,)]


def test_export_rewrites_only_changed_weeks(publish_and_export, postgres):
    def export_days(cost, condition):
        publish_and_export(
            f"select timestamptz '2025-01-02 00:00Z' + to_hours(24 * n) as hour_end, "
            f"n, {cost} as cost from range(40) as days(n) where {condition}"
        )
        return execute_sql(postgres.url, "select n, cost, xmin::text from costs order by n")

    before = export_days("1", "n < 30")
    after = export_days("if(n = 7, 2, 1)", "n not between 21 and 27")
    expected = [(n, 1 + (n == 7)) for n in range(40) if not 21 <= n <= 27]
    assert [row[:2] for row in after] == expected
    assert [row[0] for row in after if row in before] == [*range(7), *range(14, 21)]


def test_export_never_overwrites_a_foreign_table(publish_and_export, postgres):
    execute_sql(postgres.url, "create table costs as select 7 as cost")
    assert "that Tuyere did not create" in publish_and_export("select 1 as cost")
    assert execute_sql(postgres.url, "select * from costs") == [(7,)]


def test_failed_login_is_reported_without_the_url(publish_and_export, postgres, monkeypatch):
    monkeypatch.setenv("REPORTS_URL", postgres.url.replace(PASSWORD, "wrong-secret"))
    output = publish_and_export(COSTS)
    assert "Export to REPORTS_URL failed" in output
    assert "wrong-secret" not in output


def test_export_never_overwrites_another_plants_table(publish_and_export, postgres):
    publish_and_export("select 1 as cost")
    execute_sql(postgres.url, "update tuyere_exports set plant = 'Other works'")
    assert "belongs to the plant 'Other works'" in publish_and_export("select 2 as cost")
    assert execute_sql(postgres.url, "select * from costs") == [(1,)]
