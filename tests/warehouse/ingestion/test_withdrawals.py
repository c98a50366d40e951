"""Values that are stored but not in effect: withdrawn by the user, or dated in the future."""

import polars as pl
import pytest

from tests.support.raw_store import (
    HOUR_MS,
    START_MS,
    parse_rows,
    read_effective_values,
    read_flows,
    save_rows,
)
from tests.support.single_feed_plant import LAB, SingleFeedPlant, build_csv, build_rows
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.ingestion import manifest as manifest_module
from tuyere_warehouse.ingestion.catalog import has_due_values
from tuyere_warehouse.ingestion.recovery import open_manifest
from tuyere_warehouse.ingestion.withdrawals import Selection, restore_values, withdraw_values


def apply_change(plant, function, argument):
    manifest = open_manifest(load_plant(plant.root))
    rows = function(manifest, argument)
    manifest.commit()
    manifest.delete_superseded_partitions()
    return rows


def test_withdrawn_row_stays_withdrawn_until_changed_or_restored(tmp_path):
    plant = SingleFeedPlant(tmp_path, ["Flow"], **LAB)
    save_rows(plant, "1 2 3 4")
    selection = Selection("a.csv", first_ms=START_MS + 2 * HOUR_MS, last_ms=START_MS + 3 * HOUR_MS)
    withdrawal = apply_change(plant, withdraw_values, selection)
    save_rows(plant, "1 2 3=7 4 5")
    save_rows(plant, "5 6")
    assert read_flows(plant) == parse_rows("1 3=7 4 5 6")
    apply_change(plant, restore_values, withdrawal["id"][0])
    assert read_flows(plant) == parse_rows("1 2 3=7 4 5 6")


def test_withdrawn_file_uncovers_other_files_and_is_restored_by_name(tmp_path):
    plant = SingleFeedPlant(tmp_path, ["Flow"], **LAB)
    save_rows(plant, "1 2")
    save_rows(plant, "2=7 3", "b.csv")
    assert apply_change(plant, withdraw_values, Selection("b.csv"))["value_count"].item() == 2
    assert read_flows(plant) == parse_rows("1 2")
    apply_change(plant, restore_values, "b.csv")
    assert read_flows(plant) == parse_rows("1 2=7 3")


def test_deleted_and_overwritten_values_can_be_restored(tmp_path):
    plant = SingleFeedPlant(tmp_path, ["Flow"], period="1h")
    save_rows(plant, "1 2 3 4")
    for line in save_rows(plant, "1 2=7 3").withdrawals:
        apply_change(plant, restore_values, line.partition(":")[0])
    save_rows(plant, "1 2=7 3 5")
    assert read_flows(plant) == parse_rows("1 2 3 4 5")


def test_withdrawal_selects_single_samples_of_one_tag(tmp_path):
    plant = SingleFeedPlant(tmp_path, period="1s")
    plant.write_file(build_csv(*build_rows(200, "2024-03-13 00:00:01", seconds=1))).load()
    values = read_effective_values(tmp_path)
    selection = Selection(feed="f", first_ms=START_MS + 50_000, last_ms=START_MS + 130_000)
    withdrawal = apply_change(plant, withdraw_values, selection._replace(tags=["FLOW"]))
    expected = {(START_MS + second * 1000, "flow") for second in range(50, 131)}
    assert values.keys() - read_effective_values(tmp_path).keys() == expected
    assert read_effective_values(tmp_path).items() <= values.items()
    assert withdrawal["value_count"].item() == len(expected)
    for wrong, message in [
        (Selection("a.cvs"), "Did you mean 'a.csv'"),
        (selection._replace(tags=["Flow", "Flw"]), "of 'flw'"),
        (Selection("a.csv", first_ms=2 * START_MS), "No stored value matches"),
    ]:
        with pytest.raises(UsageError, match=message):
            apply_change(plant, withdraw_values, wrong)


def test_future_rows_are_held_back_until_their_time(tmp_path, monkeypatch):
    plant = SingleFeedPlant(tmp_path, ["Flow"], period="1h")
    monkeypatch.setattr(manifest_module, "get_time_ms", lambda: START_MS + 2 * HOUR_MS)
    assert "up to 2024-03-14 06:00" in save_rows(plant, "1 2 3 30").warnings[0]
    assert read_flows(plant) == parse_rows("1 2")
    paths = load_plant(tmp_path).paths
    assert "held back" in pl.read_parquet(paths.raw / "files.parquet")["message"].item()
    assert not has_due_values(paths, START_MS + 3 * HOUR_MS, START_MS + 4 * HOUR_MS)
    assert has_due_values(paths, START_MS + 2 * HOUR_MS, START_MS + 3 * HOUR_MS)
    monkeypatch.setattr(manifest_module, "get_time_ms", lambda: START_MS + 30 * HOUR_MS)
    assert plant.load().warnings == ()
    assert read_flows(plant) == parse_rows("1 2 3 30")
    assert pl.read_parquet(paths.raw / "files.parquet")["message"].item() == ""
    assert len(list(paths.raw.glob("parts/*/*"))) == 2
    monkeypatch.setattr(manifest_module, "get_time_ms", lambda: 0)  # the computer's clock is reset
    plant.load()
    assert read_flows(plant) == parse_rows("1 2 3 30")
