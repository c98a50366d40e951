"""Conservation formulas. Each accepts floats or polars expressions.

Masses are in kg and volumes in Nm3, for one tonne of metal or for one hour.
"""

from typing import Any, NamedTuple

type Quantity = Any
"""A float or a `polars.Expr`."""

MOLAR_VOLUME = 22.4
CARBON, OXYGEN, IRON, HYDROGEN_GAS, WATER = 12, 16, 56, 2, 18
"""Molar masses in kg/kmol, rounded as ironmaking handbooks do."""
OXYGEN_IN_AIR = 0.21
VANADIUM_IN_V2O5 = 0.5602
SILICA_PER_SILICON = 60 / 28


class Oxide(NamedTuple):
    element_molar_mass: float
    oxygen_atoms: float
    """For each atom of the element."""
    dissociation_mj_per_kmol: float
    """For each kmol of the element."""


MINOR_OXIDES = {
    "hot_metal_si": Oxide(28, 2, 911),
    "hot_metal_mn": Oxide(55, 1, 385),
    "hot_metal_p": Oxide(31, 2.5, 1110),
    "hot_metal_ti": Oxide(48, 2, 944),
    "hot_metal_v": Oxide(51, 2.5, 775),
}


class RistLine(NamedTuple):
    """The operating line, without hydrogen. Each y is in mol O per mol Fe."""

    x_a: Quantity
    """O/C of the top gas."""
    y_a: Quantity
    """Oxygen bound to iron in the ore."""
    y_f: Quantity
    """Oxygen from the minor elements."""
    y_b: Quantity
    """Oxygen from the blast."""

    @property
    def slope(self) -> Quantity:
        """Carbon gasified, in mol per mol Fe."""
        return (self.y_a + self.y_f + self.y_b) / self.x_a


def compute_slag_mass(cao_charged: Quantity, cao_in_dust: Quantity, slag_cao: Quantity) -> Quantity:
    """Return the slag in kg from the CaO balance. `slag_cao` is in %."""
    return (cao_charged - cao_in_dust) * 100 / slag_cao


def compute_gas_from_carbon(carbon_gasified: Quantity, carbon_gases: Quantity) -> Quantity:
    """Return the dry top gas in Nm3. `carbon_gases` is CO + CO2 + CH4, in %."""
    return carbon_gasified / CARBON * MOLAR_VOLUME * 100 / carbon_gases


def compute_gas_from_nitrogen(nitrogen_volume: Quantity, analysed_gases: Quantity) -> Quantity:
    """Return the dry top gas in Nm3. `analysed_gases` is CO + CO2 + H2 in %; the rest is N2."""
    return nitrogen_volume * 100 / (100 - analysed_gases)


def compute_rist_line(
    co2_share: Quantity,
    ore_oxygen: Quantity,
    ore_iron: Quantity,
    minor_carbon: Quantity,
    tuyere_carbon: Quantity,
    metal_iron: Quantity,
) -> RistLine:
    """Return the Rist line. `co2_share` is CO2 / (CO + CO2); the other arguments are in kg."""
    metal_kmol = metal_iron / IRON
    return RistLine(
        x_a=1 + co2_share,
        y_a=ore_oxygen / OXYGEN / (ore_iron / IRON),
        y_f=minor_carbon / CARBON / metal_kmol,
        y_b=tuyere_carbon / CARBON / metal_kmol,
    )
