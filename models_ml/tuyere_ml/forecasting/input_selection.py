"""Selection of the default model's inputs."""

from collections.abc import Sequence

import numpy as np

from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.features import SelectedInputs
from tuyere_ml.forecasting.history import History
from tuyere_ml.forecasting.hourly_features import compute_ewma

_COLUMN_BATCH_SIZE = 64
"""Bounds the memory of the moving averages."""
_ROUNDING_TOLERANCE = 1e-9


class InputSelector:
    """Ranks inputs by their lagged correlation with the residuals of an autoregression."""

    def __init__(self, history: History, target: str, drop: Sequence[str]) -> None:
        self.history, self.target = history, target
        self.candidates = [name for name in history.inputs if name not in (target, *drop)]
        self.deviations = np.empty((history.hours.height, len(self.candidates)), dtype=np.float32)
        for start in range(0, len(self.candidates), _COLUMN_BATCH_SIZE):
            batch = slice(start, start + _COLUMN_BATCH_SIZE)
            values = history.to_array(self.candidates[batch])
            deviations = values - compute_ewma(history, values, hp.SELECTION_HALF_LIFE_H)
            is_nonzero = np.abs(deviations) > _ROUNDING_TOLERANCE * np.abs(values)
            self.deviations[:, batch] = np.where(is_nonzero, deviations, 0)

    def select(self, residuals: np.ndarray, keep: Sequence[str]) -> SelectedInputs:
        """Select inputs on the first `len(residuals)` rows of the history.

        Parameters
        ----------
        residuals : ndarray of shape (n_training_hours, n_horizons)
            Of the target's autoregression, and 0 where there is no label.
        keep : sequence of str
            Inputs that are selected regardless of their rank.

        Returns
        -------
        SelectedInputs
        """
        relevance = self._compute_relevance(residuals)
        order = np.argsort(-relevance, kind="stable")
        ranked = self._limit_groups([self.candidates[i] for i in order if relevance[i] > 0])
        required = [name for name in keep if name in self.candidates]
        limit = np.clip(len(residuals) / hp.ROWS_PER_INPUT, hp.MIN_INPUT_COUNT, hp.MAX_INPUT_COUNT)
        selected = list(dict.fromkeys([*required, *ranked]))[: max(len(keep), int(limit))]
        assay_names = set(self.history.assays["name"].unique())
        assayed = [name for name in selected if name in assay_names]
        lagged_count = hp.MAX_LAGGED_INPUTS_LONG if self.history.is_long else hp.MAX_LAGGED_INPUTS
        return SelectedInputs(
            trended=[self.target, *selected],
            lagged=selected[:lagged_count],
            assayed=[self.target, *assayed[: hp.MAX_ASSAYED_INPUTS]],
        )

    def _compute_relevance(self, residuals: np.ndarray) -> np.ndarray:
        """Return each candidate's squared correlations at its best lag, summed over horizons."""
        row_count, horizon_count = residuals.shape
        deviations = _normalize_columns(self.deviations[:row_count])
        residuals = _normalize_columns(residuals).astype(np.float32)
        squared_correlations = []
        for lag in (0, *hp.LAGS_H):
            rows = self.history.get_shifted_rows(-lag)[:row_count]
            squared_correlations.append((deviations[rows[rows >= 0]].T @ residuals[rows >= 0]) ** 2)
        # Residuals of longer horizons overlap, so their correlations are more often spurious.
        horizon_weights = np.arange(1.0, horizon_count + 1) ** -2
        return (np.array(squared_correlations) @ horizon_weights).max(axis=0)

    def _limit_groups(self, ranked: list[str]) -> list[str]:
        """Keep each group's best inputs, so that a ring of sensors cannot fill the selection."""
        redundant: set[str] = set()
        for members in map(set, self.history.groups.values()):
            ranked_members = [name for name in ranked if name in members]
            redundant.update(ranked_members[hp.MAX_INPUTS_PER_GROUP :])
        return [name for name in ranked if name not in redundant]


def _normalize_columns(values: np.ndarray) -> np.ndarray:
    """Clip outliers, centre each column and scale it to unit norm."""
    limit = hp.SELECTION_CLIP * np.abs(values).mean(axis=0)
    values = values.clip(-limit, limit)
    values = values - values.mean(axis=0)
    norms = np.linalg.norm(values, axis=0)
    return values / np.where(norms > 0, norms, 1)
