"""The rule for cooling water that leaks into the furnace."""

from collections.abc import Iterator

import numpy as np

from tuyere_ml.events.blast import BlastState
from tuyere_ml.events.burden import FULL_WIND_RATIO
from tuyere_ml.events.gas import is_analyser_unreliable
from tuyere_ml.events.grid import drop_where, fill_missing, get_row_max, get_row_median
from tuyere_ml.events.kinds import HOUR, MINUTE, Rule
from tuyere_ml.events.segments import SUSTAIN_FRACTION, Condition
from tuyere_ml.events.signals import FurnaceSignals, Signal

HYDROGEN_SIGMAS = 5
MIN_HYDROGEN_SAMPLES = 3
H2_M3_PER_T_COAL = 448
"""Hydrogen in coal with 4% H."""
H2_M3_PER_G_MOISTURE = 22.4 / 18_000
TOP_GAS_PER_BLAST = 1.45
UNREACTED_H2_SHARE = 0.6
ANALYSER_LAG = 90 * MINUTE
WATER_LOSS_PERCENT = 2
MAX_WATER_LOSS_PERCENT = 50
"""A larger imbalance is a failed flow meter."""
CONFIRMED_LEAK_DURATION = 10 * MINUTE


def detect_water_leak(blast: BlastState, rule: Rule) -> Iterator[Condition]:
    """Top-gas hydrogen exceeds what coal and moisture explain, or a circuit loses water."""
    signals, grid = blast.signals, blast.grid
    hydrogen = _compute_hydrogen_balance(blast)
    thresholds = signals.get_group("top_gas_h2").get_thresholds(rule, HYDROGEN_SIGMAS)
    rise = hydrogen.excess / get_row_median(thresholds)
    period = signals.get_period("top_gas_h2", "return_water_flow")
    has_hydrogen = grid.has_persisted(
        rise >= 1, max(rule.duration, MIN_HYDROGEN_SAMPLES * period), period
    )

    circuits = [
        _compute_water_loss(signals, circuit)
        for circuit in signals.list_circuits("return_water_flow")
    ]
    losses = np.reshape([circuit.excess for circuit in circuits], (-1, len(grid))).T
    loss = get_row_max(drop_where(losses, losses > MAX_WATER_LOSS_PERCENT)) / WATER_LOSS_PERCENT
    flow_period = signals.get_period("return_water_flow")
    has_loss = grid.has_persisted(loss >= 1, max(rule.duration, 2 * flow_period), flow_period)
    # Either sign alone has other causes: an unmeasured fuel, a recalibration, an external leak.
    has_both = grid.has_persisted(
        (loss >= 1) & (rise >= SUSTAIN_FRACTION), CONFIRMED_LEAK_DURATION, flow_period
    )
    leaking = [
        circuit.drop_where(circuit.excess < SUSTAIN_FRACTION * WATER_LOSS_PERCENT)
        for circuit in circuits
    ]
    yield Condition(
        is_triggered=has_hydrogen | has_loss | has_both,
        is_sustained=(rise >= SUSTAIN_FRACTION) | (loss >= SUSTAIN_FRACTION),
        is_critical=has_both,
        evidence=[hydrogen, *leaking],
        period=period,
    )


def _compute_hydrogen_balance(blast: BlastState) -> Signal:
    """Return top-gas H2, with its baseline raised by any extra hydrogen in coal and moisture."""
    signals, flow = blast.signals, blast.flow
    hydrogen, coal = signals.get_signal("top_gas_h2"), signals.get_signal("coal_injection")
    # Each is in m3 of H2 per m3 of blast.
    from_coal = H2_M3_PER_T_COAL / 60 * (coal.value / flow.value - coal.usual / flow.usual)
    from_moisture = H2_M3_PER_G_MOISTURE * signals.get_signal("blast_humidity").excess
    extra_input = fill_missing(from_coal, 0) + fill_missing(from_moisture, 0)
    extra_input = blast.grid.roll(extra_input, ANALYSER_LAG, "max").clip(0)
    expected = hydrogen.usual + 100 * UNREACTED_H2_SHARE * extra_input / TOP_GAS_PER_BLAST
    is_unreliable = is_analyser_unreliable(signals) | (blast.wind_ratio < FULL_WIND_RATIO)
    return hydrogen._replace(usual=expected).drop_where(
        blast.grid.has_occurred(is_unreliable, HOUR)
    )


def _compute_water_loss(signals: FurnaceSignals, circuit: str | None) -> Signal:
    """Return the percentage of the circuit's supply that does not return."""
    supply = signals.get_total("water_flow", circuit)
    returned = signals.get_total("return_water_flow", circuit)
    value, usual = 1 - returned.value / supply.value, 1 - returned.usual / supply.usual
    return Signal("water_loss", 100 * value, 100 * usual, np.full(len(value), circuit, object))
