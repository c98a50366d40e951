"""`History`, the input of every forecasting model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Protocol, Self

import numpy as np
import polars as pl

from tuyere_ml.forecasting.hyperparameters import LONG_HISTORY_ROWS
from tuyere_ml.scoring.model import ScoreModel

HORIZONS = (1, 2, 3, 4)
"""The default, in hours."""
MICROSECONDS_PER_HOUR = 3_600_000_000
UTC_DATETIME = pl.Datetime("us", "UTC")
TIME_COLUMNS = ("hour_end", "running_since")
ASSAY_SCHEMA = pl.Schema(
    {
        "name": pl.String(),
        "sampled_at": UTC_DATETIME,
        "known_at": UTC_DATETIME,
        "value": pl.Float64(),
        "keys": pl.String(),
    }
)
OUTCOME_SCHEMA = pl.Schema(
    {"name": pl.String(), "hour_end": UTC_DATETIME, "known_at": UTC_DATETIME, "value": pl.Float64()}
)
REJECTION_SCHEMA = pl.Schema({**ASSAY_SCHEMA, "rejected_at": UTC_DATETIME})


def round_up_to_hour_end(timestamps: pl.Expr, origin: datetime | pl.Expr) -> pl.Expr:
    """Return the end of the hour that contains each timestamp, as `hour_end`.

    `origin` is any hour end. It is needed because hours end at half past UTC in some time zones.
    """
    hours = ((timestamps - origin).dt.total_microseconds() - 1) // MICROSECONDS_PER_HOUR + 1
    return (pl.duration(hours=hours) + origin).alias("hour_end")


def to_epoch_hours(timestamps: pl.Series) -> np.ndarray:
    """Convert timestamps to fractional hours since the Unix epoch, and null to NaN."""
    return timestamps.dt.epoch("us").to_numpy() / float(MICROSECONDS_PER_HOUR)


@dataclass(frozen=True)
class History:
    """One furnace's point-in-time data. Timestamps are UTC."""

    hours: pl.DataFrame
    """`hour_end`, `running_since` and a Float64 column for each input, as known at `hour_end`.

    Rows are running hours in ascending order. There may be gaps, so use `get_shifted_rows` for
    lags and leads.
    """
    outcomes: pl.DataFrame
    """Measurements of the targets (`OUTCOME_SCHEMA`). An hour's label is the mean of its rows."""
    assays: pl.DataFrame = field(default_factory=ASSAY_SCHEMA.to_frame)
    """Individual samples (`ASSAY_SCHEMA`). `name` is the column of `hours` that they feed."""
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Groups of similar sensors, as column names of `hours`."""
    score_model: ScoreModel | None = None
    """The model that computed the column `score`. It enables the mark learner."""
    score_inputs: pl.DataFrame | None = None
    """`hour_end` and the result of `score_model.adjust`, for at least the rows of `hours`."""
    capped_hours: pl.Series = field(default_factory=lambda: pl.Series(dtype=UTC_DATETIME))
    """The ends of the hours in which an alarm limited the grade to C or D."""
    rejections: pl.DataFrame = field(default_factory=REJECTION_SCHEMA.to_frame)
    """The `assays` that cleaning rejected once later ones had arrived (`REJECTION_SCHEMA`)."""

    @property
    def inputs(self) -> list[str]:
        return [name for name in self.hours.columns if name not in TIME_COLUMNS]

    @property
    def is_long(self) -> bool:
        return self.hours.height >= LONG_HISTORY_ROWS

    def to_array(self, names: Sequence[str]) -> np.ndarray:
        """Return inputs as an array of shape (n_hours, len(names)). An absent input is all NaN."""
        values = np.full((self.hours.height, len(names)), np.nan)
        for column, name in enumerate(names):
            if name in self.hours:
                values[:, column] = self.hours[name].to_numpy()
        return values

    def slice_until(self, cutoff: datetime) -> Self:
        """Return the data that was known at `cutoff`."""
        is_known = pl.col("known_at") <= cutoff
        return replace(
            self,
            hours=self.hours[: self._count_hours_until(cutoff)],
            outcomes=self.outcomes.filter(is_known, pl.col("hour_end") <= cutoff),
            assays=self.assays.filter(is_known),
            rejections=self.rejections.filter(pl.col("rejected_at") <= cutoff),
        )

    def slice_after(self, cutoff: datetime) -> Self:
        """Return the hours that end after `cutoff`, with their outcomes and assays."""
        return replace(
            self,
            hours=self.hours[self._count_hours_until(cutoff) :],
            outcomes=self.outcomes.filter(pl.col("hour_end") > cutoff),
            assays=self.assays.filter(pl.col("sampled_at") > cutoff),
        )

    def _count_hours_until(self, cutoff: datetime) -> int:
        """A slice at this index shares the memory of `hours`, which a filter would copy."""
        return self.hours.select((pl.col("hour_end") <= cutoff).sum()).item()

    def drop_rejected(self, target: str) -> Self:
        """Remove the target's rejected assays, and the hourly values that they set."""
        rejections = self.rejections.filter(name=target)
        if rejections.is_empty() or self.hours.is_empty():
            return self
        key = ["name", "known_at", "value"]
        assays = self.assays.join(rejections, on=key, how="anti", maintain_order="left")
        outcomes = self.outcomes.join(rejections, on=key, how="anti", maintain_order="left")
        # An assay sets the value from the hour of its arrival until an hour with a newer one.
        arrival = round_up_to_hour_end(pl.col("known_at"), self.hours["hour_end"][0])
        arrivals = (
            self.assays.filter(name=target)
            .group_by(arrival)
            .agg(is_rejected=pl.col("known_at").is_in(rejections["known_at"].implode()).any())
            .sort("hour_end")
        )
        is_rejected = self.hours.select("hour_end").join_asof(arrivals, on="hour_end")[
            "is_rejected"
        ]
        hours = self.hours.with_columns(pl.when(~is_rejected.fill_null(False)).then(target))
        return replace(self, hours=hours, assays=assays, outcomes=outcomes)

    def get_shifted_rows(self, offset_h: int) -> np.ndarray:
        """Return the index of the row `offset_h` hours after each row, of shape (n_hours,).

        The index is -1 where that hour is absent or on the other side of a stoppage.
        """
        hour_ends = self.hours["hour_end"].to_numpy()
        run_starts = self.hours["running_since"].to_numpy()
        shifted_ends = hour_ends + np.timedelta64(timedelta(hours=offset_h))
        rows = np.searchsorted(hour_ends, shifted_ends).clip(max=len(hour_ends) - 1)
        is_match = (hour_ends[rows] == shifted_ends) & (run_starts[rows] == run_starts)
        return np.where(is_match, rows, -1)

    def get_labels(self, target: str, horizon: int) -> np.ndarray:
        """Return the mean outcome `horizon` hours after each row, of shape (n_hours,).

        The label is NaN where that hour has no measurement or follows a stoppage.
        """
        means = self.outcomes.filter(name=target).group_by("hour_end").agg(pl.mean("value"))
        rows = self.hours.select("hour_end").join(
            means, on="hour_end", how="left", maintain_order="left"
        )
        return np.append(rows["value"].to_numpy(), np.nan)[self.get_shifted_rows(horizon)]

    def get_settled_outcomes(self, target: str, settling_time: timedelta) -> pl.DataFrame:
        """Return `hour_end`, `settled_at` and the mean `value` of the samples known by then.

        `settled_at` is `settling_time` after `hour_end`, or the first hour end at which a sample
        was known if that is later. Ignoring later samples makes a replay equal a live run.
        """
        first_known = round_up_to_hour_end(pl.min("known_at").over("hour_end"), pl.col("hour_end"))
        settled_at = pl.max_horizontal(pl.col("hour_end") + settling_time, first_known)
        return (
            self.outcomes.filter(name=target)
            .with_columns(settled_at=settled_at)
            .filter(pl.col("known_at") <= pl.col("settled_at"))
            .group_by("hour_end")
            .agg(pl.mean("value"), pl.first("settled_at"))
        )


class ForecastModel(Protocol):
    """A forecaster of one target."""

    def fit(self, history: History) -> Self:
        """Fit on `history`, which the caller has sliced to the training cutoff."""

    def predict(self, history: History) -> pl.DataFrame:
        """Return `issued_at`, `horizon_h` and `forecast` for each row of `history` and horizon.

        A forecast uses nothing known after its `issued_at`. `low` and `high` are optional.
        """
