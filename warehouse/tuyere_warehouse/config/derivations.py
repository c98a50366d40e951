"""The parameters from which each derived parameter is computed."""

import re

from tuyere_warehouse.config.vocabulary import Catalog

_WIND = ("blast_volume", "oxygen_flow")
_FUEL_AND_MOISTURE = ("coal_injection", "blast_humidity")
_COOLING = ("water_flow", "inlet_water_temperature", "outlet_water_temperature")
DIRECT_INPUTS = {
    "oxygen_flow": ("blast_volume", "oxygen_enrichment"),
    "oxygen_enrichment": _WIND,
    "pressure_drop": ("hot_blast_pressure", "top_pressure"),
    "permeability_index": ("blast_volume", "pressure_drop"),
    "upper_pressure_drop_share": ("upper_pressure_drop", "pressure_drop"),
    "lower_pressure_drop_share": ("lower_pressure_drop", "pressure_drop"),
    "actual_wind_speed": (*_WIND, "blast_temperature", "hot_blast_pressure"),
    "blast_kinetic_energy": (*_WIND, "actual_wind_speed"),
    "bosh_gas_volume": (*_WIND, *_FUEL_AND_MOISTURE),
    "bosh_gas_index": ("bosh_gas_volume",),
    "flame_temperature": (*_WIND, "blast_temperature", *_FUEL_AND_MOISTURE),
    "gas_utilisation": ("top_gas_co", "top_gas_co2"),
    "centre_edge_ratio": ("centre_temperature", "edge_temperature"),
    "heat_load": _COOLING,
    "copper_stave_share": _COOLING,
    "burden_fe": ("ore_charged", "ore_moisture", "ore_fe"),
    "burden_v2o5": ("ore_charged", "ore_moisture", "ore_v2o5"),
    "theoretical_iron": ("ore_charged", "ore_moisture", "burden_fe"),
    "ore_coke_ratio": ("ore_charged", "coke_charged"),
    "coke_ratio": ("coke_charged", "coke_moisture", "theoretical_iron"),
    "coal_ratio": ("coal_injection", "theoretical_iron"),
    "fuel_ratio": ("coke_ratio", "coal_ratio"),
    "vanadium_recovery": ("hot_metal_v", "burden_v2o5", "burden_fe"),
    "hot_metal_si_ti": ("hot_metal_si", "hot_metal_ti"),
    "slag_basicity": ("slag_cao", "slag_sio2"),
    "slag_mgo_al2o3": ("slag_mgo", "slag_al2o3"),
    "iron_flow_rate": ("tap_weight", "tap_duration"),
}
"""The inputs of each formula in int_derived_parameters.sql. A test compares the two."""


def list_direct_inputs(name: str, catalog: Catalog) -> list[str]:
    if formula := catalog[name].formula:
        return list(dict.fromkeys(re.findall(r'"(\w+)"', formula)))
    base_name, _, suffix = name.rpartition("_")
    if suffix in ("spread", "fluctuation") and base_name in catalog:
        return [base_name]
    return list(DIRECT_INPUTS.get(name, ()))


def list_measured_inputs(name: str, catalog: Catalog, measured: set[str]) -> list[str]:
    """Return the parameters in `measured` that `name` is computed from, or `name` if it is one."""
    names = [name]
    for current in names:  # breadth first; the list grows
        if current not in measured:
            names += [item for item in list_direct_inputs(current, catalog) if item not in names]
    return [item for item in names if item in measured]
