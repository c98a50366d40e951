"""The event kinds, their default thresholds, and the parameters that each requires."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

import polars as pl

MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
BLAST_PRESSURES = ("hot_blast_pressure", "cold_blast_pressure")
STAVES = ("bosh_stave_temperature", "stack_stave_temperature")
HEARTH_LINING = (
    "lower_hearth_temperature",
    "upper_hearth_temperature",
    "bottom_temperature_1",
    "bottom_temperature_2",
)
ASSAY_PARAMETERS = ("hot_metal_temperature", "hot_metal_si", "hot_metal_s")


@dataclass(frozen=True)
class Requirement:
    """A set of parameters that is sufficient for a rule."""

    parameters: tuple[str, ...]
    max_period: timedelta = HOUR
    """Tags sampled less often than this do not count."""
    min_tag_count: int = 1


@dataclass(frozen=True)
class Rule:
    threshold: float
    """The departure from the baseline that triggers the rule. Its unit depends on the kind."""
    duration: timedelta
    """How long the departure must persist."""
    requirements: tuple[Requirement, ...]
    """The rule applies if any one of them is met."""
    enabled: bool = True
    is_adaptive: bool = True
    """Whether the threshold is raised on a furnace whose signal is normally more variable."""


def _require_any(*parameters: str, min_tag_count: int = 1) -> tuple[Requirement, ...]:
    return tuple(Requirement((name,), min_tag_count=min_tag_count) for name in parameters)


_RESISTANCE = (
    Requirement(("blast_volume", "pressure_drop")),
    *(Requirement(("blast_volume", name, "top_pressure")) for name in BLAST_PRESSURES),
)
_SLIP = (
    Requirement(("stockline",), 10 * MINUTE),
    *(
        Requirement(("blast_volume", name, "top_pressure"), 2 * MINUTE)
        for name in ("pressure_drop", *BLAST_PRESSURES)
    ),
)
_WATER = (Requirement(("top_gas_h2",)), Requirement(("water_flow", "return_water_flow")))
_FLOW_METER = tuple(Requirement(("blast_volume", name)) for name in BLAST_PRESSURES)
_BLAST = _require_any("blast_volume", *BLAST_PRESSURES)
_METAL = _require_any("hot_metal_si", "hot_metal_temperature")

DEFAULT_RULES = {
    "hanging": Rule(20, 3 * MINUTE, _RESISTANCE),
    "slip": Rule(1, MINUTE, _SLIP),
    "channelling": Rule(100, 2 * MINUTE, _require_any("top_temperature")),
    "wind_cut": Rule(15, 15 * MINUTE, _BLAST),
    "stoppage": Rule(60, 15 * MINUTE, _BLAST),
    "cold_hearth": Rule(25, 3 * HOUR, _METAL),
    "hot_hearth": Rule(25, 3 * HOUR, _METAL),
    "hot_spot": Rule(50, 10 * MINUTE, _require_any(*STAVES, *HEARTH_LINING)),
    "skull_loss": Rule(30, 5 * MINUTE, _require_any(*STAVES, min_tag_count=2)),
    "water_leak": Rule(0.7, HOUR, _WATER),
    "instrument_fault": Rule(40, 3 * MINUTE, _FLOW_METER),
}
"""docs/events.md gives the unit of each threshold."""

SENSOR_PARAMETERS = (
    *("blast_volume", *BLAST_PRESSURES, "top_pressure", "pressure_drop"),
    *("stockline", "descent_rate", "top_temperature", "edge_temperature"),
    *(
        "top_gas_h2",
        "top_gas_co",
        "top_gas_co2",
        "gas_utilisation",
        "coal_injection",
        "blast_humidity",
    ),
    *(*STAVES, *HEARTH_LINING, "heat_load"),
    *("water_flow", "return_water_flow", "inlet_water_temperature", "outlet_water_temperature"),
)
"""Every parameter that a sensor rule reads."""


def configure_rules(overrides: Mapping[str, Mapping[str, object]]) -> dict[str, Rule]:
    """Apply overrides of `enabled`, `threshold` and `duration`. A given threshold is fixed."""
    rules = dict(DEFAULT_RULES)
    for kind, override in overrides.items():
        rules[kind] = replace(rules[kind], is_adaptive="threshold" not in override, **override)  # type: ignore[arg-type]
    return rules


def find_unmet_requirement(rule: Rule, tags: pl.DataFrame) -> Requirement | None:
    """Return the fewest further parameters that would make `rule` apply, or None if it does."""
    sampled = list(zip(tags["parameter"], tags["period"], strict=True))
    unmet = []
    for requirement in rule.requirements:
        counts = Counter(name for name, period in sampled if period <= requirement.max_period)
        missing = [
            name for name in requirement.parameters if counts[name] < requirement.min_tag_count
        ]
        if not missing:
            return None
        unmet.append(replace(requirement, parameters=tuple(missing)))
    return min(unmet, key=lambda requirement: len(requirement.parameters))


def select_rule_tags(rule: Rule, tags: pl.DataFrame) -> pl.DataFrame:
    """Return the tags of the parameters that `rule` requires."""
    names = [name for requirement in rule.requirements for name in requirement.parameters]
    return tags.filter(pl.col("parameter").is_in(names))
