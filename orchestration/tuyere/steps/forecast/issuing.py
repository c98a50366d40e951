"""The forecast step's task for one furnace and target. It may run on a cluster worker."""

import logging
from datetime import datetime
from typing import NamedTuple

import polars as pl

from tuyere_ml.forecasting.history import History
from tuyere_ml.forecasting.model import extract_drivers
from tuyere_ml.forecasting.registry import ModelRegistry
from tuyere_ml.forecasting.replay import replay_forecasts
from tuyere_ml.forecasting.training import InsufficientDataError

logger = logging.getLogger("tuyere")


class ForecastTask(NamedTuple):
    """`furnace`, then the arguments of `replay_forecasts`."""

    furnace: str
    history: History
    registry: ModelRegistry
    start: datetime
    past_forecasts: pl.DataFrame
    retrain: bool


class ForecastResult(NamedTuple):
    registry: ModelRegistry
    forecasts: pl.DataFrame
    drivers: pl.DataFrame
    fit_error: str | None = None
    """Why there is no live version, as a clause."""


def issue_forecasts(task: ForecastTask) -> ForecastResult:
    furnace, history, registry, start, past_forecasts, retrain = task
    empty_result = ForecastResult(registry, pl.DataFrame(), pl.DataFrame())
    if history.hours.is_empty():
        fit_error = None if registry.live_version else "the last year has no running hours"
        return empty_result._replace(fit_error=fit_error)
    if retrain or registry.is_refit_due(history.hours["hour_end"][-1]):
        logger.info("Fitting the forecast of %s for %s", registry.target, furnace)
    try:
        rows = replay_forecasts(history, registry, start, past_forecasts, retrain, explain=True)
    except InsufficientDataError as error:
        return empty_result._replace(fit_error=str(error))
    if rows.is_empty():
        return empty_result
    return ForecastResult(registry, rows.drop("driver", "effect"), extract_drivers(rows))
