"""After any failure, readers keep a complete warehouse, and the next run recovers."""

import shutil
import sys
from functools import partial

import psutil
import pytest

from benchmarks import harness
from tests.conftest import SMALL_HOUR_COUNT, SMALL_SCENARIO
from tuyere_warehouse.storage.publishing import RETAINED_COPY_COUNT

KILL_POINTS = ["catalog.parquet", "Building dwd_tag_hourly", "versions.json", "current"]


def kill_run(root, point):
    process = harness.start_run(root, suspend_at=point)
    process.kill()
    process.join()


def fill_disk(root):
    """A limit on file size fails writes as a full disk does, and needs no privilege."""
    assert harness.wait_for_exit(harness.start_run(root, max_file_bytes=500_000)) == 1
    assert "Traceback" not in harness.read_log(root)


def run_twice(root):
    first = harness.start_run(root, suspend_at="Updating the score")
    second = harness.start_run(root)
    try:
        harness.wait_until(lambda: "Waiting for" in harness.read_log(root), 60)
    finally:
        psutil.Process(first.pid).resume()
    statuses = harness.wait_for_exit(first), harness.wait_for_exit(second)
    assert statuses == (0, 0), harness.read_log(root)


def restore_backup(paths, root, new_files):
    """Run a plant at `root` that has only the settings, data/kept and `new_files` of `paths`."""
    shutil.copytree(paths.kept, root / "data/kept")
    for path in (paths.root / "plant.toml", paths.root / "tags.csv", *new_files):
        destination = root / path.relative_to(paths.root)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, destination)
    return harness.run_command(root)


@pytest.mark.skipif(sys.platform == "win32", reason="RLIMIT_FSIZE needs POSIX")
def test_kills_full_disk_and_concurrent_runs_give_tables_of_restored_backup(small_copy, tmp_path):
    paths, root = small_copy.paths, small_copy.paths.root
    loaded_files = set(paths.inbox.glob("*/*"))
    harness.deliver_hours(SMALL_SCENARIO, root, SMALL_HOUR_COUNT, SMALL_HOUR_COUNT + 3)
    new_files = set(paths.inbox.glob("*/*")) - loaded_files
    restored = restore_backup(paths, tmp_path / "restored" / root.name, new_files)
    assert "Fitting" not in harness.read_log(restored)
    with harness.connect_reader(root) as reader:
        before = harness.hash_tables(reader)
        assert before["ads_forecast"] != harness.hash_published_tables(restored)["ads_forecast"]
        for inject_fault in [*(partial(kill_run, point=point) for point in KILL_POINTS), fill_disk]:
            inject_fault(root)
            assert harness.hash_published_tables(root) == before
        run_twice(root)
        assert harness.list_differing_tables(root, restored) == []
        assert harness.hash_tables(reader) == before
    with harness.connect_reader(root) as db:
        states = db.sql("select state from ads_alerts where kind = 'run' order by id").fetchall()
    assert states == [("raised",), ("cleared",)]
    assert len(list(paths.published.glob("warehouse_*"))) == RETAINED_COPY_COUNT


@pytest.mark.parametrize("command", ["run", "serve", "status"])
def test_newer_format_is_rejected_and_unchanged(small_plant, tmp_path, tuyere, command):
    for name in ("plant.toml", "tags.csv"):
        shutil.copyfile(small_plant.paths.root / name, tmp_path / name)
    (tmp_path / "data/kept").mkdir(parents=True)
    (tmp_path / "data/kept/format").write_text("99\n")
    before = sorted(tmp_path.rglob("*"))
    status, _, errors = tuyere(command, "--plant", tmp_path)
    assert (status, "upgrade Tuyere" in errors) == (1, True)
    assert sorted(tmp_path.rglob("*")) == before
