"""The `dbt` executable, as a data engineer runs it in warehouse/."""

import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from dbt.cli.main import dbtRunner
from polars.testing import assert_frame_equal

from benchmarks import harness
from tuyere_warehouse.dbt_support.private_api import close_connections
from tuyere_warehouse.dbt_support.project import PROJECT_DIRECTORY
from tuyere_warehouse.dbt_support.runner import load_manifest
from tuyere_warehouse.storage import published
from tuyere_warehouse.storage.lock import lock_plant

UNMAPPED_PARAMETER = "hot_metal_temperature"
TABLES = [
    "ads_score_versions",
    "ads_forecast_versions",
    "ads_forecast",
    "pds_parameter_hourly",
    "ads_score_hourly",
]


@pytest.fixture
def output_options(tmp_path):
    paths = ["--target-path", str(tmp_path / "target"), "--log-path", str(tmp_path / "logs")]
    return [*paths, "--log-level-file", "none"]


def start_dbt(root, *arguments):
    with harness.get_log_path(root).open("w") as log:
        return subprocess.Popen(
            [Path(sys.executable).with_name("dbt"), *arguments],
            cwd=PROJECT_DIRECTORY,
            env=os.environ | {"TUYERE_PLANT": str(root), "PYTHONUNBUFFERED": "1"},
            stdout=log,
        )


def read_tables(plant):
    with published.connect_warehouse(plant.paths) as db:
        return {name: db.sql(f"from {name} order by all").pl() for name in TABLES}


def test_dbt_build_waits_for_lock_applies_settings_and_keeps_results(small_copy, output_options):
    expected, paths, root = read_tables(small_copy), small_copy.paths, small_copy.paths.root
    assert all(rows.height for rows in expected.values())
    previous_path = published.get_current_path(paths)
    tags = root / "tags.csv"
    tags.write_text(tags.read_text("utf-8").replace(f",{UNMAPPED_PARAMETER},", ",,"), "utf-8")
    with lock_plant(paths, print):
        dbt = start_dbt(root, "build", "--full-refresh", *output_options)
        harness.wait_until(
            lambda: "Waiting for" in harness.read_log(root) or dbt.poll() is not None
        )
        assert dbt.poll() is None, harness.read_log(root)
    assert dbt.wait() == 0, harness.read_log(root)
    assert re.search(r"PASS \S*blast_formulas_match_the_documented_example", harness.read_log(root))
    assert published.get_current_path(paths) != previous_path
    actual = read_tables(small_copy)
    assert actual["pds_parameter_hourly"][UNMAPPED_PARAMETER].count() == 0
    assert actual["ads_score_hourly"]["out_of_date"].mean() > 0.95
    unchanged = pl.exclude(UNMAPPED_PARAMETER, "out_of_date")
    for name in TABLES:
        assert_frame_equal(
            actual[name].select(unchanged), expected[name].select(unchanged), rel_tol=1e-9
        )


@pytest.mark.parametrize(
    ("has_plant", "flags", "message"),
    [(False, [], "TUYERE_PLANT is not set"), (True, ["--empty"], "--empty would empty")],
)
def test_dbt_run_rejects_missing_plant_and_empty_flag(
    small_plant, output_options, tmp_path, monkeypatch, has_plant, flags, message
):
    monkeypatch.setenv("TUYERE_PLANT", str(tmp_path) if has_plant else "")
    monkeypatch.chdir(PROJECT_DIRECTORY)
    outcome = dbtRunner(load_manifest(small_plant.paths)).invoke(["run", *flags, *output_options])
    close_connections()
    assert message in str(outcome.exception)
    assert not (PROJECT_DIRECTORY / "data").exists()
