"""Damaged files, renamed feeds and furnaces, and a raw store of format 1."""

import errno
import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import polars as pl
import pytest

from tests.support.raw_store import parse_rows, read_flows, save_rows
from tests.support.single_feed_plant import LAB, SingleFeedPlant
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import TuyereError, UsageError
from tuyere_warehouse.ingestion.recovery import open_manifest
from tuyere_warehouse.ingestion.renames import rename_history
from tuyere_warehouse.ingestion.withdrawals import Selection, withdraw_values
from tuyere_warehouse.storage.build import open_database
from tuyere_warehouse.storage.integrity import discard_damaged_databases, verify_results
from tuyere_warehouse.storage.results import read_result, replace_partition

FORMAT_1_ARCHIVE = Path(__file__).with_name("format_1_saves.tar.xz")
"""Stored by commit 48eeb1e from `FORMAT_1_SAVES`. Never regenerate it with later code."""
FORMAT_1_SAVES = [
    ("latest.csv", "25 49 73"),
    ("latest.csv", "1=7 97 98"),
    ("latest.csv", "96=7 97 98"),
    ("month.csv", "201 202"),
    ("correction.csv", "201=8"),
    ("month.csv", "201 202 203 260"),
    ("month.csv", "201 202 203"),
]
FORMAT_1_EXPECTED = "25 49 73 96=7 97 98 201=8 202 203"


@pytest.fixture
def plant(tmp_path):
    """Hours 1 and 2 have rotated out of the inbox."""
    plant = SingleFeedPlant(tmp_path, ["Flow"], **LAB)
    save_rows(plant, "1 2")
    save_rows(plant, "31 32")
    return plant


def edit_settings(plant, *replacements):
    for path in (plant.root / "plant.toml", plant.root / "tags.csv"):
        text = path.read_text()
        for old, new in replacements:
            text = text.replace(old, new)
        path.write_text(text)


def test_any_one_index_table_is_recovered(plant):
    raw = plant.root / "data/kept/raw"
    for index, path in enumerate([*raw.glob("*.parquet"), *raw.glob("backup/*")]):
        path.unlink() if index % 2 else path.write_bytes(path.read_bytes()[:99])
        assert plant.load().loaded == ()
        assert read_flows(plant) == parse_rows("1 2 31 32")
        assert pl.read_parquet(path).width


def test_lost_manifest_stops_the_load(plant):
    for path in plant.root.rglob("partitions.parquet"):
        path.unlink()
    with pytest.raises(TuyereError, match=r"partitions\.parquet is missing.*backup"):
        plant.load()


def test_damaged_partition_is_reloaded_or_named(plant):
    rotated, current = (plant.root / "data/kept/raw" / p for p in plant.read_catalog()["path"])
    current.write_bytes(current.read_bytes().replace(b"flow", b"fl0w"))
    assert "Loaded a.csv again" in plant.load().warnings[0]
    assert read_flows(plant) == parse_rows("1 2 31 32")
    rotated.unlink()
    with pytest.raises(TuyereError, match=rf"{rotated.name} .* a\.csv .* 2024-03-13.*--damaged"):
        plant.load()
    open_manifest(load_plant(plant.root), withdraw_damaged=True)
    plant.load()
    assert read_flows(plant) == parse_rows("31 32")


@pytest.mark.parametrize(
    "name", ["results/forecast/1.parquet", "models/a/1.npz", "models/a/1.json"]
)
def test_damaged_result_or_model_is_named(tmp_path, name):
    paths = load_plant(SingleFeedPlant(tmp_path).root).paths
    verify_results(paths)
    (paths.kept / name).parent.mkdir(parents=True)
    (paths.kept / name).write_bytes(b"{")
    with pytest.raises(TuyereError, match=rf"{Path(name).name} is damaged.*backup"):
        verify_results(paths)


def test_renamed_feed_and_furnace_keep_their_history(plant):
    paths = load_plant(plant.root).paths
    replace_partition(paths, "score", "A 202403", pl.DataFrame({"furnace": ["A"]}))
    replace_partition(paths, "log", "2024-03", pl.DataFrame({"furnace": ["A", "B"]}))
    (paths.models / "score/furnace-A").mkdir(parents=True)
    edit_settings(plant, ("feeds.f", "feeds.g"), ("\nf,", "\ng,"), (".A]", ".C]"), ('"A"', '"C"'))
    summary = plant.load()
    assert (len(summary.warnings), summary.withdrawals) == (2, ())
    assert plant.read_catalog().select("feed", "furnace").unique().rows() == [("g", "C")]
    assert read_flows(plant) == parse_rows("1 2 31 32")
    assert read_result(paths, "score", "C 202403").equals(read_result(paths, "score"))
    assert read_result(paths, "log")["furnace"].to_list() == ["C", "B"]
    assert (paths.models / "score/furnace-C").exists()


@pytest.mark.parametrize("is_renamed", [True, False])
def test_ambiguous_rename_stops_until_answered(plant, is_renamed):
    edit_settings(plant, ("feeds.f", "feeds.g"), ("\nf,", "\ng,"), ('"*"', '"new/*"'))
    with pytest.raises(UsageError, match=r"`tuyere rename feed f g`.*`tuyere withdraw --feed f`"):
        plant.load()
    manifest = open_manifest(load_plant(plant.root), follow_renames=False)
    (plant.root / "inbox/a.csv").unlink()
    if is_renamed:
        rename_history(load_plant(plant.root), manifest, "feed", "f", "g")
    else:
        withdraw_values(manifest, Selection(feed="f"))
        manifest.commit()
    save_rows(plant, "50", "new/a.csv")
    assert read_flows(plant) == parse_rows("1 2 31 32 50" if is_renamed else "50")


def test_interrupted_upgrade_brings_back_what_format_1_hid(tmp_path, monkeypatch):
    """The disk fills at each write in turn, until one attempt has room for all of them."""
    plant, replace_file = SingleFeedPlant(tmp_path, ["Flow"], **LAB), Path.replace
    for call_limit in count():
        shutil.rmtree(tmp_path / "data", ignore_errors=True)
        shutil.unpack_archive(FORMAT_1_ARCHIVE, tmp_path)
        calls = count()

        def fail_after_limit(*args, call_limit=call_limit, calls=calls):
            if next(calls) >= call_limit:
                raise OSError(errno.ENOSPC, "No space left on device")
            return replace_file(*args)

        with monkeypatch.context() as patch, suppress(TuyereError):
            patch.setattr(Path, "replace", fail_after_limit)
            plant.load()
        plant.load()
        assert read_flows(plant) == parse_rows(FORMAT_1_EXPECTED)
        if next(calls) <= call_limit:
            break
    assert call_limit > 5


@pytest.mark.parametrize("kept_share", [1, 0.6, 0.001, 0])
def test_truncated_build_database_is_discarded_with_its_companion(tmp_path, kept_share):
    paths = load_plant(SingleFeedPlant(tmp_path).root).paths
    paths.work.mkdir(parents=True)
    with open_database(paths, read_only=False) as db:
        db.execute("create table numbers as select random() from range(200000)")
    os.truncate(paths.build, int(kept_share * paths.build.stat().st_size))
    assert discard_damaged_databases(paths) == ([paths.build] if kept_share < 1 else [])
    assert any(paths.work.iterdir()) == (kept_share == 1)
