"""The index system (Figure 4), and its configuration."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any


class RuleError(ValueError):
    """The rules are invalid, or the reference hours cannot support a score."""


@dataclass(frozen=True)
class IndexRule:
    """The configuration of one index. A field that is None is estimated from the data."""

    direction: str = "band"
    group: str = "added"
    ahp: float = 1 / 33
    target: float | tuple[float, float] | None = None
    limits: float | tuple[float, float] | None = None
    weight: float | None = None
    use: bool = True
    substitutes: str | None = None
    """An index that takes precedence: this one is used only if that one cannot be."""


CATEGORIES = {
    "blast": "operating",
    "cooling": "operating",
    "tapping": "operating",
    "top": "state",
    "body": "state",
    "hearth": "state",
    "added": "state",
    "economy": "economic",
}

# The weights are Table 4's AHP column.
PAPER_INDEXES = {
    "blast_volume": IndexRule("higher", "blast", 0.0503),
    "blast_temperature": IndexRule("higher", "blast", 0.0191),
    "oxygen_flow": IndexRule("higher", "blast", 0.0260),
    "actual_wind_speed": IndexRule("band", "blast", 0.0206),
    "permeability_index": IndexRule("band", "blast", 0.0303),
    "gas_utilisation": IndexRule("higher", "blast", 0.0281),
    "blast_kinetic_energy": IndexRule("band", "blast", 0.0327),
    "bosh_gas_index": IndexRule("band", "blast", 0.0412),
    "flame_temperature": IndexRule("band", "blast", 0.0365),
    "heat_load": IndexRule("band", "cooling", 0.0251),
    "copper_stave_share": IndexRule("band", "cooling", 0.0105),
    "inlet_water_temperature": IndexRule("band", "cooling", 0.0398),
    "iron_flow_rate": IndexRule("band", "tapping", 0.0434),
    "hot_metal_temperature": IndexRule("band", "tapping", 0.0203),
    "hot_metal_si_ti": IndexRule("band", "tapping", 0.0203),
    "hot_metal_s": IndexRule("lower", "tapping", 0.0255),
    "slag_basicity": IndexRule("band", "tapping", 0.0322),
    "slag_mgo_al2o3": IndexRule("band", "tapping", 0.0379),
    "top_temperature": IndexRule("band", "top", 0.0102),
    "top_pressure": IndexRule("higher", "top", 0.0117),
    "centre_edge_ratio": IndexRule("band", "top", 0.0267),
    "pressure_drop": IndexRule("band", "body", 0.0409),
    "upper_pressure_drop_share": IndexRule("band", "body", 0.0205),
    "lower_pressure_drop_share": IndexRule("band", "body", 0.0310),
    "bosh_stave_temperature": IndexRule("band", "body", 0.0270),
    "stack_stave_temperature": IndexRule("band", "body", 0.0409),
    "lower_hearth_temperature": IndexRule("band", "hearth", 0.0303),
    "upper_hearth_temperature": IndexRule("band", "hearth", 0.0151),
    "bottom_temperature_1": IndexRule("band", "hearth", 0.0214),
    "bottom_temperature_2": IndexRule("band", "hearth", 0.0214),
    "theoretical_iron": IndexRule("higher", "economy", 0.0882),
    "coke_ratio": IndexRule("lower", "economy", 0.0485),
    "coal_ratio": IndexRule("higher", "economy", 0.0267),
}

SET_POINTS = {
    "blast_temperature",
    "oxygen_flow",
    "top_pressure",
    "coke_ratio",
    "coal_ratio",
    "actual_wind_speed",
    "blast_kinetic_energy",
    "bosh_gas_index",
    "flame_temperature",
}
"""Indexes that the operators set, or that follow from their settings by a formula.

The blast volume is not one of them: it shows how much wind the furnace accepts.
"""

# Low resistance is no fault by itself: the blast indexes already account for a wind cut.
_DEFAULT_DIRECTIONS = {"pressure_drop": "lower", "permeability_index": "higher"}
_SUBSTITUTES = {
    "hot_metal_si": replace(PAPER_INDEXES["hot_metal_si_ti"], substitutes="hot_metal_si_ti"),
    "edge_temperature_spread": replace(
        PAPER_INDEXES["centre_edge_ratio"], direction="lower", substitutes="centre_edge_ratio"
    ),
}


def build_index_rules(
    overrides: Mapping[str, Mapping[str, Any]], method: str = "default"
) -> dict[str, IndexRule]:
    """Return the indexes of `method`, with the changes and additions in `overrides`."""
    rules = dict(PAPER_INDEXES)
    if method == "default":
        for name, direction in _DEFAULT_DIRECTIONS.items():
            # A configured target or limit refers to the paper's band.
            if not overrides.get(name, {}).keys() & {"target", "limits"}:
                rules[name] = replace(rules[name], direction=direction)
        for name, rule in _SUBSTITUTES.items():
            if name not in overrides and overrides.get(rule.substitutes or "", {}).get("use", True):
                rules[name] = rule
    for name in sorted(overrides):
        is_lower_better = name.endswith(("_fluctuation", "_spread")) or name == "fuel_ratio"
        default_rule = rules.get(name, IndexRule("lower" if is_lower_better else "band"))
        rules[name] = replace(default_rule, **overrides[name])
        _validate_rule(name, rules[name])
    if sum(rule.weight or 0 for rule in rules.values() if rule.use) > 1 + 1e-9:
        raise RuleError("indexes: the weights add up to more than 1. Each is a share of the whole.")
    return rules


def _validate_rule(name: str, rule: IndexRule) -> None:
    if rule.direction not in ("higher", "lower", "band"):
        raise RuleError(f"indexes.{name}: direction must be higher, lower or band.")
    if rule.group not in CATEGORIES:
        raise RuleError(f"indexes.{name}: group must be one of {', '.join(CATEGORIES)}.")
    if rule.weight is not None and not 0 < rule.weight < 1:
        raise RuleError(f"indexes.{name}: weight is a share of the whole, between 0 and 1.")
    if rule.direction == "band" and isinstance(rule.limits, int | float):
        raise RuleError(f"indexes.{name}: a band index has two limits. Write [low, high].")
