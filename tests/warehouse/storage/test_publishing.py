import duckdb
import polars as pl
import pytest

from tuyere_warehouse.dbt_support.runner import invoke_dbt
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.storage import build, published
from tuyere_warehouse.storage.lock import lock_plant
from tuyere_warehouse.storage.publishing import RETAINED_COPY_COUNT, publish_warehouse


def test_every_published_table_and_column_has_description(demo):
    with published.connect_warehouse(demo.paths) as db:
        columns = db.sql("from duckdb_columns() where not internal").pl()
        tables = db.sql("from information_schema.tables").pl()
    assert columns.filter(columns["comment"].fill_null("") == "")["column_name"].to_list() == []
    assert tables.filter(tables["TABLE_COMMENT"].is_null())["table_name"].to_list() == []
    assert set(tables["table_schema"]) == {"main"}
    assert columns.filter(column_name="blast_volume")["comment"].str.contains("m3/min").all()


def test_open_reader_keeps_its_copy_across_publishes(demo_copy):
    paths = demo_copy.paths
    with duckdb.connect(paths.data / "warehouse.duckdb", read_only=True) as reader:
        copies = {
            publish_warehouse(paths) and published.get_current_path(paths)
            for _ in range(RETAINED_COPY_COUNT + 1)
        }
        assert reader.sql("select count(value) from dwd_tag_hourly").fetchall()[0][0] > 400_000
    assert len(copies) == RETAINED_COPY_COUNT + 1
    assert len(list(paths.published.glob("*.duckdb"))) == RETAINED_COPY_COUNT
    assert published.get_current_path(paths).samefile(paths.data / "warehouse.duckdb")


def test_publish_rejects_partial_rebuild(demo_copy):
    paths, current_path = demo_copy.paths, published.get_current_path(demo_copy.paths)
    variables = {"rebuild": {"first_day": "2000-01-01", "last_day": "2100-01-01"}}
    with lock_plant(paths, print):
        invoke_dbt(paths, "run", "--select", "int_days", variables=variables)
        with pytest.raises(TuyereError, match="some models have not been rebuilt"):
            publish_warehouse(paths)
    assert published.get_current_path(paths) == current_path


def test_publish_rejects_missing_model(demo_copy):
    with build.open_database(demo_copy.paths, read_only=False) as db:
        db.execute("drop table ads_alerts")
    with pytest.raises(TuyereError, match="have not been built: ads_alerts"):
        publish_warehouse(demo_copy.paths)


def test_result_file_must_have_every_column_not_declared_optional(demo_copy):
    for name, column in {"score_hourly": "score_ahp", "score_groups": "points_lost"}.items():
        path = min((demo_copy.paths.results / name).glob("*.parquet"))
        pl.read_parquet(path).drop(column).write_parquet(path)
    with lock_plant(demo_copy.paths, print):
        results = invoke_dbt(demo_copy.paths, "run", "-s", "ads_score_hourly", "ads_score_groups")
    by_name = {result.node.name: result for result in results}
    assert by_name["ads_score_hourly"].status == "success"
    assert "ads_score_groups requires: points_lost" in by_name["ads_score_groups"].message
