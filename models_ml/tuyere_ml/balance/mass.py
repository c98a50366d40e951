"""Hourly iron, carbon, oxygen, nitrogen, slag and vanadium balances.

Columns that start with `_` are intermediate. Amounts of substance are in kmol, for one hour where
the name ends in `_rate` and otherwise for one tonne of metal.
"""

from collections.abc import Mapping
from typing import Any

import polars as pl

from tuyere_ml.balance.stoichiometry import (
    CARBON,
    HYDROGEN_GAS,
    IRON,
    MINOR_OXIDES,
    MOLAR_VOLUME,
    OXYGEN,
    OXYGEN_IN_AIR,
    VANADIUM_IN_V2O5,
    WATER,
    Quantity,
    compute_gas_from_carbon,
    compute_gas_from_nitrogen,
    compute_rist_line,
    compute_slag_mass,
)

type Assumptions = Mapping[str, Any]
"""The keys of `[balance]`, and the furnace's `metal_fe`, `iron_yield`, `blast_includes_oxygen`."""

SMOOTHING_HOURS = 24
"""The oxygen demand is a trailing mean, since a burden stays in the furnace for hours."""
PLAUSIBLE_OXYGEN_DEMAND = (12, 60)
"""In kmol/t. A value outside it comes from a faulty input, and the last valid one is carried."""
METHOD_CARRY_HOURS = 168
"""After this long without its input, `iron_method` falls back to the next one."""
_COAL_ITERATIONS = 3

col = pl.col


def compute_blast_rates(blast: Mapping[str, Quantity], assumed: Assumptions) -> dict[str, Quantity]:
    """Return the hourly gas, nitrogen, oxygen atoms and water that reach the tuyeres."""
    delivered = 1 - assumed["blast_loss"] / 100
    oxygen = blast["oxygen_flow"] * delivered
    air = 60 * blast["blast_volume"] * delivered - oxygen * assumed["blast_includes_oxygen"]
    o2 = OXYGEN_IN_AIR * air + oxygen * assumed["oxygen_purity"] / 100
    water = blast["blast_humidity"] / 1000 * (air + oxygen) / WATER
    return {
        "_blast_gas_rate": (air + oxygen) / MOLAR_VOLUME,
        "_nitrogen_rate": (air + oxygen - o2) / MOLAR_VOLUME,
        "_blast_oxygen_rate": 2 * o2 / MOLAR_VOLUME,
        "_water_rate": water,
        # Oxygen of the blast's water that leaves bound to carbon.
        "_oxygen_supply_rate": 2 * o2 / MOLAR_VOLUME
        + water * (1 - assumed["hydrogen_utilisation"] / 100),
    }


def compute_carbon_gasified(
    coke: Quantity, coal: Quantity, metal_carbon: Quantity, assumed: Assumptions
) -> Quantity:
    """Return kg/t, from the coke and coal ratios in kg/t and the metal's carbon in %."""
    charged = (coke * assumed["coke_carbon"] + coal * assumed["coal_carbon"]) / 100
    return charged - 10 * metal_carbon - assumed["dust_carbon"]


def compute_fuel_hydrogen(coke: Quantity, coal: Quantity, assumed: Assumptions) -> Quantity:
    """Return the kmol of H2 in these kg of coke and coal."""
    return (coke * assumed["coke_hydrogen"] + coal * assumed["coal_hydrogen"]) / 100 / HYDROGEN_GAS


def compute_oxygen_demand(
    coke: Quantity, coal: Quantity, state: Mapping[str, Quantity], assumed: Assumptions
) -> Quantity:
    """Return the oxygen atoms that the blast must supply for one tonne of metal."""
    carbon = compute_carbon_gasified(coke, coal, state["hot_metal_c"], assumed) / CARBON
    in_top_gas = carbon * (1 + state["gas_utilisation"] / 100) + (
        compute_fuel_hydrogen(coke, coal, assumed) * assumed["hydrogen_utilisation"] / 100
    )
    return in_top_gas - state["_burden_oxygen"] - coal * assumed["coal_oxygen"] / 100 / OXYGEN


