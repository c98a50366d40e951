"""The burden's V2O5 as a category (vanadium paper, Table 4)."""

import numpy as np

CLASS_EDGES = (0.26, 0.30, 0.34, 0.38, 0.41)
CLASSES = ("below", "IV", "I", "II", "III", "above", "missing")
"""Table 4's classes, plus out-of-range and missing values."""


def classify_v2o5(percent: np.ndarray) -> np.ndarray:
    """Return each value's index in `CLASSES`."""
    # Rounded because a weighted mean of assays of 0.30 can come to 0.2999...
    classes = np.searchsorted(CLASS_EDGES, np.round(percent, 6), side="right")
    return np.where(np.isnan(percent), CLASSES.index("missing"), classes)
