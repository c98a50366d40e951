"""Daily balances: totals, calibration on earlier taps, and closure checks."""

import numpy as np
import polars as pl

from tuyere_ml.balance.hourly import SPECIFIC_TERMS

MIN_COVERAGE = 0.75
"""A daily total needs this share of its hours. The other hours count at their mean."""
CALIBRATION_DAYS, MIN_CALIBRATION_DAYS = 28, 3
CALIBRATION_TRIM = 0.15
"""The share of daily ratios dropped at each end, since a missed or repeated tap distorts one."""
GAS_TOLERANCE, IRON_TOLERANCE = 5, 10
"""In %. A larger gap between two estimates indicates an instrument fault."""
CLOSURE_DAYS = 3
"""Iron is compared over this many days, since one tap is about a tenth of a day's production."""
PLAUSIBLE_FUEL_RATIO = (420, 700)
"""For the fuel ratio that the top gas implies, in kg/t."""

col = pl.col


def compute_daily_balance(hours: pl.DataFrame, taps: pl.DataFrame) -> pl.DataFrame:
    """Aggregate and calibrate the balances of one furnace.

    Parameters
    ----------
    hours : DataFrame
        The output of `compute_hourly_balance`, with a `day` column.
    taps : DataFrame
        `day` and `iron_tapped_t`. A day without tap weights is absent or null.

    Returns
    -------
    DataFrame
        One row for each day: the iron totals, `calibration_factor`, `SPECIFIC_TERMS` as means
        weighted by iron, the gaps in % and `suspect_instrument`.
    """
    weight = col("iron_uncalibrated_t")
    days = (
        hours.group_by("day", maintain_order=True)
        .agg(
            *(
                ((col(name) * weight).sum() / weight.filter(col(name).is_not_null()).sum())
                .fill_nan(None)
                .alias(name)
                for name in SPECIFIC_TERMS
            ),
            hours=pl.len(),
            stopped_hours=col("stopped").sum(),
            iron_method=col("iron_method").last(),
            iron_uncalibrated_t=_estimate_total(weight),
            iron_from_burden_t=_estimate_total(
                pl.coalesce("theoretical_iron", pl.when("stopped").then(0.0))
            ),
        )
        .join(taps.select("day", "iron_tapped_t"), on="day", how="left", maintain_order="left")
        .with_columns(pl.when(col("iron_from_burden_t") > 0).then("iron_from_burden_t"))
    )
    is_comparable = (col("hours") >= 23) & (col("stopped_hours") == 0)
    tap_ratio = pl.when(is_comparable & (col("iron_tapped_t") > 0) & (weight > 0)).then(
        col("iron_tapped_t") / weight
    )
    days = days.with_columns(
        calibration_factor=tap_ratio.map_batches(_fit_calibration, pl.Float64).over("iron_method")
    ).with_columns(iron_from_blast_t=weight * pl.coalesce("calibration_factor", 1.0))
    return _add_closure(days, is_comparable)


def _estimate_total(rate: pl.Expr) -> pl.Expr:
    return pl.when(rate.count() >= MIN_COVERAGE * pl.len()).then(rate.mean() * pl.len())


def _fit_calibration(ratios: pl.Series) -> pl.Series:
    """Return, for each day, the trimmed mean of the last `CALIBRATION_DAYS` earlier ratios."""
    known = ratios.drop_nulls().to_numpy()
    factors = np.full(len(known) + 1, np.nan)
    for count in range(MIN_CALIBRATION_DAYS, len(known) + 1):
        window = np.sort(known[max(0, count - CALIBRATION_DAYS) : count])
        trimmed = max(1, int(CALIBRATION_TRIM * len(window)))
        factors[count] = window[trimmed:-trimmed].mean()
    is_known = ratios.is_not_null().to_numpy()
    return pl.Series(factors[is_known.cumsum() - is_known], nan_to_null=True)


def _add_closure(days: pl.DataFrame, is_comparable: pl.Expr) -> pl.DataFrame:
    """Add the gaps between independent estimates, and the instrument that explains them."""

    def compute_iron_gap(first: str, second: str) -> pl.Expr:
        first_total, second_total = (
            pl.when(is_comparable).then(name).rolling_sum(CLOSURE_DAYS) for name in (first, second)
        )
        return pl.when(second_total > 0).then(100 * (first_total / second_total - 1))

    # The top-gas method makes both gas volumes equal, so its check is the implied fuel ratio.
    gas_gap = 100 * (col("top_gas_from_carbon_m3_t") / col("top_gas_from_nitrogen_m3_t") - 1)
    days = days.with_columns(
        top_gas_gap=pl.when(col("iron_method") == "fuel_ratio").then(gas_gap),
        blast_tap_gap=pl.when(col("calibration_factor").is_not_null()).then(
            compute_iron_gap("iron_from_blast_t", "iron_tapped_t")
        ),
        blast_burden_gap=compute_iron_gap("iron_from_blast_t", "iron_from_burden_t"),
        burden_tap_gap=compute_iron_gap("iron_from_burden_t", "iron_tapped_t"),
    )
    blast_tap, blast_burden, burden_tap = (
        (col(f"{pair}_gap").abs() > IRON_TOLERANCE)
        for pair in ("blast_tap", "blast_burden", "burden_tap")
    )
    has_gas_fault = (col("top_gas_gap").abs() > GAS_TOLERANCE) | (
        (col("iron_method") == "top_gas") & ~col("fuel_ratio").is_between(*PLAUSIBLE_FUEL_RATIO)
    )
    # The estimate that disagrees with both others is the suspect.
    suspects = {
        "top gas analyser": has_gas_fault & (col("stopped_hours") == 0),
        "blast flow meter": blast_tap & blast_burden & ~burden_tap,
        "burden weighers": blast_burden & burden_tap & ~blast_tap,
        "tap weighbridge": blast_tap & burden_tap & ~blast_burden,
        "blast flow meter or tap weighbridge": blast_tap,
        "blast flow meter or burden weighers": blast_burden,
        "burden weighers or tap weighbridge": burden_tap,
    }
    return days.with_columns(
        suspect_instrument=pl.coalesce(
            pl.when(condition).then(pl.lit(name)) for name, condition in suspects.items()
        )
    )
