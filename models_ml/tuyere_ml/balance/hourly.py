"""The balances of each hour, from whichever parameters a furnace has."""

import polars as pl

from tuyere_ml.balance.heat import add_heat_terms
from tuyere_ml.balance.mass import Assumptions, add_iron_from_blast, add_mass_terms

ASSUMED_INPUTS = (
    *("gas_utilisation", "blast_temperature", "blast_humidity", "top_temperature", "top_gas_h2"),
    *("burden_fe", "slag_cao", "slag_basicity", "hot_metal_temperature", "hot_metal_c"),
    *("hot_metal_si", "hot_metal_mn", "hot_metal_p", "hot_metal_ti"),
)
"""The last measurement is carried. Before the first, the assumption of the same name applies."""
FLOW_INPUTS = ("oxygen_flow", "coal_injection")
"""As `ASSUMED_INPUTS`, with an assumption of zero."""
INPUTS = (
    *ASSUMED_INPUTS,
    *FLOW_INPUTS,
    *("blast_volume", "fuel_ratio", "coke_ratio", "coal_ratio", "theoretical_iron", "heat_load"),
    *("top_gas_co", "top_gas_co2", "burden_v2o5", "hot_metal_v", "slag_v", "flame_temperature"),
)
SPECIFIC_TERMS = (
    *("fuel_ratio", "ore_kg_t", "slag_kg_t", "carbon_gasified_kg_t", "tuyere_carbon_kg_t"),
    *("direct_reduction_carbon_kg_t", "direct_reduction"),
    *("top_gas_from_nitrogen_m3_t", "top_gas_from_carbon_m3_t"),
    *("rist_x_a", "rist_y_a", "rist_y_f", "rist_y_b", "rist_slope"),
    *(f"vanadium_{term}_kg_t" for term in ("charged", "metal", "slag", "unaccounted")),
    *(f"heat_{term}_gj_t" for term in ("oxidation", "blast", "reduction", "liquids", "top_gas")),
    *("heat_cooling_gj_t", "heat_unaccounted_gj_t", "hearth_heat_gj_t"),
)
"""Terms for one tonne of metal. They are null in stopped hours."""


def compute_hourly_balance(hours: pl.DataFrame, assumed: Assumptions) -> pl.DataFrame:
    """Compute the balances of one furnace. No row depends on a later one.

    Parameters
    ----------
    hours : DataFrame
        One row for each hour in time order, with any of `INPUTS` and an optional `stopped`.
    assumed : Assumptions

    Returns
    -------
    DataFrame
        `hours` with its inputs filled, `iron_uncalibrated_t`, `iron_method`, `SPECIFIC_TERMS` and
        intermediate columns.
    """
    absent = {name: pl.lit(None, pl.Float64) for name in INPUTS if name not in hours.columns}
    if "stopped" not in hours.columns:
        absent["stopped"] = pl.lit(False)
    defaults = {name: assumed[name] for name in ASSUMED_INPUTS} | dict.fromkeys(FLOW_INPUTS, 0)
    has_blast = pl.col("blast_volume") > 0
    inputs = (
        hours.lazy()
        .with_columns(**absent)
        .with_columns(pl.col(INPUTS).cast(pl.Float64).fill_nan(None))
        .with_columns(
            pl.col(name).forward_fill().fill_null(value) for name, value in defaults.items()
        )
        .with_columns(pl.when(has_blast).then(pl.col(FLOW_INPUTS)).otherwise(0).name.keep())
    )
    balance = add_heat_terms(add_mass_terms(add_iron_from_blast(inputs, assumed), assumed), assumed)
    terms = pl.col(SPECIFIC_TERMS)
    is_valid = pl.col("_iron_rate").is_not_null() & terms.is_finite()
    return balance.with_columns(pl.when(is_valid).then(terms).name.keep()).collect()
