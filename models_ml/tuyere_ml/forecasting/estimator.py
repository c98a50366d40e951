"""The default model as a scikit-learn estimator, for notebooks."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
import polars.selectors as cs
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from tuyere_ml.forecasting.history import (
    ASSAY_SCHEMA,
    HORIZONS,
    TIME_COLUMNS,
    UTC_DATETIME,
    History,
    round_up_to_hour_end,
)
from tuyere_ml.forecasting.model import extract_drivers
from tuyere_ml.forecasting.probabilities import Limits
from tuyere_ml.forecasting.replay import select_issued
from tuyere_ml.forecasting.training import InsufficientDataError, train_model
from tuyere_ml.scoring.model import ScoreModel


class Forecaster(BaseEstimator):
    """Forecasts one column of an hourly frame with a stack of two ridges and CatBoost.

    Parameters
    ----------
    target : str
        The column to forecast.
    horizons : sequence of int
        In hours.
    keep, drop : sequence of str
        Columns that must, or must not, be inputs.
    groups : mapping of str to sequence of str, optional
        Groups of similar sensors. At most three columns of each are selected.
    score_model : ScoreModel, optional
        The `model_` of the `FurnaceScorer` that computed the column `score`.
    limits : tuple of (float or None, float or None)
        The target's `min` and `max`, for `probability_below_min` and `probability_above_max`.

    Attributes
    ----------
    model_ : StackedForecastModel
    skill_ : DataFrame of n_horizons rows
        The validation RMSE beside that of persistence.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns of `X` in `fit`.
    """

    def __init__(
        self,
        target: str = "score",
        horizons: Sequence[int] = HORIZONS,
        keep: Sequence[str] = (),
        drop: Sequence[str] = (),
        groups: Mapping[str, Sequence[str]] | None = None,
        score_model: ScoreModel | None = None,
        limits: tuple[float | None, float | None] = (None, None),
    ) -> None:
        self.target = target
        self.horizons = horizons
        self.keep = keep
        self.drop = drop
        self.groups = groups
        self.score_model = score_model
        self.limits = limits

    def fit(self, X: Any, y: Any = None, assays: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : pandas or polars DataFrame of shape (n_hours, n_columns)
            `hour_end` (or a pandas time index) and numeric columns, as known at each hour's end.
            An optional `running_since` separates the runs between stoppages.
        y : any
            Ignored: the labels are later rows of `X`.
        assays : DataFrame, optional
            The samples behind some columns: `name`, `sampled_at`, `value`, and optionally
            `known_at` and `keys`. If the target has samples, they are its labels.

        Returns
        -------
        self
        """
        if not self.horizons or any(horizon < 1 or horizon % 1 for horizon in self.horizons):
            raise ValueError(f"horizons must be positive integers, got {self.horizons!r}.")
        history = self._build_history(X, assays)
        history = history.slice_until(history.hours["hour_end"][-1])
        try:
            self.model_ = train_model(history, self.target, self.horizons, self.keep, self.drop)
        except InsufficientDataError as error:
            raise ValueError(f"Cannot fit a forecast of {self.target}: {error}.") from None
        self.skill_ = _convert_like(X, self.model_.skill)
        self.feature_names_in_ = np.array(list(X.columns), dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        return self

    def predict(self, X: Any, assays: Any = None) -> Any:
        """Forecast from each hour of `X` in which the target has a value.

        Parameters
        ----------
        X, assays : DataFrame
            As in `fit`. Include the four weeks before the first hour of interest.

        Returns
        -------
        DataFrame of up to n_hours * n_horizons rows, in the library and time zone of `X`
            `issued_at`, `horizon_h`, `hour_end`, `forecast`, the 90% interval from `low` to
            `high`, and the other columns of `ads_forecast`, such as `probability_above_max`.
        """
        history = self._build_prediction_history(X, assays)
        rows = self.model_.calibrate(
            self._forecast(history), pl.DataFrame(), history, Limits(*self.limits)
        ).sort("issued_at", "horizon_h")
        leading = ("issued_at", "horizon_h", "hour_end", "forecast", "low", "high")
        return _convert_like(X, rows.select(*leading, pl.exclude(*leading, "error_scale")))

    def score(self, X: Any, y: Any = None, assays: Any = None) -> float:
        """Return the skill over persistence: `1 - MSE / MSE of persistence`, over all horizons.

        1 is perfect and 0 is as good as persistence. It is NaN if persistence makes no error, or
        no hour of `X` has a label. The parameters are as in `fit`.
        """
        history = self._build_prediction_history(X, assays)
        actual = history.outcomes.group_by("hour_end").agg(actual=pl.mean("value"))
        rows = self._forecast(history).join(actual, on="hour_end")
        error, persistence_error = (
            rows.select((pl.col("forecast", "persistence") - pl.col("actual")).pow(2).sum())
        ).row(0)
        return 1 - error / persistence_error if persistence_error else np.nan

    def drivers(self, X: Any, assays: Any = None) -> Any:
        """Return the five inputs that contribute most to each forecast.

        Parameters
        ----------
        X, assays : DataFrame
            As in `predict`.

        Returns
        -------
        DataFrame of up to 5 * n_hours * n_horizons rows
            `issued_at`, `horizon_h`, `rank`, `driver`, and its `effect` in the target's unit.
        """
        history = self._build_prediction_history(X, assays)
        rows = extract_drivers(self.model_.predict(history, explain=True).drop_nulls("forecast"))
        return _convert_like(X, rows.sort("issued_at", "horizon_h", "rank"))

    def _forecast(self, history: History) -> pl.DataFrame:
        start = history.hours["hour_end"][0]
        return select_issued(self.model_.predict(history), history, self.target, start)

    def _build_prediction_history(self, X: Any, assays: Any) -> History:
        check_is_fitted(self)
        history = self._build_history(X, assays)
        if missing := [name for name in self.model_.inputs.trended if name not in history.hours]:
            raise ValueError(
                f"X has no numeric column {missing[0]!r}, which the model was fitted on. "
                "If its sensor has failed, fill the column with NaN."
            )
        return history

    def _build_history(self, X: Any, assays: Any) -> History:
        hours = _validate_hours(_to_polars(X))
        if self.target not in hours:
            raise ValueError(f"X has no numeric column {self.target!r}. Set target to one.")
        samples = ASSAY_SCHEMA.to_frame() if assays is None else _validate_assays(assays)
        hour_end = round_up_to_hour_end(pl.col("sampled_at"), hours["hour_end"][0])
        outcomes = samples.filter(name=self.target).select("name", hour_end, "known_at", "value")
        if outcomes.is_empty():
            outcomes = hours.select(
                name=pl.lit(self.target),
                hour_end="hour_end",
                known_at="hour_end",
                value=self.target,
            ).drop_nulls()
        score_inputs = None
        if self.score_model:
            score_inputs = hours.select("hour_end").hstack(self.score_model.adjust(hours))
        return History(hours, outcomes, samples, self.groups or {}, self.score_model, score_inputs)


def _validate_hours(frame: pl.DataFrame) -> pl.DataFrame:
    """Return `frame` in the form of `History.hours`."""
    if not isinstance(frame.schema.get("hour_end"), pl.Datetime) or frame.is_empty():
        raise ValueError("X needs rows, and an hour_end column of timestamps or a time index.")
    running_since = "running_since" if "running_since" in frame else pl.min("hour_end")
    values = (cs.numeric() - cs.by_name("operator_grade", require_all=False)).cast(pl.Float64)
    hours = (
        frame.select("hour_end", pl.when(values.is_finite()).then(values))
        .insert_column(1, frame.with_columns(running_since=running_since)["running_since"])
        .cast({"hour_end": UTC_DATETIME, "running_since": UTC_DATETIME})
        .drop_nulls(TIME_COLUMNS)
        .sort("hour_end")
    )
    step_seconds = hours["hour_end"].diff().dt.total_seconds().drop_nulls()
    if ((step_seconds == 0) | (step_seconds % 3600 != 0)).any():
        raise ValueError("X must have one row an hour, of one furnace. Resample or filter it.")
    return hours


def _validate_assays(assays: Any) -> pl.DataFrame:
    """Return `assays` in `ASSAY_SCHEMA`, without values that are not finite."""
    frame = _to_polars(assays)
    defaults = {"known_at": pl.col("sampled_at"), "keys": pl.lit("")}
    frame = frame.with_columns(**{name: defaults[name] for name in defaults if name not in frame})
    return frame.select(ASSAY_SCHEMA.names()).cast(ASSAY_SCHEMA).filter(pl.col("value").is_finite())


def _to_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    if "hour_end" not in frame and frame.index.dtype.kind == "M":
        frame = frame.rename_axis("hour_end").reset_index()
    return pl.from_pandas(frame)


def _convert_like(X: Any, rows: pl.DataFrame) -> Any:
    """Convert `rows` to the library and time zone of `X`."""
    rows = rows.cast({cs.datetime(): _to_polars(X[:1]).schema["hour_end"]})
    return rows if isinstance(X, pl.DataFrame) else rows.to_pandas()
