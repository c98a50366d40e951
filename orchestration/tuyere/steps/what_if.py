"""A what-if calculation from a furnace's latest published hours, for the CLI and the page."""

from datetime import datetime
from typing import Literal, NamedTuple

import duckdb
import polars as pl

from tuyere.steps.balance import compute_balances, get_assumptions
from tuyere_ml.balance.what_if import (
    Change,
    Effect,
    WhatIfError,
    evaluate_change,
    solve_fuel_change,
    summarize_state,
)
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.errors import UsageError

STATE_HOURS = 8
"""The current state is the mean of this many running hours."""
MAX_STATE_AGE_HOURS = 24
DISCLAIMER = (
    "This is a steady-state calculation from the balances and the coefficients in [balance]. "
    "No plant has yet confirmed it."
)


class WhatIfResult(NamedTuple):
    hour_end: datetime
    """The last of the hours that give the current state."""
    change: Change
    effects: list[Effect]
    assumed_outputs: list[str]
    """Outputs whose current value is an assumption, since no tag measures it."""


def run_what_if(
    plant: Plant,
    db: duckdb.DuckDBPyConnection,
    furnace: str,
    change: Change,
    solve_for: Literal["coal", "coke"] | None = None,
    si_aim: float | None = None,
) -> WhatIfResult:
    """Evaluate `change`. With `solve_for`, that fuel is changed too, to bring Si to `si_aim`."""
    hours, _ = compute_balances(plant, db, furnace)
    recent = hours.tail(MAX_STATE_AGE_HOURS).filter(pl.col("hearth_heat_gj_t").is_not_null())
    recent = recent.tail(STATE_HOURS)
    if recent.is_empty():
        raise UsageError(
            f"{furnace} has no running hour with a balance in its last {MAX_STATE_AGE_HOURS} "
            "hours. The balance needs blast_volume, and any fuel ratio or gas analysis in use."
        )
    state = summarize_state(recent, recent["calibration_factor"][-1])
    assumed = get_assumptions(plant, furnace)
    query = "select setting from ads_balance_assumptions where furnace = ? and in_use"
    unmeasured = {name for (name,) in db.sql(query, params=[furnace]).fetchall()}
    try:
        if solve_for:
            if "hot_metal_si" in unmeasured:
                raise UsageError(f"{furnace} has no hot_metal_si assays to solve from.")
            change = solve_fuel_change(
                state, change, solve_for, _get_si_aim(plant, si_aim), assumed
            )
        effects = evaluate_change(state, change, assumed)
    except WhatIfError as error:
        raise UsageError(str(error)) from None
    if recent["iron_method"][-1] == "top_gas":
        unmeasured.discard("fuel_ratio")
    assumed_outputs = [effect.quantity for effect in effects if effect.quantity in unmeasured]
    return WhatIfResult(recent["hour_end"][-1], change, effects, assumed_outputs)


def _get_si_aim(plant: Plant, si_aim: float | None) -> float:
    if si_aim is not None:
        return si_aim
    target = plant.settings.targets.get("hot_metal_si")
    if target is None or target.min is None or target.max is None:
        raise UsageError("Give --si-aim, or set `min` and `max` under [targets.hot_metal_si].")
    return (target.min + target.max) / 2
