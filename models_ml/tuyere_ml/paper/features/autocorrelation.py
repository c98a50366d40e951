"""Autoregressive features of the target (vanadium paper 3.3.1, equation 1)."""

import numpy as np

from tuyere_ml.forecasting.history import History
from tuyere_ml.paper.features.lags import MAX_LAG_HOURS, compute_lagged_correlations

TARGET_LAG_COUNT = 4
ACF_HOURS = 24


def compute_autocorrelation(history: History, target: str) -> np.ndarray:
    """Correlate the known target with its measurements 1 to `ACF_HOURS` later."""
    known = history.hours[target].to_numpy()[:, None]
    return compute_lagged_correlations(history, known, target, ACF_HOURS)[:, 0]


def select_target_lags(acf: np.ndarray) -> np.ndarray:
    """Return the `TARGET_LAG_COUNT` lags with the highest autocorrelation, ascending."""
    return np.sort(np.argsort(-acf[:MAX_LAG_HOURS], kind="stable")[:TARGET_LAG_COUNT]) + 1
