"""The state of the blast, and the rules for wind cuts, stoppages and a failed flow meter."""

from collections.abc import Iterator

import numpy as np

from tuyere_ml.events.grid import drop_where, fill_missing, get_row_max, get_row_min
from tuyere_ml.events.kinds import BLAST_PRESSURES, Rule
from tuyere_ml.events.segments import SUSTAIN_FRACTION, Condition
from tuyere_ml.events.signals import FurnaceSignals, Signal

ATMOSPHERE_KPA = 101.325
FLOW_EXPONENT = 1.7
"""The exponent of gas flow in the pressure loss of a packed bed, in a furnace's flow regime."""
STEADY_PRESSURE_TOLERANCE = 0.15
"""Stove changes move the blast pressure by less than this fraction."""
FLOW_FAULT_DEPARTURE = 0.4
"""A flow this far from its baseline is impossible at steady pressure."""
DROPOUT_RATIO = 0.4
"""A pressure below this fraction of what the others imply comes from a failed transmitter."""
WIND_CUT_SUSTAIN_FRACTION = 2 / 3
WIND_CUT_CRITICAL_FACTOR = 2


class BlastState:
    """Blast flow and pressures, cross-checked so that one failed instrument triggers no rule."""

    def __init__(self, signals: FurnaceSignals, stoppage_rule: Rule) -> None:
        self.signals, self.grid = signals, signals.grid
        self.period = signals.get_period("blast_volume", *BLAST_PRESSURES)
        self.raw_flow = signals.get_signal("blast_volume")
        self.pressures = [signals.get_signal(name) for name in BLAST_PRESSURES]
        ratios = np.column_stack([signal.ratio for signal in (self.raw_flow, *self.pressures)])
        # A failed transmitter usually reads low, so the higher of the two pressures is used.
        self.pressure_ratio = get_row_max(ratios[:, 1:])
        self._is_pressure_steady = abs(self.pressure_ratio - 1) < STEADY_PRESSURE_TOLERANCE

        self.flow = self.raw_flow.drop_where(self.is_flow_implausible(FLOW_FAULT_DEPARTURE))
        self.wind_ratio = fill_missing(self.flow.ratio, self.pressure_ratio)
        top = signals.get_signal("top_pressure")
        has_top_failed = (top.ratio < DROPOUT_RATIO) & self._is_pressure_steady
        self.top_pressure = top.drop_where(has_top_failed)
        self.pressure_drop = self._estimate_pressure_drop(has_top_failed)
        self.resistance = self._compute_resistance()

        # The blast is off when most of the flow and pressure signals say so.
        off_count = (ratios < 1 - stoppage_rule.threshold / 100).sum(axis=1)
        self.is_off = 2 * off_count > np.isfinite(ratios).sum(axis=1)
        self.is_stopped = self.grid.has_persisted(self.is_off, stoppage_rule.duration, self.period)

    def is_flow_implausible(self, departure: float) -> np.ndarray:
        return self._is_pressure_steady & (abs(self.raw_flow.ratio - 1) > departure)

    def _estimate_pressure_drop(self, has_top_failed: np.ndarray) -> Signal:
        """Return the lowest plausible estimate, so that a rise needs every instrument to agree."""
        top = self.top_pressure
        # A control system often computes its own tag from the top pressure, faults included.
        estimates = [self.signals.get_signal("pressure_drop").drop_where(has_top_failed)]
        for blast in self.pressures:
            estimates.append(
                Signal("pressure_drop", blast.value - top.value, blast.usual - top.usual)
            )
        ratios = np.column_stack([estimate.ratio for estimate in estimates])
        ratio = get_row_min(
            drop_where(ratios, ratios < DROPOUT_RATIO * get_row_max(ratios)[:, None])
        )
        measured, from_hot_blast, from_cold_blast = (estimate.usual for estimate in estimates)
        usual = fill_missing(measured, fill_missing(from_hot_blast, from_cold_blast))
        return Signal("pressure_drop", ratio * usual, usual)

    def _compute_resistance(self) -> Signal:
        """Return (Pb^2 - Pt^2) / Q^1.7 in absolute pressures, as a percentage of its baseline."""
        drop, top = self.pressure_drop, self.top_pressure
        # Pb^2 - Pt^2 is twice the pressure drop times the mean absolute pressure.
        mean_pressure = top.value + drop.value / 2 + ATMOSPHERE_KPA
        usual_mean_pressure = top.usual + drop.usual / 2 + ATMOSPHERE_KPA
        density_ratio = fill_missing(mean_pressure / usual_mean_pressure, 1)
        flow_ratio = drop_where(self.flow.ratio, self.flow.ratio <= 0)
        percent = 100 * drop.ratio * density_ratio / flow_ratio**FLOW_EXPONENT
        return Signal("resistance_index", percent, np.full(len(percent), 100.0))


def detect_wind_cut(blast: BlastState, rule: Rule) -> Iterator[Condition]:
    flow_cut = 100 * (1 - blast.wind_ratio) / rule.threshold
    pressure_cut = 100 * (1 - blast.pressure_ratio) / rule.threshold
    # A real cut lowers the pressure too, by at least half as much. Flow that falls alone is a
    # hanging or a meter fault.
    cut = np.fmin(flow_cut, 2 * pressure_cut)
    yield Condition(
        is_triggered=blast.grid.has_persisted(cut >= 1, rule.duration, blast.period)
        & ~blast.is_off,
        is_sustained=(cut >= WIND_CUT_SUSTAIN_FRACTION) & ~blast.is_stopped,
        is_critical=cut >= WIND_CUT_CRITICAL_FACTOR,
        evidence=[blast.flow, *blast.pressures],
        period=blast.period,
    )


def detect_stoppage(blast: BlastState, rule: Rule) -> Iterator[Condition]:
    evidence = [blast.raw_flow, *blast.pressures]
    yield Condition(blast.is_stopped, blast.is_off, blast.is_stopped, evidence, blast.period)


def detect_blowing(blast: BlastState, rule: Rule) -> Iterator[Condition]:
    """Mark where the blast is measured and on. These segments end stoppages and reveal gaps."""
    is_on = np.isfinite(blast.wind_ratio) & ~blast.is_off
    never = np.zeros_like(is_on)
    yield Condition(never, is_on, never, [], blast.period)


def detect_flow_meter_fault(blast: BlastState, rule: Rule) -> Iterator[Condition]:
    departure = rule.threshold / 100
    is_implausible = blast.is_flow_implausible(departure)
    yield Condition(
        is_triggered=blast.grid.has_persisted(is_implausible, rule.duration, blast.period),
        is_sustained=blast.is_flow_implausible(SUSTAIN_FRACTION * departure),
        is_critical=np.zeros_like(is_implausible),
        evidence=[blast.raw_flow, *blast.pressures],
        period=blast.period,
        subject="blast_volume",
    )
