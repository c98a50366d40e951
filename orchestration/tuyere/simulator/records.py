"""The 94 manually recorded tags: assays, taps, charges and the hourly log."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from tuyere.simulator.history import STEPS_PER_HOUR, History, Signals
from tuyere.simulator.process import ORES
from tuyere.simulator.scenario import SECONDS_PER_DAY, SECONDS_PER_HOUR

CHARGE_WEIGHT_T = 48
MEAN_TAP_WEIGHT_T = 480
MIN_CHARGE_INTERVAL_S = 240
FIRST_TAP_NUMBER = 10_001
ORE_ASSAY_PERIODS_H = {"sinter": 4, "pellets": 8, "lump": 24}


class Column(NamedTuple):
    name: str
    source: str | float
    """A signal name, in which `{}` is replaced by the material, or a constant."""
    relative_error: float
    """Standard deviation of the sampling error, as a fraction of the value."""
    parameter: str | None = None
    unit: str = "%"
    limits: tuple[float, float] | None = None
    material: str | None = None


@dataclass(frozen=True)
class RecordFeed:
    kind: str
    delay_min: int
    columns: tuple[Column, ...]
    settings: dict[str, str] = field(default_factory=dict)
    """Additional keys of the feed's section in plant.toml."""


def _make_constant_columns(relative_error: float, **constants: float) -> list[Column]:
    return [
        Column(name.replace("_", " "), value, relative_error) for name, value in constants.items()
    ]


def _make_metal_column(element: str, relative_error: float, maximum: float) -> Column:
    parameter = f"hot_metal_{element.lower()}"
    return Column(element, parameter, relative_error, parameter, limits=(0, maximum))


_BY_TAP = {"tap_column": "Tap"}
RECORD_FEEDS = {
    "ores": RecordFeed(
        "lab",
        120,
        (
            Column("Fe", "{}_fe", 0.002, "ore_fe", limits=(30, 72)),
            Column("V2O5", "{}_v2o5", 0.012, "ore_v2o5", limits=(0, 1.5)),
            Column("Moisture", "{}_moisture", 0.04, "ore_moisture", limits=(0, 15)),
            Column("Fines", "{}_fines", 0.03),
            *_make_constant_columns(0.02, FeO=6.5, SiO2=4.9, CaO=7.8, MgO=2.4, Al2O3=2.1, TiO2=2.2),
            *_make_constant_columns(0.05, S=0.03, P=0.05),
            *_make_constant_columns(0.01, Tumbler_index=78, Reducibility=74),
        ),
        {"material_column": "Material"},
    ),
    "coke": RecordFeed(
        "lab",
        180,
        (
            Column("Coke moisture", "coke_moisture", 0.03, "coke_moisture", "%", (0, 20), "coke"),
            *_make_constant_columns(
                0.015, Coke_ash=12.4, Coke_volatiles=1.2, Coke_S=0.75, M10=6.1, CRI=23.5
            ),
            *_make_constant_columns(0.005, Coke_carbon=86.3, M40=87, CSR=66),
            Column("Coke size", 51, 0.02, unit="mm"),
        ),
    ),
    "coal": RecordFeed(
        "lab",
        240,
        (
            *_make_constant_columns(
                0.03, Coal_moisture=1.3, Coal_ash=9.8, Coal_volatiles=18, Coal_S=0.45
            ),
            *_make_constant_columns(0.01, Coal_carbon=71.5, Coal_fineness=72),
            Column("Coal heat value", 29.5, 0.01, unit="MJ/kg"),
            Column("Grindability", 66, 0.02, unit=""),
        ),
    ),
    "metal": RecordFeed(
        "lab",
        40,
        (
            _make_metal_column("V", 0.015, 0.8),
            _make_metal_column("Si", 0.06, 3),
            _make_metal_column("Ti", 0.05, 2),
            _make_metal_column("S", 0.05, 0.3),
            Column("P", 0.11, 0.03, "hot_metal_p", limits=(0, 0.5)),
            Column("Mn", 0.24, 0.03, "hot_metal_mn", limits=(0, 2)),
            Column("C", 4.35, 0.01, "hot_metal_c", limits=(2, 6)),
            Column("Cr", 0.09, 0.04),
        ),
        _BY_TAP,
    ),
    "runner": RecordFeed(
        "lab",
        0,
        (
            Column(
                "Temperature",
                "hot_metal_temperature",
                0.003,
                "hot_metal_temperature",
                "degC",
                (1250, 1620),
            ),
        ),
        _BY_TAP,
    ),
    "slag": RecordFeed(
        "lab",
        90,
        (
            Column("Slag CaO", "slag_cao", 0.005, "slag_cao", limits=(15, 55)),
            Column("Slag SiO2", 26.5, 0.005, "slag_sio2", limits=(15, 50)),
            Column("Slag MgO", "slag_mgo", 0.008, "slag_mgo", limits=(2, 20)),
            Column("Slag Al2O3", 13.6, 0.008, "slag_al2o3", limits=(5, 25)),
            Column("Slag V2O5", "slag_v2o5", 0.03),
            *_make_constant_columns(
                0.03, Slag_TiO2=11.5, Slag_FeO=0.6, Slag_S=0.8, Slag_MnO=0.4, Slag_K2O=0.5
            ),
        ),
        _BY_TAP,
    ),
    "taps": RecordFeed(
        "manual",
        10,
        (
            Column("Tap weight", "tap_weight", 0.004, "tap_weight", "t", (0, 2000)),
            Column("Tap duration", "tap_duration", 0.01, "tap_duration", "min", (0, 400)),
        ),
        _BY_TAP,
    ),
    "charges": RecordFeed(
        "manual",
        0,
        (
            *(Column(o.title(), f"{o}_t", 0.003, "ore_charged", "t", (0, 100), o) for o in ORES),
            Column("Coke", "coke_t", 0.003, "coke_charged", "t", (0, 40), "coke"),
            Column("Limestone", 0.4, 0.02, "flux_charged", "t", (0, 10), "limestone"),
        ),
    ),
    "log": RecordFeed(
        "manual",
        5,
        (
            Column("Charging rate", "charges", 0.01, unit="1/h"),
            Column("Coke load", "coke_load", 0.002, unit="t/t"),
            Column("Coal set point", "coal_injection", 0, unit="t/h"),
            Column("Blast set point", "blast_volume", 0.001, unit="m3/min"),
            Column("Stock line read", "stock_line", 0.02, unit="m"),
            Column("Dust", "dust", 0.08, unit="t/h"),
            Column("Make-up water", 1.8, 0.1, unit="m3/h"),
            Column("Taphole depth", 3.1, 0.03, unit="m"),
        ),
    ),
}


