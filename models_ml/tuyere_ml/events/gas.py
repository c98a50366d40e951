"""The rule for channelling, and the top-gas signals that corroborate it."""

from collections.abc import Iterator

import numpy as np

from tuyere_ml.events.blast import BlastState
from tuyere_ml.events.burden import (
    FULL_WIND_RATIO,
    HIGH_RESISTANCE,
    MIN_TOP_PRESSURE_RATIO,
    MIN_WIND_RATIO,
    NEAR_THRESHOLD,
    has_top_pressure_jumped,
)
from tuyere_ml.events.grid import (
    fill_missing,
    get_row_max,
    get_row_median,
    get_row_min,
    get_second_highest,
)
from tuyere_ml.events.kinds import MINUTE, Rule
from tuyere_ml.events.segments import SUSTAIN_FRACTION, Condition
from tuyere_ml.events.signals import FurnaceSignals, Signal, TagGroup

TOP_TEMPERATURE_SIGMAS = 6
UNCORROBORATED_FACTOR = 1.25
"""The multiple of the threshold at which top temperature alone triggers the rule."""
CRITICAL_FACTOR = 1.5
SURGE_WINDOW = 4 * MINUTE
SPREAD_FACTOR = 1.5
"""The rise in the spread between points that is a sign, as a multiple of the threshold."""
SPREAD_RATIO = 2.5
UTILISATION_FALL = 4
ANALYSER_TOLERANCE = 0.1
HANGING_ONSET = 5 * MINUTE
VENTING_RECOVERY = 15 * MINUTE


def detect_channelling(blast: BlastState, rule: Rule) -> Iterator[Condition]:
    """Gas bypasses the burden, and reaches the uptakes hotter and less used than usual."""
    signals, grid = blast.signals, blast.grid
    uptakes, period = signals.get_group("top_temperature"), signals.get_period("top_temperature")
    rises = uptakes.scale_excess(rule, TOP_TEMPERATURE_SIGMAS)
    # The uptakes share one gas space, so a rise in only one of them is a thermocouple fault.
    second_rise = get_second_highest(rises)
    rise = np.minimum(get_row_max(rises), second_rise / SUSTAIN_FRACTION)

    jumps = uptakes.value - grid.roll(uptakes.value, SURGE_WINDOW, "min")
    is_surge = grid.has_occurred(get_second_highest(jumps) >= rule.threshold, SURGE_WINDOW)
    has_top_jumped = grid.has_occurred(has_top_pressure_jumped(blast), SURGE_WINDOW)
    utilisation = _get_utilisation(signals)
    is_gas_unused = utilisation.excess <= -UTILISATION_FALL
    is_corroborated = (second_rise >= 1) & (is_surge | has_top_jumped | is_gas_unused)
    spreads = [_get_spread(group) for group in (uptakes, signals.get_group("edge_temperature"))]
    for spread in spreads:
        has_spread = (spread.excess >= SPREAD_FACTOR * rule.threshold) & (
            spread.ratio >= SPREAD_RATIO
        )
        is_corroborated |= has_spread & (rise >= 1)
    has_signs = is_corroborated | (second_rise >= UNCORROBORATED_FACTOR)
    has_signs |= (second_rise >= NEAR_THRESHOLD) & is_gas_unused

    # The top also heats, gradually, whenever charging pauses: in a hanging, or at reduced wind.
    is_hanging = grid.has_persisted(
        blast.resistance.excess >= HIGH_RESISTANCE, HANGING_ONSET, blast.period
    )
    is_charging_paused = grid.has_occurred(is_hanging, 2 * HANGING_ONSET) | (
        blast.wind_ratio < FULL_WIND_RATIO
    )
    is_vented = (blast.wind_ratio < MIN_WIND_RATIO) | (
        blast.top_pressure.ratio < MIN_TOP_PRESSURE_RATIO
    )
    is_explained = grid.has_occurred(is_vented, VENTING_RECOVERY) | (is_charging_paused & ~is_surge)
    is_hot = rise >= NEAR_THRESHOLD
    yield Condition(
        is_triggered=grid.has_persisted(is_hot, rule.duration, period) & has_signs & ~is_explained,
        is_sustained=(is_hot | ((rise >= SUSTAIN_FRACTION) & is_gas_unused)) & ~blast.is_stopped,
        is_critical=is_corroborated | (second_rise >= CRITICAL_FACTOR),
        evidence=[uptakes.select_tag(rises), *spreads, utilisation, blast.top_pressure],
        period=period,
    )


def is_analyser_unreliable(signals: FurnaceSignals) -> np.ndarray:
    """One analyser measures CO, CO2 and H2, and CO + CO2 is nearly constant while it works."""
    co, co2 = signals.get_signal("top_gas_co"), signals.get_signal("top_gas_co2")
    carbon_ratio = fill_missing((co.value + co2.value) / (co.usual + co2.usual), co2.ratio)
    return abs(carbon_ratio - 1) > ANALYSER_TOLERANCE


def _get_utilisation(signals: FurnaceSignals) -> Signal:
    if signals.has_parameter("gas_utilisation"):
        return signals.get_signal("gas_utilisation")
    co, co2 = signals.get_signal("top_gas_co"), signals.get_signal("top_gas_co2")
    value, usual = (
        100 * co2.value / (co.value + co2.value),
        100 * co2.usual / (co.usual + co2.usual),
    )
    return Signal("gas_utilisation", value, usual).drop_where(is_analyser_unreliable(signals))


def _get_spread(group: TagGroup) -> Signal:
    """Return the hottest tag less the coolest. Its baseline allows for their normal variation."""
    value = get_row_max(group.value) - get_row_min(group.value)
    usual = np.maximum(
        get_row_max(group.usual) - get_row_min(group.usual), get_row_median(group.sigma)
    )
    return Signal(f"{group.parameter}_spread", value, usual).drop_where(
        np.isfinite(group.value).sum(axis=1) < 2
    )
