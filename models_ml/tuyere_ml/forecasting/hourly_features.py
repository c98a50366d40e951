"""Features of hourly inputs. They are differences from moving averages, so levels may drift.

`values` always has shape (n_hours, n_inputs), with the rows of `history.hours`. Each
`build_*_features` returns a mapping from feature kind to an array of that shape.
"""

from itertools import pairwise

import numpy as np

from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.history import History, to_epoch_hours


def get_lagged_values(history: History, values: np.ndarray, lag_h: int) -> np.ndarray:
    """Return `values` as of `lag_h` hours earlier, and NaN across a stoppage or a gap."""
    padded = np.vstack([values, np.full_like(values[:1], np.nan)])
    return padded[history.get_shifted_rows(-lag_h)]


def compute_ewma(history: History, values: np.ndarray, half_life_h: float) -> np.ndarray:
    """Return each column's exponentially weighted mean, ignoring NaN.

    The window is `EWMA_WINDOW_H` hours, and does not extend across a stoppage.
    """
    # Lay the rows on a regular hourly grid, with long gaps shortened to the window.
    steps = np.diff(to_epoch_hours(history.hours["hour_end"]), prepend=-np.inf)
    grid_rows = np.rint(steps.clip(1, hp.EWMA_WINDOW_H)).astype(int).cumsum() - hp.EWMA_WINDOW_H
    run_ids = history.hours["running_since"].rle_id().to_numpy()
    run_ids = run_ids[np.searchsorted(grid_rows, np.arange(grid_rows[-1] + 1))]
    sums = np.zeros((len(run_ids), 2, values.shape[1]))
    sums[grid_rows, 0], sums[grid_rows, 1] = np.nan_to_num(values), ~np.isnan(values)
    # Recursive doubling rounds identically wherever the rows begin; a running sum would not.
    stride = 1
    while stride < hp.EWMA_WINDOW_H:
        decay = 0.5 ** (stride / half_life_h) * (run_ids[stride:] == run_ids[:-stride])
        sums[stride:] += sums[:-stride] * decay[:, None, None]
        stride *= 2
    with np.errstate(invalid="ignore"):
        return sums[grid_rows, 0] / sums[grid_rows, 1]


def build_trend_features(history: History, values: np.ndarray) -> dict[str, np.ndarray]:
    """Build the first difference, and the differences between successively slower averages."""
    means = {0: values} | {
        half_life: compute_ewma(history, values, half_life) for half_life in hp.TREND_HALF_LIVES_H
    }
    gaps = {f"gap {fast}": means[fast] - means[slow] for fast, slow in pairwise(means)}
    return {"step": values - get_lagged_values(history, values, 1)} | gaps


def build_lag_features(history: History, values: np.ndarray) -> dict[str, np.ndarray]:
    """Build lags of the deviation from the daily average, for inputs that act after a delay."""
    deviation = values - compute_ewma(history, values, hp.LEVEL_HALF_LIFE_H)
    return {f"lag {lag}": get_lagged_values(history, deviation, lag) for lag in hp.LAGS_H}


def build_volatility_features(history: History, values: np.ndarray) -> dict[str, np.ndarray]:
    """Build moving averages of the absolute first difference."""
    steps = np.abs(values - get_lagged_values(history, values, 1))
    return {
        f"volatility {half_life}": compute_ewma(history, steps, half_life)
        for half_life in hp.VOLATILITY_HALF_LIVES_H
    }


def build_ratio_features(
    history: History, target_values: np.ndarray, values: np.ndarray
) -> dict[str, np.ndarray]:
    """Build the target's deviation from its average ratio to each column of `values`.

    Elements are reduced together, so one assay is evidence about another. `target_values` has
    shape (n_hours, 1).
    """
    values = np.where(values > 0, values, np.nan)
    ratios = target_values / values
    return {
        f"proportion {half_life}": compute_ewma(history, ratios, half_life) * values - target_values
        for half_life in hp.RATIO_HALF_LIVES_H
    }


def build_hinge_features(history: History, values: np.ndarray) -> dict[str, np.ndarray]:
    """Build a piecewise-linear basis of marks' rises and falls, with interactions.

    The response is nonlinear. A small step is mostly noise and reverts. A large one began
    part-way through the hour, so the next hourly mean continues it.
    """
    step = values - get_lagged_values(history, values, 1)
    variables = {
        "step": step,
        "step before": get_lagged_values(history, step, 1),
        "distance": values - compute_ewma(history, values, hp.LEVEL_HALF_LIFE_H),
    }
    features = {"step size": np.abs(step)}
    for name, variable in variables.items():
        for knot in hp.HINGE_KNOTS[name]:
            features[f"{name} up {knot}"] = variable.clip(0, knot * hp.TYPICAL_MARK_STEP)
            features[f"{name} down {knot}"] = variable.clip(-knot * hp.TYPICAL_MARK_STEP, 0)
    for direction in ("up", "down"):
        for other in ("step before up 1", "step before down 1", "distance up 3", "distance down 3"):
            features[f"{direction} by {other}"] = features[f"step {direction} 1"] * features[other]
    return features
