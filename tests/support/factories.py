"""Synthetic histories for the forecasting tests, and metrics of forecasts made from them."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter

from tests.ml.paper.factories import make_history
from tuyere_ml.forecasting.history import ASSAY_SCHEMA, round_up_to_hour_end
from tuyere_ml.forecasting.metrics import compute_rmse
from tuyere_ml.scoring.estimator import FurnaceScorer

SI = "hot_metal_si"
STOPPED_HOURS = range(1000, 1006)
ASSAY_DELAY_H = 0.6
FAST_CATBOOST_PARAMETERS = {"iterations": 20, "learning_rate": 0.2}


def to_timestamp(hour):
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=hour)


def generate_ar1(rng, size, autocorrelation):
    """Generate an AR(1) series of unit variance."""
    noise = rng.standard_normal(size)
    return lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], noise)


def make_silicon_history(hour_count=1700, seed=0, coal_effect=1.0):
    """Make a history in which silicon follows `coal` by five hours, and `idle` is noise.

    `coal_effect` is a scalar, or an array of shape (hour_count,).
    """
    rng = np.random.default_rng(seed)
    coal, idle = generate_ar1(rng, hour_count, 0.7), generate_ar1(rng, hour_count, 0.7)
    drift = generate_ar1(rng, hour_count, 0.95)
    silicon = 0.5 + 0.05 * coal_effect * np.roll(coal, 5) + 0.02 * drift
    is_stopped = np.isin(np.arange(hour_count), STOPPED_HOURS)
    sample_times = np.sort(rng.uniform(0, hour_count - 1, 2 * hour_count))
    sample_times = sample_times[~is_stopped[np.ceil(sample_times).astype(int)]]
    sample_hours = np.ceil(sample_times).astype(int)
    assays = pl.DataFrame(
        {
            "name": SI,
            "sampled_at": [to_timestamp(time) for time in sample_times],
            "known_at": [to_timestamp(time + ASSAY_DELAY_H) for time in sample_times],
            "value": silicon[sample_hours] + 0.02 * rng.standard_normal(len(sample_hours)),
            "keys": [f"hole {time // 2 % 2}" for time in sample_times],
        },
        ASSAY_SCHEMA,
    )
    latest = np.searchsorted(sample_times + ASSAY_DELAY_H, np.arange(hour_count), side="right") - 1
    known_silicon = np.where(latest < 0, np.nan, assays["value"].to_numpy()[latest])
    history = make_history({SI: known_silicon, "coal": 40 + coal, "idle": idle}, SI, is_stopped)
    hour_end = round_up_to_hour_end(pl.col("sampled_at"), to_timestamp(0))
    outcomes = assays.select("name", hour_end, "known_at", "value")
    return replace(history, assays=assays, outcomes=outcomes)


def make_score_history(hour_count=2000):
    """Make a scored history with two persistent indexes and two that are white noise."""
    rng = np.random.default_rng(0)
    columns = {
        "blast_volume": 5000 + 100 * generate_ar1(rng, hour_count, 0.98),
        "top_pressure": 220 + 5 * generate_ar1(rng, hour_count, 0),
        "oxygen_flow": 12000 + 500 * generate_ar1(rng, hour_count, 0.98),
        "blast_temperature": 1200 + 9 * generate_ar1(rng, hour_count, 0),
    }
    score_model = FurnaceScorer().fit(pl.DataFrame(columns)[:720]).model_
    columns["score"] = score_model.score(pl.DataFrame(columns))
    history = make_history(columns, "score")
    score_inputs = history.hours.select("hour_end").hstack(score_model.adjust(history.hours))
    return replace(history, score_model=score_model, score_inputs=score_inputs)


def replace_columns(history, **columns):
    return replace(history, hours=history.hours.with_columns(**columns))


def join_actual(forecasts, history):
    """Return the forecasts of measured hours, with the column `actual`."""
    actual = history.outcomes.group_by("hour_end").agg(actual=pl.mean("value"))
    return forecasts.join(actual, on="hour_end").sort("issued_at", "horizon_h")


def compute_rmse_ratio(rows):
    errors = rows.select(pl.col("forecast", "persistence") - pl.col("actual"))
    return compute_rmse(errors["forecast"]) / compute_rmse(errors["persistence"])


def compute_coverage(rows):
    return rows.select(pl.col("actual").is_between("low", "high").mean()).item()
