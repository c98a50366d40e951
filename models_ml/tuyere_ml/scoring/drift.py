"""Drift: how far the rolling baseline has moved from the reference period."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tuyere_ml.scoring.model import ScoreModel, extract_readings


class DriftTolerance(NamedTuple):
    """The smallest change that matters: in the standard unit, or as a fraction of the reference."""

    direction: str
    """As for an index: "lower" if only a rise matters, "higher" if only a fall, or "band"."""
    absolute: float = 0
    relative: float = 0


_WALL = DriftTolerance("band", absolute=25)
_WALL_SPREAD = DriftTolerance("lower", absolute=40)

DRIFT_TOLERANCES = {
    "lower_hearth_temperature": _WALL,
    "upper_hearth_temperature": _WALL,
    "bottom_temperature_1": _WALL,
    "bottom_temperature_2": _WALL,
    "bosh_stave_temperature": _WALL,
    "stack_stave_temperature": _WALL,
    "lower_hearth_temperature_spread": _WALL_SPREAD,
    "upper_hearth_temperature_spread": _WALL_SPREAD,
    "bosh_stave_temperature_spread": _WALL_SPREAD,
    "stack_stave_temperature_spread": _WALL_SPREAD,
    "heat_load": DriftTolerance("band", relative=0.25),
    "fuel_ratio": DriftTolerance("lower", absolute=15),
    "coke_ratio": DriftTolerance("lower", absolute=20),
    "gas_utilisation": DriftTolerance("higher", absolute=2),
    "blast_volume": DriftTolerance("higher", relative=0.1),
    "pressure_drop": DriftTolerance("lower", relative=0.1),
    "theoretical_iron": DriftTolerance("higher", relative=0.1),
    "hot_metal_temperature": DriftTolerance("band", absolute=20),
    "hot_metal_si": DriftTolerance("band", relative=0.3),
    "hot_metal_s": DriftTolerance("lower", relative=0.5),
}
"""The parameters whose drift raises an alert."""
MIN_TOLERANCE_SIGMAS = 2
_IQR_PER_SIGMA = 1.349


def list_tracked_parameters(model: ScoreModel) -> list[str]:
    """Return the columns to pass to `compute_baselines`: the indexes, then the other signals."""
    return list(dict.fromkeys([*model.names, *DRIFT_TOLERANCES]))


def measure_drift(baselines: pl.DataFrame, reference_hours: pl.DataFrame) -> pl.DataFrame:
    """Add `reference`, `difference` and `drift` to rows of `parameter` and `baseline`.

    `drift` is the adverse difference as a multiple of the parameter's tolerance. A parameter with
    no value in `reference_hours` is dropped.
    """
    names = baselines["parameter"].unique(maintain_order=True).to_list()
    references = []
    for name, values in zip(names, extract_readings(reference_hours, names).T, strict=True):
        if np.isnan(values).all():
            continue
        first_quartile, median, third_quartile = np.nanquantile(values, [0.25, 0.5, 0.75])
        sigma = (third_quartile - first_quartile) / _IQR_PER_SIGMA
        direction, absolute, relative = DRIFT_TOLERANCES.get(name, (None, 0, 0))
        tolerance = max(absolute, relative * abs(median), MIN_TOLERANCE_SIGMAS * sigma)
        references.append((name, median, direction, tolerance or None))
    schema = {"parameter": str, "reference": float, "direction": str, "tolerance": float}
    difference = pl.col("baseline") - pl.col("reference")
    adverse_difference = (
        pl.when(direction="band").then(difference.abs())
        .when(direction="lower").then(difference)
        .when(direction="higher").then(-difference)
    )  # fmt: skip
    return (
        baselines.join(
            pl.DataFrame(references, schema, orient="row"), on="parameter", maintain_order="left"
        )
        .with_columns(difference=difference, drift=adverse_difference / pl.col("tolerance"))
        .drop("direction", "tolerance")
    )


def measure_staleness(model: ScoreModel, drift: pl.DataFrame) -> float:
    """Return the points that an hour at one day's `baseline` loses against one at `reference`."""
    hours = drift.select("reference", "baseline").transpose(column_names=drift["parameter"])
    marks = model.compute_marks(hours)
    reference_score, baseline_score = model.compute_closeness(np.nan_to_num(marks, nan=1))
    return float(reference_score - baseline_score)
