"""A file is saved again: what is withdrawn, what is kept, and what that costs."""

import random

import pytest

from tests.support.raw_store import (
    count_stored_bytes,
    parse_rows,
    read_effective_values,
    read_flows,
    save_rows,
    write_rows,
)
from tests.support.single_feed_plant import (
    LAB,
    LONG,
    SingleFeedPlant,
    build_csv,
    build_rows,
)
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.ingestion import saves
from tuyere_warehouse.ingestion.inbox import scan_inbox
from tuyere_warehouse.ingestion.partitions import prepare_staging_directory
from tuyere_warehouse.ingestion.recovery import open_manifest
from tuyere_warehouse.ingestion.tasks import LoadTask, load_file
from tuyere_warehouse.parsing.options import ParseOptions

CASES = {
    "rotation": (["0 1 2", "3 4"], "0 1 2 3 4"),
    "rotation with equal values": (["0=1 1=2 2=3", "3=1 4=2 5=3"], "0=1 1=2 2=3 3=1 4=2 5=3"),
    "rolling window": (["0 1 2", "1 2 3", "3 4 5"], "0 1 2 3 4 5"),
    "rolling window without new rows": (["0 1 2", "1 2"], "0 1 2"),
    "rolling window of constants": (["0=5 1=5 2=5", "1=5 2=5 3=5"], "0=5 1=5 2=5 3=5"),
    "rolling window, newest first": (["2 1 0", "3 2 1"], "0 1 2 3"),
    "rolling window past a late row": (["0 2 3 1 4", "3 1 4 5", "1 4 5 6"], "0 1 2 3 4 5 6"),
    "sorted window with an old row": (["-99 0 1 2 3", "-99 2 3 4 5"], "-99 0 1 2 3 4 5"),
    "old row in a rotation": (["0 1 2 3", "-5 4 5"], "-5 0 1 2 3 4 5"),
    "re-assay in a rotation": (["0 1 2 3", "1=7 4 5", "6 7"], "0 1=7 2 3 4 5 6 7"),
    "repeated row in a rotation": (["0 1 2 3", "0 4 5"], "0 1 2 3 4 5"),
    "last row deleted": (["0 1", "0"], "0"),
    "last two of three rows deleted": (["0 1 2", "0"], "0"),
    "last row replaced": (["0 1", "0 2"], "0 2"),
    "last row moved earlier": (["0 1 9=7", "0 1 2=7"], "0 1 2=7"),
    "only row moved earlier": (["9=7", "2=7"], "2=7"),
    "all rows moved earlier": (["24=1 25=2 26=3", "0=1 1=2 2=3"], "0=1 1=2 2=3"),
    "middle row deleted and row added": (["0 1 2 3", "0 2 3 4"], "0 2 3 4"),
    "old typo repaired": (["-720=7 8", "0=7 8"], "0=7 8"),
    "old typo repaired and rows added": (["0 1 -718=7", "0 1 2=7 3"], "0 1 2=7 3"),
    "old typo deleted": (["0 1 -720 2", "0 1 2 3"], "0 1 2 3"),
    "typo on a stored row repaired": (["0 1 2", "0=7 25 26", "24=7 25 26"], "0 1 2 24=7 25 26"),
    "truncated save": (["0 1 2 3 4 5 6 7", "0 1"], "0 1 2 3 4 5 6 7"),
    "empty save, then a deletion": (["0 1 2", "", "0 1 2", "0 1"], "0 1"),
    "deleted row entered again": (["0 1 2", "0 1", "0 1 2"], "0 1 2"),
    "edited row deleted": (["0 1 2", "0 1 2=7", "0 1"], "0 1"),
    "value changed back": (["0=1 1", "0=2 1", "0=1 1"], "0=1 1"),
}


@pytest.mark.parametrize("case", CASES)
def test_saves_resolve_to_expected_rows(tmp_path, case):
    texts, expected = CASES[case]
    plant = SingleFeedPlant(tmp_path, ["Flow"], **LAB)
    for text in texts:
        save_rows(plant, text)
    assert read_flows(plant) == parse_rows(expected)


def test_withdrawal_is_reported_once_and_ambiguous_removal_gives_warning(tmp_path):
    plant = SingleFeedPlant(tmp_path, ["Flow"], **LAB)
    save_rows(plant, "0 1 2 3")
    lines = sorted(line.partition(": ")[2] for line in save_rows(plant, "0 1=7 2").withdrawals)
    assert lines == [
        "1 value at 2024-03-13 01:00 in 'a.csv' (overwritten in the file).",
        "1 value at 2024-03-13 03:00 in 'a.csv' (deleted from the file).",
    ]
    assert plant.load().withdrawals == ()
    assert "`tuyere withdraw`" in save_rows(plant, "1=7 2").warnings[0]
    assert save_rows(plant, "2 3").warnings == ()


