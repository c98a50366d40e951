"""The daily error of `iron_from_blast_t` when the taps from a date on are withheld.

    python -m benchmarks.iron_from_blast PLANT_DIRECTORY FIRST_WITHHELD_DAY

The plant must have been run. The baselines are constants: the mean of the last 28 days' taps, and
the median of all earlier days'.
"""

import sys
from datetime import date

import polars as pl

from tuyere.steps.balance import compute_balances
from tuyere_ml.balance.daily import CALIBRATION_DAYS, compute_daily_balance
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.storage.published import connect_warehouse

if __name__ == "__main__":
    plant, first_day = load_plant(sys.argv[1]), date.fromisoformat(sys.argv[2])
    for furnace in plant.settings.furnaces:
        with connect_warehouse(plant.paths) as db:
            hours, days = compute_balances(plant, db, furnace)
        taps = days.filter(pl.col("hours") >= 23).select("day", "iron_tapped_t").drop_nulls()
        earlier_taps = taps.filter(pl.col("day") < first_day)
        errors = (
            compute_daily_balance(hours, earlier_taps)
            .filter(pl.col("day") >= first_day)
            .select("day", "iron_from_blast_t")
            .with_columns(
                recent_mean=earlier_taps["iron_tapped_t"].tail(CALIBRATION_DAYS).mean(),
                overall_median=earlier_taps["iron_tapped_t"].median(),
            )
            .join(taps, on="day")
            .select((pl.exclude("day", "iron_tapped_t") / pl.col("iron_tapped_t") - 1).abs())
        )
        medians = errors.median().row(0, named=True)
        summary = ", ".join(f"{name} {error:.2%}" for name, error in medians.items())
        print(f"{furnace}, median error of {errors.height} days: {summary}")
