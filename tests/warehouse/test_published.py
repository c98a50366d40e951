import duckdb
import pytest

from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import published


@pytest.fixture
def paths(tmp_path):
    paths = PlantPaths(tmp_path)
    paths.published.mkdir(parents=True)
    (paths.published / "current").write_text("one.duckdb")
    with duckdb.connect(paths.published / "one.duckdb") as db:
        db.execute("create table udm_plant as select 'Asia/Kolkata' as timezone")
    return paths


def test_connection_disables_python_replacement_scans(paths):
    with published.connect_warehouse(paths) as db, pytest.raises(duckdb.CatalogException):
        db.sql("from paths")


def test_connect_reports_deleted_copy_as_not_published(paths):
    published.get_current_path(paths).unlink()
    with pytest.raises(published.NotPublishedError, match="tuyere run"):
        published.connect_warehouse(paths)
