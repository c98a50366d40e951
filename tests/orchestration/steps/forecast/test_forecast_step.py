"""The forecast and backtest steps on a real warehouse, over successive runs of one small plant.

Furnaces A and B have identical files up to DIVERGENCE, when a sensor has a gap and some assays are
still pending. All of B's later data is different.
"""

import re
import shutil
from datetime import timedelta
from types import SimpleNamespace
from urllib.request import urlopen

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.orchestration.dashboard.conftest import start_server  # noqa: F401
from tests.support.factories import FAST_CATBOOST_PARAMETERS, SI, generate_ar1
from tests.support.plant_builder import (
    PlantBuilder,
    make_record_frame,
    make_sensor_frame,
    to_local_time,
    to_utc_time,
)
from tuyere.runtime.run import run_pipeline
from tuyere.steps.backtest import update_backtest
from tuyere.steps.forecast import update
from tuyere.steps.forecast.inputs import resolve_keep_and_drop
from tuyere.steps.options import RunOptions
from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting import storage
from tuyere_ml.forecasting.metrics import compute_hit_rate
from tuyere_ml.paper import forecaster, vanadium
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import TuyereError, UsageError
from tuyere_warehouse.storage import build, published, results

START, DIVERGENCE, END = 34 * 24, 34 * 24 + 30, 44 * 24
STOPPED, SILENT = range(900, 904), range(930, 940)
DELAY = timedelta(minutes=90)
SETTINGS = """timezone = "UTC"
score.reference_end = 2024-04-02
[targets.score]
tolerance = 0.05
[targets.hot_metal_si]
min = 0.44
max = 0.56
tolerance = [0.05, 0.02]
"""
SENSORS = {
    "blast": {"parameter": "blast_volume", "unit": "m3/min"},
    "oxygen": {"parameter": "oxygen_flow", "unit": "m3/h"},
    "top": {"parameter": "top_pressure", "unit": "kPa"},
    "coal": {},
}
LAB = {"Si": {"parameter": SI, "unit": "%"}}
KEY = ["target", "issued_at", "horizon_h"]
VALUES = ["forecast", "low", "high", "persistence", "chance_c_or_below", "version", "score_version"]
VALUES += ["probability_above_max", "probability_below_min", "persistence_probability_above_max"]


def generate_records(seed, coal_effect):
    rng, n = np.random.default_rng(seed), END + 9
    coal, hour = generate_ar1(rng, n, 0.7), np.arange(1, n + 1)
    process = make_sensor_frame(
        3600,
        blast=np.where(np.isin(hour, STOPPED), 0, 5000 + 60 * generate_ar1(rng, n, 0.6)),
        oxygen=12000 + 300 * generate_ar1(rng, n, 0.6),
        top=220 + 3 * generate_ar1(rng, n, 0.6),
        coal=np.where((hour >= DIVERGENCE - 1) & (hour <= DIVERGENCE), np.nan, 40 + coal),
        wall=300 + generate_ar1(rng, n, 0.6),
    ).fill_nan(None)
    silicon = 0.5 + 0.05 * coal_effect * np.roll(coal, 6).repeat(2) + rng.normal(0, 0.01, 2 * n)
    return process.filter(~np.isin(hour, SILENT)), make_record_frame(
        np.arange(0.2, n, 0.5), Si=silicon
    )


def write_exports(builder, furnace, until):
    """Write the rows that were known at hour `until`."""
    for feed, delay, common, other in zip(
        ("process", "lab"),
        (timedelta(0), DELAY),
        generate_records(0, 1),
        generate_records(1, -1),
        strict=True,
    ):
        known = pl.col("Time") + delay
        later = other if furnace == "B" else common
        rows = pl.concat(
            [
                common.filter(known <= to_local_time(DIVERGENCE)),
                later.filter(known > to_local_time(DIVERGENCE)),
            ]
        )
        builder.write_file(
            f"{furnace}_{feed}", "export.csv", rows.filter(known <= to_local_time(until))
        )


def add_furnace(builder, furnace):
    builder.add_feed(furnace, None, SENSORS, f"{furnace}_process", period="1h")
    builder.add_feed(furnace, None, LAB, f"{furnace}_lab", delay="90min")


def read_tables(plant):
    names = ("", "_drivers", "_status", "_versions", "_skill", "_outcomes")
    names += ("_brier", "_reliability", "_warnings")
    with published.connect_warehouse(plant.paths) as db:
        tables = {name[1:] or "issued": db.sql(f"from ads_forecast{name}").pl() for name in names}
        tables["backtest"] = db.sql("from ads_backtest").pl()
    utc_times = {pl.Datetime: pl.Datetime("us", "UTC")}
    return SimpleNamespace(**{name: rows.cast(utc_times) for name, rows in tables.items()})


