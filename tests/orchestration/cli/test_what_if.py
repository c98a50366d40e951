import pytest

from tuyere.steps.balance import get_assumptions
from tuyere_ml.balance.what_if import compute_flame_temperature
from tuyere_warehouse.storage.published import connect_warehouse


def test_run_publishes_calibrated_balance(demo):
    with connect_warehouse(demo.paths) as db:
        days = db.sql("from ads_balance_daily where calibration_factor is not null").pl()
        assumptions = dict(db.sql("select setting, in_use from ads_balance_assumptions").fetchall())
    assert (days["iron_from_blast_t"] / days["iron_tapped_t"] - 1).abs().median() < 0.05
    assert (assumptions["coke_carbon"], assumptions["hot_metal_si"]) == (True, False)


def test_flame_temperature_equals_warehouse_formula(demo):
    with connect_warehouse(demo.paths) as db:
        hours = db.sql("from pds_parameter_hourly where flame_temperature is not null limit 1").pl()
    hour = hours.row(0, named=True)
    actual = compute_flame_temperature(hour, get_assumptions(demo, "BF1"))
    assert actual == pytest.approx(hour["flame_temperature"])


def test_what_if_solves_for_coke_and_states_its_limits(demo, tuyere):
    arguments = "--solve", "coke", "--si-aim", 0.6, "--plant", demo.paths.root
    status, output, _ = tuyere("what-if", *arguments)
    assert status == 0
    assert "Change the coke by +" in output
    assert next(line for line in output.splitlines() if "hot_metal_si" in line).split()[2] == "0.6"
    assert "in 5 to 8 h" in output
    assert "No plant has yet confirmed it" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "Give a change"), (["--coal", -500], "cannot fall"), (["--ore", "lump"], "NAME=POINTS")],
)
def test_what_if_rejects_invalid_change(demo, tuyere, arguments, message):
    status, _, errors = tuyere("what-if", *arguments, "--plant", demo.paths.root)
    assert status == 2
    assert message in errors
