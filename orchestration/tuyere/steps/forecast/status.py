"""Messages for `ads_forecast_status` and the run summary."""

from collections.abc import Sequence
from datetime import datetime

import duckdb

from tuyere_ml.forecasting.history import History
from tuyere_ml.forecasting.registry import ModelRegistry, ModelVersion
from tuyere_ml.forecasting.training import InsufficientDataError, check_running_hours


def find_fit_blocker(
    db: duckdb.DuckDBPyConnection, furnace: str, target: str, score_version: int | None
) -> str | None:
    """Return why `target` cannot be fitted, as a clause, if row counts alone show it."""
    column = "1" if target == "score" else target
    [(hour_count, value_count, plant_value_count)] = db.sql(
        f"select count(*) filter (furnace = $1), count({column}) filter (furnace = $1), "
        f"count({column}) from ads_input_parameters",
        params=[furnace],
    ).fetchall()
    if hour_count and not value_count:
        remedy = "" if plant_value_count else ". Map its tags in tags.csv, or remove the target"
        return f"this furnace has no value of it{remedy}"
    try:
        check_running_hours(hour_count)
    except InsufficientDataError as error:
        return str(error)
    if target == "score" and score_version is None:
        return "the score is not fitted yet"
    return None


def find_forecast_blocker(
    history: History, target: str, now: datetime, is_stopped: bool
) -> str | None:
    """Return why the hour that ends at `now` has no forecast, as a clause."""
    if is_stopped:
        return "the furnace is stopped"
    hour = history.hours.filter(hour_end=now)
    if hour.is_empty():
        return "no sensor has a recent value"
    if hour[target][0] is None:
        return "the last hour has no score" if target == "score" else "it has no recent value"
    return None


def describe_persistence_fallback(registry: ModelRegistry) -> str | None:
    """Name the horizons at which the live version serves persistence, if any."""
    if not (live := registry.live_version):
        return None
    by_horizon = zip(live.horizons, live.beats_persistence, strict=True)
    horizons = ", ".join(str(horizon) for horizon, is_better in by_horizon if not is_better)
    if not horizons:
        return None
    return f"Nothing beat persistence {horizons} h ahead, so the forecast there is the last value."


def format_horizons(horizons: Sequence[int]) -> str:
    """Format ascending horizons as "1 to 4 h ahead" or "2, 4, 8 h ahead"."""
    is_range = 2 < len(horizons) == horizons[-1] - horizons[0] + 1
    hours = f"{horizons[0]} to {horizons[-1]}" if is_range else ", ".join(map(str, horizons))
    return f"{hours} h ahead"


def describe_version(version: ModelVersion) -> str:
    ratios = ", ".join("-" if ratio is None else f"{ratio:.2f}" for ratio in version.ratio)
    promotion = "went live" if version.promoted else f"is not live: {version.verdict}"
    return (
        f"Forecast version {version.version} {promotion}. "
        f"Its validation RMSE was {ratios} of persistence's, {format_horizons(version.horizons)}."
    )
