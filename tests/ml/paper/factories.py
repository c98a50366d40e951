"""Synthetic histories for the tests of `tuyere_ml.paper`."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter

from tuyere_ml.forecasting.history import History


def make_history(columns, target, stopped=None, groups=None):
    """Hours of `columns`, in which every value of `target` is a measurement."""
    n = len(columns[target])
    start = datetime(2025, 1, 1, tzinfo=UTC)
    stopped = pl.Series(np.zeros(n, bool) if stopped is None else stopped)
    hours = (
        pl.DataFrame(columns, nan_to_null=True)
        .with_columns(hour_end=pl.Series([start + timedelta(hours=h) for h in range(n)]))
        .with_columns(running_since=pl.first("hour_end").over(stopped.rle_id()))
        .filter(~stopped)
    )
    outcomes = hours.select("hour_end", name=pl.lit(target), known_at="hour_end", value=target)
    return History(hours, outcomes.drop_nulls(), groups=groups or {})


def make_lagged_columns(target="hot_metal_v", n=500):
    """Columns in which the target follows V2O5 by six hours and the square of `blast` by two."""
    noise = np.random.default_rng(0).standard_normal((9, n))
    v2o5, blast, wall, unrelated = lfilter([0.6], [1, -0.8], noise[:4])
    value = 0.3 + 0.02 * np.roll(v2o5, 6) + 0.015 * np.roll(blast, 2) ** 2 + 0.002 * noise[4]
    walls = {f"wall {k}": 300 + 9 * wall + noise[5 + k] for k in range(4)}
    return {
        target: value,
        "burden_v2o5": 0.33 + 0.03 * v2o5,
        "blast": blast,
        "idle": unrelated,
    } | walls
