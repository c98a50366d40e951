"""The default alarm limits, in each parameter's standard unit.

Furnaces differ too much for absolute limits alone, so each follows the signal's own baseline.
"""

from typing import NamedTuple

import numpy as np

from tuyere_ml.scoring.scaling import HIGH, LOW


class CriticalLimit(NamedTuple):
    """`factor * baseline + offset`, clipped to the range from `minimum` to `maximum`."""

    factor: float = 1
    offset: float = 0
    minimum: float = -np.inf
    maximum: float = np.inf

    def compute_limits(self, baselines: np.ndarray, sign: int) -> np.ndarray:
        """Where `baselines` is NaN, only the absolute bound on side `sign` applies."""
        limits = np.clip(self.factor * baselines + self.offset, self.minimum, self.maximum)
        return np.where(np.isnan(limits), self.maximum if sign == HIGH else self.minimum, limits)


_STAVE = {HIGH: CriticalLimit(offset=150, maximum=500)}
_HEARTH = {HIGH: CriticalLimit(offset=150, maximum=800)}
_BOTTOM = {HIGH: CriticalLimit(offset=150, maximum=900)}

CRITICAL_LIMITS = {
    "hot_metal_temperature": {
        LOW: CriticalLimit(offset=-70, minimum=1380),
        HIGH: CriticalLimit(offset=70, maximum=1600),
    },
    "lower_hearth_temperature": _HEARTH,
    "upper_hearth_temperature": _HEARTH,
    "bottom_temperature_1": _BOTTOM,
    "bottom_temperature_2": _BOTTOM,
    "bosh_stave_temperature": _STAVE,
    "stack_stave_temperature": _STAVE,
    "top_gas_h2": {HIGH: CriticalLimit(offset=3.5, maximum=15)},
    "pressure_drop": {HIGH: CriticalLimit(factor=1.15, maximum=260)},
    "top_temperature": {HIGH: CriticalLimit(offset=100, minimum=350, maximum=500)},
    "hot_metal_s": {HIGH: CriticalLimit(factor=2, minimum=0.06, maximum=0.15)},
}
"""By parameter and side, in the order in which simultaneous alarms rank."""

HEAT_WINDOW_HOURS = 3
"""The hearth's heat is judged on means over this window, because single taps scatter."""
HEAT_TEMPERATURE_OFFSET = 30
HEAT_SILICON_FACTORS = {LOW: 2 / 3, HIGH: 1.75}
"""A cold or hot hearth: temperature and silicon both pass these limits on the same side."""
SILICON_ONLY_FACTORS = {LOW: 0.4, HIGH: 2.5}
"""The limits of silicon in hours with no hot metal temperature."""
