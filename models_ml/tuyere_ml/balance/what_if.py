"""The steady-state effect of a change of practice, from the balances and stated coefficients.

Direct reduction and every input that is not changed are held constant. No fitted model is used:
operators answer a cold hearth with fuel, so regressions on plant data get these signs wrong.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import polars as pl

from tuyere_ml.balance.mass import Assumptions, compute_blast_rates
from tuyere_ml.balance.stoichiometry import CARBON, OXYGEN, SILICA_PER_SILICON

type State = Mapping[str, float]
"""The mean of recent rows of `compute_hourly_balance`, with the calibrated `iron_rate`."""

_OUTPUT_UNITS = {
    "flame_temperature": "degC",
    "production": "t/h",
    "fuel_ratio": "kg/t",
    "slag_basicity": "1",
    "hot_metal_v": "%",
    "hot_metal_si": "%",
}
_MIN_SILICON = 0.02
MAX_CORRECTION = {"coal": 0.06, "coke": 60}
"""The range that `solve_fuel_change` searches: coal in t for each tonne of iron, coke in kg/t."""


class WhatIfError(ValueError):
    """The change is outside the range in which the calculation holds."""


@dataclass(frozen=True)
class Change:
    """Increments. `ores` gives the percentage points of the ore mix that each ore takes over."""

    coal: float = 0
    """t/h."""
    coke: float = 0
    """kg/t."""
    blast: float = 0
    """m3/min."""
    oxygen: float = 0
    """m3/h."""
    moisture: float = 0
    """g/m3."""
    blast_temperature: float = 0
    """degC."""
    flux: float = 0
    """kg/t."""
    ores: Mapping[str, float] = field(default_factory=dict)


class Effect(NamedTuple):
    quantity: str
    unit: str
    current: float
    new: float
    begins_h: float
    complete_h: float


def summarize_state(balance: pl.DataFrame, calibration_factor: float = 1) -> dict[str, float]:
    """Average rows of `compute_hourly_balance`. Columns with no value are omitted."""
    means = balance.select(pl.selectors.float().mean()).row(0, named=True)
    state = {name: value for name, value in means.items() if value is not None}
    return state | {"iron_rate": calibration_factor * state["iron_uncalibrated_t"]}


def evaluate_change(state: State, change: Change, assumed: Assumptions) -> list[Effect]:
    """Return each output before and after `change`, and the hours in which the effect arrives."""
    current, new = (_compute_outputs(state, step, assumed) for step in (Change(), change))
    if new["hot_metal_si"] < _MIN_SILICON:
        raise WhatIfError(
            "This change takes more heat than the hearth has: Si would fall below "
            f"{_MIN_SILICON}%, and the furnace would chill. Add fuel or reduce the change."
        )
    delays = {
        "blast": (change.blast, change.oxygen, change.moisture, change.blast_temperature),
        "coal": (change.coal,),
        "burden": (change.coke, change.flux, *change.ores.values()),
    }
    hours = [h for kind, steps in delays.items() if any(steps) for h in assumed[f"{kind}_delay_h"]]
    metal_delay = (min(hours, default=0), max(hours, default=0))
    return [
        Effect(name, unit, current[name], new[name], *delay)
        for name, unit in _OUTPUT_UNITS.items()
        if name in current
        for delay in [(0, 0) if name == "flame_temperature" else metal_delay]
    ]


def solve_fuel_change(
    state: State, change: Change, fuel: Literal["coal", "coke"], aim: float, assumed: Assumptions
) -> Change:
    """Return `change` with the coal or coke increment that brings Si to `aim`, in %."""
    from scipy.optimize import brentq

    def compute_si_error(step: float) -> float:
        trial = replace(change, coal=step) if fuel == "coal" else replace(change, coke=step)
        return _compute_outputs(state, trial, assumed)["hot_metal_si"] - aim

    high = MAX_CORRECTION[fuel] * (state["iron_rate"] if fuel == "coal" else 1)
    low = -min(high, state["coal_injection"]) if fuel == "coal" else -high
    if compute_si_error(low) * compute_si_error(high) > 0:
        raise WhatIfError(f"No {fuel} change from {low:+.3g} to {high:+.3g} gives {aim:g}% Si.")
    step = brentq(compute_si_error, low, high)
    return replace(change, coal=step) if fuel == "coal" else replace(change, coke=step)


def compute_flame_temperature(blast: State, assumed: Assumptions) -> float:
    """Return degC, by the regression that the warehouse uses for `flame_temperature`."""
    oxygen = blast["oxygen_flow"]
    total = 60 * blast["blast_volume"] + oxygen * (not assumed["blast_includes_oxygen"])
    return (
        1559
        + 0.839 * blast["blast_temperature"]
        - 6.033 * blast["blast_humidity"]
        + (4972 * oxygen - 3150 * 1000 * blast["coal_injection"]) / total
    )


def _compute_outputs(state: State, change: Change, assumed: Assumptions) -> dict[str, float]:
    blast = _apply_blast_change(state, change)
    coke = state["_coke_ratio"] + change.coke
    if coke <= 0:
        raise WhatIfError(f"The coke ratio is {state['_coke_ratio']:.0f} kg/t, and cannot be 0.")
    iron_rate = _compute_iron_rate(state, blast, change, assumed)
    coal = (state["_coal_ratio"] * state["iron_rate"] + 1000 * change.coal) / iron_rate
    coal_change = coal - state["_coal_ratio"]

    burden = _blend_burden(state, change.ores, assumed)
    ore = state["ore_kg_t"] * state["burden_fe"] / burden["fe"]
    cao = state["slag_kg_t"] * state["slag_cao"] / 100
    sio2 = cao / state["slag_basicity"]
    ore_ratio = ore / state["ore_kg_t"]
    fuel_sio2 = (coke * assumed["coke_sio2"] + coal * assumed["coal_sio2"]) / 100
    new_cao = ore * burden["cao"] / 100 - assumed["dust_cao"]
    new_cao += change.flux * assumed["flux_cao"] / 100
    new_sio2 = ore * burden["sio2"] / 100 + fuel_sio2 - _get_reduced_silica(state["hot_metal_si"])
    slag_change = (
        new_cao + new_sio2 - cao - sio2 + (ore_ratio - 1) * (state["slag_kg_t"] - cao - sio2)
    )

    surplus_coke = (
        change.coke
        + assumed["coke_per_coal"] * coal_change / 10
        + assumed["coke_per_blast_temperature"] * change.blast_temperature / 100
        - assumed["coke_per_moisture"] * change.moisture / 10
        - assumed["coke_per_slag"] * slag_change / 10
    )
    si_change = 0.1 * surplus_coke / assumed["coke_per_si"]
    flame_temperature = compute_flame_temperature(blast, assumed)
    if "flame_temperature" in state:  # keep the level of the plant's own figure
        flame_temperature += state["flame_temperature"] - compute_flame_temperature(state, assumed)
    outputs = {
        "flame_temperature": flame_temperature,
        "production": iron_rate,
        "fuel_ratio": coke + coal,
        "slag_basicity": new_cao / (new_sio2 - _get_reduced_silica(si_change)),
        "hot_metal_si": state["hot_metal_si"] + si_change,
    }
    if "hot_metal_v" in state:
        outputs["hot_metal_v"] = _compute_vanadium(
            state, ore_ratio * burden["v2o5_ratio"], si_change, assumed
        )
    return outputs


def _get_reduced_silica(silicon: float) -> float:
    """Return the kg/t of SiO2 that `silicon`, in % of the metal, takes from the slag."""
    return 10 * silicon * SILICA_PER_SILICON


def _apply_blast_change(state: State, change: Change) -> dict[str, float]:
    increments = {
        "blast_volume": change.blast,
        "oxygen_flow": change.oxygen,
        "blast_humidity": change.moisture,
        "blast_temperature": change.blast_temperature,
        "coal_injection": change.coal,
    }
    for name, increment in increments.items():
        if state[name] + increment < 0 or (name == "blast_volume" and -increment >= state[name]):
            raise WhatIfError(f"{name} is {state[name]:.5g}, and cannot fall by {-increment:g}.")
    return {name: state[name] + increment for name, increment in increments.items()}


def _compute_iron_rate(state: State, blast: State, change: Change, assumed: Assumptions) -> float:
    """Solve the oxygen balance of the tuyeres, in which coal is a flow and coke follows the iron.

    The overall balance at constant gas utilisation would more than double the effect of coal.
    """
    coal_carbon, coke_carbon = (assumed[f"{fuel}_carbon"] / 100 for fuel in ("coal", "coke"))
    # Each amount is the carbon that the oxygen burns, in kg.
    per_coal = coal_carbon - assumed["coal_oxygen"] / 100 * CARBON / OXYGEN
    per_iron = state["tuyere_carbon_kg_t"] - state["_coal_ratio"] * coal_carbon
    coal_flow = state["_coal_ratio"] * state["iron_rate"]
    supply, new_supply = (
        rates["_blast_oxygen_rate"] + rates["_water_rate"]
        for rates in (compute_blast_rates(state, assumed), compute_blast_rates(blast, assumed))
    )
    available = (per_iron * state["iron_rate"] + per_coal * coal_flow) * new_supply / supply
    available -= per_coal * (coal_flow + 1000 * change.coal)
    new_per_iron = per_iron + change.coke * coke_carbon
    if min(available, new_per_iron) <= 0:
        raise WhatIfError("The blast's oxygen cannot balance this fuel. Reduce the change.")
    return available / new_per_iron


def _blend_burden(
    state: State, ores: Mapping[str, float], assumed: Assumptions
) -> dict[str, float]:
    """Return the new mix's Fe, CaO and SiO2 in %, and its V2O5 relative to the current mix."""
    fuel_sio2 = state["_coke_ratio"] * assumed["coke_sio2"]
    fuel_sio2 += state["_coal_ratio"] * assumed["coal_sio2"]
    cao = state["slag_kg_t"] * state["slag_cao"]
    sio2 = cao / state["slag_basicity"] + 100 * _get_reduced_silica(state["hot_metal_si"])
    current = {
        "fe": state["burden_fe"],
        "cao": (cao + 100 * assumed["dust_cao"]) / state["ore_kg_t"],
        "sio2": (sio2 - fuel_sio2) / state["ore_kg_t"],
        "v2o5_ratio": 1.0,
    }
    if sum(map(abs, ores.values())) > 100:
        raise WhatIfError("The changes of the ore mix add up to more than 100 percentage points.")
    blend = dict(current)
    for name, points in ores.items():
        if name not in assumed["ores"]:
            raise WhatIfError(
                f"There is no [balance.ores.{name}]: use {', '.join(assumed['ores'])}."
            )
        analysis = dict(assumed["ores"][name], v2o5_ratio=1.0)
        if analysis["v2o5"] is not None:
            if not state.get("burden_v2o5"):
                raise WhatIfError(f"The V2O5 of {name} needs a measured burden_v2o5 to blend with.")
            analysis["v2o5_ratio"] = analysis["v2o5"] / state["burden_v2o5"]
        for component in blend:
            blend[component] += points / 100 * (analysis[component] - current[component])
    return blend


def _compute_vanadium(
    state: State, charge_ratio: float, si_change: float, assumed: Assumptions
) -> float:
    """Return the metal's V in %. It follows the charge and the heat, up to full recovery."""
    vanadium = state["hot_metal_v"] * (1 + assumed["vanadium_per_si"] / 100) ** (si_change / 0.1)
    charged = max(state.get("vanadium_charged_kg_t", float("inf")) / 10, state["hot_metal_v"])
    return charge_ratio * min(vanadium, charged)
