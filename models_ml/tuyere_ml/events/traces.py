"""The signals of an event's evidence over time, as its rule computes them."""

import numpy as np
import polars as pl

from tuyere_ml.events.blast import BlastState
from tuyere_ml.events.detection import DETECTORS
from tuyere_ml.events.kinds import DEFAULT_RULES
from tuyere_ml.events.signals import EventInputs, FurnaceSignals


def trace_evidence(
    inputs: EventInputs, kind: str, evidence: list[tuple[str, str | None]]
) -> list[pl.DataFrame]:
    """Return `sampled_at, value` for each (parameter, tag) in `evidence`. Rules' settings do not
    change a signal's values."""
    signals = FurnaceSignals(inputs)
    with np.errstate(divide="ignore", invalid="ignore"):
        conditions = DETECTORS[kind](
            BlastState(signals, DEFAULT_RULES["stoppage"]), DEFAULT_RULES[kind]
        )
        computed = [signal for condition in conditions for signal in condition.evidence]

    def get_values(parameter: str, tag: str | None) -> np.ndarray:
        # A rule can select another tag at each time, and the evidence names one of them.
        group = signals.get_group(parameter)
        if tag in list(group.names):
            return group.value[:, list(group.names).index(tag)]
        for signal in computed:
            if signal.parameter == parameter and (signal.tag is None or tag in list(signal.tag)):
                return signal.value
        return signals.get_signal(parameter).value

    times = pl.Series(signals.grid.times).dt.replace_time_zone("UTC")
    return [
        pl.DataFrame({"sampled_at": times, "value": get_values(*item)}).filter(
            pl.col("value").is_finite()
        )
        for item in evidence
    ]
