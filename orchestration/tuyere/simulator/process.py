"""The process model: every true signal of the furnace on a ten-minute grid.

Each `_simulate_*` stage reads the signals of earlier stages and the `offsets` that events add to
its drivers. `heat` is the hearth's thermal state, in standard deviations of normal operation.
"""

from collections import defaultdict

import numpy as np

from tuyere.simulator.events import DECAY_H, KINDS, RESPONSE_DELAY_H, schedule_events
from tuyere.simulator.history import (
    STEP_S,
    STEPS_PER_HOUR,
    History,
    Signals,
    apply_delay,
    apply_low_pass,
    sample_and_hold,
)
from tuyere.simulator.scenario import SECONDS_PER_DAY, Scenario
from tuyere.simulator.transients import schedule_transients

DESCENT_H = 6
"""Hours from charging a burden to its metal reaching the hearth."""
VANADIUM_DRIVERS = {"burden_v2o5": DESCENT_H, "burden_fe": DESCENT_H, "heat": 0, "basicity": 0}
"""Every signal that sets the vanadium in the hot metal, with its lag in hours."""
V_IN_V2O5 = 0.5602
FE_PER_IRON = 0.945 / 0.99
ORES = {"sinter": (0.68, 54.0, 0.3), "pellets": (0.27, 59.5, 1.2), "lump": (0.05, 62.5, 3.5)}
"""Ore -> (share of the dry mix, nominal Fe in %, nominal moisture in %)."""
CIRCUITS = {
    "hearth": (900, 9),
    "bosh": (1100, 24),
    "belly": (1000, 20),
    "lower stack": (950, 17),
    "upper stack": (650, 8),
}
"""Cooling circuit -> (water flow in m3/h, nominal heat load in GJ/h)."""
NOMINAL_BLAST_M3_MIN = 4600
NOMINAL_UTILISATION = 45.5
NOMINAL_COAL_RATIO = 142
NOMINAL_COKE_RATIO = 388
NOMINAL_BASICITY = 1.14
OXYGEN_M3_PER_KG_FUEL = 0.538
BLAST_LOSS = 0.06
"""The share of the metered blast that leaks before the tuyeres."""
SLAG_PER_IRON = 0.42
WATER_HEAT_GJ_PER_M3_K = 0.00418
STOPPAGE_COOLING = {"wind": -0.3, "heat": -2.5, "wall": -4, "hearth": -2}
"""Offsets that build up during a stoppage and decay after the restart."""


def simulate(scenario: Scenario, furnace: str = "BF1") -> History:
    """Return the ground truth of one furnace of `scenario`."""
    seconds = np.arange((scenario.days + 1) * 24 * STEPS_PER_HOUR) * float(STEP_S)
    upsets, stoppages = schedule_events(scenario, furnace)
    transients = schedule_transients(scenario, furnace, [*upsets, *stoppages])
    history = History(scenario, furnace, upsets, stoppages, transients, seconds, {})
    offsets = _compute_event_offsets(history)
    for stage in (
        _simulate_burden,
        _simulate_blast,
        _simulate_gas,
        _simulate_metal,
        _simulate_lining,
    ):
        history.signals.update(stage(history, offsets))
    return history


def _compute_event_offsets(history: History) -> Signals:
    """Return the offset that upsets and stoppages add to each driver; zero by default."""
    offsets: Signals = defaultdict(lambda: np.zeros(len(history.seconds)))
    for upset in history.upsets:
        kind = KINDS[upset.kind]
        envelope = history.build_trapezoid(upset.start, upset.end, kind.rise_h, DECAY_H)
        for driver, amplitude in kind.effects.items():
            offsets[driver] += amplitude * envelope
        for driver, amplitude in kind.response.items():
            offsets[driver] += amplitude * apply_delay(envelope, RESPONSE_DELAY_H)
    ramp_h = 1 / STEPS_PER_HOUR
    for stoppage in history.stoppages:
        offsets["stopped"] += history.build_trapezoid(stoppage.start, stoppage.end, ramp_h, ramp_h)
    cooling = apply_low_pass(offsets["stopped"], 3)
    for driver, amplitude in STOPPAGE_COOLING.items():
        offsets[driver] += amplitude * cooling
    return offsets


