"""The 441 sensors, and their fault-free readings for one day."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from tuyere.simulator.history import STEP_S, History
from tuyere.simulator.process import CIRCUITS
from tuyere.simulator.scenario import SECONDS_PER_DAY, SECONDS_PER_HOUR
from tuyere.simulator.transients import compute_transient_offsets
from tuyere_warehouse.config.vocabulary import PARAMETERS

STEP_CHANGES_PER_DAY = 24
DRIFT_COMPONENT_COUNT = 4


class Sensor(NamedTuple):
    """Reads `offset + gain * signal`, plus low-frequency drift, plus white noise."""

    feed: str
    label: str
    signal: str
    noise: float
    """Standard deviation of the white noise."""
    max: float
    unit: str
    parameter: str | None = None
    offset: float = 0
    gain: float = 1
    drift: float = 0
    """Standard deviation of the drift."""
    group: str | None = None
    circuit: str | None = None
    min: float = 0

    @property
    def column(self) -> str:
        return self.label.upper().replace(" ", "_")

    @property
    def decimals(self) -> int:
        """The precision needed to resolve half of `noise`."""
        return max(0, int(np.ceil(-np.log10(self.noise / 2))))


def _make_parameter_sensors(
    name: str, noise: float, maximum: float, points: int = 1, drift: float = 0
) -> list[Sensor]:
    """Return `points` sensors that measure the catalog parameter `name`."""
    parameter = PARAMETERS[name]
    suffixes = [f" {number}" for number in range(1, points + 1)] if points > 1 else [""]
    return [
        Sensor(
            "process",
            parameter.label + suffix,
            name,
            noise,
            maximum,
            parameter.unit,
            name,
            drift=drift,
        )
        for suffix in suffixes
    ]


def _iter_process_sensors() -> Iterator[Sensor]:
    yield from _make_parameter_sensors("blast_volume", 12, 7000)
    yield from _make_parameter_sensors("blast_temperature", 1, 1400)
    yield from _make_parameter_sensors("blast_humidity", 0.1, 60)
    yield from _make_parameter_sensors("oxygen_flow", 40, 30000)
    yield from _make_parameter_sensors("coal_injection", 0.2, 80)
    yield from _make_parameter_sensors("hot_blast_pressure", 0.8, 600)
    yield from _make_parameter_sensors("top_pressure", 0.6, 350, points=4)
    yield from _make_parameter_sensors("top_temperature", 1.5, 900, points=4, drift=7)
    yield from _make_parameter_sensors("top_gas_co", 0.06, 40)
    yield from _make_parameter_sensors("top_gas_co2", 0.06, 40)
    yield from _make_parameter_sensors("top_gas_h2", 0.02, 12)
    yield from _make_parameter_sensors("centre_temperature", 4, 1100)
    yield from _make_parameter_sensors("edge_temperature", 1, 700, points=4, drift=5)
    yield from _make_parameter_sensors("upper_pressure_drop", 0.3, 150)
    yield from _make_parameter_sensors("lower_pressure_drop", 0.5, 250)
    make_sensor = partial(Sensor, "process")
    parameter = "cold_blast_pressure"
    yield make_sensor(
        "Cold blast pressure", "hot_blast_pressure", 0.8, 600, "kPa", parameter, gain=1.025
    )
    yield make_sensor("Cold blast temperature", "ambient", 0.4, 400, "degC", offset=205)
    yield make_sensor("Ambient temperature", "ambient", 0.1, 60, "degC", offset=16, min=-40)
    yield make_sensor(
        "Gearbox temperature", "top_temperature", 0.2, 150, "degC", offset=30, gain=0.08
    )
    yield make_sensor("Oxygen pressure", "running", 3, 2500, "kPa", offset=1500, gain=-80, drift=15)
    yield make_sensor("Coal tank pressure", "coal_injection", 3, 1600, "kPa", offset=500, gain=12)
    yield make_sensor("Coal carrier gas", "coal_injection", 8, 4000, "m3/h", gain=48)
    yield make_sensor("Top gas flow", "blast_volume", 25, 11000, "m3/min", gain=1.48)
    yield make_sensor(
        "Sealing nitrogen", "running", 6, 2000, "m3/h", offset=300, gain=500, drift=20
    )
    yield make_sensor("Steam flow", "blast_humidity", 0.02, 10, "t/h", gain=0.1)
    for number in (1, 2):
        yield make_sensor(
            f"Stock line {number}", "stock_line", 0.03, 8, "m", "stockline", drift=0.03
        )
    for number in (1, 2, 3):
        yield make_sensor(
            f"Stove {number} dome", "stoves", 1, 1500, "degC", offset=1320, gain=number - 2, drift=8
        )
        yield make_sensor(
            f"Stove {number} waste gas", "stoves", 1, 600, "degC", offset=330, gain=-4, drift=9
        )
        yield make_sensor(f"Stove {number} gas flow", "running", 300, 150000, "m3/h", gain=70000)
    for arm, ring in product("ABCD", (1, 2, 3)):
        label, gain = f"Cross probe {arm}{ring}", 0.85 - 0.2 * ring
        yield make_sensor(label, "centre_temperature", 3, 1100, "degC", gain=gain, drift=10)
    for (level, gain), side in product({20: 0.86, 24: 0.76, 28: 0.67}.items(), "ABCD"):
        label = f"Shaft pressure {level} m {side}"
        yield make_sensor(
            label, "hot_blast_pressure", 0.8, 600, "kPa", gain=gain, group="Shaft pressures"
        )


def _iter_hearth_sensors() -> Iterator[Sensor]:
    parameter_by_level = {8: "lower_hearth_temperature", 10: "upper_hearth_temperature"}
    for level, point in product(range(7, 13), range(1, 17)):
        # The wall is hottest beside the two tapholes.
        nominal = 330 - 24 * abs(level - 9) + 30 * np.cos(np.pi * point / 4)
        label, parameter = f"Hearth {level:02} m {point:02}", parameter_by_level.get(level)
        yield Sensor(
            "hearth", label, "hearth", 0.3, 1200, "degC", parameter, nominal, 6, 4, "Hearth wall"
        )
    for layer, point in product(range(1, 6), range(1, 13)):
        nominal = 110 + 75 * layer - 4 * point
        label = f"Bottom layer {layer} {point:02}"
        parameter = f"bottom_temperature_{layer}" if layer <= 2 else None
        yield Sensor(
            "hearth", label, "bottom", 0.2, 1200, "degC", parameter, nominal, 1 + layer, 2, "Bottom"
        )


def _iter_cooling_sensors() -> Iterator[Sensor]:
    make_sensor = partial(Sensor, "cooling")
    parameter_by_level = {19: "bosh_stave_temperature", 26: "stack_stave_temperature"}
    for level, point in product((15, 17, 19, 21, 23, 26, 28, 30, 32), range(1, 17)):
        # Staves are copper below 25 m and cast iron above.
        nominal, sensitivity = (62, 2.5) if level < 25 else (190 - 2.5 * level, 7)
        gain = sensitivity * (1 + 0.5 * np.sin(np.pi * point / 8))
        label, parameter = f"Stave {level} m {point:02}", parameter_by_level.get(level)
        yield make_sensor(
            label, "wall", 0.25, 600, "degC", parameter, nominal, gain, sensitivity / 2, "Staves"
        )
    inlet, outlet = "inlet_water_temperature", "outlet_water_temperature"
    yield make_sensor("Inlet water", inlet, 0.02, 100, "degC", inlet)
    for name in CIRCUITS:
        yield make_sensor(
            f"Outlet water {name}", f"{name}_outlet", 0.02, 100, "degC", outlet, circuit=name
        )
        yield make_sensor(
            f"Water {name}", f"{name}_water", 3, 2500, "m3/h", "water_flow", circuit=name
        )
    flow_signals = [f"{name}_water" for name in CIRCUITS]
    for name in CIRCUITS:
        label, parameter = f"Return water {name}", "return_water_flow"
        yield make_sensor(label, f"{name}_return", 0.5, 2500, "m3/h", parameter, circuit=name)
    for number in range(34):
        label = f"Branch flow {number + 1:02}"
        yield make_sensor(
            label, flow_signals[number % 5], 0.5, 400, "m3/h", None, 0, 0.125, 0.6, "Water flows"
        )
    for number in range(22):
        label = f"Water pressure {number + 1:02}"
        yield make_sensor(
            label, flow_signals[number % 5], 1.5, 1600, "kPa", None, 350, 0.3, 3, "Water pressures"
        )


SENSORS = (*_iter_process_sensors(), *_iter_hearth_sensors(), *_iter_cooling_sensors())
SENSOR_FEEDS = ("process", "hearth", "cooling")


@dataclass(frozen=True)
class SensorDay:
    """The readings of the 24 hours that begin `day` days after the scenario's start."""

    history: History
    day: int
    timestamps: pl.Series
    values: np.ndarray
    """Shape (len(SENSORS), len(timestamps)). NaN is a missing reading."""
    planted: pl.DataFrame
    """The injected step changes and faults: `feed, tag, kind, start, end`, both ends inclusive."""


