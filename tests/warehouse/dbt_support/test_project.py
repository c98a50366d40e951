"""Standard dbt features, added to a copy of the project and run through `tuyere run`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest

from tests.support.plant_builder import PlantBuilder, make_sensor_frame
from tuyere_warehouse.dbt_support.project import PROJECT_DIRECTORY
from tuyere_warehouse.storage.published import get_current_path

ADDED_FILES = {
    "seeds/shift_crews.csv": "shift,crew\nDay,Blue\n",
    "models/ads/ads_day_hours.sql": """
        {{ config(materialized='ephemeral', contract={'enforced': false}) }}
        select furnace, hour_end, shift from {{ ref('tuyere', 'dwd_furnace_hourly') }}""",
    "models/ads/crews/reports/ads_crew_hours.sql": """
        {{ config(materialized='view', contract={'enforced': false}) }}
        select crew, count(*) as hour_count
        from {{ ref('ads_day_hours') }} join {{ ref('shift_crews') }} using (shift) group by all""",
    "tests/every_crew_is_red.sql": """
        {{ config(severity='warn', store_failures=true) }}
        from {{ ref('ads_crew_hours') }} where crew <> 'Red'""",
}


def run_and_inspect(project_directory, plant, program="tuyere", options=()):
    process = subprocess.run(
        [Path(sys.executable).with_name(program), "run", *options],
        cwd=project_directory,
        env=os.environ
        | {"PYTHONPATH": str(project_directory), "TUYERE_PLANT": str(plant.paths.root)},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    with duckdb.connect(plant.paths.work / "private.duckdb", read_only=True) as db:
        [(changed_day_count,)] = db.sql("select count_if(is_changed) from int_days").fetchall()
    db = duckdb.connect()
    db.execute(f"attach '{get_current_path(plant.paths)}' as any_name (read_only)")
    db.execute("use any_name")
    return SimpleNamespace(db=db, changed_day_count=changed_day_count)


def replace_text(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A first run, a second after edits that affect no incremental model, and a third that does."""
    root = tmp_path_factory.mktemp("project")
    ignored = shutil.ignore_patterns("target", "logs")
    project = shutil.copytree(PROJECT_DIRECTORY, root / "warehouse", ignore=ignored)
    for name, text in ADDED_FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    # The score reads this model, so its depth must not make it run after the score.
    moved_model = project / "models/ads/inputs/hourly/ads_input_parameters.sql"
    moved_model.parent.mkdir(parents=True)
    (project / "models/ads/ads_input_parameters.sql").rename(moved_model)
    builder = PlantBuilder(root / "plant")
    builder.add_feed("F", make_sensor_frame(3600, x=range(24)), period="1h")
    plant = builder.write_plant()
    first = run_and_inspect(project, plant)

    replace_text(project / "models/dwd/dwd.yml", "One row for each tag and hour,", "Edited,")
    replace_text(project / "models/dwd/dwd_furnace_daily.sql", "order by", "-- Edited.\norder by")
    (project / "tests/every_crew_is_red.sql").unlink()
    (project / "models/ads/crews/reports/ads_crew_hours.sql").unlink()
    second = run_and_inspect(project, plant)

    replace_text(project / "models/udm/udm_tags.sql", "101.325", "100")
    (manifest_directory,) = (plant.paths.work / "manifests").iterdir()
    shutil.copytree(manifest_directory, project / "target")  # For partial parsing.
    third = run_and_inspect(project, plant, "dbt", ["--select", "int_days"])
    return SimpleNamespace(first=first, second=second, third=third)


def test_view_of_seed_and_ephemeral_model_with_two_argument_ref_is_published(runs):
    assert runs.first.db.sql("from ads_crew_hours").fetchall() == [("Blue", 8)]


def test_model_in_subdirectory_is_built_before_steps(runs):
    assert runs.first.db.sql("select count(*) from ads_input_parameters").fetchall() == [(24,)]


def test_singular_test_runs(runs):
    failures = runs.first.db.sql("select crew from main_dbt_test__audit.every_crew_is_red")
    assert failures.fetchall() == [("Blue",)]


def test_description_edit_is_published_without_rebuilding_history(runs):
    assert (runs.first.changed_day_count, runs.second.changed_day_count) == (1, 0)
    query = "select comment from duckdb_tables() where table_name = 'dwd_tag_hourly'"
    assert runs.second.db.sql(query).fetchall()[0][0].startswith("Edited,")


def test_edit_upstream_of_incremental_model_marks_history_changed(runs):
    assert runs.third.changed_day_count == 1


def test_deleted_model_is_no_longer_published(runs):
    assert ("ads_crew_hours",) not in runs.second.db.sql("show tables").fetchall()
