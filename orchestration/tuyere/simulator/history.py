"""The ground truth of one simulated furnace, and filters for signals on its time grid."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from scipy.signal import lfilter

from tuyere.simulator.events import Stoppage, Transient, Upset
from tuyere.simulator.scenario import SECONDS_PER_HOUR, Scenario

STEP_S = 600
STEPS_PER_HOUR = SECONDS_PER_HOUR // STEP_S

type Signals = dict[str, np.ndarray]


@dataclass(frozen=True)
class History:
    """The true signals and events of one furnace, without measurement error."""

    scenario: Scenario
    furnace: str
    upsets: list[Upset]
    stoppages: list[Stoppage]
    transients: list[Transient]
    """They affect the sensors' readings, and are too brief for `signals`."""
    seconds: np.ndarray
    """The time grid, as offsets from the scenario's start, to one day after its end."""
    signals: Signals
    """Keyed by parameter name where the parameter catalog has the quantity."""

    def interpolate(self, signal: str, seconds: np.ndarray) -> np.ndarray:
        return np.interp(seconds, self.seconds, self.signals[signal])

    def generate_ar1(self, stream: str, time_constant_h: float) -> np.ndarray:
        """Return AR(1) noise of unit variance. The same `stream` gives the same values."""
        decay = _compute_decay(time_constant_h)
        rng = self.scenario.create_rng(self.furnace, stream)
        innovations = rng.standard_normal(len(self.seconds))
        return lfilter([np.sqrt(1 - decay**2)], [1, -decay], innovations)

    def build_trapezoid(
        self, start: datetime, end: datetime, rise_h: float, fall_h: float
    ) -> np.ndarray:
        """Return 0 outside [start, end] and 1 inside, with a linear ramp inside each end."""
        origin = self.scenario.start.timestamp()
        start_s, end_s = start.timestamp() - origin, end.timestamp() - origin
        peak_start_s = start_s + rise_h * SECONDS_PER_HOUR
        peak_end_s = end_s - fall_h * SECONDS_PER_HOUR
        return np.interp(self.seconds, [start_s, peak_start_s, peak_end_s, end_s], [0, 1, 1, 0])


def apply_delay(signal: np.ndarray, hours: float) -> np.ndarray:
    """Delay `signal` by `hours`, padding with its first value."""
    step_count = round(hours * STEPS_PER_HOUR)
    return np.concatenate([np.full(step_count, signal[0]), signal[:-step_count]])


def apply_low_pass(signal: np.ndarray, time_constant_h: float) -> np.ndarray:
    """Apply a first-order low-pass filter that starts at the first value."""
    decay = _compute_decay(time_constant_h)
    return signal[0] + lfilter([1 - decay], [1, -decay], signal - signal[0])


def sample_and_hold(signal: np.ndarray, period_h: int) -> np.ndarray:
    """Model a set point that is revised every `period_h` hours."""
    step_count = period_h * STEPS_PER_HOUR
    return np.repeat(signal[::step_count], step_count)[: len(signal)]


def _compute_decay(time_constant_h: float) -> float:
    return np.exp(-1 / (time_constant_h * STEPS_PER_HOUR))
