"""Rules for the furnace wall: hot spot and skull loss."""

from collections.abc import Iterator

import numpy as np

from tuyere_ml.events.blast import BlastState
from tuyere_ml.events.grid import get_row_max, get_second_highest
from tuyere_ml.events.kinds import DEFAULT_RULES, HEARTH_LINING, HOUR, STAVES, Rule
from tuyere_ml.events.segments import SUSTAIN_FRACTION, Condition
from tuyere_ml.events.signals import FurnaceSignals, Signal, TagGroup

HOT_SPOT_SIGMAS = 6
RECORD_MARGIN = 0.5
"""The excess over a lining point's record that triggers, as a fraction of the threshold."""
STAVE_CRITICAL_FACTOR = 2
SKULL_LOSS_SIGMAS = 4
SKULL_LOSS_WINDOW = 2.5 * HOUR
HEAT_LOAD_RATIO, CRITICAL_HEAT_LOAD_RATIO = 1.25, 1.5
WATER_HEAT_GJ_PER_M3_K = 0.00418


def detect_hot_spot(blast: BlastState, rule: Rule) -> Iterator[Condition]:
    """One wall point is far above its baseline, or a hearth point is above its own record."""
    signals = blast.signals
    for parameter in filter(signals.has_parameter, (*STAVES, *HEARTH_LINING)):
        points, period = signals.get_group(parameter), signals.get_period(parameter)
        rises = points.scale_excess(rule, HOT_SPOT_SIGMAS)
        # Staves swing with the skull from week to week, so only the hearth's records are used.
        if is_hearth := parameter in HEARTH_LINING:
            over_record = points.value - signals.get_records(parameter)
            rises = np.fmax(rises, over_record / (RECORD_MARGIN * rule.threshold))
        rise = get_row_max(rises)
        # Two samples at least, because a slow feed is not despiked.
        is_triggered = blast.grid.has_persisted(rise >= 1, max(rule.duration, 2 * period), period)
        if not is_hearth:
            is_triggered &= ~_are_several_staves_hot(points, DEFAULT_RULES["skull_loss"])
        is_critical = rise >= (1 if is_hearth else STAVE_CRITICAL_FACTOR)
        evidence = [points.select_tag(rises)]
        yield Condition(
            is_triggered, rise >= SUSTAIN_FRACTION, is_critical, evidence, period, parameter
        )


def detect_skull_loss(blast: BlastState, rule: Rule) -> Iterator[Condition]:
    """Several staves of one zone are hot, and the heat load is up if it is measured."""
    signals, grid = blast.signals, blast.grid
    heat_load, period = _compute_heat_load(signals), signals.get_period(*STAVES)
    is_sudden, rise, evidence = np.zeros(len(grid), bool), np.full(len(grid), np.nan), []
    for staves in map(signals.get_group, STAVES):
        rises = staves.scale_excess(rule, SKULL_LOSS_SIGMAS)
        jump = get_second_highest(staves.value - grid.roll(staves.value, SKULL_LOSS_WINDOW, "min"))
        is_sudden |= _are_several_staves_hot(staves, rule) & (jump >= rule.threshold)
        rise = np.fmax(rise, get_second_highest(rises))
        evidence.append(staves.select_tag(rises))
    has_signs = is_sudden & ~(heat_load.ratio < HEAT_LOAD_RATIO)
    yield Condition(
        is_triggered=grid.has_persisted(has_signs, rule.duration, period),
        is_sustained=rise >= SUSTAIN_FRACTION,
        is_critical=(rise >= STAVE_CRITICAL_FACTOR) | (heat_load.ratio >= CRITICAL_HEAT_LOAD_RATIO),
        evidence=[*evidence, heat_load],
        period=period,
    )


def _are_several_staves_hot(staves: TagGroup, rule: Rule) -> np.ndarray:
    return (staves.scale_excess(rule, SKULL_LOSS_SIGMAS) >= 1).sum(axis=1) >= 2


def _compute_heat_load(signals: FurnaceSignals) -> Signal:
    """Return the measured heat load, or else the sum over the circuits."""
    circuits = signals.list_circuits("outlet_water_temperature")
    if signals.has_parameter("heat_load") or not circuits:
        return signals.get_total("heat_load")
    value, usual = np.zeros((2, len(signals.grid)))
    inlet_circuits = signals.list_circuits("inlet_water_temperature")
    for circuit in circuits:
        flow = signals.get_total("water_flow", circuit)
        outlet = signals.get_signal("outlet_water_temperature", circuit)
        inlet = signals.get_signal(
            "inlet_water_temperature", circuit if circuit in inlet_circuits else None
        )
        value += WATER_HEAT_GJ_PER_M3_K * flow.value * (outlet.value - inlet.value)
        usual += WATER_HEAT_GJ_PER_M3_K * flow.usual * (outlet.usual - inlet.usual)
    return Signal("heat_load", value, usual)
