"""The score step: fitting, versions and incremental scoring."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support.score_step import read_stored, run_score_step, to_furnace_hours
from tuyere.steps.score.versions import load_live_version, load_previous_version
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import TuyereError, UsageError
from tuyere_warehouse.storage import results

NOMINAL_VALUES = {
    "blast_volume": 5000,
    "oxygen_flow": 12000,
    "pressure_drop": 170,
    "top_pressure": 220,
}
HOURS = to_furnace_hours(
    pl.DataFrame(
        np.random.default_rng(0).normal(1, 0.02, (70 * 24, 4)) * list(NOMINAL_VALUES.values()),
        list(NOMINAL_VALUES),
    )
)
HEAVY = "score.indexes.oxygen_flow.weight = 0.5"


def run_step(root, hours=HOURS, settings="", **options):
    return run_score_step(root, hours, settings, **options)


def with_value(name, row, value, hours=HOURS):
    return hours.with_columns(hours[name].clone().scatter(row, value))


def test_short_history_reports_available_and_required_days(tmp_path):
    assert "has 29.9 running days and needs 30" in run_step(tmp_path, HOURS[:719])
    assert read_stored(tmp_path).is_empty()


def test_fit_waits_for_local_midnight_of_reference_end(tmp_path):
    settings = "score.reference_end = 2025-01-11"
    assert "reach reference_end" in run_step(tmp_path, HOURS[:231], settings)
    run_step(tmp_path, HOURS[:232], settings)
    assert read_stored(tmp_path, "versions")["reference_to"][0] == datetime(
        2025, 1, 10, 16, tzinfo=UTC
    )


def test_incremental_runs_with_corrections_equal_one_full_run(tmp_path, monkeypatch):
    alarm = "score.alarms.pressure_drop.above = 200"
    final = with_value(
        "pressure_drop", range(743, 800), None, with_value("pressure_drop", 742, 250)
    )
    for hours in (HOURS[:300], HOURS[:730], HOURS, with_value("pressure_drop", 742, 170, final)):
        run_step(tmp_path / "batches", hours, alarm)
    for name in ("batches", "whole"):
        run_step(tmp_path / name, final[:1000], alarm)
    for name in ("hourly", "causes", "groups", "weights", "versions", "drift"):
        incremental, full = (read_stored(tmp_path / run, name) for run in ("batches", "whole"))
        assert_frame_equal(incremental, full, check_column_order=False)
    assert read_stored(tmp_path / "whole")["alarm"].count() == 58

    monkeypatch.setattr("tuyere.steps.score.rescoring._BATCH_HOURS", 380)  # The alarm spans two.
    run_step(tmp_path / "split", final[:1000], alarm)
    for name in ("hourly", "causes", "groups"):
        assert_frame_equal(*(read_stored(tmp_path / run, name) for run in ("split", "whole")))


def test_new_hour_rewrites_only_its_partition_and_no_earlier_score(tmp_path):
    def get_modification_times():
        return {p: p.stat().st_mtime_ns for p in tmp_path.rglob("BF1%*.parquet")}

    run_step(tmp_path, HOURS[:-1])
    before, times = read_stored(tmp_path), get_modification_times()
    run_step(tmp_path)
    assert {p.stem[-6:] for p, time in get_modification_times().items() if time != times[p]} == {
        "202503"
    }
    assert_frame_equal(read_stored(tmp_path)[:-1], before)


def test_interrupted_write_is_repaired_after_its_input_is_reverted(tmp_path, monkeypatch):
    def fail_on_groups(paths, name, *rest, real=results.replace_partition):
        if name == "score_groups":
            raise KeyboardInterrupt
        real(paths, name, *rest)

    run_step(tmp_path)
    before = read_stored(tmp_path, "causes")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(results, "replace_partition", fail_on_groups)
        run_step(tmp_path, with_value("oxygen_flow", 900, 0))
    run_step(tmp_path)
    assert_frame_equal(read_stored(tmp_path, "causes"), before)


def test_changes_are_relative_to_previous_hour_and_previous_shift_end(tmp_path):
    run_step(tmp_path, with_value("blast_volume", 746, 0))
    hours, causes = read_stored(tmp_path), read_stored(tmp_path, "causes")
    assert hours["change_1h"][743] == hours["score"][743] - hours["score"][742]
    assert hours["change_shift"][746] == hours["score"][746] - hours["score"][743]
    cause = causes.filter(hour_end=hours["hour_end"][746], rank=1).row(0, named=True)
    assert (cause["parameter"], cause["value"], cause["unit"]) == ("blast_volume", 0, "m3/min")
    assert cause["change_1h"] > 0.15


def test_only_adopt_and_rollback_change_the_live_version(tmp_path):
    run_step(tmp_path)
    first = read_stored(tmp_path)
    output = run_step(tmp_path, with_value("oxygen_flow", range(100), 0), HEAVY, retrain=True)
    assert "differs from version 1 in indexes" in output
    assert read_stored(tmp_path)["score"][100:720].equals(first["score"][100:720])

    assert "version 2 is live" in run_step(
        tmp_path, settings=HEAVY, adopt_score=True, furnace="BF1"
    )
    assert read_stored(tmp_path)["version"].unique().to_list() == [2]
    assert (
        read_stored(tmp_path, "weights").filter(version=2, parameter="oxygen_flow")["weight"][0]
        == 0.5
    )
    assert "Nothing to adopt" in run_step(tmp_path, settings=HEAVY, adopt_score=True, furnace="BF1")

    run_step(tmp_path, settings=HEAVY, score_version=1, furnace="BF1")
    assert_frame_equal(read_stored(tmp_path), first)
    assert read_stored(tmp_path, "versions")["live"].to_list() == [True, False]


def test_previous_version_follows_the_activation_order(tmp_path):
    run_step(tmp_path)
    run_step(tmp_path, settings=HEAVY, adopt_score=True, furnace="BF1")
    run_step(tmp_path, score_version=1, furnace="BF1")
    run_step(tmp_path, settings="score.min_coverage = 0.5", adopt_score=True, furnace="BF1")
    assert load_previous_version(load_plant(tmp_path).paths, "BF1").number == 1


def test_unit_correction_after_fit_triggers_a_refit(tmp_path):
    run_step(tmp_path / "mended", HOURS.with_columns(pl.col("blast_volume") * 60))
    assert "other values of blast_volume" in run_step(tmp_path / "mended", settings=HEAVY)
    run_step(tmp_path / "right")
    assert read_stored(tmp_path / "mended")["score"].equals(
        read_stored(tmp_path / "right")["score"]
    )
    assert "fitted again" not in run_step(tmp_path / "mended")


def test_adopt_is_atomic_across_furnaces(tmp_path):
    both = pl.concat([HOURS, HOURS.with_columns(furnace=pl.lit("BF2"))])
    run_step(tmp_path, both)
    settings = f"{HEAVY}\nscore.furnaces.BF2.reference_end = 2025-01-03"
    with pytest.raises(UsageError, match="BF2: Too little history"):
        run_step(tmp_path, both, settings, adopt_score=True)
    assert load_live_version(load_plant(tmp_path).paths, "BF1").number == 1


def test_unfitted_furnace_does_not_block_adopt(tmp_path):
    run_step(tmp_path)
    assert "BF1: Score version 2 is live" in run_step(tmp_path, settings=HEAVY, adopt_score=True)


def test_furnace_rules_override_plant_rules(tmp_path):
    both = pl.concat([HOURS, HOURS.with_columns(furnace=pl.lit("BF2"))])
    run_step(tmp_path, both, f"{HEAVY}\nscore.furnaces.BF2.indexes.oxygen_flow.target = 15000")
    oxygen = read_stored(tmp_path, "weights").filter(parameter="oxygen_flow")
    assert oxygen["weight"].to_list() == [0.5, 0.5]
    assert (oxygen["target_low"] == 15000).to_list() == [False, True]


def test_an_index_first_seen_after_the_fit_is_named_and_not_used(tmp_path):
    hours = with_value("top_pressure", range(800), None)
    assert "does not use top_pressure" in run_step(tmp_path, hours)
    assert read_stored(tmp_path)["coverage"].min() == 1


def test_alarm_is_stored_before_the_first_fit(tmp_path):
    run_step(
        tmp_path, with_value("pressure_drop", 9, 250)[:10], "score.alarms.pressure_drop.above = 200"
    )
    assert read_stored(tmp_path).select("score", "alarm").row(-1) == (None, "pressure_drop")
    assert read_stored(tmp_path, "causes").select("value", "rank").rows() == [(250, 1)]


def test_alarm_applies_independently_of_the_live_version(tmp_path):
    hours, alarm = with_value("pressure_drop", 900, 180), "score.alarms.pressure_drop.above = 179.9"

    def is_in_alarm():
        return read_stored(tmp_path).select("alarm", "grade").row(900) == ("pressure_drop", "C")

    run_step(tmp_path, hours)
    assert not is_in_alarm()
    assert "NOT in force" not in run_step(tmp_path, hours, alarm)
    assert is_in_alarm()
    run_step(tmp_path, hours, f"{alarm}\n{HEAVY}", adopt_score=True)
    run_step(tmp_path, hours, f"{alarm}\n{HEAVY}", score_version=1, furnace="BF1")
    assert is_in_alarm()
    run_step(tmp_path, hours)
    assert read_stored(tmp_path)["alarm"].count() == 0


def test_operator_grades_join_the_hour_containing_their_timestamp(tmp_path):
    hours = HOURS.with_columns(
        pl.when(pl.int_range(pl.len()) != 1).then(n).otherwise(0) for n in NOMINAL_VALUES
    )
    timestamps = ["2025-01-01 01:30", "2025-01-01 02:00", "2024-12-31 23:00"]
    run_step(tmp_path, hours, grades=zip(timestamps, [1, 3, 6], strict=True))
    table = read_stored(tmp_path, "matching").filter(pl.col("hours") > 0)
    assert table.select("difference", "hours", "matching_rate").rows() == [
        (-1, 1, 1),
        (1, 1, 1),
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("score.judgements = {top.body = 5, body.hearth = 5, hearth.top = 5}", "least consistent"),
        ("score.furnaces.BF9 = {}", r"no \[furnaces.BF9\]"),
        (
            "score.reference_end = 2025-01-01\nscore.furnaces.BF2.reference_start = 2025-02-01",
            r"BF2 with \[score\]: reference_start must come before",
        ),
        ("score.indexes.operator_grade = {}", "tests the score"),
        ("score.indexes.blast_volum = {}", "Did you mean 'blast_volume'"),
        ("score.alarms.blast_volum.above = 1", "Did you mean 'blast_volume'"),
        ('score.alarms.blast_volume.grade = "D"', "has no default"),
        ('score = {method = "paper", baseline = "rolling"}', 'needs baseline = "fixed"'),
        ("score.alarms.blast_volume = {}", "give `above`"),
    ],
)
def test_invalid_settings_are_rejected(tmp_path, settings, message):
    with pytest.raises(UsageError, match=message):
        run_step(tmp_path, HOURS[:1], settings)


def test_corrupt_version_file_raises_instead_of_refitting(tmp_path):
    run_step(tmp_path)
    next(tmp_path.rglob("version-1.json")).write_text("{")
    with pytest.raises(TuyereError, match="Restore it from a backup"):
        run_step(tmp_path)