def records(history: History) -> dict[str, pl.DataFrame]:
    """Return each feed's rows, sorted by `Time` (UTC), with sampling error but no faults."""
    scenario = history.scenario
    end_s = scenario.days * SECONDS_PER_DAY
    signals = history.signals | _derive_charging_signals(history.signals)

    def sample_feed(
        feed: str, seconds: np.ndarray, material: str = "", **tap_values: np.ndarray
    ) -> pl.DataFrame:
        columns = {"Time": scenario.to_timestamps(seconds)}
        if "tap" in tap_values:
            columns["Tap"] = pl.Series(tap_values["tap"])
        for column in RECORD_FEEDS[feed].columns:
            if not isinstance(column.source, str):
                true_values = np.full(len(seconds), column.source)
            elif column.source in tap_values:
                true_values = tap_values[column.source]
            else:
                signal = signals[column.source.format(material)]
                true_values = np.interp(seconds, history.seconds, signal)
            rng = scenario.create_rng(history.furnace, feed, material, column.name)
            errors = column.relative_error * rng.standard_normal(len(seconds))
            columns[column.name] = pl.Series(true_values * (1 + errors)).round_sig_figs(4)
        frame = pl.DataFrame(columns).filter(pl.Series(seconds <= end_s))
        return frame.insert_column(1, pl.lit(material).alias("Material")) if material else frame

    def sample_periodically(
        feed: str, period_h: int, material: str = "", first_s: int = 60
    ) -> pl.DataFrame:
        seconds = np.arange(first_s, end_s + 1, period_h * SECONDS_PER_HOUR)
        return sample_feed(feed, seconds, material)

    # A tap ends when the cumulative production reaches the cumulative tap weight.
    tap_rng = scenario.create_rng(history.furnace, "taps")
    weights = tap_rng.normal(MEAN_TAP_WEIGHT_T, 25, end_s // SECONDS_PER_HOUR)
    tap_end_s = _find_completion_times(history, signals["iron_made"] * signals["running"], weights)
    weights = weights[: len(tap_end_s)]
    durations_min = weights / history.interpolate("iron_flow_rate", tap_end_s)
    tap_numbers = np.arange(len(tap_end_s)) + FIRST_TAP_NUMBER

    def sample_during_taps(feed: str, *fractions: float) -> pl.DataFrame:
        seconds = tap_end_s[:, None] - 60 * durations_min[:, None] * (1 - np.array(fractions))
        return sample_feed(feed, seconds.ravel(), tap=tap_numbers.repeat(len(fractions)))

    charges = np.full(end_s // MIN_CHARGE_INTERVAL_S, CHARGE_WEIGHT_T)
    tables = {
        "ores": pl.concat(
            sample_periodically("ores", period_h, ore)
            for ore, period_h in ORE_ASSAY_PERIODS_H.items()
        ),
        "coke": sample_periodically("coke", 8),
        "coal": sample_periodically("coal", 24),
        "metal": sample_during_taps("metal", 0.2, 0.8),
        "runner": sample_during_taps("runner", 0.25, 0.85),
        "slag": sample_during_taps("slag", 0.7),
        "taps": sample_feed(
            "taps", tap_end_s, tap=tap_numbers, tap_weight=weights, tap_duration=durations_min
        ),
        "charges": sample_feed(
            "charges", _find_completion_times(history, signals["dry_ore"], charges)
        ),
        "log": sample_periodically("log", 1, first_s=SECONDS_PER_HOUR),
    }
    return {feed: table.sort("Time", maintain_order=True) for feed, table in tables.items()}


def _derive_charging_signals(signals: Signals) -> Signals:
    dry_coke_t = CHARGE_WEIGHT_T * signals["coke_ratio"] / 1000 / signals["ore_per_iron"]
    derived = {
        "coke_t": dry_coke_t / (1 - signals["coke_moisture"] / 100),
        "coke_load": CHARGE_WEIGHT_T / dry_coke_t,
        "charges": signals["dry_ore"] / CHARGE_WEIGHT_T,
        "dust": signals["wind"] * (3.5 + 0.3 * signals["fines"]),
    }
    for ore, (share, _, _) in ORES.items():
        derived[f"{ore}_t"] = CHARGE_WEIGHT_T * share / (1 - signals[f"{ore}_moisture"] / 100)
        derived[f"{ore}_fines"] = 5 + 0.6 * signals["fines"]
    return derived


def _find_completion_times(
    history: History, hourly_rate: np.ndarray, batch_sizes: np.ndarray
) -> np.ndarray:
    """Return the offset in seconds at which the integral of `hourly_rate` completes each batch."""
    produced = np.cumsum(hourly_rate) / STEPS_PER_HOUR
    produced -= produced[0]
    required = np.cumsum(batch_sizes)
    return np.interp(required[required < produced[-1]], produced, history.seconds)