def add_iron_from_blast(hours: pl.LazyFrame, assumed: Assumptions) -> pl.LazyFrame:
    """Add `iron_uncalibrated_t`, its `iron_method`, and the fuel ratios that go with it.

    The oxygen demand comes from the first of these that the furnace has had lately: its fuel ratio,
    its top gas analysis with the nitrogen balance, or the assumed fuel ratio.
    """
    state = {name: col(name) for name in [*hours.collect_schema(), "_burden_oxygen"]}
    iron_kmol = 1000 * assumed["metal_fe"] / IRON
    hours = hours.with_columns(
        **compute_blast_rates(state, assumed),
        _minor_oxygen=pl.sum_horizontal(
            10 * col(name) / oxide.element_molar_mass * oxide.oxygen_atoms
            for name, oxide in MINOR_OXIDES.items()
        ),
        _has_fuel_ratio=col("fuel_ratio").forward_fill(METHOD_CARRY_HOURS).is_not_null(),
    ).with_columns(
        _burden_oxygen=iron_kmol * assumed["ore_oxygen_ratio"] + col("_minor_oxygen"),
        _gas_rate=compute_gas_from_nitrogen(
            col("_nitrogen_rate"), col("top_gas_co") + col("top_gas_co2") + col("top_gas_h2")
        ),
    )
    hours = hours.with_columns(
        _coal_ratio=pl.coalesce("coal_ratio", col("fuel_ratio") - col("coke_ratio"), 0.0),
        _fuel_ratio=pl.coalesce("fuel_ratio", assumed["fuel_ratio"]),
        _gas_iron_rate=_compute_iron_from_gas(assumed),
    ).with_columns(
        iron_method=pl.when("_has_fuel_ratio")
        .then(pl.lit("fuel_ratio"))
        .when(col("_gas_iron_rate").forward_fill(METHOD_CARRY_HOURS).is_not_null())
        .then(pl.lit("top_gas"))
        .otherwise(pl.lit("assumed_fuel_ratio"))
    )
    uses_gas = col("iron_method") == "top_gas"
    coke, coal = col("_fuel_ratio") - col("_coal_ratio"), col("_coal_ratio")
    demand = (
        pl.when(uses_gas)
        .then(col("_oxygen_supply_rate") / col("_gas_iron_rate"))
        .when(col("fuel_ratio").is_not_null() | ~col("_has_fuel_ratio"))
        .then(compute_oxygen_demand(coke, coal, state, assumed))
    )
    # The coal flow gives the coal ratio only once the iron rate is known. It replaces coke at a
    # fixed fuel ratio, which changes the demand little, so the iteration converges quickly.
    measured_coal = 1000 * col("coal_injection") * col("_demand") / col("_oxygen_supply_rate")
    for _ in range(_COAL_ITERATIONS):
        hours = hours.with_columns(_demand=demand).with_columns(
            _coal_ratio=pl.coalesce(
                "coal_ratio", col("fuel_ratio") - col("coke_ratio"), measured_coal
            )
        )
    is_valid = ~col("stopped") & col("_demand").is_between(*PLAUSIBLE_OXYGEN_DEMAND)
    hours = hours.with_columns(_demand=pl.when(is_valid).then("_demand"))
    smoothed = col("_demand").rolling_mean(SMOOTHING_HOURS, min_samples=1).forward_fill()
    gas_carbon = CARBON * col("_gas_rate") * (col("top_gas_co") + col("top_gas_co2")) / 100
    carbon_without_coke = compute_carbon_gasified(0, coal, col("hot_metal_c"), assumed)
    gas_coke = (gas_carbon / col("_iron_rate") - carbon_without_coke) * 100 / assumed["coke_carbon"]
    return hours.with_columns(
        iron_uncalibrated_t=pl.coalesce(
            (col("_oxygen_supply_rate") / smoothed).clip(0), pl.when("stopped").then(0.0)
        ),
        # Terms for one tonne use the unsmoothed rate, so that they respond within the hour.
        _iron_rate=pl.when(col("_oxygen_supply_rate") > 0).then(
            col("_oxygen_supply_rate") / col("_demand")
        ),
    ).with_columns(_coke_ratio=pl.when(uses_gas).then(gas_coke).otherwise(coke))


