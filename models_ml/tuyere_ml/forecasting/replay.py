"""Walk-forward forecasting, shared by live runs and backtests."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Self

import polars as pl

from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.features import FEATURE_WINDOW
from tuyere_ml.forecasting.history import HORIZONS, ForecastModel, History
from tuyere_ml.forecasting.registry import ModelRegistry
from tuyere_ml.forecasting.training import InsufficientDataError

_RETRY_INTERVAL = timedelta(days=1)
"""Between attempts to fit a target that has no live version."""


class PersistenceForecaster:
    """Forecasts the last known hourly value at every horizon."""

    def __init__(self, target: str, horizons: Sequence[int] = HORIZONS) -> None:
        self.target, self.horizons = target, horizons

    def fit(self, history: History) -> Self:
        return self

    def predict(self, history: History) -> pl.DataFrame:
        horizons = pl.DataFrame({"horizon_h": pl.Series(self.horizons, dtype=pl.Int32)})
        hours = history.hours.select(issued_at="hour_end", forecast=self.target)
        return hours.join(horizons, how="cross")


def select_issued(
    forecasts: pl.DataFrame, history: History, target: str, start: datetime
) -> pl.DataFrame:
    """Keep the forecasts from `start` on whose target has a current value.

    Adds `persistence` and `hour_end`, and sorts by `issued_at` and `horizon_h`.
    """
    current = history.hours.select(issued_at="hour_end", persistence=target)
    return (
        forecasts.filter(pl.col("issued_at") >= start)
        .cast({"horizon_h": pl.Int32})
        .join(current, on="issued_at")
        .drop_nulls(["forecast", "persistence"])
        .with_columns(hour_end=pl.col("issued_at") + pl.duration(hours="horizon_h"))
        .sort("issued_at", "horizon_h")
    )


def find_first_fit_time(history: History, start: datetime) -> datetime | None:
    """Return the first hour end from `start` on with `MIN_RUNNING_HOURS` rows up to it."""
    hour_ends = history.hours["hour_end"][hp.MIN_RUNNING_HOURS - 1 :]
    return hour_ends.filter(hour_ends >= start).first()  # type: ignore[return-value]


def forecast_without_refit(
    model: ForecastModel, history: History, target: str, start: datetime
) -> pl.DataFrame:
    """Fit `model` on the data known at `start`, and return its forecasts from then on."""
    model.fit(history.slice_until(start))
    forecasts = model.predict(history.slice_after(start - FEATURE_WINDOW))
    return select_issued(forecasts, history, target, start)


def replay_forecasts(
    history: History,
    registry: ModelRegistry,
    start: datetime,
    past_forecasts: pl.DataFrame,
    retrain: bool = False,
    explain: bool = False,
    report_progress: Callable[[float], None] | None = None,
) -> pl.DataFrame:
    """Issue the default model's forecasts from `start` to the last hour, refitting on schedule.

    Parameters
    ----------
    history : History
    registry : ModelRegistry
        New versions are added to it in place.
    start : datetime
        The first issue time.
    past_forecasts : DataFrame
        Those issued in the `COVERAGE_WINDOW` before `start`. It may be empty.
    retrain : bool
        Also refit at the last hour.
    explain : bool
        As in `StackedForecastModel.predict`.
    report_progress : callable, optional
        Called after each fit with the fraction of the period that it reaches.

    Returns
    -------
    DataFrame
        The columns of `StackedForecastModel.calibrate`, and `version`.

    Raises
    ------
    InsufficientDataError
        If there is no live version and none could be fitted.
    """
    frames = [pl.DataFrame()]
    for first_hour, last_hour in _iterate_serving_periods(history, registry, start, retrain):
        if report_progress and last_hour > start:
            report_progress((last_hour - start) / (history.hours["hour_end"][-1] - start))
        if not (live := registry.live_version):
            continue
        model, known = registry.models[live.version], history.slice_until(last_hour)
        rows = model.predict(known, first_hour, explain)
        rows = select_issued(rows, known, registry.target, first_hour)
        if rows.height:
            earlier = pl.concat([past_forecasts, *frames], how="diagonal")
            rows = model.calibrate(rows, earlier, known, registry.limits)
            frames.append(rows.with_columns(version=pl.lit(live.version, pl.Int32)))
    return pl.concat(frames, how="diagonal")


def _iterate_serving_periods(
    history: History, registry: ModelRegistry, start: datetime, retrain: bool
) -> Iterator[tuple[datetime, datetime]]:
    """Refit whenever it is due, and yield the first and last hour end between consecutive fits."""
    hour_ends = history.hours["hour_end"]
    last_hour = hour_ends[-1]
    fit_error = None
    # If `start` is past the last hour, nothing is issued, but a fit that is due is still made.
    period_start = hour_ends.filter(hour_ends >= min(start, last_hour))[0]
    while True:
        if registry.is_refit_due(period_start) or (retrain and period_start == last_hour):
            try:
                registry.refit(history, period_start)
            except InsufficientDataError as error:
                fit_error = error
        next_fit_at = (
            registry.refit_at
            or find_first_fit_time(history, period_start + _RETRY_INTERVAL)
            or last_hour + hp.REFIT_INTERVAL
        )
        if period_start < last_hour and (retrain or not registry.live_version):
            next_fit_at = min(next_fit_at, last_hour)
        if period_start >= start:
            yield period_start, hour_ends.filter(hour_ends < next_fit_at)[-1]
        if next_fit_at > last_hour:
            break
        period_start = hour_ends.filter(hour_ends >= next_fit_at)[0]
    if fit_error and not registry.live_version:
        raise fit_error
