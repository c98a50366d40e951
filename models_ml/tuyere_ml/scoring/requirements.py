"""The measurements behind each of the paper's indexes, to tell a plant which tag would add one."""

from collections.abc import Collection

_WIND = ("blast_volume", "oxygen_flow")
_WIND_SPEED = (*_WIND, "blast_temperature", "hot_blast_pressure")
_RACEWAY = (*_WIND, "blast_humidity", "coal_injection")
_IRON = ("ore_charged", "burden_fe")

_FORMULA_INPUTS = {
    "actual_wind_speed": _WIND_SPEED,
    "blast_kinetic_energy": _WIND_SPEED,
    "permeability_index": ("blast_volume", "pressure_drop"),
    "gas_utilisation": ("top_gas_co", "top_gas_co2"),
    "bosh_gas_index": _RACEWAY,
    "flame_temperature": (*_RACEWAY, "blast_temperature"),
    "heat_load": ("water_flow", "inlet_water_temperature", "outlet_water_temperature"),
    "copper_stave_share": ("water_flow", "inlet_water_temperature", "outlet_water_temperature"),
    "iron_flow_rate": ("tap_weight", "tap_duration"),
    "hot_metal_si_ti": ("hot_metal_si",),
    "slag_basicity": ("slag_cao", "slag_sio2"),
    "slag_mgo_al2o3": ("slag_mgo", "slag_al2o3"),
    "centre_edge_ratio": ("centre_temperature", "edge_temperature"),
    "pressure_drop": ("hot_blast_pressure", "top_pressure"),
    "upper_pressure_drop_share": ("upper_pressure_drop", "pressure_drop"),
    "lower_pressure_drop_share": ("lower_pressure_drop", "pressure_drop"),
    "theoretical_iron": _IRON,
    "coke_ratio": (*_IRON, "coke_charged"),
    "coal_ratio": (*_IRON, "coal_injection"),
}
"""Any other index is a tag of its own."""
_FURNACE_SETTINGS = {
    "actual_wind_speed": ("tuyeres", "tuyere_diameter_m"),
    "blast_kinetic_energy": ("tuyeres", "tuyere_diameter_m"),
    "bosh_gas_index": ("hearth_diameter_m",),
    "copper_stave_share": ("copper_circuits",),
}


def list_missing_inputs(index: str, available: Collection[str]) -> list[str]:
    """Return the parameters and furnace settings that `index` needs and `available` lacks."""
    inputs = (*_FORMULA_INPUTS.get(index, (index,)), *_FURNACE_SETTINGS.get(index, ()))
    return [] if index in available else [name for name in inputs if name not in available]
