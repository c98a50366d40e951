from datetime import date

import dagster as dg
import pytest

from benchmarks.harness import deliver_hours
from tuyere.defs.jobs import build_run_config
from tuyere.defs.location import build_definitions
from tuyere.defs.session import Deployment, PlantResource
from tuyere.runtime.session import PYTHON_STEPS, open_session
from tuyere.simulator import Scenario
from tuyere.steps.options import RunOptions
from tuyere.steps.rebuild import summarize_rebuild
from tuyere_warehouse.errors import UsageError


@pytest.fixture(scope="module")
def definitions(demo):
    return build_definitions(demo.paths)


def test_only_their_own_jobs_include_backtest_and_comparison(definitions):
    optional_assets = {"backtest", "comparison"}
    actual = {}
    for job in definitions.jobs:
        keys = definitions.resolve_job_def(job.name).asset_layer.executable_asset_keys
        names = {key.path[0] for key in keys}
        assert {"raw", "score", "ads_backtest", "published"} <= names
        actual[job.name] = names & optional_assets
    assert actual == {
        "update": set(),
        "retrain": set(),
        "rebuild": set(),
        "run_backtest": {"backtest"},
        "run_comparison": {"comparison"},
    }


@pytest.mark.parametrize(
    ("job", "config", "expected_fields"),
    [
        ("retrain", {}, {"retrain": True}),
        ("run_comparison", {"furnace": "BF1"}, {"compare": True, "furnace": "BF1"}),
        (
            "run_backtest",
            {"first_day": "2025-02-01", "models": ["paper"]},
            {"backtest_from": date(2025, 2, 1), "backtest_models": ("paper",)},
        ),
    ],
)
def test_job_config_becomes_run_options(demo, definitions, job, config, expected_fields):
    resolved_config = dg.validate_run_config(definitions.resolve_job_def(job), config)
    fields = resolved_config["resources"]["session"]["config"]
    resource = PlantResource(deployment=Deployment(demo.paths), **fields)
    with dg.build_resources({"session": resource}) as resources:
        options = resources.session.options
    assert options == RunOptions(wait_for_stable_files=True, **expected_fields)


@pytest.mark.parametrize("field", ["plant", "cluster", "deployment"])
def test_run_config_cannot_name_a_plant_or_cluster(definitions, field):
    config = {"resources": {"session": {"config": {field: "other"}}}}
    with pytest.raises(dg.DagsterInvalidConfigError, match=field):
        dg.validate_run_config(definitions.resolve_job_def("update"), config)


def test_command_line_runs_every_python_asset_after_its_parents(definitions):
    specs = definitions.resolve_all_asset_specs()
    parents = {
        spec.key.path[0]: {dep.asset_key.path[0] for dep in spec.deps}
        for spec in specs
        if spec.group_name == "models"
    }
    names = list(PYTHON_STEPS)
    assert parents.keys() == set(names)
    assert all(parents[name].isdisjoint(names[index:]) for index, name in enumerate(names))


def test_every_check_has_a_description(definitions):
    assets = [asset for asset in definitions.assets if isinstance(asset, dg.AssetsDefinition)]
    descriptions = {spec.name: spec.description for asset in assets for spec in asset.check_specs}
    assert "no_file_is_refused" in descriptions
    assert all(descriptions.values())


def test_rebuild_rejects_swapped_dates(demo):
    options = RunOptions(rebuild_from=date(2025, 1, 9), rebuild_to=date(2025, 1, 2))
    with pytest.raises(UsageError, match="is after last_day"), open_session(demo, options):
        pass


def test_rebuild_counts_only_days_with_data(demo_copy):
    def summarize_range(first_day, last_day):
        options = RunOptions(furnace="BF1", rebuild_from=first_day, rebuild_to=last_day)
        return summarize_rebuild(demo_copy, options)

    assert summarize_range(date(2025, 2, 3), date(2025, 3, 1)).metadata == {"days rebuilt": 3}
    with pytest.raises(UsageError, match="BF1 has no data from 2020-01-01 to 2020-01-31"):
        summarize_range(date(2020, 1, 1), date(2020, 1, 31))


def test_sensor_run_detects_events_but_issues_nothing_while_feeds_are_awaited(demo_copy):
    paths = demo_copy.paths
    deliver_hours(Scenario(37, period_s=1800), paths.root, 36 * 24, 36 * 24 + 1, {"process"})
    with (paths.root / "plant.toml").open("a") as file:
        file.write('\n[serve]\nsettle = "0.1s"\n')
    job = build_definitions(paths).resolve_job_def("update")
    result = job.execute_in_process(build_run_config(max_sleep_seconds=5))
    names = {event.asset_key.path[0] for event in result.get_asset_materialization_events()}
    assert "events" in names
    assert names.isdisjoint({"score", "forecast", "alerts", "ads_events", "published"})
