"""Lag selection by maximum correlation with the target (vanadium paper 3.2.2, step 4)."""

import numpy as np

from tuyere_ml.forecasting.history import History
from tuyere_ml.forecasting.hourly_features import get_lagged_values

MAX_LAG_HOURS = 10
"""Burden descends in 5 to 7 hours, and its metal then waits in the hearth for a tap."""
MIN_PAIR_COUNT = 30


def compute_lagged_correlations(
    history: History, values: np.ndarray, target: str, max_lag: int
) -> np.ndarray:
    """Correlate each column of `values` (n_hours, n_columns) with the target's later measurements.

    Returns Pearson's r, of shape (max_lag, n_columns), for lags of 1 to `max_lag` hours. Pairs
    never span a stoppage. r is NaN with fewer than `MIN_PAIR_COUNT` pairs or zero variance.
    """
    known = np.isfinite(values).astype(float)
    x = np.nan_to_num(values - np.nansum(values, axis=0) / known.sum(axis=0).clip(min=1))
    labels = np.array([history.get_labels(target, lag) for lag in range(1, max_lag + 1)])
    measured = np.isfinite(labels).astype(float)
    y = np.nan_to_num(labels - np.nanmean(labels))
    n, x_sum, y_sum = measured @ known, measured @ x, y @ known
    variance_product = (n * (measured @ x**2) - x_sum**2) * (n * (y**2 @ known) - y_sum**2)
    variance_product = np.where(
        (n >= MIN_PAIR_COUNT) & (variance_product > 0), variance_product, np.nan
    )
    return (n * (y @ x) - x_sum * y_sum) / np.sqrt(variance_product)


def select_best_lags(history: History, values: np.ndarray, target: str) -> np.ndarray:
    """Return each column's lag in hours with the largest absolute correlation."""
    strength = np.abs(compute_lagged_correlations(history, values, target, MAX_LAG_HOURS))
    return np.nan_to_num(strength).argmax(axis=0) + 1


def apply_lags(history: History, values: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Shift each column of `values` (n_hours, n_columns) by its entry in `lags`, in hours.

    A missing lagged value, as after a restart, is replaced by the unshifted value.
    """
    lagged = values.copy()
    for lag in np.unique(lags[lags > 0]):
        columns = lags == lag
        shifted = get_lagged_values(history, values[:, columns], int(lag))
        lagged[:, columns] = np.where(np.isnan(shifted), values[:, columns], shifted)
    return lagged
