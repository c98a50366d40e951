import os
import shutil
import subprocess
import sys

import duckdb
import pytest

from benchmarks import harness
from tests.conftest import SMALL_HOUR_COUNT, SMALL_SCENARIO
from tuyere.runtime.fingerprint import hash_inputs, record_fingerprint
from tuyere.steps.alerts.step import record_run_result
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import published


def test_run_with_refused_file_and_dotenv_publishes_once_and_exits_3(
    small_copy, tuyere, monkeypatch
):
    paths = small_copy.paths
    (paths.inbox / "bf1_metal/notes.csv").write_text("Remark,Author\nNew spectrometer,Lab\n")
    before = published.get_current_path(paths)
    (paths.root.parent / ".env").write_text("DBT_TARGET=another_project\n")
    monkeypatch.chdir(paths.root)
    status, output, errors = tuyere("run")
    assert status == 3
    assert "DBT_TARGET" not in os.environ
    assert "Refused bf1_metal/notes.csv" in errors
    assert "Published" in output
    assert sorted(paths.published.glob("*.duckdb")) == [before, published.get_current_path(paths)]


def test_run_with_nothing_new_skips_build_until_an_input_changes(small_copy, tuyere, monkeypatch):
    paths = small_copy.paths
    assert tuyere("run", "--plant", paths.root)[0] == 0
    published_path = published.get_current_path(paths)

    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
    command = [sys.executable, "-c", script + harness.TUYERE_COMMAND[-1], "run"]
    output = subprocess.check_output(command, cwd=paths.root, text=True)
    assert all(text in output for text in ("up to date", "Alert: BF1: No new hour", "score 0."))
    assert not {"dbt", "dagster"} & set(output.split())
    assert published.get_current_path(paths) == published_path

    # From here on, record whether a run would build, and with which loading summary.
    builds = []
    monkeypatch.setattr(
        "tuyere.runtime.run._materialize_assets",
        lambda _, options: builds.append(options) or ([], []),
    )

    def is_build_started():
        builds.clear()
        tuyere("run", "--plant", paths.root)
        return bool(builds)

    for path, suffix in (
        (paths.root / "plant.toml", b"\n[targets.score]\ntolerance = 0.05\n"),
        (next(paths.results.glob("forecast/*.parquet")), b"damaged"),
        (paths.build, b"changed by dbt"),
    ):
        assert not is_build_started()
        content, stat = path.read_bytes(), path.stat()
        path.write_bytes(content + suffix)
        assert is_build_started()
        path.write_bytes(content)
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    (paths.work / "idle.json").unlink()
    with monkeypatch.context() as patch:
        patch.setattr("tuyere.runtime.run.monitor_alerts", lambda _: record_run_result(paths, "x"))
        assert is_build_started()

    record_fingerprint(paths, hash_inputs(small_copy))
    assert not is_build_started()
    harness.deliver_hours(SMALL_SCENARIO, paths.root, SMALL_HOUR_COUNT, SMALL_HOUR_COUNT + 1)
    assert is_build_started()
    assert builds[0].load_result.metadata["rows loaded"] > 0


@pytest.mark.parametrize("arguments", [["status"], ["sql", "select '高炉' as name"]])
def test_redirected_output_is_utf8_under_windows_code_page(demo, tmp_path, arguments):
    paths = PlantPaths(tmp_path)
    shutil.copy(demo.paths.root / "plant.toml", tmp_path)
    paths.published.mkdir(parents=True)
    copy = shutil.copyfile(published.get_current_path(demo.paths), paths.published / "a.duckdb")
    (paths.published / "current").write_text(copy.name)
    with duckdb.connect(copy) as connection:
        connection.execute("update udm_furnaces set label = '高炉'")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    command = [*harness.TUYERE_COMMAND, *arguments, "--plant", tmp_path]
    assert "高炉" in subprocess.check_output(command, env=environment).decode()
