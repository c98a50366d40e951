import errno
import os
import pickle
from datetime import timedelta
from itertools import count
from pathlib import Path

import polars as pl
import pytest

from tests.support.single_feed_plant import SingleFeedPlant, build_csv, build_rows
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import TuyereError, UsageError
from tuyere_warehouse.ingestion import loading, prefetch, tasks

THREE_DAYS = build_csv(*build_rows(3, seconds=86_400))
APRIL_ROW = build_csv(*build_rows(1, "2024-04-01 00:10"))


def test_touched_file_is_not_parsed_again(tmp_path):
    plant = SingleFeedPlant(tmp_path).write_file(THREE_DAYS)
    assert plant.load().row_count == 3
    catalog = plant.read_catalog()
    assert plant.load(lambda *_: pytest.fail("no task is expected")).loaded == ()
    assert plant.write_file(THREE_DAYS).configure(delay="1h").load().loaded == ()
    assert plant.read_catalog().equals(catalog)


def test_refused_file_blocks_no_other_and_is_reported_until_deleted(tmp_path):
    plant = SingleFeedPlant(tmp_path).write_file(THREE_DAYS).write_file("Nothing,here\n", "b.csv")
    assert [report.file for report in plant.load().loaded] == ["a.csv"]
    assert [report.file for report in plant.load().refused] == ["b.csv"]
    for path in (tmp_path / "inbox").iterdir():
        path.unlink()
    assert plant.load_readings() == [5000.25, 5001.25, 5002.25]
    assert pl.read_parquet(tmp_path / "data/kept/raw/files.parquet")["file"].to_list() == ["a.csv"]


def test_file_refused_for_future_timestamps_is_retried(tmp_path, monkeypatch):
    plant = SingleFeedPlant(tmp_path).write_file(THREE_DAYS)
    with monkeypatch.context() as patch:
        patch.setattr("tuyere_warehouse.parsing.limits.MAX_FUTURE_OFFSET", timedelta(days=-9000))
        assert "this computer's clock" in plant.load_rejection()
    assert len(plant.load_readings()) == 3


def test_overwritten_file_keeps_earlier_saves(tmp_path):
    plant = SingleFeedPlant(tmp_path)
    plant.write_file(build_csv(*build_rows(1))).load()
    plant.write_file(build_csv(*build_rows(1, "2024-03-13 00:20", first=7)))
    assert plant.load_readings() == [5000.25, 7]
    assert plant.read_catalog()["modified_ms"].is_sorted()


def test_growing_file_lists_each_unchanged_day_once(tmp_path):
    plant = SingleFeedPlant(tmp_path)
    plant.write_file(THREE_DAYS).load()
    paths = plant.read_catalog()["path"].to_list()
    plant.write_file(build_csv(*build_rows(4, seconds=86_400))).load()
    assert plant.read_catalog()["path"].to_list()[:-1] == paths


def test_changed_option_reparses_file_reversibly(tmp_path):
    plant = SingleFeedPlant(tmp_path, time_format="%m/%d/%Y %H:%M")
    assert plant.write_file(build_csv("03/04/2024 00:10,1,1")).load_times() == [
        "2024-03-04 00:10:00"
    ]
    assert plant.configure(time_format="%d/%m/%Y %H:%M").load_times() == ["2024-04-03 00:10:00"]
    assert plant.configure(time_format="%m/%d/%Y %H:%M").load_times() == ["2024-03-04 00:10:00"]


def test_file_outside_narrowed_glob_is_withdrawn_with_warning(tmp_path):
    plant = SingleFeedPlant(tmp_path, files="**/*.csv").write_file(THREE_DAYS, "bf2/A.CSV")
    plant.load()
    assert len(plant.write_file(APRIL_ROW, "bf2/A.CSV").load_readings()) == 4
    warnings = plant.configure(files="bf1/*").load().warnings
    assert plant.read_catalog().is_empty()
    assert "'bf2/A.CSV'" in warnings[0]
    assert "nothing in the inbox matches" in warnings[1]
    assert len(plant.configure(files="bf[12]/?.csv").load_readings()) == 4
    assert len(plant.configure(files="**.csv").load_readings()) == 4


@pytest.mark.parametrize("files", ["../*.csv", "/srv/*.csv", "C:\\exports\\*.csv"])
def test_glob_outside_inbox_is_rejected(tmp_path, files):
    with pytest.raises(UsageError, match="under inbox"):
        SingleFeedPlant(tmp_path, files=files).load()


def test_unlisted_numeric_columns_are_stored_and_text_is_not(tmp_path):
    plant = SingleFeedPlant(tmp_path, ["Flow", "Speed"])
    content = build_csv("2024-03-13 00:10,1,2,Li Wei", header="Time,Flow,Temp,By")
    summary = plant.write_file(content).load()
    assert "not in the file: 'speed'" in summary.loaded[0].message
    assert "'speed', which no file has" in summary.warnings[0]
    assert plant.read_partitions()["tag"].to_list() == ["flow", "temp"]
    (tmp_path / "inbox/a.csv").unlink()
    assert plant.set_tags("Temp").load().warnings == ()
    assert plant.load_readings("temp") == [2]


