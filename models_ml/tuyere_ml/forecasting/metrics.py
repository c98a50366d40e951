"""Forecast error metrics, and the significance test against persistence."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tuyere_ml.forecasting import hyperparameters as hp

_HIT_RELATIVE_TOLERANCE = 1e-6
"""Assays are rounded, so an error often equals the tolerance up to floating-point error."""


def compute_rmse(errors: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(np.asarray(errors)))))


def compute_hit_rate(errors: ArrayLike, tolerance: float) -> float:
    """Return the fraction of `errors` whose absolute value is at most `tolerance`."""
    return float(np.mean(np.abs(np.asarray(errors)) <= tolerance * (1 + _HIT_RELATIVE_TOLERANCE)))


def build_rmse_expression(column: str) -> pl.Expr:
    """Build the RMSE of `column` against the column `actual`."""
    return (pl.col(column) - pl.col("actual")).pow(2).mean().sqrt()


def summarize_by_horizon(forecasts: pl.DataFrame, **aggregations: pl.Expr) -> pl.DataFrame:
    """Compare forecasts with persistence at each horizon.

    Parameters
    ----------
    forecasts : DataFrame
        With `horizon_h`, `forecast`, `persistence` and `actual`.
    **aggregations : Expr
        Further columns of the result.

    Returns
    -------
    DataFrame
        `horizon_h`, `hours`, `rmse`, `persistence_rmse` and their `ratio`, which is null if
        `persistence_rmse` is 0.
    """
    rmse, persistence_rmse = build_rmse_expression("forecast"), build_rmse_expression("persistence")
    ratio = pl.when(persistence_rmse > 0).then(rmse / persistence_rmse)
    return (
        forecasts.group_by("horizon_h")
        .agg(
            hours=pl.len(),
            rmse=rmse,
            persistence_rmse=persistence_rmse,
            ratio=ratio,
            **aggregations,
        )
        .sort("horizon_h")
    )


def is_better_than_persistence(errors: np.ndarray, persistence_errors: np.ndarray) -> bool:
    """Test whether the RMSE is lower, and the predicted changes correlate with the actual ones.

    The second condition is Clark and West's test for nested models. It is computed on blocks of
    rows because errors are autocorrelated, and on clipped changes so that no upset dominates.

    Parameters
    ----------
    errors, persistence_errors : ndarray of shape (n_samples,)
        In time order.
    """
    from scipy.special import stdtrit

    block_count = max(
        len(errors) // hp.TEST_BLOCK_ROWS,
        min(len(errors) // hp.MIN_TEST_BLOCK_ROWS, hp.PREFERRED_TEST_BLOCK_COUNT),
    )
    if block_count < hp.MIN_TEST_BLOCK_COUNT:
        return False
    if not compute_rmse(errors) < hp.MAX_RMSE_RATIO * compute_rmse(persistence_errors):
        return False
    changes = np.array([persistence_errors - errors, persistence_errors])
    limit = hp.TEST_CHANGE_CLIP * np.abs(changes).mean(axis=1, keepdims=True)
    products = changes.clip(-limit, limit).prod(axis=0)
    block_sums = np.array([block.sum() for block in np.array_split(products, block_count)])
    critical_value = stdtrit(block_count - 1, 1 - hp.SIGNIFICANCE_LEVEL)
    return bool(block_sums.mean() * np.sqrt(block_count) > critical_value * block_sums.std(ddof=1))
