"""The schedule of upsets and stoppages, their effects, and the operators' response."""

from datetime import datetime
from itertools import count
from typing import NamedTuple

from tuyere.simulator.scenario import Scenario

RESPONSE_DELAY_H = 1.0
"""Delay between an upset and the operators' response."""
DECAY_H = 4
"""An upset decays linearly over its last hours."""


class UpsetKind(NamedTuple):
    rise_h: float
    effects: dict[str, float]
    """Offset added to each process driver at the peak of the upset."""
    response: dict[str, float]
    """Offset that the operators add to each driver, RESPONSE_DELAY_H later."""
    indexes: str
    """Space-separated score indexes that `effects` changes."""


KINDS = {
    "hanging": UpsetKind(
        0.25,
        {"resistance": 0.42, "lower_share": 8, "utilisation": -2, "centre": -120},
        {"wind": -0.22, "oxygen": -0.4, "coal": -35, "coke": 35},
        "permeability_index pressure_drop lower_pressure_drop_share upper_pressure_drop_share "
        "gas_utilisation centre_edge_ratio",
    ),
    "channelling": UpsetKind(
        0.25,
        {"utilisation": -6, "top": 90, "centre": -230, "edge": 60, "wall": 3, "resistance": -0.14},
        {"wind": -0.12, "oxygen": -0.25, "coke": 30},
        "gas_utilisation top_temperature centre_edge_ratio permeability_index pressure_drop "
        "heat_load bosh_stave_temperature stack_stave_temperature",
    ),
    "cold hearth": UpsetKind(
        2,
        {"heat": -4.5, "drainage": -1.3, "hearth": -3, "top": -35},
        {"wind": -0.14, "oxygen": -0.3, "coke": 50, "blast_temperature": 25},
        "hot_metal_temperature hot_metal_si_ti hot_metal_s iron_flow_rate top_temperature "
        "lower_hearth_temperature upper_hearth_temperature",
    ),
    "skull loss": UpsetKind(
        0.25,
        {"wall": 7, "inlet": 3, "heat": -1.5, "edge": 40, "basicity": -0.05},
        {"wind": -0.1, "oxygen": -0.25, "coke": 25},
        "heat_load bosh_stave_temperature stack_stave_temperature inlet_water_temperature "
        "centre_edge_ratio slag_basicity",
    ),
    "hot hearth": UpsetKind(
        2,
        {"heat": 4.5, "resistance": 0.16, "hearth": 3, "drainage": -0.9},
        {"wind": -0.08, "oxygen": -0.3, "coal": -30, "blast_temperature": -70},
        "hot_metal_temperature hot_metal_si_ti permeability_index pressure_drop iron_flow_rate "
        "lower_hearth_temperature upper_hearth_temperature",
    ),
}


class Upset(NamedTuple):
    kind: str
    start: datetime
    end: datetime
    indexes: tuple[str, ...]


class Stoppage(NamedTuple):
    start: datetime
    end: datetime
    logged: bool


class Transient(NamedTuple):
    kind: str
    """As in `ads_events`."""
    start: datetime
    end: datetime


def schedule_events(scenario: Scenario, furnace: str) -> tuple[list[Upset], list[Stoppage]]:
    """Schedule an event about every four days.

    Every third event is a stoppage, and the second stoppage is absent from the stoppage log.
    """
    rng = scenario.create_rng(furnace, "events")
    upsets: list[Upset] = []
    stoppages: list[Stoppage] = []
    start_h = int(rng.integers(28, 34))
    for event_index in count():
        if start_h >= scenario.days * 24:
            break
        start = scenario.at(start_h)
        if event_index % 3 == 1:
            duration_h = int(rng.integers(18, 54)) / 6
            is_logged = len(stoppages) != 1
            stoppages.append(Stoppage(start, scenario.at(start_h + duration_h), is_logged))
        else:
            kind = list(KINDS)[len(upsets) % len(KINDS)]
            end = scenario.at(start_h + int(rng.integers(10, 15)))
            upsets.append(Upset(kind, start, end, tuple(KINDS[kind].indexes.split())))
        # The first stoppage follows the first upset closely, so a three-day scenario has both.
        start_h += int(rng.integers(72, 132)) if event_index else 26
    return upsets, stoppages