def _compute_iron_from_gas(assumed: Assumptions) -> pl.Expr:
    """Return t/h, from the oxygen that the top gas carries beyond what was blown in."""
    coal = 1000 * col("coal_injection")
    utilisation = assumed["hydrogen_utilisation"] / 100
    from_burden = (
        col("_gas_rate") * (col("top_gas_co") + 2 * col("top_gas_co2")) / 100
        + compute_fuel_hydrogen(0, coal, assumed) * utilisation
        - coal * assumed["coal_oxygen"] / 100 / OXYGEN
        - col("_oxygen_supply_rate")
    )
    return from_burden / col("_burden_oxygen")


def add_mass_terms(hours: pl.LazyFrame, assumed: Assumptions) -> pl.LazyFrame:
    """Add the carbon, top gas, Rist, slag and vanadium terms, for one tonne of metal."""
    coke, coal, iron_rate = col("_coke_ratio"), col("_coal_ratio"), col("_iron_rate")
    metal_iron = 1000 * assumed["metal_fe"]
    ore = 100 * metal_iron / assumed["iron_yield"] / col("burden_fe")
    tuyere_oxygen = (col("_blast_oxygen_rate") + col("_water_rate")) / iron_rate
    hours = hours.with_columns(
        fuel_ratio=coke + coal,
        ore_kg_t=ore,
        carbon_gasified_kg_t=compute_carbon_gasified(coke, coal, col("hot_metal_c"), assumed),
        tuyere_carbon_kg_t=CARBON * (tuyere_oxygen + coal * assumed["coal_oxygen"] / 100 / OXYGEN),
        slag_kg_t=compute_slag_mass(
            ore * assumed["burden_cao"] / 100, assumed["dust_cao"], col("slag_cao")
        ),
        vanadium_charged_kg_t=ore * col("burden_v2o5") / 100 * VANADIUM_IN_V2O5,
        vanadium_metal_kg_t=10 * col("hot_metal_v"),
    )
    carbon, minor_carbon = col("carbon_gasified_kg_t"), CARBON * col("_minor_oxygen")
    rist = compute_rist_line(
        co2_share=col("gas_utilisation") / 100,
        ore_oxygen=assumed["ore_oxygen_ratio"] * OXYGEN,
        ore_iron=IRON,
        minor_carbon=minor_carbon,
        tuyere_carbon=col("tuyere_carbon_kg_t"),
        metal_iron=metal_iron,
    )
    direct_carbon = carbon - col("tuyere_carbon_kg_t") - minor_carbon
    slag_vanadium = col("slag_kg_t") * col("slag_v") / 100
    not_in_metal = col("vanadium_charged_kg_t") - col("vanadium_metal_kg_t")
    return hours.with_columns(
        top_gas_from_nitrogen_m3_t=MOLAR_VOLUME * col("_gas_rate") / iron_rate,
        top_gas_from_carbon_m3_t=compute_gas_from_carbon(
            carbon, col("top_gas_co") + col("top_gas_co2")
        ),
        direct_reduction_carbon_kg_t=direct_carbon,
        direct_reduction=100 * direct_carbon / CARBON / (metal_iron / IRON),
        rist_x_a=rist.x_a,
        rist_y_a=rist.y_a,
        rist_y_f=rist.y_f,
        rist_y_b=rist.y_b,
        rist_slope=rist.slope,
        vanadium_slag_kg_t=pl.coalesce(slag_vanadium, not_in_metal),
        vanadium_unaccounted_kg_t=not_in_metal - slag_vanadium,
    )