def test_file_without_listed_values_gives_warning(tmp_path):
    plant = SingleFeedPlant(tmp_path, ["Flow"]).write_file(THREE_DAYS)
    plant.write_file(THREE_DAYS.replace("Flow", "Flow 2"), "b.csv")
    assert plant.load().warnings == ("No tag of tags.csv has a number in 'b.csv'. See ods_files.",)
    assert "Did you mean 'temp'?" in plant.set_tags("Temps").load().warnings[0]


def test_implausible_unit_or_period_gives_warning(tmp_path):
    plant = SingleFeedPlant(tmp_path).write_file(build_csv(*build_rows(9)))
    assert plant.load().warnings == ()
    (tmp_path / "tags.csv").write_text("feed,column,parameter,unit\nf,Flow,top_pressure,kPa")
    assert "median 'Flow = 5004.25 kPa'" in plant.load().warnings[0]
    assert "further apart than `period`" in plant.configure(period="1s").load().warnings[0]


def test_file_not_ready_or_modified_during_parse_is_deferred(tmp_path, monkeypatch):
    plant, write_partitions = SingleFeedPlant(tmp_path), tasks.write_partitions

    def write_after_modification(*args):
        plant.write_file(THREE_DAYS)
        return write_partitions(*args)

    assert plant.write_file(THREE_DAYS).load(None, lambda file: False).loaded == ()
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "write_partitions", write_after_modification)
        assert "still being written" in plant.load_rejection()
    assert len(plant.load_readings()) == 3


def test_tasks_and_results_survive_pickling(tmp_path):
    def copy_by_pickle(value):
        return pickle.loads(pickle.dumps(value))

    def map_remotely(function, load_tasks):
        function, load_tasks = copy_by_pickle((function, load_tasks))
        return copy_by_pickle([function(task) for task in load_tasks])

    local, remote = (
        SingleFeedPlant(tmp_path / name).write_file(THREE_DAYS).write_file("?", "b.csv")
        for name in ("local", "remote")
    )
    assert remote.load(map_remotely) == local.load()
    assert remote.read_catalog().equals(local.read_catalog())


@pytest.mark.parametrize(
    ("owner", "function_name"), [(Path, "write_bytes"), (Path, "replace"), (os, "fsync")]
)
def test_load_resumes_after_disk_full_at_any_write(tmp_path, monkeypatch, owner, function_name):
    reference = SingleFeedPlant(tmp_path / "reference").write_file(THREE_DAYS)
    reference.load()
    original_function = getattr(owner, function_name)
    for call_limit in range(5):
        plant, calls = SingleFeedPlant(tmp_path / str(call_limit)).write_file(THREE_DAYS), count()

        def fail_after_limit(*args, call_limit=call_limit, calls=calls):
            if next(calls) >= call_limit:
                raise OSError(errno.ENOSPC, "No space left on device")
            return original_function(*args)

        with monkeypatch.context() as patch, pytest.raises(TuyereError, match="No space"):
            patch.setattr(owner, function_name, fail_after_limit)
            plant.load()
        assert plant.load_samples() == reference.load_samples()
        assert {path.suffix for path in (plant.root / "data").rglob("*.*")} == {".parquet"}


def test_prefetched_files_are_not_parsed_again(tmp_path, monkeypatch):
    plant = SingleFeedPlant(tmp_path).write_file(THREE_DAYS).write_file("No,table\n", "b.csv")
    assert prefetch.prefetch_files(load_plant(tmp_path)) is None
    monkeypatch.setattr(prefetch, "MIN_PREFETCH_BYTES", 1)
    map_tasks = prefetch.prefetch_files(load_plant(tmp_path)).result()
    plant.write_file(APRIL_ROW, "b.csv")
    parsed_files = []
    monkeypatch.setattr(
        loading,
        "load_file",
        lambda task: parsed_files.append(task.file.name) or tasks.load_file(task),
    )
    assert [report.rows_read for report in plant.load(map_tasks).loaded] == [3, 1]
    assert parsed_files == ["b.csv"]
    assert len(plant.load_readings()) == 4


def test_failed_prefetch_reports_its_error(tmp_path, monkeypatch):
    SingleFeedPlant(tmp_path).write_file(THREE_DAYS)
    (tmp_path / "data/kept/raw").mkdir(parents=True)
    (tmp_path / "data/kept/raw/parts").write_text("a file where a directory belongs")
    monkeypatch.setattr(prefetch, "MIN_PREFETCH_BYTES", 1)
    with pytest.raises(TuyereError, match=r"Failed to load .*Error.*parts"):
        prefetch.prefetch_files(load_plant(tmp_path)).result()