@pytest.fixture(scope="module", autouse=True)
def small_models():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hp, "CATBOOST_PARAMETERS", hp.CATBOOST_PARAMETERS | FAST_CATBOOST_PARAMETERS)
        patch.setitem(vanadium.TABLE_5, "iterations", 30)
        patch.setitem(vanadium.TABLE_5, "border_count", 16)
        patch.setattr(forecaster, "build_status_stack", vanadium.PaperCatBoost)
        # A subprocess would not have these patches.
        patch.setattr("tuyere.steps.backtest.needs_process", lambda task: False)
        yield


@pytest.fixture(scope="module")
def scenario(tmp_path_factory, small_models):
    builder, snapshots = PlantBuilder(tmp_path_factory.mktemp("forecasts"), SETTINGS), {}
    add_furnace(builder, "A")
    add_furnace(builder, "B")
    for now in (START, DIVERGENCE, END):
        write_exports(builder, "A", now)
        write_exports(builder, "B", now)
        options = RunOptions(backtest_from=to_local_time(START).date() if now == END else None)
        assert run_pipeline(builder.write_plant(), options) == 0
        snapshots[now] = read_tables(builder.write_plant())
    return SimpleNamespace(
        builder=builder, at_divergence=snapshots[DIVERGENCE], **vars(snapshots[END])
    )


@pytest.fixture
def plant(scenario, tmp_path):
    return load_plant(shutil.copytree(scenario.builder.root, tmp_path / "plant"))


def run_step(plant, **options):
    with build.connect_plant(plant) as db:
        return update.update_forecast(plant, db, RunOptions(**options))


@pytest.fixture
def restrict_pipeline(monkeypatch):
    """Make the commands run only `step`. `scenario` covers the rest of the pipeline."""

    def restrict_pipeline(step):
        def run_only_step(plant, options):
            with build.connect_plant(plant) as db:
                print(*step(plant, db, options).lines, sep="\n")

        monkeypatch.setattr("tuyere.runtime.run.run_pipeline", run_only_step)

    return restrict_pipeline


def test_later_data_does_not_leak_into_forecasts(scenario):
    a, b = (scenario.backtest.filter(furnace=name).sort("model", *KEY) for name in "AB")
    early = pl.col("issued_at") <= to_utc_time(DIVERGENCE)
    assert a.filter(early).height == 3 * 2 * 4 * (DIVERGENCE - START + 1)
    assert_frame_equal(a.filter(early)[VALUES], b.filter(early)[VALUES], abs_tol=1e-9)
    next_a, next_b = (
        rows.filter(model="default", issued_at=to_utc_time(DIVERGENCE + 1))["forecast"]
        for rows in (a, b)
    )
    assert (next_a != next_b).all()


def test_backtest_equals_live_forecasts(scenario):
    replayed = scenario.backtest.filter(model="default").sort("furnace", *KEY)
    issued = scenario.issued.sort("furnace", *KEY)
    assert_frame_equal(issued[KEY + VALUES], replayed[KEY + VALUES], abs_tol=1e-9)
    assert set(issued.filter(~pl.col("late"))["issued_at"]) == {
        to_utc_time(START),
        to_utc_time(DIVERGENCE),
        to_utc_time(END),
    }


def test_issued_forecasts_are_immutable(scenario):
    earlier = scenario.issued.filter(pl.col("issued_at") <= to_utc_time(DIVERGENCE))
    assert_frame_equal(
        earlier, scenario.at_divergence.issued, check_row_order=False, check_exact=True
    )


def test_no_forecast_during_stoppage_or_sensor_outage(scenario):
    issued = set(scenario.issued.filter(furnace="A", target=SI)["issued_at"])
    assert not issued & {to_utc_time(hour) for hour in (*STOPPED, *SILENT[2:])}
    assert {
        to_utc_time(STOPPED[0] - 1),
        to_utc_time(STOPPED[-1] + 3),
        to_utc_time(SILENT[-1] + 1),
    } <= issued
    outcomes = scenario.outcomes.filter(hour_end=to_utc_time(STOPPED[0]))
    assert outcomes.height and outcomes["actual"].is_null().all()


