"""The balance step: each furnace's hourly and daily heat and mass balances."""

from functools import partial
from typing import Any, NamedTuple

import duckdb
import polars as pl

from tuyere.steps.furnaces import map_furnaces
from tuyere.steps.options import RunOptions, StepResult
from tuyere_ml.balance.daily import compute_daily_balance
from tuyere_ml.balance.hourly import INPUTS, SPECIFIC_TERMS, compute_hourly_balance
from tuyere_warehouse.config.balance import BalanceSettings
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.storage import results

_HOURS_QUERY = f"""
    select hour_end, day, hours.stopped, {", ".join(INPUTS)}
    from dwd_parameter_hourly
    inner join dwd_furnace_hourly as hours using (furnace, hour_end)
    where furnace = ? and basis = 'hindsight'
    order by hour_end
"""
_TAPS_QUERY = "select day, iron_tapped_t from dwd_furnace_daily where furnace = ?"


class _BalanceTables(NamedTuple):
    hourly: pl.DataFrame
    daily: pl.DataFrame
    assumptions: pl.DataFrame


def get_assumptions(plant: Plant, furnace: str) -> dict[str, Any]:
    """Merge `[balance]`, the furnace's own overrides, and its `[furnaces.ID]` constants."""
    settings = plant.settings.furnaces[furnace]
    constants = settings.model_dump(include={"metal_fe", "iron_yield", "blast_includes_oxygen"})
    overrides = settings.balance.model_dump(include=settings.balance.model_fields_set)
    return plant.settings.balance.model_dump() | overrides | constants


def compute_balances(
    plant: Plant, db: duckdb.DuckDBPyConnection, furnace: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the hourly and daily balances, with the day's calibration applied to its hours."""
    return _compute_from_inputs(*_read_inputs(db, furnace), get_assumptions(plant, furnace))


def update_balance(plant: Plant, db: duckdb.DuckDBPyConnection, options: RunOptions) -> StepResult:
    by_furnace = map_furnaces(partial(_build_tables, plant), plant, db)
    tables = {furnace: frames for furnace, frames in by_furnace.items() if frames}
    hourly, daily, assumptions = (
        pl.concat([getattr(frames, name) for frames in tables.values()] or [pl.DataFrame()])
        for name in _BalanceTables._fields
    )
    results.replace_by_year(plant.paths, "balance_hourly", hourly, "hour_end")
    results.replace_partition(plant.paths, "balance_daily", "all", daily)
    results.replace_partition(plant.paths, "balance_assumptions", "all", assumptions)
    return StepResult(
        [
            f"{furnace}: The balance does not close. Check the {suspect!s}."
            for furnace, frames in tables.items()
            if (suspect := frames.daily["suspect_instrument"].tail(2).drop_nulls().last())
        ]
    )


def _build_tables(
    plant: Plant, db: duckdb.DuckDBPyConnection, furnace: str
) -> _BalanceTables | None:
    """Return None for a furnace without a blast flow."""
    (inputs, taps), assumed = _read_inputs(db, furnace), get_assumptions(plant, furnace)
    if not inputs["blast_volume"].count():
        return None
    hours, days = _compute_from_inputs(inputs, taps, assumed)
    hours = hours.select("hour_end", "iron_from_blast_t", *SPECIFIC_TERMS)
    frames = hours, days, _list_assumptions(inputs, assumed)
    return _BalanceTables(
        *(frame.select(pl.lit(furnace).alias("furnace"), pl.all()) for frame in frames)
    )


def _read_inputs(db: duckdb.DuckDBPyConnection, furnace: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    return db.sql(_HOURS_QUERY, params=[furnace]).pl(), db.sql(_TAPS_QUERY, params=[furnace]).pl()


def _compute_from_inputs(
    inputs: pl.DataFrame, taps: pl.DataFrame, assumed: dict[str, Any]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    hours = compute_hourly_balance(inputs, assumed)
    days = compute_daily_balance(hours, taps)
    factor = pl.col("day").replace_strict(days["day"], days["calibration_factor"].fill_null(1))
    hours = hours.with_columns(calibration_factor=factor.cast(pl.Float64))
    iron = pl.col("iron_uncalibrated_t") * pl.col("calibration_factor")
    return hours.with_columns(iron_from_blast_t=iron), days


def _list_assumptions(inputs: pl.DataFrame, values: dict[str, Any]) -> pl.DataFrame:
    """Return each numeric setting, and whether a measurement in `inputs` has replaced it."""
    measured = {name for name in INPUTS if inputs[name].count()}
    measured |= {"cooling_loss"} if "heat_load" in measured else set()
    return pl.DataFrame(
        {
            "setting": name,
            "value": float(values[name]),
            "unit": field.json_schema_extra["unit"],
            "description": field.description,
            "in_use": name not in measured,
        }
        for name, field in BalanceSettings.model_fields.items()
        if isinstance(field.json_schema_extra, dict)
    )
