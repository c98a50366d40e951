"""Inject instrument faults and data-entry errors into fault-free readings."""

from dataclasses import replace

import numpy as np
import polars as pl

from tuyere.simulator.history import History
from tuyere.simulator.sensors import SENSOR_FEEDS, SENSORS, SensorDay, build_injection_table

PERMANENT_FAULTS = {"HEARTH_11_M_07": ("dead", 3), "STAVE_28_M_12": ("stuck", 5)}
"""Tag -> (fault kind, first affected day)."""
OVERRANGE_VALUE = 99999
DAILY_STUCK_PROBABILITY = 0.001
DAILY_GAP_PROBABILITY = 0.03
SAMPLES_PER_SPIKE = 14_400
AVERAGING_PERIOD_S = 600
"""From this period up, averaging hides a brief spike, so a spike is an overrange value."""
TYPO_PROBABILITY = 0.004
NON_BLANK_PROBABILITY = 0.995


def damage_sensors(readings: SensorDay) -> SensorDay:
    """Return a copy with spikes, gaps, outages, and stuck and dead sensors, listed in `planted`."""
    scenario = readings.history.scenario
    rng = scenario.create_rng(readings.history.furnace, "faults", readings.day)
    values = readings.values.copy()
    sample_count = values.shape[1]
    injections = []

    def draw_span(min_duration_s: int, max_duration_s: int) -> tuple[int, int]:
        length = max(1, int(rng.integers(min_duration_s, max_duration_s)) // scenario.period_s)
        first = int(rng.integers(0, sample_count - length))
        return first, first + length - 1

    outage = draw_span(3600, 9000) if readings.day % 9 == 6 else None
    for row, sensor in enumerate(SENSORS):
        permanent_kind, failure_day = PERMANENT_FAULTS.get(sensor.column, ("", scenario.days))
        has_failed = readings.day >= failure_day
        spans = []
        if has_failed:
            spans.append((permanent_kind, 0, sample_count - 1))
        elif rng.random() < DAILY_STUCK_PROBABILITY:
            spans.append(("stuck", *draw_span(4 * 3600, 9 * 3600)))
        elif rng.random() < DAILY_GAP_PROBABILITY:
            spans.append(("gap", *draw_span(3, 1200)))
        if outage and sensor.feed == SENSOR_FEEDS[-1]:
            spans.append(("outage", *outage))
        is_intact = np.ones(sample_count, dtype=bool)
        for kind, first, last in spans:
            stuck_value = round(sensor.offset, 1) if has_failed else values[row, first]
            values[row, first : last + 1] = stuck_value if kind == "stuck" else np.nan
            is_intact[first : last + 1] = False
            injections.append((row, kind, first, last))

        spike_count = rng.poisson(sample_count / SAMPLES_PER_SPIKE)
        spike_indices = np.unique(rng.integers(0, sample_count, spike_count))
        for index in spike_indices[is_intact[spike_indices]]:
            amplitude = sensor.noise * rng.uniform(15, 80) * rng.choice([-1, 1])
            if scenario.period_s < AVERAGING_PERIOD_S:
                values[row, index] = round(float(values[row, index]) + amplitude, sensor.decimals)
            else:
                values[row, index] = max(OVERRANGE_VALUE, 2 * sensor.max)
            injections.append((row, "spike", int(index), int(index)))
    faults = build_injection_table(readings.timestamps, injections)
    return replace(readings, values=values, planted=pl.concat([readings.planted, faults]))


def damage_records(
    history: History, tables: dict[str, pl.DataFrame]
) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
    """Add decimal-point errors and blanks to the metal assays.

    Returns the modified tables, and the errors as `tag, kind, sampled_at, truth`.
    """
    assays, errors = tables["metal"], []
    for tag in ("V", "Si", "Ti", "S"):
        rng = history.scenario.create_rng(history.furnace, "typos", tag)
        draws = pl.Series(rng.random(len(assays)))
        is_typo, is_blank = draws < TYPO_PROBABILITY, draws > NON_BLANK_PROBABILITY
        for kind, mask in (("typo", is_typo), ("blank", is_blank)):
            errors.append(
                assays.filter(mask).select(
                    tag=pl.lit(tag), kind=pl.lit(kind), sampled_at="Time", truth=tag
                )
            )
        mistyped = (pl.col(tag) * 10).round_sig_figs(4)
        assays = assays.with_columns(
            pl.when(is_typo).then(mistyped).when(~is_blank).then(pl.col(tag))
        )
    return tables | {"metal": assays}, pl.concat(errors)
