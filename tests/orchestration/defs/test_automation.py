import os
import time
from types import SimpleNamespace

import dagster as dg
import pytest

from tuyere.defs import automation
from tuyere.runtime.dagster_internals import read_run_outcome
from tuyere.runtime.instance import CAUSE_TAG, open_instance, prune_runs
from tuyere.runtime.supervisor import cancel_unfinished_runs
from tuyere.steps import arrivals
from tuyere_warehouse.paths import PlantPaths

SETTINGS = """
timezone = "UTC"
furnaces.BF1 = {}
feeds.metal = {furnace = "BF1", kind = "lab", files = "*", time = "t"}
"""
SENSOR_TAGS = {"dagster/sensor_name": "news"}


@dg.asset(check_specs=[dg.AssetCheckSpec("is_valid", asset="table")])
def table(context):
    if message := context.run.tags.get("error"):
        raise ValueError(message)
    return dg.MaterializeResult(check_results=[dg.AssetCheckResult(passed=True)])


def execute_run(instance, **tags):
    result = dg.materialize(
        [table], instance=instance, tags=tags | SENSOR_TAGS, raise_on_error=False
    )
    return instance.get_run_by_id(result.run_id)


@pytest.fixture
def paths(tmp_path):
    (tmp_path / "plant.toml").write_text(SETTINGS)
    (tmp_path / "tags.csv").write_text("feed,column\nmetal,x\n")
    (tmp_path / "inbox").mkdir()
    return PlantPaths(tmp_path)


@pytest.fixture
def instance(paths):
    with open_instance(paths) as instance:
        yield instance


@pytest.fixture
def get_cause(paths, instance, monkeypatch):
    """Evaluate the sensor `minutes` from now, and return the cause of its run request."""
    context = dg.build_sensor_context(instance=instance, sensor_name="news")

    def evaluate_sensor(minutes=0):
        clock = SimpleNamespace(time=lambda: time.time() + 60 * minutes)
        monkeypatch.setattr(automation, "time", clock)
        monkeypatch.setattr(arrivals, "time", clock)
        result = automation.build_update_sensor(paths, [table.key])(context)
        return result.tags[CAUSE_TAG] if isinstance(result, dg.RunRequest) else None

    return evaluate_sensor


def test_sensor_requests_runs_for_files_settings_failures_and_hourly(paths, instance, get_cause):
    assert get_cause() == "first run"
    execute_run(instance)
    assert [get_cause(59), get_cause(61)] == [None, "an hour passed"]

    (paths.inbox / "a.csv.part").touch()
    assert get_cause(4) is None
    (paths.inbox / "a.csv").touch()
    causes = [get_cause(seconds / 60) for seconds in (0, 15, 20, 25)]
    assert causes == [None, None, "new files", None]

    arrivals.LoadState(deadline=time.time() + 120).write(paths)
    assert [get_cause(1), get_cause(3)] == [None, "wait elapsed"]
    arrivals.LoadState().write(paths)

    (paths.root / "plant.toml").write_text("broken")
    os.utime(paths.root / "plant.toml", (1, 1))
    assert get_cause() == "settings edited"
    run = execute_run(instance, error="Invalid settings: fix them.")
    assert [get_cause(4), get_cause(6)] == [None, "run failed"]
    assert read_run_outcome(instance, run).error_message == "Invalid settings: fix them."


@pytest.mark.parametrize(
    ("period", "serve", "expected_seconds"),
    [("10s", "", 30), ("10min", "", 300), ("10s", 'serve.poll = "2min"', 120)],
)
def test_fast_sensor_feed_is_pulled_more_often(paths, period, serve, expected_seconds):
    feed = 'furnace = "BF1", kind = "sensor", url_env = "URL", time = "t"'
    feed += f', query = "select * from s where t >= :since", period = "{period}"'
    (paths.root / "plant.toml").write_text(f"{SETTINGS}feeds.process = {{{feed}}}\n{serve}")
    assert automation.load_trigger_settings(paths).pull_interval.total_seconds() == expected_seconds


def test_run_of_killed_server_does_not_block_sensor(instance, get_cause):
    get_cause()
    instance.add_run(dg.DagsterRun("update", status=dg.DagsterRunStatus.STARTED, tags=SENSOR_TAGS))
    assert get_cause(90) is None
    cancel_unfinished_runs(instance)
    assert get_cause() == "run interrupted"


def test_retraining_schedule_is_stopped_by_default(paths):
    schedule = automation.build_retraining_schedule(paths)
    assert schedule.default_status == dg.DefaultScheduleStatus.STOPPED


def test_prune_runs_deletes_old_runs_and_their_logs(instance):
    old, new = execute_run(instance).run_id, execute_run(instance).run_id
    prune_runs(instance, retained_count=1)
    assert instance.get_run_ids() == [new]
    assert instance.all_logs(new) and not instance.all_logs(old)


def test_sensor_deletes_check_history_in_a_new_month(instance, get_cause):
    def count_check_results():
        (key,) = table.check_keys
        return len(instance.event_log_storage.get_asset_check_execution_history(key, limit=9))

    execute_run(instance)
    assert get_cause() == "first run"
    assert count_check_results() == 1
    assert get_cause(minutes=32 * 24 * 60) == "an hour passed"
    assert count_check_results() == 0
