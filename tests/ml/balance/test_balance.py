from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tuyere.simulator import Scenario, simulate
from tuyere.simulator.process import BLAST_LOSS
from tuyere_ml.balance import stoichiometry
from tuyere_ml.balance.daily import compute_daily_balance
from tuyere_ml.balance.hourly import INPUTS, SPECIFIC_TERMS, compute_hourly_balance
from tuyere_ml.balance.what_if import (
    Change,
    WhatIfError,
    evaluate_change,
    solve_fuel_change,
    summarize_state,
)
from tuyere_warehouse.config.balance import BalanceSettings

ASSUMED = BalanceSettings(blast_loss=100 * BLAST_LOSS).model_dump() | {
    "metal_fe": 0.945,
    "iron_yield": 0.99,
    "blast_includes_oxygen": False,
}
DAY_COUNT = 20
FIRST_DAY = date(2025, 1, 1)
FAULT_DAY = FIRST_DAY + timedelta(days=15)


@pytest.fixture(scope="module")
def hours():
    """The simulator's true signals in running hours."""
    signals = simulate(Scenario(days=DAY_COUNT + 2)).signals
    is_running = signals["running"][::6] == 1
    columns = {name: signals[name][::6][is_running] for name in INPUTS if name in signals}
    return (
        pl.DataFrame(columns)
        .head(24 * DAY_COUNT)
        .with_columns(
            fuel_ratio=pl.col("coke_ratio") + pl.col("coal_ratio"),
            day=pl.lit(FIRST_DAY) + pl.duration(days=pl.int_range(pl.len()) // 24),
        )
    )


@pytest.fixture(scope="module")
def taps(hours):
    return hours.group_by("day").agg(iron_tapped_t=pl.sum("theoretical_iron"))


@pytest.fixture(scope="module")
def state(hours):
    return summarize_state(compute_hourly_balance(hours, ASSUMED).tail(8))


def compute_days(hours, taps):
    return compute_daily_balance(compute_hourly_balance(hours, ASSUMED), taps)


def scale_after_fault(frame, column, factor):
    return frame.with_columns(
        pl.col(column) * pl.when(pl.col("day") >= FAULT_DAY).then(factor).otherwise(1)
    )


def test_formulas_reproduce_check_values():
    """The values are from Kejiang Li's "Blast Furnace Calculation Models" workbook."""
    slag = stoichiometry.compute_slag_mass(167.2415, 2.04, 39.73)
    gas = stoichiometry.compute_gas_from_carbon(385.9508, 16.4 + 26.8375 + 0.3)
    line = stoichiometry.compute_rist_line(
        16.4 / (16.4 + 26.8375), 380.8373, 916.9671, 9.3981, 302.9717, 944.9442
    )
    assert (slag, gas) == pytest.approx((415.81, 1654.76), abs=0.005)
    assert (*line, line.slope) == pytest.approx((1.3793, 1.4536, 0.0464, 1.4962, 2.1723), abs=5e-5)


def test_balances_close_on_true_signals(hours, taps):
    days = compute_days(hours, taps)
    iron_gaps = 100 * (days["iron_uncalibrated_t"] / days["iron_tapped_t"] - 1)
    assert iron_gaps.abs().median() < 1.5
    assert days["top_gas_gap"].abs().median() < 1.5
    heat_input = days["heat_oxidation_gj_t"] + days["heat_blast_gj_t"]
    assert 0 < (days["heat_unaccounted_gj_t"] / heat_input).median() < 0.08
    assert days["suspect_instrument"].is_null().all()


def test_top_gas_method_recovers_iron_and_fuel_without_charging_records(hours, taps):
    days = compute_days(hours.drop("fuel_ratio", "coke_ratio", "coal_ratio"), taps)
    assert set(days["iron_method"]) == {"top_gas"}
    assert days["iron_uncalibrated_t"].sum() == pytest.approx(taps["iron_tapped_t"].sum(), rel=0.03)
    assert days["fuel_ratio"].mean() == pytest.approx(hours["fuel_ratio"].mean(), rel=0.02)


def test_blast_volume_alone_gives_balance_from_assumptions(hours, taps):
    days = compute_days(hours.select("day", "blast_volume"), taps)
    assert set(days["iron_method"]) == {"assumed_fuel_ratio"}
    assert days["hearth_heat_gj_t"].null_count() == 0
    assert days["vanadium_charged_kg_t"].is_null().all()


def test_calibration_removes_meter_bias_and_outlasts_taps(hours, taps):
    biased = hours.with_columns(pl.col("blast_volume") * 1.25)
    days = compute_days(biased, taps.filter(pl.col("day") < FAULT_DAY))
    late_days = days.filter(pl.col("day") >= FAULT_DAY)
    assert late_days["calibration_factor"].n_unique() == 1
    assert late_days["iron_from_blast_t"].to_numpy() == pytest.approx(
        late_days["iron_from_burden_t"].to_numpy(), rel=0.03
    )


def test_later_hours_and_taps_do_not_change_earlier_days(hours, taps):
    is_early = pl.col("day") < FAULT_DAY
    expected = compute_days(hours.filter(is_early), taps.filter(is_early))
    assert_frame_equal(compute_days(hours, taps).filter(is_early), expected)


@pytest.mark.parametrize(
    ("column", "factor", "instrument"),
    [
        ("top_gas_co", 0.85, "top gas analyser"),
        ("blast_volume", 1.25, "blast flow meter"),
        ("theoretical_iron", 0.8, "burden weighers"),
        ("iron_tapped_t", 0.8, "tap weighbridge"),
    ],
)
def test_closure_names_faulty_instrument(hours, taps, column, factor, instrument):
    if column in taps:
        taps = scale_after_fault(taps, column, factor)
    else:
        hours = scale_after_fault(hours, column, factor)
    suspects = compute_days(hours, taps)["suspect_instrument"]
    assert suspects[-1] == instrument
    assert suspects[:15].is_null().all()


def test_stopped_hours_make_no_iron_and_have_no_terms(hours):
    is_stopped = pl.int_range(pl.len()).is_between(30, 35)
    stopped = hours.with_columns(
        stopped=is_stopped, blast_volume=pl.when(~is_stopped).then("blast_volume")
    )
    balance = compute_hourly_balance(stopped, ASSUMED).filter("stopped")
    assert balance["iron_uncalibrated_t"].to_list() == [0] * 6
    assert np.isnan(balance.select(SPECIFIC_TERMS).to_numpy()).all()


@pytest.mark.parametrize(
    ("change", "signs"),
    [
        # Flame temperature, production, fuel ratio, basicity, V, Si.
        (Change(coal=1), "--++++"),
        (Change(coke=5), "0-++++"),
        (Change(blast=50), "++----"),
        (Change(oxygen=500), "++----"),
        (Change(moisture=3), "-+----"),
        (Change(blast_temperature=30), "+00+++"),
        (Change(flux=10), "000+--"),
        (Change(ores={"pellets": 5}), "000-?+"),
    ],
)
def test_what_if_signs_follow_physics(state, change, signs):
    for effect, sign in zip(evaluate_change(state, change, ASSUMED), signs, strict=True):
        actual = "0+-"[int(np.sign(round(effect.new - effect.current, 9)))]
        assert sign in (actual, "?"), effect


def test_what_if_without_change_returns_current_state(state):
    outputs = {effect.quantity: effect.new for effect in evaluate_change(state, Change(), ASSUMED)}
    assert outputs.pop("production") == pytest.approx(state["iron_rate"])
    del outputs["flame_temperature"]
    assert outputs == pytest.approx({name: state[name] for name in outputs})


def test_richer_ore_raises_vanadium(state):
    assumed = ASSUMED | {"ores": {"rich": {"fe": 56, "cao": 8, "sio2": 5, "v2o5": 0.6}}}
    vanadium = evaluate_change(state, Change(ores={"rich": 10}), assumed)[4]
    assert vanadium.new / vanadium.current > 1.03
    assert (vanadium.begins_h, vanadium.complete_h) == (5, 8)


@pytest.mark.parametrize("fuel", ["coal", "coke"])
def test_solve_fuel_change_reaches_si_aim(state, fuel):
    change = solve_fuel_change(state, Change(moisture=2), fuel, 0.35, ASSUMED)
    assert getattr(change, fuel) > 0
    assert evaluate_change(state, change, ASSUMED)[-1].new == pytest.approx(0.35)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (Change(coal=-100), "coal_injection"),
        (Change(coal=-10), "would chill"),
        (Change(coal=500), "cannot balance"),
        (Change(ores={"scrap": 5}), "sinter, pellets, lump"),
    ],
)
def test_what_if_rejects_impossible_change(state, change, message):
    with pytest.raises(WhatIfError, match=message):
        evaluate_change(state, change, ASSUMED)


def test_coke_equivalents_agree_with_heat_balance(hours):
    def compute_hearth_heat(**increments):
        changed = hours.with_columns(pl.col(name) + step for name, step in increments.items())
        return compute_hourly_balance(changed, ASSUMED)["hearth_heat_gj_t"].mean()

    current = compute_hearth_heat()
    heat_per_coke = (compute_hearth_heat(coke_ratio=10, fuel_ratio=10) - current) / 10
    coke_saved = (compute_hearth_heat(blast_temperature=100) - current) / heat_per_coke
    coke_needed = (current - compute_hearth_heat(blast_humidity=10)) / heat_per_coke
    assert coke_saved == pytest.approx(ASSUMED["coke_per_blast_temperature"], rel=0.5)
    assert coke_needed == pytest.approx(ASSUMED["coke_per_moisture"], rel=0.5)


def test_iron_method_falls_back_a_week_after_fuel_ratio_ends(hours):
    ended = hours.with_columns(pl.when(pl.int_range(pl.len()) < 48).then("fuel_ratio"))
    methods = compute_hourly_balance(ended, ASSUMED)["iron_method"]
    assert methods.rle().struct.unnest().rows()[0] == (48 + 168, "fuel_ratio")
    assert methods[-1] == "top_gas"
