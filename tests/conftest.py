"""Fixtures for end-to-end tests. A pipeline run is slow, so all workers share two plants."""

import inspect
import shutil

import pytest
import xdist.remote
from filelock import FileLock

from benchmarks import harness
from tuyere.cli.main import main
from tuyere.runtime.interpreter import configure_interpreter
from tuyere.simulator import Scenario, write_plant
from tuyere_warehouse.config.loader import load_plant

SCENARIO = Scenario(days=36, period_s=1800)
SMALL_SCENARIO = Scenario(days=37, period_s=3600)
SMALL_HOUR_COUNT = 36 * 24
FIRST_MODULES = [
    # Each of these builds one of the shared plants, so no worker waits for another's.
    "test_simulated",
    "test_crash_recovery",
    # The slowest start early, so that the workers finish together.
    "test_serve",
    "test_history",
    "test_forecast_step",
    "test_project",
    "test_plugin",
    "test_workers",
    "test_wheel",
]

configure_interpreter()
# dbt calls inspect.stack() many times in each invocation. That searches all of sys.modules for each
# frame whose file is not in this cache, as the outermost frames of an xdist worker never are.
inspect.modulesbyfile |= dict.fromkeys(["<string>", xdist.remote.__file__], "__main__")


def pytest_collection_modifyitems(items):
    ranks = {name: rank for rank, name in enumerate(FIRST_MODULES)}
    items.sort(key=lambda item: ranks.get(item.path.stem, len(ranks)))


@pytest.fixture(scope="session")
def run_shared_plant(tmp_path_factory, worker_id):
    """Write and run the plant `name`, unless another worker has."""
    base = tmp_path_factory.getbasetemp()

    def run_shared_plant(name, write_files):
        root = (base if worker_id == "master" else base.parent) / name
        with FileLock(root.with_suffix(".lock")):
            if not (root / "data/warehouse.duckdb").exists():
                shutil.rmtree(root, ignore_errors=True)
                harness.run_command(write_files(root))
        return load_plant(root)

    return run_shared_plant


@pytest.fixture(scope="session")
def demo(run_shared_plant):
    """The simulated plant of SCENARIO, with all 535 tags. Never write to it."""
    targets = ["score", "hot_metal_v"]
    return run_shared_plant("demo", lambda root: write_plant(SCENARIO, root, targets=targets))


@pytest.fixture
def demo_copy(demo, tmp_path):
    return load_plant(shutil.copytree(demo.paths.root, tmp_path / "demo"))


@pytest.fixture(scope="session")
def small_plant(run_shared_plant):
    """A simulated plant with few tags, which is quicker to run again. Never write to it."""
    from tuyere_warehouse.dbt_support import runner

    def write_files(root):
        runner._manifests.clear()  # The run then stores a manifest, which subprocesses reuse.
        harness.write_small_plant(SMALL_SCENARIO, root, SMALL_HOUR_COUNT, ["hot_metal_v"])
        with (root / "tags.csv").open("a") as tags:  # A group of tags that have no parameter.
            tags.writelines(f"bf1_process,SHAFT_PRESSURE_20_M_{x},,kPa,,,Shaft\n" for x in "ABCD")
        return root

    return run_shared_plant("small", write_files)


@pytest.fixture
def small_copy(small_plant, tmp_path):
    return load_plant(shutil.copytree(small_plant.paths.root, tmp_path / "small"))


@pytest.fixture
def tuyere(monkeypatch, capsys):
    """Run the CLI in this process, and return its exit status, stdout and stderr."""

    def run_cli(*arguments):
        monkeypatch.setattr("sys.argv", ["tuyere", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code or 0, *capsys.readouterr()

    return run_cli
