import shutil
import threading
import time
from datetime import date

import dask
import psutil
import pytest
from distributed import LocalCluster, SchedulerPlugin
from polars.testing import assert_frame_equal

from tuyere.runtime.run import run_pipeline
from tuyere.steps.options import RunOptions
from tuyere.steps.workers import map_tasks
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import build, published

SORT_KEYS = {
    "dwd_tag_hourly": "tag_id, hour_end",
    "dwd_repairs": "feed, tag, sampled_at, rule",
    "pds_parameter_hourly": "hour_end",
    "ads_score_hourly": "hour_end",
    "ads_forecast": "target, issued_at, horizon_h",
}
CLUSTER_OPTIONS = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "memory_limit": 0,
    "threads_per_worker": 1,
}


class CleaningWorkerKiller(SchedulerPlugin):
    """Kills the worker that is assigned the first cleaning task."""

    def __init__(self, cluster):
        self.cluster, self.killed_pid = cluster, None

    def transition(self, key, start, finish, *args, **kwargs):
        if not self.killed_pid and finish == "processing" and "clean" in str(key):
            worker = self.cluster.scheduler.tasks[key].processing_on
            self.killed_pid = self.cluster.workers[worker.name].pid
            psutil.Process(self.killed_pid).kill()


@pytest.fixture(autouse=True)
def disable_profiler():
    """Dask samples every thread's stack each 10 ms, which slows dbt in the scheduler's process."""
    with dask.config.set({"distributed.worker.profile.enabled": False}):
        yield


def test_cluster_that_loses_a_worker_gives_tables_of_local_run(
    small_plant, tmp_path, tuyere, monkeypatch
):
    ignored = shutil.ignore_patterns("data")
    root = shutil.copytree(small_plant.paths.root, tmp_path / "plant", ignore=ignored)
    paths = PlantPaths(root)

    def clean_and_corrupt_output(*arguments):
        map_tasks(*arguments)
        for path in build.get_staging_directory(paths).glob("*.parquet"):
            path.write_bytes(b"not a Parquet file")

    with LocalCluster(n_workers=2, **CLUSTER_OPTIONS) as cluster:
        killer = CleaningWorkerKiller(cluster)
        cluster.scheduler.add_plugin(killer)
        status, _, errors = tuyere("run", "--plant", root, "--cluster", cluster.scheduler_address)
        task_names = list(cluster.scheduler.task_prefixes)
        assert status == 0, errors

        # If dbt ignored the workers' output and cleaned the day itself, this would succeed.
        monkeypatch.setattr("tuyere.steps.cleaning.map_tasks", clean_and_corrupt_output)
        day = date(2025, 1, 20)
        options = RunOptions(rebuild_from=day, rebuild_to=day, cluster=cluster.scheduler_address)
        with pytest.raises(TuyereError, match=r"(?s)int_sensor_runs: .*\.parquet"):
            run_pipeline(load_plant(root), options)
    assert killer.killed_pid
    assert len(task_names) >= 3, task_names  # Loading, cleaning and training.
    with (
        published.connect_warehouse(paths) as cluster_connection,
        published.connect_warehouse(small_plant.paths) as local_connection,
    ):
        for table, key in SORT_KEYS.items():
            query = f"from {table} order by {key}"
            actual, expected = cluster_connection.sql(query).pl(), local_connection.sql(query).pl()
            assert expected.height
            assert_frame_equal(actual, expected, rel_tol=1e-6, abs_tol=1e-6)


def test_map_tasks_rejects_invalid_scheduler_address():
    with pytest.raises(TuyereError, match="Cannot connect to a Dask scheduler at nonsense://"):
        map_tasks(abs, [1], "nonsense://")


def test_map_tasks_times_out_without_workers(monkeypatch):
    monkeypatch.setattr("tuyere.steps.workers.WORKER_TIMEOUT_SECONDS", 1)
    with LocalCluster(n_workers=1, **CLUSTER_OPTIONS) as cluster:
        threading.Timer(1, cluster.scale, [0]).start()
        with pytest.raises(TuyereError, match="has no workers"):
            map_tasks(time.sleep, [1] * 30, cluster.scheduler_address)
