"""`[balance]`: the analyses and coefficients that the balances and `tuyere what-if` assume."""

from typing import Annotated, Any

from pydantic import Field

from tuyere_warehouse.config.base import Section


def _define_assumption(default: float, low: float, high: float, unit: str, description: str) -> Any:
    return Field(
        default, ge=low, le=high, description=description, json_schema_extra={"unit": unit}
    )


Percent = Annotated[float, Field(ge=0, le=100)]


class OreAnalysis(Section):
    """In % of dry mass."""

    fe: Annotated[float, Field(ge=20, le=75)]
    cao: Percent
    sio2: Percent
    v2o5: Percent | None = None
    """If not set, the ore has the V2O5 of the current burden."""


class BalanceSettings(Section):
    """An assumption that is named after a parameter applies only while no tag measures it."""

    coke_carbon: float = _define_assumption(86, 70, 95, "%", "Carbon in dry coke")
    coke_hydrogen: float = _define_assumption(0.4, 0, 2, "%", "Hydrogen in dry coke")
    coke_sio2: float = _define_assumption(6, 0, 15, "%", "SiO2 in dry coke")
    coal_carbon: float = _define_assumption(78, 55, 95, "%", "Carbon in injected coal")
    coal_hydrogen: float = _define_assumption(4, 0, 8, "%", "Hydrogen in injected coal")
    coal_oxygen: float = _define_assumption(5, 0, 20, "%", "Oxygen in injected coal")
    coal_sio2: float = _define_assumption(4.5, 0, 15, "%", "SiO2 in injected coal")
    ore_oxygen_ratio: float = _define_assumption(1.45, 1, 1.5, "mol/mol", "O/Fe of the ore")
    burden_cao: float = _define_assumption(8, 0, 20, "%", "CaO in the ore mix, with its flux")
    burden_water: float = _define_assumption(30, 0, 200, "kg/t", "Water charged with the burden")
    flux_cao: float = _define_assumption(53, 0, 100, "%", "CaO in flux")
    dust_carbon: float = _define_assumption(4, 0, 30, "kg/t", "Carbon lost in dust")
    dust_cao: float = _define_assumption(1, 0, 10, "kg/t", "CaO lost in dust")
    oxygen_purity: float = _define_assumption(99, 70, 100, "%", "O2 in the added oxygen")
    blast_loss: float = _define_assumption(0, 0, 30, "%", "Metered blast that leaks away")
    hydrogen_utilisation: float = _define_assumption(45, 20, 70, "%", "H2 that leaves as water")
    hearth_zone_temperature: float = _define_assumption(
        950, 800, 1100, "degC", "Upper boundary of the zone that heats the hearth"
    )
    hearth_zone_cooling: float = _define_assumption(
        70, 0, 100, "%", "Share of the heat load taken from that zone"
    )
    cooling_loss: float = _define_assumption(
        0.35, 0, 1.5, "GJ/t", "Heat taken by cooling, without a heat load tag"
    )

    fuel_ratio: float = _define_assumption(520, 400, 800, "kg/t", "Fuel ratio")
    gas_utilisation: float = _define_assumption(46, 30, 60, "%", "Gas utilisation")
    blast_temperature: float = _define_assumption(1150, 700, 1400, "degC", "Blast temperature")
    blast_humidity: float = _define_assumption(12, 0, 80, "g/m3", "Blast humidity")
    top_temperature: float = _define_assumption(170, 50, 500, "degC", "Top temperature")
    top_gas_h2: float = _define_assumption(2.5, 0, 15, "%", "Top gas H2")
    burden_fe: float = _define_assumption(57, 40, 70, "%", "Burden Fe")
    hot_metal_temperature: float = _define_assumption(1490, 1350, 1600, "degC", "Hot metal")
    hot_metal_c: float = _define_assumption(4.5, 3, 6, "%", "Hot metal C")
    hot_metal_si: float = _define_assumption(0.45, 0, 3, "%", "Hot metal Si")
    hot_metal_mn: float = _define_assumption(0.3, 0, 3, "%", "Hot metal Mn")
    hot_metal_p: float = _define_assumption(0.1, 0, 2, "%", "Hot metal P")
    hot_metal_ti: float = _define_assumption(0.05, 0, 1, "%", "Hot metal Ti")
    slag_cao: float = _define_assumption(38, 15, 55, "%", "Slag CaO")
    slag_basicity: float = _define_assumption(1.15, 0.6, 1.6, "1", "Slag basicity")

    coke_per_si: float = _define_assumption(4, 1, 20, "kg/t", "Coke needed for 0.1% more Si")
    coke_per_moisture: float = _define_assumption(
        6, 0, 20, "kg/t", "Coke needed for 10 g/m3 more blast humidity"
    )
    coke_per_blast_temperature: float = _define_assumption(
        9, 0, 30, "kg/t", "Coke saved by a blast 100 degC hotter"
    )
    coke_per_coal: float = _define_assumption(9, 4, 11, "kg/t", "Coke replaced by 10 kg/t of coal")
    coke_per_slag: float = _define_assumption(
        0.3, 0, 3, "kg/t", "Coke needed for 10 kg/t more slag"
    )
    vanadium_per_si: float = _define_assumption(
        3, 0, 20, "%", "Relative rise of the metal's V with 0.1% more Si"
    )
    blast_delay_h: tuple[float, float] = (0.5, 2)
    coal_delay_h: tuple[float, float] = (1.5, 3)
    burden_delay_h: tuple[float, float] = (5, 8)
    """Each delay is the first and last hour in which a change reaches the metal."""
    ores: dict[str, OreAnalysis] = Field(
        default={
            "sinter": OreAnalysis(fe=56, cao=10.5, sio2=5.5),
            "pellets": OreAnalysis(fe=63, cao=1, sio2=5),
            "lump": OreAnalysis(fe=62.5, cao=0.1, sio2=3.5),
        }
    )
