"""The heat balance of the whole furnace and of its lower zone, in GJ for one tonne of metal."""

import polars as pl

from tuyere_ml.balance.mass import Assumptions, compute_fuel_hydrogen
from tuyere_ml.balance.stoichiometry import CARBON, IRON, MINOR_OXIDES, WATER

# Reaction enthalpies at 25 degC, in MJ/kmol. Carbon is coke's, which is 9 above graphite's.
CARBON_TO_CO, CO_TO_CO2, HYDROGEN_TO_WATER = 119.5, 283.0, 241.8
IRON_OXIDE_PER_OXYGEN = 276.0
DIRECT_REDUCTION = 146.0
"""FeO + C = Fe + CO."""
WATER_EVAPORATION = 44.0
# Mean heat capacities: gases in MJ/kmol/K, the others in MJ/kg/K with the heat of fusion.
BLAST_HEAT_CAPACITY, TOP_GAS_HEAT_CAPACITY = 0.0320, 0.0315
COAL_HEAT_CAPACITY, METAL_HEAT_CAPACITY, SLAG_HEAT_CAPACITY = 0.0015, 0.00085, 0.0012
COAL_DECOMPOSITION_MJ_PER_KG = 1.1
REFERENCE_TEMPERATURE = 25

col = pl.col


def add_heat_terms(hours: pl.LazyFrame, assumed: Assumptions) -> pl.LazyFrame:
    """Add the heat terms to the output of `add_mass_terms`."""
    iron_rate, coal = col("_iron_rate"), col("_coal_ratio")
    blast, water = col("_blast_gas_rate") / iron_rate, col("_water_rate") / iron_rate
    carbon = col("carbon_gasified_kg_t") / CARBON
    hydrogen = water + compute_fuel_hydrogen(col("_coke_ratio"), coal, assumed)
    top_gas = col("_nitrogen_rate") / iron_rate + carbon + hydrogen
    blast_capacity = (blast + water) * BLAST_HEAT_CAPACITY
    decomposition = water * HYDROGEN_TO_WATER + coal * COAL_DECOMPOSITION_MJ_PER_KG
    cooling = 1000 * pl.coalesce(col("heat_load") / iron_rate, assumed["cooling_loss"])
    iron_oxygen = 1000 * assumed["metal_fe"] / IRON * assumed["ore_oxygen_ratio"]
    minor_oxides = pl.sum_horizontal(
        10 * col(name) / oxide.element_molar_mass * oxide.dissociation_mj_per_kmol
        for name, oxide in MINOR_OXIDES.items()
    )
    liquid_capacity = 1000 * METAL_HEAT_CAPACITY + col("slag_kg_t") * SLAG_HEAT_CAPACITY

    inputs = {
        "heat_oxidation_gj_t": carbon * (CARBON_TO_CO + CO_TO_CO2 * col("gas_utilisation") / 100)
        + hydrogen * assumed["hydrogen_utilisation"] / 100 * HYDROGEN_TO_WATER,
        "heat_blast_gj_t": blast_capacity * (col("blast_temperature") - REFERENCE_TEMPERATURE),
    }
    outputs = {
        "heat_reduction_gj_t": iron_oxygen * IRON_OXIDE_PER_OXYGEN + minor_oxides + decomposition,
        "heat_liquids_gj_t": liquid_capacity
        * (col("hot_metal_temperature") - REFERENCE_TEMPERATURE),
        "heat_top_gas_gj_t": assumed["burden_water"] / WATER * WATER_EVAPORATION
        + top_gas * TOP_GAS_HEAT_CAPACITY * (col("top_temperature") - REFERENCE_TEMPERATURE),
        "heat_cooling_gj_t": cooling,
    }
    # What the lower zone has left to melt and superheat metal and slag, and to reduce Si.
    zone_temperature = assumed["hearth_zone_temperature"]
    hearth = (
        col("tuyere_carbon_kg_t") / CARBON * CARBON_TO_CO
        + blast_capacity * (col("blast_temperature") - zone_temperature)
        - decomposition
        - coal * COAL_HEAT_CAPACITY * (zone_temperature - REFERENCE_TEMPERATURE)
        - col("direct_reduction_carbon_kg_t") / CARBON * DIRECT_REDUCTION
        - cooling * assumed["hearth_zone_cooling"] / 100
    )
    terms = inputs | outputs
    terms["heat_unaccounted_gj_t"] = sum(inputs.values(), pl.lit(0)) - sum(outputs.values())
    terms["hearth_heat_gj_t"] = hearth
    return hours.with_columns(**{name: megajoules / 1000 for name, megajoules in terms.items()})
