"""Upgrading versions and scores that were stored before the rolling baseline existed."""

import json

import polars as pl
import pytest

from tests.support.score_hours import edit_rows, make_hours
from tests.support.score_step import read_stored, run_score_step, to_furnace_hours

HOURS = to_furnace_hours(make_hours(days=34))
STORED_COUNT, STORED_SCORE = 800, 0.123


def store_format_1(root, settings):
    """Run the step, then reduce its files to what format 1 had."""
    run_score_step(root, HOURS[:STORED_COUNT], settings or 'score.baseline = "fixed"')
    path = next(root.rglob("version-1.json"))
    version = json.loads(path.read_text())
    del version["baseline"], version["upgraded_from"], version["rules"]["baseline"]
    path.write_text(json.dumps(version))
    for path in root.rglob("score_hourly/*.parquet"):
        rows = pl.read_parquet(path).drop("stopped", "is_frozen", "is_published")
        stale = pl.lit(0, pl.UInt64)
        rows.with_columns(
            part=pl.lit(path.stem), score=STORED_SCORE, fingerprint=stale, checksum=stale
        ).write_parquet(path)


def count_stored_scores(root):
    return (read_stored(root)["score"] == STORED_SCORE).sum()


@pytest.mark.parametrize(
    ("settings", "version"), [("", 2), ("score.reference_end = 2025-01-20", 1)]
)
def test_upgrade_keeps_past_scores_and_a_configured_reference(tmp_path, settings, version):
    store_format_1(tmp_path, settings)
    for hours in (HOURS[:-1], HOURS):
        assert "NOT in force" not in run_score_step(tmp_path, hours, settings)
    assert count_stored_scores(tmp_path) == STORED_COUNT
    assert read_stored(tmp_path)["version"].to_list() == [1] * STORED_COUNT + [version] * 16
    live = read_stored(tmp_path, "versions").filter("live")
    assert live["baseline"].item() == ("fixed" if settings else "rolling")


def test_past_scores_survive_a_rollback_but_not_a_correction_or_adopt(tmp_path):
    store_format_1(tmp_path, "")
    run_score_step(tmp_path, HOURS)
    run_score_step(tmp_path, HOURS, score_version=1, furnace="BF1")
    run_score_step(tmp_path, edit_rows(HOURS, 100, blast_volume=4000))
    assert read_stored(tmp_path)["version"].unique().to_list() == [1]
    assert count_stored_scores(tmp_path) == STORED_COUNT - 1
    run_score_step(tmp_path, HOURS, adopt_score=True)
    assert count_stored_scores(tmp_path) == 0