def build_injection_table(
    timestamps: pl.Series, injections: list[tuple[int, str, int, int]]
) -> pl.DataFrame:
    """Convert (sensor index, kind, first sample, last sample) tuples to `SensorDay.planted`."""
    rows = [(SENSORS[index].feed, SENSORS[index].column, *span) for index, *span in injections]
    schema = {"feed": str, "tag": str, "kind": str, "start": int, "end": int}
    table = pl.DataFrame(rows, schema=schema, orient="row")
    return table.with_columns(
        start=timestamps.gather(table["start"]), end=timestamps.gather(table["end"])
    )


def sensor_day(history: History, day: int) -> SensorDay:
    """Return fault-free readings, with noise and with step changes that cleaning must preserve."""
    scenario = history.scenario
    period_s = scenario.period_s
    sample_s = day * SECONDS_PER_DAY + np.arange(period_s, SECONDS_PER_DAY + 1, period_s)
    # A sample is the mean over the period that it ends, which may span several grid steps.
    point_count = max(1, period_s // STEP_S)
    point_s = sample_s[:, None] - period_s * (np.arange(point_count) + 0.5) / point_count
    signals = {
        name: history.interpolate(name, point_s).mean(axis=1)
        for name in {sensor.signal for sensor in SENSORS}
    }
    if scenario.transients:
        for name, offset in compute_transient_offsets(history, sample_s).items():
            signals[name] += offset
    grid_s = day * SECONDS_PER_DAY + np.arange(0, SECONDS_PER_DAY + 1, STEP_S)
    drifts = _generate_drifts(history, grid_s)

    rng = scenario.create_rng(history.furnace, "noise", day)
    step_change_rows = set(rng.choice(len(SENSORS), STEP_CHANGES_PER_DAY, replace=False))
    values = np.empty((len(SENSORS), len(sample_s)), dtype=np.float32)
    injections = []
    for row, sensor in enumerate(SENSORS):
        reading = sensor.offset + sensor.gain * signals[sensor.signal]
        reading += sensor.drift * np.interp(sample_s, grid_s, drifts[row])
        reading += sensor.noise * rng.standard_normal(len(sample_s), dtype=np.float32)
        if row in step_change_rows:
            first = int(rng.integers(1, len(sample_s) * 7 // 8))
            last = first + int(rng.integers(600, 3600)) // period_s
            reading[first : last + 1] += sensor.noise * rng.uniform(8, 25) * rng.choice([-1, 1])
            injections.append((row, "step", first, last))
        values[row] = reading.clip(sensor.min, sensor.max).round(sensor.decimals)
    timestamps = scenario.to_timestamps(sample_s)
    return SensorDay(
        history, day, timestamps, values, build_injection_table(timestamps, injections)
    )


def _generate_drifts(history: History, seconds: np.ndarray) -> np.ndarray:
    """Return unit-variance drift per sensor: a sum of sinusoids with periods of 9 to 360 hours."""
    rng = history.scenario.create_rng(history.furnace, "wander")
    exponents, phases = rng.random((2, len(SENSORS), DRIFT_COMPONENT_COUNT, 1))
    periods_s = SECONDS_PER_HOUR * 9 * 40**exponents
    return np.sin(2 * np.pi * (seconds / periods_s + phases)).sum(axis=1) / np.sqrt(2)
