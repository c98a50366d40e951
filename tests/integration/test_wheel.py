"""The worked example of docs/extending.md, run from a wheel."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest
import tomlkit

from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage.published import connect_warehouse

REPOSITORY = Path(__file__).parents[2]
SCRIPT = """
import tuyere_warehouse.dbt_support.project as project, tuyere.cli.main as cli
print(project.PROJECT_DIRECTORY)
cli.main()
"""


@pytest.fixture
def site_directory(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    return tmp_path / "site"


def apply_worked_example(root):
    """Make the page's edits to the plant at `root`, and return its commands."""
    page = (REPOSITORY / "docs/extending.md").read_text("utf-8")
    settings, tag_row, seed, model, commands, *_ = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    document = tomlkit.parse((root / "plant.toml").read_text("utf-8") + settings)
    document["targets"] = {"oxygen_per_coal": {"tolerance": 5}}
    document["export"] = {"tables": ["coal_cost_daily"], "directory": "exports"}
    files = {
        "plant.toml": tomlkit.dumps(document),
        "tags.csv": (root / "tags.csv").read_text("utf-8") + tag_row,
        "seeds/coal_prices.csv": seed,
        "models/coal_cost_daily.sql": model,
    }
    for name, content in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(content, "utf-8")
    return commands.splitlines()


def test_wheel_runs_worked_example_without_writing_to_site_packages(site_directory, small_plant):
    def run_command(command, expected_status=0):
        result = subprocess.run(
            [sys.executable, "-B", "-c", SCRIPT, *shlex.split(command)[1:]],
            cwd=root.parent,
            env=os.environ | {"PYTHONPATH": str(site_directory)},
            capture_output=True,
            text=True,
        )
        assert result.returncode == expected_status, result.stdout + result.stderr
        assert result.stdout.startswith(str(site_directory))
        return result

    root = shutil.copytree(small_plant.paths.root, site_directory.with_name("demo"))
    installed_files = set(site_directory.rglob("*"))
    adopt_command, query_command = apply_worked_example(root)
    (root / "models/broken.sql").write_text(
        "{{ config(\n  materialized='table'\n) }}\nselect\n  furnace,\n  no_such_column\n"
        "from {{ ref('dwd_furnace_daily') }}\n"
    )
    assert "models/broken.sql:6:" in run_command(adopt_command, expected_status=3).stderr
    run_command(query_command)

    rows = list(openpyxl.load_workbook(root.parent / "coal_cost.xlsx").active.values)
    assert rows[0] == ("furnace", "day", "coal_cost")
    assert (root / "exports/coal_cost_daily.parquet").exists()
    with connect_warehouse(PlantPaths(root)) as db:
        day = db.sql("from dwd_furnace_daily order by day limit 1").pl().row(0, named=True)
        indexes = db.sql("from ads_score_weights where version = 2").pl()["parameter"]
        hours = db.table("pds_parameter_hourly").pl()
        assert db.sql("from ads_forecast where target = 'oxygen_per_coal'").fetchall()
    assert rows[1][2] == pytest.approx(120 * day["coal_t"])
    assert day["gearbox_temperature"] > 0
    assert {"gearbox_temperature", "oxygen_per_coal"} <= set(indexes)
    assert hours["oxygen_per_coal"].equals(hours["oxygen_flow"] / hours["coal_injection"])

    (root / "models/broken.sql").unlink()
    run_command("tuyere dbt build --select coal_cost_daily --plant demo")
    assert set(site_directory.rglob("*")) == installed_files