@pytest.mark.parametrize("settings", [LAB, {"period": "1h"}], ids=["lab", "sensor"])
@pytest.mark.parametrize(("header", "suffix"), [("Time,Flow", ""), ("Time,Flow,Temp", ",")])
def test_missing_or_empty_column_is_kept_but_cleared_cell_is_not(
    tmp_path, settings, header, suffix
):
    plant, times = SingleFeedPlant(tmp_path, **settings), [f"2024-03-13 0{n}:00" for n in range(3)]
    plant.write_file(build_csv(*(f"{time},1,2" for time in times))).load()
    plant.write_file(build_csv(*(f"{time},1{suffix}" for time in times), header=header)).load()
    assert len(read_effective_values(tmp_path)) == 6
    plant.write_file(build_csv(*(f"{time},1,2" for time in times))).load()
    plant.write_file(build_csv(f"{times[0]},1,", *(f"{time},1,2" for time in times[1:]))).load()
    assert len(read_effective_values(tmp_path)) == 5


def test_long_file_may_have_a_window_for_each_tag(tmp_path):
    plant = SingleFeedPlant(tmp_path, period="1h", **LONG)
    for hours in (range(4, 7), range(5, 8)):
        rows = [f"2024-03-13 0{hour}:00,Flow,{hour}" for hour in hours]
        rows += [f"2024-03-13 0{hour}:00,Temp,{hour}" for hour in range(4)]
        plant.write_file(build_csv(*rows, header="Time,Name,Value")).load()
    assert [value for _, value in read_flows(plant)] == [4, 5, 6, 7]


def test_correction_survives_append_reparse_and_rename_but_not_edit(tmp_path):
    plant = SingleFeedPlant(tmp_path, ["Flow"], **LAB)
    save_rows(plant, "0 1")
    save_rows(plant, "0=7", "correction.csv")
    save_rows(plant, "0 1 2")
    assert plant.configure(decimal=".").load().withdrawals == ()
    assert read_flows(plant) == parse_rows("0=7 1 2")
    (tmp_path / "inbox/a.csv").rename(tmp_path / "inbox/march.csv")
    save_rows(plant, "3")
    assert read_flows(plant) == parse_rows("0=7 1 2 3")
    save_rows(plant, "0=8 1", "march.csv")
    assert read_flows(plant) == parse_rows("0=8 1 3")


@pytest.mark.parametrize(("is_partial", "expected"), [(False, "1 2 3=7 5"), (True, "1 2 3=7 4 5")])
def test_only_complete_pull_deletes_rows(tmp_path, is_partial, expected):
    plant = SingleFeedPlant(tmp_path, ["Flow"], **LAB)
    loaded_plant = load_plant(tmp_path)
    manifest, options = open_manifest(loaded_plant), ParseOptions.from_plant(loaded_plant, "f")
    for text in ("1 2 3 4 5", "2 3=7 5"):
        write_rows(plant, text)
        with prepare_staging_directory(manifest.paths):
            [file] = scan_inbox(manifest.paths.inbox)
            result = load_file(LoadTask(manifest.paths, "f", options, file, None))
        assert manifest.record_pull("f", options, result, "cursor", is_partial)
    manifest.commit()
    assert read_flows(plant) == parse_rows(expected)


def test_fast_samples_are_withdrawn_singly_in_any_chunk(tmp_path, monkeypatch):
    monkeypatch.setattr(saves, "_MAX_CHUNK_SAMPLES", 300)
    plant, rows = SingleFeedPlant(tmp_path, period="1s"), build_rows(400, "2024-03-13 23:57", 1)
    plant.write_file(build_csv(*rows)).load()
    edited_rows = [*rows[:100], *rows[101:300], rows[300].replace("1150.25", "9"), *rows[301:399]]
    summary = plant.write_file(build_csv(*edited_rows)).load()
    assert sorted(line.split()[1] for line in summary.withdrawals) == ["1", "4"]
    reference = SingleFeedPlant(tmp_path / "reference", period="1s")
    reference.write_file(build_csv(*edited_rows)).load()
    assert read_effective_values(tmp_path) == read_effective_values(reference.root)


def test_growing_file_takes_under_twice_the_storage_of_one_save(tmp_path):
    generator = random.Random(0)
    rows = [f"{row[:19]},{generator.random():.4f},1" for row in build_rows(2400, seconds=1)]
    growing, single = (SingleFeedPlant(tmp_path / name, period="1s") for name in "ab")
    for row_count in range(300, len(rows) + 1, 300):
        assert not growing.write_file(build_csv(*rows[:row_count])).load().withdrawals
    single.write_file(build_csv(*rows)).load()
    assert read_effective_values(growing.root) == read_effective_values(single.root)
    assert count_stored_bytes(growing.root) < 1.2 * count_stored_bytes(single.root)