def test_skill_table_reports_errors_and_flags_decay(scenario):
    skill = scenario.skill.filter(source="issued", target=SI, horizon_h=1).sort("furnace")
    assert skill["decayed"].to_list() == [False, True]
    furnace_a = skill.row(0, named=True)
    assert furnace_a["ratio"] < 0.6 and 0.8 < furnace_a["range_coverage"] < 0.97
    assert (
        furnace_a["hit_rates"][0]
        > furnace_a["hit_rates"][1]
        > furnace_a["persistence_hit_rates"][1]
    )
    assert scenario.skill.filter(model="persistence")["ratio"].to_list() == [1] * 16


def test_sql_hit_rate_equals_python_hit_rate(scenario):
    rows = scenario.outcomes.filter(furnace="A", target=SI, horizon_h=1).drop_nulls("actual")
    skill = scenario.skill.filter(furnace="A", target=SI, horizon_h=1, source="issued")
    expected = [compute_hit_rate(rows["forecast"] - rows["actual"], t) for t in (0.05, 0.02)]
    assert skill["hit_rates"].item().to_list() == pytest.approx(expected)


def test_warning_tables_match_outcomes(scenario):
    key = {"furnace": "A", "target": SI, "horizon_h": 2}
    rows = scenario.outcomes.filter(**key).drop_nulls("actual").sort("hour_end")
    probabilities, is_high = rows["probability_above_max"], rows["actual"] > 0.56
    key |= {"source": "issued", "side": "above_max"}
    brier = scenario.brier.filter(**key).row(0, named=True)
    assert brier["brier"] == pytest.approx(((probabilities - is_high.cast(float)) ** 2).mean())
    assert brier["ratio"] < 0.85 and brier["limit_value"] == 0.56
    bins = scenario.reliability.filter(**key)
    assert bins["hours"].dot(bins["observed_rate"]) == pytest.approx(is_high.sum())

    is_warned = probabilities >= 0.3
    is_onset = is_high & ~is_high.shift(fill_value=False)
    runs = is_warned.rle_id()
    warnings = scenario.warnings.filter(**key, threshold=0.3).row(0, named=True)
    assert warnings["excursions"] == is_onset.sum() > 5
    assert warnings["warned_excursions"] == (is_onset & is_warned).sum() > 0
    assert warnings["false_warnings"] == len(
        set(runs.filter(is_warned)) - set(runs.filter(is_high))
    )
    assert set(scenario.brier.filter(model="persistence")["ratio"]) == {1}


def test_forecasts_page_shows_warnings(scenario, start_server):  # noqa: F811
    url = start_server(load_plant(scenario.builder.root).paths)
    with urlopen(f"{url}/forecasts?furnace=A&target={SI}") as response:
        page = response.read().decode()
    assert "Reliability diagram" in page and "Hours above 0.56" in page


def test_changed_horizons_refit_only_that_target(plant):
    toml = plant.paths.root / "plant.toml"
    toml.write_text(toml.read_text().replace("min = 0.44", "horizons = [6]"))
    output = "\n".join(run_step(load_plant(plant.paths.root)).lines)
    assert (
        output.count("version 2 went live")
        == output.count(f"{SI}: Forecast 6 h ahead") + output.count("Nothing beat persistence 6 h")
        == 2
    )


def test_every_forecast_has_drivers(scenario):
    first = scenario.drivers.filter(furnace="A", target=SI, rank=1)
    assert first.height == scenario.issued.filter(furnace="A", target=SI).height
    assert first["driver"].mode().item() == "coal"


def test_new_target_tag_and_furnace_are_added_to_existing_plant(scenario, tmp_path, tuyere):
    builder = PlantBuilder(shutil.copytree(scenario.builder.root, tmp_path / "plant"))
    builder.header = SETTINGS + "[targets.oxygen_flow]\ntolerance = 100\nhorizons = [8, 2]\n"
    builder.header += "[targets.hot_metal_v]\ntolerance = 0.02\n"
    for furnace, now in (("A", END + 1), ("B", END), ("C", STOPPED[1])):
        add_furnace(builder, furnace)
        write_exports(builder, furnace, now)
    builder.tags.append({"feed": "A_process", "column": "wall"})

    status, output, _ = tuyere("run", "--plant", builder.write_plant().paths.root)

    assert status == 0
    tables = read_tables(builder.write_plant())
    latest = tables.issued.filter(furnace="A", issued_at=to_utc_time(END + 1), horizon_h=2)
    assert set(tables.issued.filter(target="oxygen_flow")["horizon_h"]) == {2, 8}
    assert "Oxygen flow forecast for" in output
    assert dict(latest["target", "version"].rows()) == {"score": 2, SI: 2, "oxygen_flow": 1}
    assert "wall" in tables.versions.filter(furnace="A", target=SI, live=True)["inputs"].item()
    assert tables.versions.filter(furnace="B")["version"].to_list() == [1, 1, 1]
    assert tables.versions.filter(furnace="C", live=True).height == 3
    assert re.search(r"C: .*No forecast: the furnace is stopped", output)
    assert "A: hot_metal_v: No forecast: this furnace has no value of it. Map its" in output
    assert scenario.issued.join(
        tables.issued, on=["furnace", *KEY, "forecast"], how="anti"
    ).is_empty()


