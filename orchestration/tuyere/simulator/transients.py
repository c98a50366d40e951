"""Events and cycles faster than the process model's grid, added to the sensors' readings."""

from collections import defaultdict
from datetime import timedelta
from math import ceil

import numpy as np

from tuyere.simulator.events import Stoppage, Transient, Upset
from tuyere.simulator.history import History, Signals
from tuyere.simulator.scenario import SECONDS_PER_HOUR, Scenario

RESOLUTION_S = 20
RECURRENCE_H = 6 * 24 + 5
CLEARANCE = timedelta(hours=24)
"""No transient starts this soon after an upset or a stoppage."""
STOVE_CHANGE_MIN = (20, 23, 27)
"""The start, the deepest point and the end of the hourly stove change."""
STOVE_CHANGE_OFFSETS = {"hot_blast_pressure": -28.0, "blast_volume": 250.0}
CHARGE_PERIOD_S = 420
CHARGE_HEIGHT_M = 0.5

SCHEDULE = {"hanging": (10, 35), "channelling": (14, 25), "water_leak": (18, 180)}
"""Kind -> (first hour, duration in minutes). Each hanging ends in a slip."""
SLIP_RECOVERY = timedelta(minutes=25)
EFFECTS: dict[str, dict[str, float]] = {
    "hanging": {"hot_blast_pressure": 50, "lower_pressure_drop": 45, "blast_volume": -200},
    "slip": {"stock_line": 2.5},
    "channelling": {
        "top_temperature": 320,
        "edge_temperature": 150,
        "top_pressure": 14,
        "hot_blast_pressure": -8,
        "top_gas_co": 3,
        "top_gas_co2": -3,
    },
    "water_leak": {"top_gas_h2": 1.2, "bosh_return": -45},
}
"""The offset added to each signal at the peak."""
RAMPS_S = {
    "hanging": (180, 20),
    "slip": (20, 1200),
    "channelling": (120, 300),
    "water_leak": (600, 600),
}
"""Kind -> (rise time, fall time)."""
SLIP_TOP_PRESSURE_KPA = 30


def schedule_transients(
    scenario: Scenario, furnace: str, slow_events: list[Upset | Stoppage]
) -> list[Transient]:
    """Schedule each kind on the first day, and then about every six days."""
    if not scenario.transients:
        return []
    rng = scenario.create_rng(furnace, "transients")
    transients = []
    for cycle in range(ceil(scenario.days * 24 / RECURRENCE_H)):
        for kind, (first_h, duration_min) in SCHEDULE.items():
            start = scenario.at(cycle * RECURRENCE_H + first_h + int(rng.integers(60)) / 60)
            end = start + timedelta(minutes=duration_min)
            if not any(
                event.start <= end and start <= event.end + CLEARANCE for event in slow_events
            ):
                transients.append(Transient(kind, start, end))
                if kind == "hanging":
                    transients.append(Transient("slip", end, end + SLIP_RECOVERY))
    return [transient for transient in transients if transient.start < scenario.end]


def compute_transient_offsets(history: History, sample_s: np.ndarray) -> Signals:
    """Return each affected signal's mean offset over the periods that end at `sample_s`."""
    scenario = history.scenario
    point_count = max(1, scenario.period_s // RESOLUTION_S)
    seconds = sample_s[:, None] - scenario.period_s * (np.arange(point_count) + 0.5) / point_count
    offsets: Signals = defaultdict(lambda: np.zeros(seconds.shape))
    running = history.interpolate("running", seconds)
    stove_change = np.interp(seconds % SECONDS_PER_HOUR / 60, STOVE_CHANGE_MIN, [0, 1, 0])
    for signal, amplitude in STOVE_CHANGE_OFFSETS.items():
        offsets[signal] += amplitude * stove_change * running
    offsets["stock_line"] += CHARGE_HEIGHT_M * (seconds / CHARGE_PERIOD_S % 1 - 0.5) * running

    for kind, *span in history.transients:
        start_s, end_s = ((time - scenario.start).total_seconds() for time in span)
        if end_s < seconds.min() or start_s > seconds.max():
            continue
        rise_s, fall_s = RAMPS_S[kind]
        envelope = np.interp(
            seconds, [start_s, start_s + rise_s, end_s - fall_s, end_s], [0, 1, 1, 0]
        )
        for signal, amplitude in EFFECTS[kind].items():
            offsets[signal] += amplitude * envelope
        if kind == "hanging":
            # The stockline stands still, so cancel its normal movement.
            level = history.interpolate("stock_line", np.array(start_s))
            standstill = level - history.interpolate("stock_line", seconds)
            offsets["stock_line"] = np.where(envelope > 0, standstill, offsets["stock_line"])
        if kind == "slip":
            pulse = np.interp(seconds - start_s, [0, 20, 90], [0, 1, 0])
            offsets["top_pressure"] += SLIP_TOP_PRESSURE_KPA * pulse
    return {signal: offset.mean(axis=1) for signal, offset in offsets.items()}
