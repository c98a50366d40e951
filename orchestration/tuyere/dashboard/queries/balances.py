"""The Balances and What-if views."""

from dataclasses import asdict

import polars as pl

from tuyere.dashboard.queries import common
from tuyere.dashboard.query_params import QueryParams
from tuyere.dashboard.reader import Row, WarehouseReader
from tuyere.dashboard.translation import gettext as _
from tuyere.steps.balance import get_assumptions
from tuyere.steps.what_if import DISCLAIMER, STATE_HOURS, run_what_if
from tuyere_ml.balance.what_if import Change
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import UsageError

CHANGE_UNITS = {
    "coal": "t/h",
    "coke": "kg/t",
    "blast": "m3/min",
    "oxygen": "m3/h",
    "moisture": "g/m3",
    "blast_temperature": "degC",
    "flux": "kg/t",
}
"""The increments of the what-if form, which are fields of `Change` and of `QueryParams`."""
_DEFAULT_DAYS = 30
_MIN_COMPLETE_HOURS = 23


def query_balances(reader: WarehouseReader, params: QueryParams) -> Row:
    """Return the period's days, and in `day` the one asked for or the last with a balance."""
    furnace = params.resolve_furnace(reader)
    start, end = params.resolve_period(reader, furnace, _DEFAULT_DAYS)
    days = reader.fetch_frame(
        f"""select * exclude (furnace), day::timestamptz + interval 12 hours as sampled_at,
            hours >= {_MIN_COMPLETE_HOURS} as is_complete
        from ads_balance_daily where furnace = $1 and day in {common.PERIOD_DAYS} order by day""",
        *(furnace, start, end),
    )
    candidates = days.filter(
        pl.col("day") == params.day if params.day else pl.col("hearth_heat_gj_t").is_not_null()
    )
    return {
        "furnace": furnace,
        "from": start,
        "to": end,
        "days": days,
        "day": next(candidates.sort("is_complete", "day").tail(1).iter_rows(named=True), None),
        "assumptions": reader.fetch_all(
            "select * exclude (furnace) from ads_balance_assumptions where furnace = ?", furnace
        ),
    }


def query_what_if(reader: WarehouseReader, params: QueryParams) -> Row:
    """Return the form's choices, and the `effects` if `params` holds a change."""
    furnace = params.resolve_furnace(reader)
    plant = load_plant(reader.paths.root)
    if furnace not in plant.settings.furnaces:
        raise UsageError(f"{furnace} is no longer in plant.toml. Run `tuyere run`.")
    result = {
        "furnace": furnace,
        "ores": list(get_assumptions(plant, furnace)["ores"]),
        "disclaimer": DISCLAIMER,
        "effects": [],
    }
    if params.ore_points and not params.ore:
        raise UsageError(_("Choose the ore whose share changes."))
    ores = {params.ore: params.ore_points} if params.ore and params.ore_points else {}
    change = Change(**{name: getattr(params, name) for name in CHANGE_UNITS}, ores=ores)
    if change == Change() and not params.solve:
        return result
    target = plant.settings.targets.get("hot_metal_si")
    if params.solve and not params.si_aim and (not target or None in (target.min, target.max)):
        raise UsageError(_("Give the Si aim."))
    outcome = run_what_if(plant, reader.connection, furnace, change, params.solve, params.si_aim)
    return result | {
        "hour_end": outcome.hour_end,
        "state_hours": STATE_HOURS,
        "change": asdict(outcome.change),
        "solve": params.solve,
        "effects": [
            effect._asdict() | {"is_assumed": effect.quantity in outcome.assumed_outputs}
            for effect in outcome.effects
        ],
    }