def _simulate_burden(history: History, offsets: Signals) -> Signals:
    ar1 = history.generate_ar1
    pile_v2o5 = history.scenario.create_rng(history.furnace, "piles").uniform(
        0.215, 0.375, len(history.seconds)
    )
    outputs = {
        "sinter_v2o5": apply_low_pass(sample_and_hold(pile_v2o5, 60), 1)
        + 0.012 * ar1("sinter v2o5", 10),
        "pellets_v2o5": 0.5 + 0.015 * ar1("pellets v2o5", 40),
        "lump_v2o5": 0.03 + 0.002 * ar1("lump v2o5", 40),
        "coke_moisture": 4 + 0.6 * ar1("coke moisture", 20),
        "fines": ar1("fines", 30),
    }
    for ore, (_, fe, moisture) in ORES.items():
        outputs[f"{ore}_fe"] = fe + 0.35 * ar1(f"{ore} fe", 36)
        outputs[f"{ore}_moisture"] = moisture * (1 + 0.12 * ar1(f"{ore} moisture", 30))
    for component in ("fe", "v2o5"):
        contributions = [
            share * outputs[f"{ore}_{component}"] for ore, (share, _, _) in ORES.items()
        ]
        outputs[f"burden_{component}"] = np.sum(contributions, axis=0)
    outputs["ore_per_iron"] = FE_PER_IRON / (outputs["burden_fe"] / 100)
    return outputs


def _simulate_blast(history: History, offsets: Signals) -> Signals:
    signals, ar1 = history.signals, history.generate_ar1
    running = 1 - offsets["stopped"]
    wind = running * (1 + 0.01 * sample_and_hold(ar1("wind", 30), 4) + offsets["wind"])
    blast = NOMINAL_BLAST_M3_MIN * wind * (1 + 0.003 * ar1("blower", 1))
    oxygen = 11000 * wind * (1 + 0.025 * sample_and_hold(ar1("oxygen", 40), 8) + offsets["oxygen"])
    utilisation = NOMINAL_UTILISATION + 0.55 * ar1("utilisation", 9) + offsets["utilisation"]
    heat_disturbance = (
        0.6 * ar1("heat", 9)
        + 0.55 * apply_delay(utilisation - offsets["utilisation"] - NOMINAL_UTILISATION, 2)
        - 0.6 * apply_delay(signals["coke_moisture"] - 4, DESCENT_H)
    )
    # Feedback control: operators adjust the coal from the heat that the latest assays indicate.
    coal_ratio = (
        NOMINAL_COAL_RATIO
        - 4 * sample_and_hold(apply_delay(heat_disturbance, 2), 2)
        + offsets["coal"]
    )
    coke_ratio = NOMINAL_COKE_RATIO + 3 * sample_and_hold(ar1("coke", 50), 8) + offsets["coke"]
    # The oxygen supply sets the fuel consumption, and the fuel ratio then sets the production.
    iron = (0.21 * 60 * blast + oxygen) / (OXYGEN_M3_PER_KG_FUEL * (coke_ratio + coal_ratio))
    stoves = 5 * np.cos(2 * np.pi * history.seconds / 7200)
    blast_temperature = 1195 + 5 * ar1("stoves", 20) + stoves + offsets["blast_temperature"]
    fuel_heat = 0.04 * apply_delay(coal_ratio - NOMINAL_COAL_RATIO, 3) + 0.03 * apply_delay(
        coke_ratio - NOMINAL_COKE_RATIO, DESCENT_H
    )
    daily_cycle = np.sin(2 * np.pi * history.seconds / SECONDS_PER_DAY)
    return {
        "running": running,
        "wind": wind,
        "blast_volume": blast,
        "oxygen_flow": oxygen,
        "blast_temperature": blast_temperature - 450 * offsets["stopped"],
        "blast_humidity": 11 + daily_cycle + ar1("humidity", 30),
        "ambient": 4 * daily_cycle + 2 * ar1("weather", 60),
        "stoves": stoves,
        "gas_utilisation": utilisation,
        "theoretical_iron": iron,
        "dry_ore": iron * signals["ore_per_iron"],
        "coke_ratio": coke_ratio,
        "coal_ratio": coal_ratio,
        "coal_injection": coal_ratio * iron / 1000,
        "heat": apply_low_pass(heat_disturbance + fuel_heat + offsets["heat"], 1),
    }


