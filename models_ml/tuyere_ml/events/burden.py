"""Rules for irregular burden descent: hanging and slip."""

from collections.abc import Iterator

import numpy as np

from tuyere_ml.events.blast import BlastState
from tuyere_ml.events.grid import drop_where, fill_missing, get_row_max
from tuyere_ml.events.kinds import DEFAULT_RULES, HOUR, MINUTE, Rule
from tuyere_ml.events.segments import SUSTAIN_FRACTION, Condition

MIN_WIND_RATIO = 0.5
"""Below this fraction of the usual blast, the burden is not expected to descend normally."""
FULL_WIND_RATIO = 0.8
REDUCED_WIND_RATIO = 0.9
MIN_TOP_PRESSURE_RATIO = 0.6
"""Below this, operators are checking the furnace: venting it to bring the burden down."""
NEAR_THRESHOLD = 0.75
PRESSURE_DROP_SHARE = 0.25
"""The rise in pressure drop that a hanging needs, as a fraction of the resistance threshold."""
HANGING_CRITICAL_FACTOR = 1.5
HIGH_RESISTANCE = DEFAULT_RULES["hanging"].threshold
RECENT_WINDOW = 3 * HOUR
MIN_RECENT_DATA = 30 * MINUTE

STANDSTILL_WINDOW = 15 * MINUTE
STANDSTILL_M = 0.1
STANDSTILL_MAX_PERIOD = 2 * MINUTE
"""A slower feed cannot resolve the sawtooth that normal charging draws."""
STANDSTILL_DESCENT_RATIO = 0.2

SLIP_WINDOW = 10 * MINUTE
SLIP_RESISTANCE_FALL = 15
SLIP_CRITICAL_FACTOR = 2
JUMP_WINDOW = 3 * MINUTE
TOP_PRESSURE_JUMP = 0.04


def detect_hanging(blast: BlastState, rule: Rule) -> Iterator[Condition]:
    """The bed's resistance rises together with the pressure drop, or the burden stands still."""
    grid, period = blast.grid, blast.period
    rise = drop_where(blast.resistance.excess / rule.threshold, blast.wind_ratio < MIN_WIND_RATIO)
    drop_rise = 100 * (blast.pressure_drop.ratio - 1) / (PRESSURE_DROP_SHARE * rule.threshold)
    # A resistance that has been this high for hours is a change of burden or of calibration.
    recent_rise = grid.roll(rise, RECENT_WINDOW, "lower_quartile", "left")
    lacks_data = grid.roll(rise, RECENT_WINDOW, "count", "left") < MIN_RECENT_DATA / period
    is_new = rise - fill_missing(drop_where(recent_rise, lacks_data), 0) >= NEAR_THRESHOLD
    has_signs = (rise >= 1) & (drop_rise >= 1) & is_new
    is_standing = _is_burden_standing(blast)
    has_signs |= is_standing & (rise >= SUSTAIN_FRACTION)
    is_triggered = grid.has_persisted(has_signs, rule.duration, period)

    # Operators respond by reducing the wind, which lowers the pressure drop but not the resistance.
    is_sustained = (rise >= NEAR_THRESHOLD) & (drop_rise >= SUSTAIN_FRACTION)
    is_sustained |= (rise >= 1) & (blast.wind_ratio < REDUCED_WIND_RATIO)
    peak = grid.roll(grid.roll(rise, SLIP_WINDOW, "min"), RECENT_WINDOW, "max")
    is_sustained &= rise >= SUSTAIN_FRACTION * peak
    descent_rate = blast.signals.get_signal("descent_rate")
    evidence = [blast.resistance, blast.pressure_drop, blast.flow, descent_rate]
    is_critical = is_standing | (rise >= HANGING_CRITICAL_FACTOR)
    yield Condition(is_triggered, is_sustained, is_critical, evidence, period)


def _is_burden_standing(blast: BlastState) -> np.ndarray:
    signals, grid = blast.signals, blast.grid
    is_slow = signals.get_signal("descent_rate").ratio < STANDSTILL_DESCENT_RATIO
    is_standing = grid.has_persisted(is_slow, STANDSTILL_WINDOW, signals.get_period("descent_rate"))
    if (period := signals.get_period("stockline")) <= STANDSTILL_MAX_PERIOD:
        depth = signals.get_signal("stockline").value
        movement = grid.roll(depth, STANDSTILL_WINDOW, "max") - grid.roll(
            depth, STANDSTILL_WINDOW, "min"
        )
        has_data = grid.has_persisted(np.isfinite(depth), STANDSTILL_WINDOW, period)
        is_standing |= has_data & (movement < STANDSTILL_M)
    return is_standing & (blast.wind_ratio >= FULL_WIND_RATIO)


def detect_slip(blast: BlastState, rule: Rule) -> Iterator[Condition]:
    """The stockline drops at once, or top pressure jumps as a high resistance collapses."""
    grid, top = blast.grid, blast.top_pressure
    rods, period = (
        blast.signals.get_group("stockline"),
        blast.signals.get_period("stockline", "top_pressure"),
    )
    # Rods are raised for each charge, so a drop is measured from the deepest recent reading.
    deepest = grid.roll(rods.value, SLIP_WINDOW + period, "max", "left")
    drops = (rods.value - deepest) / rule.threshold
    has_top_jumped = grid.has_occurred(has_top_pressure_jumped(blast), JUMP_WINDOW)
    resistance_before = grid.roll(blast.resistance.value, SLIP_WINDOW, "median", "left")
    resistance = blast.resistance._replace(usual=resistance_before)
    was_high = resistance_before - blast.resistance.usual >= HIGH_RESISTANCE
    has_collapsed = was_high & (resistance.excess <= -SLIP_RESISTANCE_FALL)

    # One rod can fall into a hole or lose its weight, so it needs a second sign.
    largest_drop = get_row_max(drops)
    sign_count = (drops >= 1).sum(axis=1) + has_top_jumped + has_collapsed
    has_dropped = (largest_drop >= 1) & (sign_count >= 2)
    is_slip = has_dropped | (np.isnan(largest_drop) & has_collapsed & has_top_jumped)
    is_triggered = is_slip & ~(blast.wind_ratio < MIN_WIND_RATIO)
    is_critical = has_dropped & (has_top_jumped | (largest_drop >= SLIP_CRITICAL_FACTOR))
    top = top._replace(usual=grid.roll(top.value, SLIP_WINDOW, "median", "left"))
    yield Condition(
        is_triggered, is_triggered, is_critical, [rods.select_tag(drops), top, resistance], period
    )


def has_top_pressure_jumped(blast: BlastState) -> np.ndarray:
    """Return whether top pressure jumped, other than while operators restore it after a check."""
    top = blast.top_pressure
    before = blast.grid.roll(top.value, JUMP_WINDOW, "max", "left")
    has_jumped = top.value - before >= TOP_PRESSURE_JUMP * top.usual
    return has_jumped & (before >= MIN_TOP_PRESSURE_RATIO * top.usual)
