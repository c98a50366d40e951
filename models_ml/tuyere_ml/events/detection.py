"""Evaluate the sensor rules on one window of samples."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from tuyere_ml.events import blast, burden, gas, lining, water
from tuyere_ml.events.grid import TimeGrid
from tuyere_ml.events.kinds import HOUR, Rule, find_unmet_requirement, select_rule_tags
from tuyere_ml.events.segments import SEGMENT_SCHEMA, iter_segments
from tuyere_ml.events.signals import EventInputs, FurnaceSignals

LOOKBACK = 12 * HOUR
"""No rule depends on a sample that is older than this, except through the baseline."""
BLOWING = "blowing"
"""The kind of the auxiliary segments in which the blast is on."""

DETECTORS = {
    "hanging": burden.detect_hanging,
    "slip": burden.detect_slip,
    "channelling": gas.detect_channelling,
    "wind_cut": blast.detect_wind_cut,
    "stoppage": blast.detect_stoppage,
    BLOWING: blast.detect_blowing,
    "hot_spot": lining.detect_hot_spot,
    "skull_loss": lining.detect_skull_loss,
    "water_leak": water.detect_water_leak,
    "instrument_fault": blast.detect_flow_meter_fault,
}


def find_segments(
    inputs: EventInputs, rules: Mapping[str, Rule], after: datetime | None = None
) -> pl.DataFrame:
    """Return the segments (SEGMENT_SCHEMA) of every sensor rule that the tags support.

    Only samples later than `after` are reported, and `inputs` must start LOOKBACK before it.
    Disabled rules are evaluated too, because other kinds depend on stoppages and wind cuts.
    """
    signals = FurnaceSignals(inputs)
    if not len(signals.grid):
        return SEGMENT_SCHEMA.to_frame()
    segments: list[dict[str, Any]] = []
    # A zero flow or baseline gives NaN or infinity, and the rules' other conditions exclude it.
    with np.errstate(divide="ignore", invalid="ignore"):
        state = blast.BlastState(signals, rules["stoppage"])
        for kind, detect in DETECTORS.items():
            rule = rules["stoppage" if kind == BLOWING else kind]
            if find_unmet_requirement(rule, inputs.tags) is None:
                known_at = _get_known_times(inputs, rule, signals.grid)
                for condition in detect(state, rule):
                    segments += iter_segments(kind, condition, signals.grid, known_at, after)
    return pl.DataFrame(segments, SEGMENT_SCHEMA)


def _get_known_times(inputs: EventInputs, rule: Rule, grid: TimeGrid) -> np.ndarray:
    """Return when the samples that `rule` requires at each grid time had all arrived."""
    is_required = pl.col("tag_id").is_in(select_rule_tags(rule, inputs.tags)["tag_id"].implode())
    late_samples = inputs.samples.filter(pl.col("known_at") > pl.col("sampled_at"), is_required)
    rows = np.searchsorted(grid.times, late_samples["sampled_at"].to_numpy())
    known_at = grid.times.copy()
    np.maximum.at(known_at, rows, late_samples["known_at"].to_numpy())
    return known_at
