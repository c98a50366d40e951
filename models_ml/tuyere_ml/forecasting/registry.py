"""A target's model versions, and the champion-challenger test that promotes one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import polars as pl

from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.history import HORIZONS, History
from tuyere_ml.forecasting.metrics import build_rmse_expression
from tuyere_ml.forecasting.model import StackedForecastModel
from tuyere_ml.forecasting.probabilities import Limits
from tuyere_ml.forecasting.training import select_training_window, train_model

_FORECAST_KEY = ("issued_at", "horizon_h")
_MIN_RELATIVE_IMPROVEMENT = 1e-6


@dataclass(frozen=True)
class ModelVersion:
    """A row of `ads_forecast_versions`. The field names are stored and published."""

    version: int
    trained_from: datetime
    trained_to: datetime
    validated_from: datetime
    inputs: list[str]
    features: int
    rmse: list[float]
    """On the validation folds, by horizon, as are `ratio` and `beats_persistence`."""
    ratio: list[float | None]
    beats_persistence: list[bool]
    promoted: bool
    verdict: str
    horizons: list[int] = field(default_factory=lambda: list(HORIZONS))


@dataclass
class ModelRegistry:
    """The versions of one furnace's target, carried from one run to the next."""

    target: str
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    horizons: Sequence[int] = HORIZONS
    limits: Limits = field(default_factory=Limits)
    versions: list[ModelVersion] = field(default_factory=list)
    models: dict[int, StackedForecastModel] = field(default_factory=dict)
    """By version number: the live model, and any that it replaced during this run."""
    last_attempt_at: datetime | None = None
    """The cutoff of the latest fit, whether or not it succeeded."""

    @property
    def live_version(self) -> ModelVersion | None:
        return self.versions[max(self.models) - 1] if self.models else None

    @property
    def refit_at(self) -> datetime | None:
        """When the next fit is due, in data time. None means immediately."""
        if not (self.last_attempt_at and self.models):
            return None
        interval = hp.REFIT_INTERVAL if self.versions[-1].promoted else hp.REFIT_INTERVAL / 2
        return self.last_attempt_at + interval

    def is_refit_due(self, timestamp: datetime) -> bool:
        return self.refit_at is None or self.refit_at <= timestamp

    def refit(self, history: History, cutoff: datetime) -> None:
        """Add a version fitted on the data known at `cutoff`, and promote it if it is better."""
        self.last_attempt_at = cutoff
        history = history.slice_until(cutoff).drop_rejected(self.target)
        history = select_training_window(history, self.target)
        model = train_model(history, self.target, self.horizons, self.keep, self.drop)
        is_promoted, reason = self._compare_with_live(model, history)
        skill = model.skill
        self.versions.append(
            ModelVersion(
                version=len(self.versions) + 1,
                trained_from=history.hours["hour_end"][0],
                trained_to=cutoff,
                validated_from=model.validation["issued_at"].sort()[0],
                inputs=list(model.inputs.trended),
                features=len(model.features),
                rmse=skill["rmse"].to_list(),
                ratio=skill["ratio"].to_list(),
                beats_persistence=skill["beats_persistence"].to_list(),
                promoted=is_promoted,
                verdict=reason,
                horizons=skill["horizon_h"].to_list(),
            )
        )
        if is_promoted:
            self.models[len(self.versions)] = model

    def _compare_with_live(
        self, challenger: StackedForecastModel, history: History
    ) -> tuple[bool, str]:
        """Return whether `challenger` has the lower holdout RMSE on the last fold, and why."""
        if not (live := self.live_version):
            return True, "there was no usable version to beat"
        champion = self.models[live.version]
        challenger_rows = challenger.served_validation
        start = challenger_rows["issued_at"].sort()[-1] - timedelta(hours=hp.LAST_FOLD_H)
        since_training = champion.predict(history, max(start, live.trained_to))
        champion_rows = pl.concat(
            frame.select(*_FORECAST_KEY, champion="forecast")
            for frame in (champion.served_validation, since_training.drop_nulls("forecast"))
        )
        rows = challenger_rows.filter(pl.col("issued_at") >= start).join(
            champion_rows, on=_FORECAST_KEY
        )
        if rows.is_empty():
            return True, f"version {live.version} had no forecast for the last week"
        rmse, champion_rmse = rows.select(
            build_rmse_expression("forecast"), build_rmse_expression("champion")
        ).row(0)
        return rmse < champion_rmse * (1 - _MIN_RELATIVE_IMPROVEMENT), (
            f"its error over the last week was {rmse:.4g}, "
            f"and version {live.version}'s {champion_rmse:.4g}"
        )