def _simulate_gas(history: History, offsets: Signals) -> Signals:
    signals, ar1 = history.signals, history.generate_ar1
    resistance = (
        1 + 0.012 * (ar1("bed", 5) + apply_delay(signals["fines"], 3)) + offsets["resistance"]
    )
    drop = 168 * signals["wind"] ** 1.3 * (resistance + 0.006 * signals["heat"])
    top_pressure = signals["wind"] * (222 + 1.2 * ar1("top pressure", 12))
    lower_share = 62 + ar1("lower share", 10) + offsets["lower_share"]
    hydrogen = 0.6 + 0.012 * signals["coal_ratio"] + 0.04 * signals["blast_humidity"]
    carbon_oxides = (100 - hydrogen) * _compute_carbon_share(signals)
    wall = ar1("wall", 14)
    top_temperature = (
        150
        + 8 * ar1("top", 3)
        - 6 * (signals["gas_utilisation"] - NOMINAL_UTILISATION - offsets["utilisation"])
    )
    return {
        "wall": apply_low_pass(wall + offsets["wall"], 0.5),
        "pressure_drop": drop,
        "top_pressure": top_pressure,
        "hot_blast_pressure": top_pressure + drop,
        "lower_pressure_drop": drop * lower_share / 100,
        "upper_pressure_drop": drop * (0.8 - 0.9 * lower_share / 100),
        "top_gas_co2": carbon_oxides * signals["gas_utilisation"] / 100,
        "top_gas_co": carbon_oxides * (1 - signals["gas_utilisation"] / 100),
        "top_gas_h2": hydrogen,
        "top_temperature": top_temperature + offsets["top"] - 60 * offsets["stopped"],
        "centre_temperature": (560 + 28 * ar1("centre", 8) + offsets["centre"])
        * (1 - 0.6 * offsets["stopped"]),
        "edge_temperature": 105 + 5 * wall + offsets["edge"],
        "stock_line": 1.5 + 0.06 * ar1("stock line", 0.3),
    }


def _compute_carbon_share(signals: Signals) -> np.ndarray:
    """Return CO and CO2 as a share of those and N2, so that carbon and nitrogen are conserved."""
    carbon_kg_t = 0.86 * signals["coke_ratio"] + 0.78 * signals["coal_ratio"] - 49
    carbon = carbon_kg_t * 22.4 / 12 * signals["theoretical_iron"]
    nitrogen = 0.79 * 60 * signals["blast_volume"] * (1 - BLAST_LOSS)
    return np.divide(carbon, carbon + nitrogen, out=np.full_like(carbon, 0.46), where=carbon > 0)


def _simulate_metal(history: History, offsets: Signals) -> Signals:
    signals, ar1 = history.signals, history.generate_ar1
    heat = signals["heat"]
    basicity = NOMINAL_BASICITY + 0.018 * ar1("basicity", 30) + offsets["basicity"]
    recovery = 76 + 3.2 * heat + 135 * (basicity - NOMINAL_BASICITY)
    charged = signals["burden_v2o5"] * V_IN_V2O5 * signals["ore_per_iron"]
    vanadium = apply_delay(charged, DESCENT_H)
    return {
        "basicity": basicity,
        "iron_made": apply_delay(signals["theoretical_iron"], DESCENT_H),
        "vanadium_recovery": recovery,
        "hot_metal_v": vanadium * recovery / 100,
        "hot_metal_si": 0.21 * np.exp(0.2 * heat),
        "hot_metal_ti": 0.19 * np.exp(0.17 * heat),
        "hot_metal_s": 0.052 * np.exp(-0.13 * heat - 2.5 * (basicity - NOMINAL_BASICITY)),
        "hot_metal_temperature": 1462 + 11 * heat,
        "iron_flow_rate": 5.4 + 0.15 * ar1("drainage", 12) + offsets["drainage"],
        "slag_cao": 26.5 * basicity,
        "slag_mgo": 9.6 + 0.22 * ar1("magnesia", 30),
        # Vanadium that is not reduced into the metal remains in the slag.
        "slag_v2o5": vanadium * (1 - recovery / 100) / V_IN_V2O5 / SLAG_PER_IRON,
    }


def _simulate_lining(history: History, offsets: Signals) -> Signals:
    signals, ar1 = history.signals, history.generate_ar1
    inlet = 38 + 0.3 * ar1("inlet", 20) + 0.05 * signals["ambient"] + offsets["inlet"]
    hearth = apply_low_pass(0.8 * ar1("hearth", 50) + 0.3 * signals["heat"] + offsets["hearth"], 3)
    outputs = {
        "inlet_water_temperature": inlet,
        "hearth": hearth,
        "bottom": apply_low_pass(0.5 * hearth + ar1("bottom", 70), 12),
    }
    for circuit, (water, nominal_load) in CIRCUITS.items():
        log_load_ratio = 0.03 * hearth if circuit == "hearth" else 0.07 * signals["wall"]
        load = nominal_load * np.exp(log_load_ratio + 0.025 * ar1(f"{circuit} load", 8))
        outputs[f"{circuit}_water"] = water * (1 + 0.004 * ar1(f"{circuit} water", 24))
        outputs[f"{circuit}_return"] = outputs[f"{circuit}_water"]
        outputs[f"{circuit}_outlet"] = inlet + load / (
            WATER_HEAT_GJ_PER_M3_K * outputs[f"{circuit}_water"]
        )
        outputs["heat_load"] = outputs.get("heat_load", 0) + load
    return outputs
