"""A fitted score. It holds only numbers and strings, so it is stored as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import AliasChoices, Field

from tuyere_ml.scoring import scaling, topsis
from tuyere_ml.scoring.baseline import Baselines, compute_baselines, get_day_numbers
from tuyere_ml.scoring.grades import GRADES
from tuyere_ml.scoring.imputation import LOOKBACK_HOURS, find_held_marks, impute_mean_marks
from tuyere_ml.scoring.scaling import Side


def extract_readings(frame: Any, names: Sequence[str]) -> np.ndarray:
    """Return the columns `names` of a polars or pandas frame, NaN if absent, null or infinite."""
    values = np.full((len(frame), len(names)), np.nan)
    for j, name in enumerate(names):
        if name in frame.columns:
            values[:, j] = pl.Series(frame[name]).cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


@dataclass(frozen=True)
class Index:
    parameter: str
    direction: str
    group: str
    low: Side | None
    high: Side | None
    weight: float
    ahp: float
    ewm: float
    normalized_range: Annotated[
        float, Field(validation_alias=AliasChoices("normalized_range", "stretch"))
    ]
    """The index's range after equation 11's normalisation; 1 in the default method."""
    is_rolling: bool = False
    """Whether the rolling baseline replaces `low` and `high` after the warm-up."""


class MarkedHours(NamedTuple):
    """Arrays with one row per hour. Each row depends only on that hour and earlier ones."""

    values: np.ndarray
    """Shape (n_hours, n_indexes): the readings, NaN where missing."""
    bounds: np.ndarray
    """Shape (n_hours, n_indexes, 4): the `scaling.BOUND_NAMES` in effect."""
    observed_marks: np.ndarray
    """Shape (n_hours, n_indexes): measured or held marks, NaN elsewhere."""
    marks: np.ndarray
    """Shape (n_hours, n_indexes): the same with every NaN imputed."""
    coverage: np.ndarray
    """Shape (n_hours,): the total weight of the indexes that have a reading."""
    has_score: np.ndarray

    def take(self, rows: Any) -> MarkedHours:
        return MarkedHours(*(array[rows] for array in self))


@dataclass(frozen=True)
class ScoreModel:
    method: str
    indexes: tuple[Index, ...]
    correlation: tuple[tuple[float, ...], ...]
    min_coverage: float
    left_out: dict[str, str]
    """The reason for each index that the reference hours could not support."""

    @property
    def names(self) -> list[str]:
        return [index.parameter for index in self.indexes]

    @property
    def is_rolling(self) -> bool:
        return any(index.is_rolling for index in self.indexes)

    def get_weights(self, kind: str = "weight") -> np.ndarray:
        """Return the combined weights, or the `ahp` or `ewm` weights."""
        return np.array([getattr(index, kind) for index in self.indexes])

    def get_bounds(self) -> np.ndarray:
        """Return the fitted `scaling.BOUND_NAMES`, with shape (n_indexes, 4)."""
        return np.array([scaling.to_bounds((index.low, index.high)) for index in self.indexes])

    def get_daily_bounds(self, baselines: Baselines) -> np.ndarray:
        """Return the bounds in effect, with shape (n_days, n_indexes, 4)."""
        is_rolling = np.array([[index.is_rolling] for index in self.indexes])
        return np.where(is_rolling, baselines.bounds, self.get_bounds())

    def compute_marks(self, frame: Any) -> np.ndarray:
        """Return the (n_hours, n_indexes) marks under the fitted bounds, NaN where missing."""
        return self._compute_marks(extract_readings(frame, self.names), self.get_bounds())

    def compute_closeness(
        self, marks: np.ndarray, kind: str = "weight", group: str | None = None
    ) -> np.ndarray:
        """Return the score of each row of complete `marks`, over all indexes or one `group`."""
        is_used = np.array([group in (None, index.group) for index in self.indexes])
        return topsis.compute_closeness(
            marks[:, is_used],
            (self.get_weights(kind) * self.get_weights("normalized_range"))[is_used],
            np.array(self.correlation)[np.ix_(is_used, is_used)],
            literal=self.method == "paper",
        )

    def mark_hours(
        self, frame: Any, baselines: Baselines | None = None, first_row: int = 0
    ) -> MarkedHours:
        """Mark the running hours from `first_row` on. `frame` is the whole history in time order.

        `baselines` is the result of `compute_baselines` for `frame`, if already computed.
        """
        start = max(first_row - LOOKBACK_HOURS, 0)
        values, weights = extract_readings(frame[start:], self.names), self.get_weights()
        bounds = np.broadcast_to(self.get_bounds(), (*values.shape, len(scaling.BOUND_NAMES)))
        if self.is_rolling:
            days = get_day_numbers(frame)
            if baselines is None:
                baselines = compute_baselines(self, extract_readings(frame, self.names), days)
            bounds = self.get_daily_bounds(baselines)[days[start:]]
        measured = self._compute_marks(values, bounds)
        coverage = (~np.isnan(values) @ weights).round(9)
        has_score = coverage >= self.min_coverage
        if self.method == "paper":
            observed = marks = np.nan_to_num(measured)
            has_score &= ~self._is_upset_by_missing_indexes(measured)
        else:
            observed = find_held_marks(measured, weights, self.compute_closeness)
            marks = impute_mean_marks(observed, weights)
        hours = MarkedHours(values, bounds, observed, marks, coverage, has_score)
        return hours.take(slice(first_row - start, None))

    def score(self, frame: Any) -> np.ndarray:
        """Return each hour's score, NaN where too much is missing. See `mark_hours`."""
        hours = self.mark_hours(frame)
        return np.where(hours.has_score, self.compute_closeness(hours.marks), np.nan)

    def adjust(
        self, frame: Any, baselines: Baselines | None = None, first_row: int = 0
    ) -> pl.DataFrame:
        """Return the index values that get each hour's marks under the fitted bounds.

        This removes the rolling baseline and imputes missing indexes, so that later steps can
        treat the model as stateless. An hour with no score is null. See `mark_hours`.
        """
        hours = self.mark_hours(frame, baselines, first_row)
        limit_low, target_low, target_high, limit_high = self.get_bounds().T
        low_marks, high_marks = scaling.compute_side_marks(hours.values, hours.bounds)
        is_missing = np.isnan(hours.values)
        low = limit_low + np.where(is_missing, hours.marks, low_marks) * (target_low - limit_low)
        high = limit_high + np.where(is_missing, hours.marks, high_marks) * (
            target_high - limit_high
        )
        band_start, band_width = hours.bounds[..., 1], np.diff(hours.bounds[..., 1:3])[..., 0]
        position = (hours.values - band_start) / np.where(band_width > 0, band_width, np.nan)
        within_band = target_low + np.nan_to_num(position, nan=0.5) * (target_high - target_low)
        adjusted = np.select(
            [np.isnan(low) | (high_marks < 1), np.isnan(high) | (low_marks < 1) | is_missing],
            [np.where(np.isnan(high), low, high), low],
            within_band,
        )
        adjusted[~hours.has_score] = np.nan
        return pl.DataFrame(adjusted, self.names, orient="row", nan_to_null=True)

    def score_adjusted(self, adjusted: Any) -> np.ndarray:
        """Return the score of any rows of the result of `adjust`."""
        marks = self.compute_marks(adjusted)
        scores = self.compute_closeness(np.nan_to_num(marks))
        return np.where(np.isnan(marks).any(axis=1), np.nan, scores)

    def _compute_marks(self, values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        low, high = scaling.compute_side_marks(values, bounds)
        if self.method != "paper":
            return np.minimum(low, high).clip(0, 1)
        has_low, has_high = ~np.isnan(self.get_bounds()[:, 1:3].T)
        return np.minimum(np.where(has_low, low, high), np.where(has_high, high, low))

    def _is_upset_by_missing_indexes(self, marks: np.ndarray) -> np.ndarray:
        """Whether an hour grades C or D with missing marks at 0, but B+ or better at 1."""
        is_upset = np.isnan(marks).any(axis=1)
        worst, best = (
            self.compute_closeness(np.nan_to_num(marks[is_upset], nan=mark)) for mark in (0, 1)
        )
        is_upset[is_upset] = (worst <= GRADES["B"]) & (best > GRADES["B+"])
        return is_upset
