"""A bottom-up forecast of the score: forecast each index's mark, then score those marks.

Equal losses of score differ in persistence: a cold tap passes within an hour, while a stove that
is short of heat stays so for days. The learner forecasts each index's *position*, which is its
mark on one side, extended linearly across a two-sided band so that high differs from low.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tuyere_ml.forecasting import assay_features, hourly_features
from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.features import Feature, name_features
from tuyere_ml.forecasting.history import History, to_epoch_hours
from tuyere_ml.forecasting.linear import factorize_ridge, solve_ridge
from tuyere_ml.scoring import scaling, topsis
from tuyere_ml.scoring.model import Index, ScoreModel

_MAIN_KINDS = ("step", "gap 1", "step up 1", "step down 1", "level")
_NO_NOISE = 1e-9
_MIN_NOISE_SCALE = 1e-6


class MarkLearner(NamedTuple):
    """Arrays have shape (n_indexes,) unless stated."""

    position_columns: np.ndarray
    """The column of `X` with each index's current position."""
    band_ends: np.ndarray
    """The position beyond which a two-sided mark falls again, at the rate `far_slopes`."""
    far_slopes: np.ndarray
    coefficients: np.ndarray
    """Shape (n_features, n_indexes), of the scaled features."""
    intercepts: np.ndarray
    noise_scales: np.ndarray
    """Noise lowers the expected mark, because a full mark can fall but cannot rise."""
    weights: np.ndarray
    correlation: np.ndarray
    """Shape (n_indexes, n_indexes)."""
    offset: np.ndarray
    """A scalar that makes the predicted change of the score unbiased."""

    def predict(self, X: np.ndarray, X_scaled: np.ndarray) -> np.ndarray:
        """Return the change of the score, of shape (n_samples,)."""
        marks = np.vstack(self._predict_marks(X, X_scaled))
        future, current = np.split(
            topsis.compute_closeness(marks, self.weights, self.correlation, False), 2
        )
        return future - current + self.offset

    def explain(self, X: np.ndarray, X_scaled: np.ndarray) -> np.ndarray:
        """Return contributions with the shape of `X`: each mark's weighted change.

        The remainder goes to the first feature, which is the score's own.
        """
        future, current = self._predict_marks(X, X_scaled)
        contributions = np.zeros_like(X_scaled)
        contributions[:, self.position_columns] = (future - current) * self.weights
        contributions[:, 0] = self.predict(X, X_scaled) - contributions.sum(axis=1)
        return contributions

    def _predict_marks(self, X: np.ndarray, X_scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the expected future marks and the current marks. They are 0 without a score."""
        current = X[:, self.position_columns]
        future = current + X_scaled @ self.coefficients + self.intercepts
        return self._to_marks(future, self.noise_scales), self._to_marks(current, _NO_NOISE)

    def _to_marks(self, positions: np.ndarray, noise_scales: np.ndarray | float) -> np.ndarray:
        """Return the expected marks under logistic noise, which turns each hinge into softplus."""
        excesses = np.nan_to_num([1 - positions, positions - self.band_ends], nan=2)
        near_excess, far_excess = noise_scales * np.logaddexp(0, excesses / noise_scales)
        return (1 - near_excess - self.far_slopes * far_excess).clip(0, 1)


def build_mark_features(history: History, target: str) -> dict[Feature, np.ndarray]:
    """Build the features of each index's mark, as arrays of shape (n_hours,).

    The result is empty unless `target` is the score and `history` has a `score_model`.
    """
    if target != "score" or not (score_model := history.score_model):
        return {}
    adjusted = _get_adjusted_values(history, score_model)
    columns = list(zip(adjusted.T, score_model.indexes, strict=True))
    marks = np.column_stack(
        [scaling.compute_marks(values, (index.low, index.high)) for values, index in columns]
    ).clip(0, hp.MAX_MARK)
    positions = np.column_stack([_to_positions(values, index) for values, index in columns])
    of_marks, of_positions = (
        hourly_features.build_trend_features(history, values)
        | hourly_features.build_hinge_features(history, values)
        | {"level": values}
        for values in (marks, positions)
    )
    shortfall = 1 - marks.clip(max=1)
    of_positions |= {
        "low": marks.clip(max=hp.LOW_MARK),
        "lost": shortfall,
        "step by lost": of_positions["step"] * shortfall,
    }
    families = {
        "mark": {kind: of_marks[kind] for kind in _MAIN_KINDS},
        "mark now": {kind: of_positions.pop(kind) for kind in _MAIN_KINDS},
        "mark course": of_positions,
    }
    features: dict[Feature, np.ndarray] = {}
    for family, arrays in families.items():
        features |= name_features(score_model.names, family, arrays)

    baseline_offsets = adjusted - history.to_array(score_model.names)
    for column, index in enumerate(score_model.indexes):
        if assays := assay_features.get_recent_assays(history, index.parameter):
            adjusted_assays = assays.values + baseline_offsets[:, [column]]
            assays = replace(assays, values=_to_positions(adjusted_assays, index))
            arrays = (
                assay_features.build_order_features(assays, positions[:, column])
                | assay_features.build_timing_features(assays)
                | assay_features.build_tap_features(assays)
            )
            features |= name_features([index.parameter], "mark assay", arrays)
    hour_of_day = np.floor(to_epoch_hours(history.hours["hour_end"])) % 24
    one_hot = {str(hour): (hour_of_day == hour).astype(float) for hour in range(24)}
    return features | name_features([target], "mark clock", one_hot)


class _RidgeBlock(NamedTuple):
    """One ridge regression of the backfitting loop."""

    columns: list[int]
    outputs: slice
    """The indexes that it predicts."""
    design: np.ndarray
    cholesky: np.ndarray
    coefficients: np.ndarray
    fitted: np.ndarray
    """`design @ coefficients`."""


def fit_mark_learner(
    score_model: ScoreModel,
    features: Sequence[Feature],
    X: np.ndarray,
    X_scaled: np.ndarray,
    y: np.ndarray,
    X_hourly: np.ndarray,
    future_rows: np.ndarray,
    horizon: int,
) -> MarkLearner:
    """Fit each position's change with a ridge on its own features plus one on the shared features.

    The ridges are backfitted, so the large shared Gram matrix is factorized only once.

    Parameters
    ----------
    score_model : ScoreModel
    features : sequence of Feature
        The columns of `X`.
    X, X_scaled : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
        The score's change over `horizon`.
    X_hourly : ndarray of shape (n_hours, n_features)
    future_rows : ndarray of shape (n_samples,)
        The row of `X_hourly` that is `horizon` hours after each sample's issue time.
    horizon : int
        In hours.
    """
    names = score_model.names
    position_columns = np.array([features.index(Feature(n, "mark now", "level")) for n in names])
    changes = X_hourly[:, position_columns][future_rows] - X[:, position_columns]
    is_observed, changes = ~np.isnan(changes), np.nan_to_num(changes)

    def make_block(penalties: dict[int, int], outputs: slice) -> _RidgeBlock:
        design = X_scaled[:, list(penalties)]
        cholesky = factorize_ridge(design.T @ design, horizon * np.array([*penalties.values()]))
        coefficients = np.zeros((len(penalties), len(names[outputs])), design.dtype)
        fitted = np.zeros((len(design), len(names[outputs])), design.dtype)
        return _RidgeBlock(list(penalties), outputs, design, cholesky, coefficients, fitted)

    blocks = [
        make_block(_get_index_penalties(features, name), slice(index, index + 1))
        for index, name in enumerate(names)
    ]
    shared_columns = [column for column, feature in enumerate(features) if feature.is_shared]
    blocks.append(make_block(dict.fromkeys(shared_columns, hp.MARK_SHARED_PENALTY), slice(None)))

    intercepts = changes.mean(axis=0)
    residuals = ((changes - intercepts) * is_observed).astype(X_scaled.dtype)
    for block in blocks * hp.MARK_BACKFITTING_ITERATIONS:
        cross_products = block.design.T @ (block.fitted + residuals[:, block.outputs])
        block.coefficients[:] = solve_ridge(block.cholesky, cross_products)
        fitted = block.design @ block.coefficients
        residuals[:, block.outputs] += (block.fitted - fitted) * is_observed[:, block.outputs]
        block.fitted[:] = fitted
    coefficients = np.zeros((len(features), len(names)), np.float32)
    for block in blocks:
        coefficients[block.columns, block.outputs] += block.coefficients

    band_ends, far_slopes = np.transpose([_get_far_side(index) for index in score_model.indexes])
    learner = MarkLearner(
        position_columns,
        band_ends,
        far_slopes,
        coefficients,
        intercepts,
        noise_scales=hp.MARK_NOISE_SCALE * np.abs(residuals).mean(axis=0) + _MIN_NOISE_SCALE,
        weights=score_model.get_weights(),
        correlation=np.array(score_model.correlation),
        offset=np.zeros(()),
    )
    return learner._replace(offset=np.mean(y - learner.predict(X, X_scaled)))


def _get_adjusted_values(history: History, score_model: ScoreModel) -> np.ndarray:
    """Return the index values behind the score, of shape (n_hours, n_indexes)."""
    if history.score_inputs is None:
        raise ValueError("A History with a score_model also needs score_inputs.")
    rows = history.hours.select("hour_end").join(
        history.score_inputs, on="hour_end", how="left", maintain_order="left"
    )
    return rows.select(score_model.names).to_numpy()


def _get_index_penalties(features: Sequence[Feature], name: str) -> dict[int, int]:
    """Map each column of the ridge of index `name` to its penalty."""
    return {
        column: hp.MARK_PENALTIES[family]
        for column, (source, family, _) in enumerate(features)
        if family == "mark clock" or (source == name and family in hp.MARK_PENALTIES)
    }


def _to_positions(values: np.ndarray, index: Index) -> np.ndarray:
    band_end, far_slope = _get_far_side(index)
    near_marks = scaling.compute_marks(values, (index.low or index.high, None))
    return near_marks.clip(0, band_end + 1 / far_slope if far_slope else hp.MAX_MARK)


def _get_far_side(index: Index) -> tuple[float, float]:
    """Return the position at which the mark begins to fall again, and its slope from there."""
    if not (index.low and index.high):
        return hp.MAX_MARK, 0.0
    band_end, limit = index.low.compute_marks(np.array(index.high))
    return band_end, 1 / (limit - band_end)
