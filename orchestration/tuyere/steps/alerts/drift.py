"""Alert conditions on the distance of the score's baseline from its reference period."""

import polars as pl

from tuyere.steps.alerts.context import AlertContext, Evaluations
from tuyere.steps.score.versions import load_live_version
from tuyere_ml.scoring.drift import measure_staleness

_RAISE_DRIFT, _CLEAR_DRIFT = 1, 0.5
"""Multiples of a parameter's tolerance."""
_RAISE_STALENESS, _CLEAR_STALENESS = 0.2, 0.1
"""Points of score."""


def evaluate_drift(context: AlertContext) -> Evaluations:
    """Fire for each parameter whose baseline is beyond its tolerance from the reference."""
    for row in _read_latest_drift(context).iter_rows(named=True):
        if row["drift"] is None:
            continue
        is_firing = _apply_hysteresis(row["drift"], _RAISE_DRIFT, _CLEAR_DRIFT)
        parameter = context.plant.settings.catalog.get(row["parameter"])
        if parameter is None:  # removed from [parameters], but still in the live score version
            continue
        label, unit = parameter.label, parameter.unit.removeprefix("delta_")
        message = (
            f"{label} {'has drifted to' if is_firing else 'is back at'} {row['baseline']:.4g} "
            f"{unit} over the last week, from {row['reference']:.4g} in the reference period."
        )
        yield (
            context.make_key("drift", row["parameter"]),
            context.make_evaluation(is_firing, message),
        )


def evaluate_stale_reference(context: AlertContext) -> Evaluations:
    """Under a fixed baseline, fire when ordinary running no longer scores like the reference."""
    version = load_live_version(context.plant.paths, context.furnace)
    drift = _read_latest_drift(context)
    if version is None or version.baseline == "rolling" or drift.is_empty():
        return
    staleness = measure_staleness(version.model, drift)
    is_firing = _apply_hysteresis(staleness, _RAISE_STALENESS, _CLEAR_STALENESS)
    message = "The score's reference period matches ordinary running again."
    if is_firing:
        message = (
            f"The score's reference period is stale: a median hour of the last week scores "
            f'{staleness:.2f} below one of that period. Adopt a later one, or baseline = "rolling".'
        )
    yield context.make_key("stale_reference"), context.make_evaluation(is_firing, message)


def _read_latest_drift(context: AlertContext) -> pl.DataFrame:
    drift = context.read_result("score_drift")
    if drift.is_empty():
        return drift
    return drift.filter(furnace=context.furnace).filter(pl.col("day") == pl.max("day"))


def _apply_hysteresis(value: float, raise_at: float, clear_at: float) -> bool | None:
    if value >= raise_at:
        return True
    return False if value < clear_at else None
