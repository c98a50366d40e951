"""Steady running hours of a small furnace, and edits to them."""

import numpy as np
import polars as pl

MEANS_AND_SIGMAS = {
    "blast_volume": (5000, 60),
    "oxygen_flow": (12000, 400),
    "top_pressure": (220, 0.2),
    "pressure_drop": (170, 4),
    "gas_utilisation": (47, 0.6),
    "top_temperature": (180, 15),
    "top_gas_h2": (2, 0.2),
    "hot_metal_temperature": (1510, 10),
    "hot_metal_si": (0.45, 0.05),
    "hot_metal_s": (0.02, 0.003),
    "lower_hearth_temperature": (300, 4),
    "fuel_ratio": (510, 4),
}


def make_hours(days, seed=0):
    means, sigmas = np.transpose(list(MEANS_AND_SIGMAS.values()))
    values = np.random.default_rng(seed).normal(means, sigmas, (days * 24, len(means)))
    return pl.DataFrame(values, list(MEANS_AND_SIGMAS), orient="row")


def edit_rows(hours, start, stop=None, **expressions):
    """Replace columns in the rows from `start` up to `stop` (default: one row)."""
    is_selected = pl.int_range(pl.len()).is_between(start, stop or start + 1, "left")
    return hours.with_columns(
        pl.when(is_selected).then(value).otherwise(name).alias(name)
        for name, value in expressions.items()
    )


def scale_rows(hours, start, stop=None, **factors):
    return edit_rows(hours, start, stop, **{n: pl.col(n) * x for n, x in factors.items()})
