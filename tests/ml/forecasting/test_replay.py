"""Walk-forward forecasting: refits, promotion and adaptive intervals."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support.factories import (
    SI,
    STOPPED_HOURS,
    compute_coverage,
    join_actual,
    make_silicon_history,
    replace_columns,
    to_timestamp,
)
from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.probabilities import Limits
from tuyere_ml.forecasting.registry import ModelRegistry
from tuyere_ml.forecasting.replay import replay_forecasts
from tuyere_ml.forecasting.training import InsufficientDataError, select_training_window

NO_FORECASTS = pl.DataFrame()
LIMITS = Limits(0.43, 0.57)


def make_registry(history):
    registry = ModelRegistry(SI)
    registry.refit(history, to_timestamp(800))
    return registry


@pytest.fixture(scope="module")
def backtest(history, fast_catboost):
    registry = ModelRegistry(SI, limits=LIMITS)
    return replay_forecasts(
        history.slice_until(to_timestamp(1200)), registry, to_timestamp(800), NO_FORECASTS
    ), registry


def test_incremental_runs_equal_backtest(history, backtest):
    registry, issued, start = ModelRegistry(SI, limits=LIMITS), NO_FORECASTS, 800
    for now in (800, 801, 802, 1002, 1006, 1007, 1135, 1136, 1137, 1200):
        rows = replay_forecasts(
            history.slice_until(to_timestamp(now)), registry, to_timestamp(start), issued
        )
        issued, start = pl.concat([issued, rows], how="diagonal"), now + 1
    assert_frame_equal(
        *(rows.sort("issued_at", "horizon_h") for rows in (issued, backtest[0])), abs_tol=1e-9
    )
    assert [version.trained_to for version in registry.versions] == [
        to_timestamp(800),
        to_timestamp(800 + 14 * 24),
    ]


def test_version_records_training_metadata(backtest):
    first = backtest[1].versions[0]
    assert first.trained_from == to_timestamp(0) < first.validated_from < first.trained_to
    assert first.inputs == [SI, "coal", "idle"]
    assert first.promoted and all(first.beats_persistence) and max(first.ratio) < 0.8


def test_no_forecast_during_stoppage_or_without_current_value(history, backtest):
    assert set(backtest[0]["issued_at"]) == {
        to_timestamp(h) for h in range(800, 1201) if h not in STOPPED_HOURS
    }
    stale = replace_columns(
        history, **{SI: pl.when(pl.col("hour_end") <= to_timestamp(810)).then(SI)}
    )
    rows = replay_forecasts(
        stale.slice_until(to_timestamp(820)),
        make_registry(history),
        to_timestamp(800),
        NO_FORECASTS,
    )
    assert rows["issued_at"].max() == to_timestamp(810)


def test_better_challenger_is_promoted():
    history = make_silicon_history(coal_effect=np.where(np.arange(1700) < 800, 1, -1))
    registry = make_registry(history)
    registry.refit(history, to_timestamp(1699))
    assert registry.live_version.version == 2


def test_worse_challenger_is_recorded_but_not_promoted(history):
    registry = make_registry(history)
    registry.drop = ["coal"]
    registry.refit(history, to_timestamp(1200))
    assert registry.live_version.version == 1
    assert not registry.versions[1].promoted
    assert "and version 1's" in registry.versions[1].verdict
    assert registry.refit_at == to_timestamp(1200) + hp.REFIT_INTERVAL / 2


def test_failed_refit_keeps_live_version(history):
    registry, unmeasured = (
        make_registry(history),
        replace(history, outcomes=history.outcomes.clear()),
    )
    rows = replay_forecasts(
        unmeasured.slice_until(to_timestamp(1200)), registry, to_timestamp(1100), NO_FORECASTS
    )
    assert (rows["issued_at"].max(), set(rows["version"])) == (to_timestamp(1200), {1})
    with pytest.raises(InsufficientDataError):
        replay_forecasts(
            unmeasured.slice_until(to_timestamp(1200)),
            ModelRegistry(SI),
            to_timestamp(1100),
            NO_FORECASTS,
        )


def test_intervals_widen_after_undercoverage(monkeypatch):
    monkeypatch.setattr(hp, "REFIT_INTERVAL", hp.REFIT_INTERVAL * 100)
    history = make_silicon_history(coal_effect=np.where(np.arange(1700) < 800, 1, 0))
    registry = make_registry(history)
    rows = join_actual(
        replay_forecasts(history, registry, to_timestamp(800), NO_FORECASTS), history
    ).filter(horizon_h=1)
    assert compute_coverage(rows[:30]) < 0.8
    assert 0.84 < compute_coverage(rows[300:]) < 0.94


def test_rejected_assay_is_excluded_from_validation_once_rejection_is_known(history):
    typo = history.assays.filter(pl.col("known_at") <= to_timestamp(700))[-1]
    value = pl.when(pl.col("known_at") == typo["known_at"][0]).then(9.0).otherwise("value")
    silicon = pl.when(pl.col(SI) == typo["value"][0]).then(9.0).otherwise(SI)
    corrupted = replace(
        replace_columns(history, **{SI: silicon}),
        assays=history.assays.with_columns(value=value),
        outcomes=history.outcomes.with_columns(value=value),
        rejections=typo.with_columns(value=9.0, rejected_at=to_timestamp(801)),
    )
    registry = ModelRegistry(SI, horizons=[1])
    registry.refit(corrupted, to_timestamp(800))
    registry.refit(corrupted, to_timestamp(801))
    [before], [after] = (version.rmse for version in registry.versions)
    assert before > 0.15 and after < 0.04


def test_training_window_is_limited_by_label_count(history, monkeypatch):
    monkeypatch.setattr(hp, "MAX_LABEL_COUNT", 800)
    window = select_training_window(history, SI)
    assert window.outcomes["hour_end"].n_unique() == 800 < window.hours.height < 1000
