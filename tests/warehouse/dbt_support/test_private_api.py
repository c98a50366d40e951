import subprocess
import sys

from tuyere_warehouse.dbt_support.private_api import read_manifest
from tuyere_warehouse.dbt_support.runner import invoke_dbt, load_manifest
from tuyere_warehouse.storage.lock import lock_plant


def test_read_manifest_restores_nodes_and_graph(demo_copy, monkeypatch):
    monkeypatch.setattr("tuyere_warehouse.dbt_support.runner._manifests", {})
    load_manifest(demo_copy.paths)
    (target_directory,) = (demo_copy.paths.work / "manifests").iterdir()
    manifest = read_manifest(target_directory)
    node = manifest.flat_graph["nodes"]["model.tuyere.dwd_assays"]
    assert "model.tuyere.int_records" in node["depends_on"]["nodes"]


def test_close_connections_lets_another_process_open_database(demo_copy):
    with lock_plant(demo_copy.paths, print):
        invoke_dbt(demo_copy.paths, "run", "--select", "udm_plant")
    script = "import duckdb, sys; duckdb.connect(sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", script, demo_copy.paths.build]).returncode == 0