def test_run_without_new_data_is_noop(plant):
    result = run_step(plant)
    assert result.lines == [f"{name}: score, {SI}: Forecast 1 to 4 h ahead." for name in "AB"]
    assert {value for name, value in result.metadata.items() if "validation" not in name} == {0}
    assert result.metadata[f"A {SI} validation RMSE 1 h"] > 0


def test_retraining_one_furnace_leaves_the_other_unchanged(plant):
    lines = run_step(plant, retrain=True, furnace="B").lines
    assert {line[0] for line in lines if "version 2" in line} == {"B"}


def test_train_command_adds_version_and_reports_promotion(plant, tuyere, restrict_pipeline):
    restrict_pipeline(update.update_forecast)
    status, output, _ = tuyere("train", "--plant", plant.paths.root)
    assert status == 0
    versions = results.read_result(plant.paths, "forecast_versions").filter(version=2)
    assert versions.height == 4 and versions["live"].equals(versions["promoted"])
    assert output.count("version 2 went live") == versions["live"].sum()
    assert output.count("version 2 is not live: its error") == 4 - versions["live"].sum()


def test_new_score_version_defers_forecast_to_next_hour(plant, monkeypatch):
    monkeypatch.setattr(update, "load_live_version", lambda *_: SimpleNamespace(number=2))
    output = "A: score: No forecast until the next hour: the score has changed its version."
    assert output in run_step(plant).lines


def test_corrupt_model_is_refitted_and_corrupt_state_raises(plant):
    directory = plant.paths.models / "forecast/furnace-A" / SI
    (directory / "version-1.npz").write_bytes(b"from another release")
    assert f"A: {SI}: Forecast version 2 went live" in run_step(plant).lines[0]
    assert storage.load_model(directory / "version-2.npz")
    assert not (directory / "version-1.npz").exists()
    (directory / "versions.json").write_text("{")
    with pytest.raises(TuyereError, match=r"versions\.json is missing or damaged\. Restore it"):
        run_step(plant)


def test_backtest_command_stores_selected_models(plant, tuyere, restrict_pipeline):
    restrict_pipeline(update_backtest)
    start = to_local_time(END - 24).date()
    models = ("--model", "persistence")
    status, output, _ = tuyere("backtest", "--plant", plant.paths.root, "--from", start, *models)
    assert status == 0 and f"A: Backtest from {start} 00:00." in output
    rows = results.read_result(plant.paths, "backtest")
    assert set(rows["model"]) == {"persistence"}
    assert rows["issued_at"].min() == to_utc_time(END - 24)


def test_backtest_command_rejects_date_outside_data(plant, tuyere, restrict_pipeline):
    restrict_pipeline(update_backtest)
    start = to_local_time(END + 99).date()
    status, output, errors = tuyere("backtest", "--plant", plant.paths.root, "--from", start)
    assert status != 0 and "Give a --from date within the data" in output + errors


def test_keep_and_drop_resolve_names_and_reject_unknown_name(plant):
    toml = plant.paths.root / "plant.toml"
    toml.write_text(toml.read_text().replace("0.02]", '0.02]\nkeep = ["Coal"]\ndrop = ["cole"]'))
    with pytest.raises(UsageError, match=r"targets\.hot_metal_si\.drop: 'cole' is not"):
        resolve_keep_and_drop(load_plant(plant.paths.root), "A", SI)
    toml.write_text(toml.read_text().replace("cole", "top"))
    lists = resolve_keep_and_drop(load_plant(plant.paths.root), "A", SI)
    assert lists == (["coal"], ["top_pressure", "score"])


def test_burden_vanadium_is_top_input_on_simulator(demo):
    model = storage.load_model(demo.paths.models / "forecast/furnace-BF1/hot_metal_v/version-1.npz")
    assert model.inputs.lagged[0] in ("burden_v2o5", "ore_v2o5")
