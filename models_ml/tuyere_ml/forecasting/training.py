"""Training of the default model, with expanding-window validation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.features import (
    Feature,
    SelectedInputs,
    build_features,
    compute_level,
    merge_inputs,
    stack_features,
)
from tuyere_ml.forecasting.history import HORIZONS, History
from tuyere_ml.forecasting.input_selection import InputSelector
from tuyere_ml.forecasting.linear import WinsorizingScaler, fit_autoregression, take_rows
from tuyere_ml.forecasting.mark_learner import build_mark_features, fit_mark_learner
from tuyere_ml.forecasting.metrics import is_better_than_persistence
from tuyere_ml.forecasting.model import HorizonModel, StackedForecastModel
from tuyere_ml.forecasting.prediction_intervals import ConformalCalibrator, build_scale_features
from tuyere_ml.forecasting.residual_correction import (
    CORRECTION_WINDOW_H,
    ObservedChanges,
    compute_corrections,
    fit_whitening,
)
from tuyere_ml.forecasting.stack import (
    LEARNER_COUNT,
    BaseLearners,
    blend_predictions,
    fit_base_learners,
    fit_meta_learner,
    is_autoregressive,
)

_MIN_LEVEL = 1e-12


class InsufficientDataError(ValueError):
    """The message is a lower-case clause that states what is missing."""


class _Design(NamedTuple):
    """The features of one selection of inputs, and the transforms fitted on its training rows."""

    inputs: SelectedInputs
    features: list[Feature]
    scaler: WinsorizingScaler
    whitening: np.ndarray
    X: np.ndarray
    """For every hour, as is `X_scaled`."""
    X_scaled: np.ndarray
    """In single precision, which halves the time of a fit's matrix products."""

    @property
    def has_marks(self) -> bool:
        return any(feature.is_mark for feature in self.features)


class _Fold(NamedTuple):
    rows: slice
    """The test rows, preceded by the residual correction's window."""
    first_test_row: int
    """Relative to `rows`."""
    learners: dict[int, BaseLearners]
    """By horizon. A horizon that could not be fitted is absent."""
    predictions: dict[int, np.ndarray]
    """`BaseLearners.predict` for `rows`, by horizon."""
    X_whitened: np.ndarray
    """For `rows`."""


@contextmanager
def configure_training() -> Iterator[None]:
    """Import the libraries that a fit needs, and limit their BLAS to one thread.

    The matrices are small: extra BLAS threads only spin, and stall when cores are contended. The
    limit is global and concurrent imports can fail, so enter this before fitting in threads.
    """
    for module_name in ("catboost", "scipy.optimize", "scipy.special"):
        import_module(module_name)
    with threadpool_limits(limits=1, user_api="blas"):
        yield


@configure_training()
def train_model(
    history: History,
    target: str,
    horizons: Sequence[int] = HORIZONS,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
) -> StackedForecastModel:
    """Fit the default model on the latest hours of `history`: see `select_training_window`.

    Parameters
    ----------
    history : History
        Sliced by the caller to the training cutoff.
    target : str
        A column of `history.hours`.
    horizons : sequence of int
        In hours.
    keep, drop : sequence of str
        Columns that must, or must not, be inputs.

    Returns
    -------
    StackedForecastModel
        Its meta-learner and intervals are fitted on two validation folds.

    Raises
    ------
    InsufficientDataError
        If there are too few running hours or labels.
    """
    history = select_training_window(history, target)
    row_count = history.hours.height
    check_running_hours(row_count)
    current = history.to_array([target])[:, 0]
    changes = {horizon: history.get_labels(target, horizon) - current for horizon in horizons}
    if min(np.count_nonzero(~np.isnan(y)) for y in changes.values()) < hp.MIN_LABEL_COUNT:
        raise InsufficientDataError(
            f"it needs {hp.MIN_LABEL_COUNT} hours with a measurement and a value from "
            f"{max(horizons)} h before, and has fewer"
        )
    boundaries = [*_split_rows(changes[min(horizons)]), row_count]
    selections = _select_inputs(history, target, changes, keep, drop, boundaries)
    designs = _iter_designs(history, target, selections, boundaries)
    folds = [
        _fit_fold(history, next(designs), changes, slice(*test_rows))
        for test_rows in pairwise(boundaries)
    ]
    [final] = designs
    final_learners = _fit_learners(history, final, changes, row_count)

    start = boundaries[0]
    scale_features = build_scale_features(history, target)[start:]
    models, validation = {}, []
    for horizon, change in changes.items():
        y = change[start:]
        labelled = np.flatnonzero(~np.isnan(y))
        if not len(labelled):
            raise InsufficientDataError(f"its recent hours have no measurement {horizon} h apart")
        observed = ObservedChanges.from_history(history, target, horizon)
        predicted, weights = _predict_folds(folds, observed, y, horizon, final.has_marks)
        is_served = horizon in final_learners and is_better_than_persistence(
            (y - predicted)[labelled], y[labelled]
        )
        errors = y - predicted if is_served else y
        calibrator = ConformalCalibrator.fit(scale_features[labelled], errors[labelled])
        learners = final_learners[horizon] if is_served else None
        models[horizon] = HorizonModel(learners, weights, calibrator)
        rows = history.hours[start:].select(
            issued_at="hour_end",
            horizon_h=pl.lit(horizon, pl.Int32),
            forecast=current[start:] + predicted,
            persistence=current[start:],
            actual=current[start:] + y,
            error_scale=calibrator.predict_scale(scale_features),
            served=is_served,
        )
        validation.append(rows[labelled])
    return StackedForecastModel(
        target,
        final.inputs,
        final.features,
        final.scaler,
        final.whitening,
        models,
        bounds=(0.0 if np.nanmin(current) >= 0 else -np.inf, 1.0 if target == "score" else np.inf),
        validation=pl.concat(validation),
    )


def select_training_window(history: History, target: str) -> History:
    """Return the last `TRAINING_WINDOW` of `history`, shortened to the maximum label count."""
    if history.hours.is_empty():
        return history
    history = history.slice_after(history.hours["hour_end"][-1] - hp.TRAINING_WINDOW)
    max_count = hp.MAX_SCORE_LABEL_COUNT if target == "score" else hp.MAX_LABEL_COUNT
    measured = history.outcomes.filter(name=target)["hour_end"].unique().sort()
    return history.slice_after(measured[-max_count - 1]) if len(measured) > max_count else history


def check_running_hours(hour_count: int) -> None:
    """Raise `InsufficientDataError` if `hour_count` running hours are too few to train on."""
    if hour_count < hp.MIN_RUNNING_HOURS:
        raise InsufficientDataError(
            f"it needs {hp.MIN_RUNNING_HOURS // 24} running days and has {hour_count // 24}"
        )


def _split_rows(y: np.ndarray) -> tuple[int, int]:
    """Return the first row of each validation fold. They cover the later half of the labels."""
    labelled = np.flatnonzero(~np.isnan(y))
    first = labelled[max(len(labelled) // 2, len(labelled) - hp.MAX_VALIDATION_ROWS)]
    last = max(labelled[-1] - hp.LAST_FOLD_H, (first + 2 * labelled[-1]) // 3)
    return first, last


def _predict_folds(
    folds: Sequence[_Fold], observed: ObservedChanges, y: np.ndarray, horizon: int, has_marks: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the predicted change for all test rows, and the meta-learner fitted on all of them.

    Each fold is blended with weights fitted on the earlier folds only. `y` covers the test rows.
    """
    labelled = np.flatnonzero(~np.isnan(y))
    predictions, predicted = np.zeros((len(y), 1 + LEARNER_COUNT)), np.zeros(len(y))
    start = 0
    for rows, first_test_row, learners, fold_predictions, X_whitened in folds:
        test_rows = slice(start, start + len(X_whitened) - first_test_row)
        if fitted := learners.get(horizon):
            earlier = labelled[labelled < start - horizon]
            weights = fit_meta_learner(predictions[earlier], y[earlier], horizon, has_marks)
            change = blend_predictions(fold_predictions[horizon], weights)
            predictions[test_rows] = fold_predictions[horizon][first_test_row:]
            predicted[test_rows] = change[first_test_row:] + compute_corrections(
                ObservedChanges._make(column[rows] for column in observed),
                X_whitened,
                change,
                fitted.residual_scale,
                horizon,
                first_test_row,
            )
        start = test_rows.stop
    return predicted, fit_meta_learner(predictions[labelled], y[labelled], horizon, has_marks)


def _get_train_rows(
    history: History, changes: dict[int, np.ndarray], train_end: int
) -> dict[int, np.ndarray]:
    """Return, by horizon, the rows whose labels precede row `train_end`."""
    return {
        horizon: np.flatnonzero(~np.isnan(y) & (history.get_shifted_rows(horizon) < train_end))
        for horizon, y in changes.items()
    }


def _select_inputs(
    history: History,
    target: str,
    changes: dict[int, np.ndarray],
    keep: Sequence[str],
    drop: Sequence[str],
    train_ends: Sequence[int],
) -> list[SelectedInputs]:
    """Select inputs on the rows before each of `train_ends`."""
    selector, selections = InputSelector(history, target, drop), []
    X_autoregressive = _build_autoregressive_matrix(history, target)
    for train_end in train_ends:
        train_rows = _get_train_rows(history, changes, train_end)
        residuals = _compute_autoregression_residuals(X_autoregressive, changes, train_rows)
        selections.append(selector.select(residuals[:train_end], keep))
    return selections


def _iter_designs(
    history: History, target: str, selections: Sequence[SelectedInputs], train_ends: Sequence[int]
) -> Iterator[_Design]:
    """Each feature is built once, and only one design's matrices are in memory at a time."""
    columns = build_features(history, merge_inputs(selections))
    mark_columns = build_mark_features(history, target)
    has_levels = history.is_long or target == "score"
    for inputs, train_end in zip(selections, train_ends, strict=True):
        features = [f for f in columns if inputs.includes(f) and (has_levels or f.kind != "level")]
        features += mark_columns
        X = stack_features(columns | mark_columns, features)
        scaler = WinsorizingScaler.fit(X[:train_end], np.array([f.is_mark for f in features]))
        X_scaled = scaler.transform(X).astype(np.float32)
        whitening = fit_whitening(X_scaled[:train_end], np.array([f.is_shared for f in features]))
        yield _Design(inputs, features, scaler, whitening, X, X_scaled)
        del X, X_scaled


def _fit_fold(
    history: History, design: _Design, changes: dict[int, np.ndarray], test_rows: slice
) -> _Fold:
    """Fit on the rows whose labels precede `test_rows`, then predict those."""
    learners = _fit_learners(history, design, changes, test_rows.start)
    rows = slice(max(test_rows.start - CORRECTION_WINDOW_H, 0), test_rows.stop)
    X, X_scaled = design.X[rows], design.X_scaled[rows]
    predictions = {horizon: fitted.predict(X, X_scaled) for horizon, fitted in learners.items()}
    first_test_row = test_rows.start - rows.start
    return _Fold(rows, first_test_row, learners, predictions, X_scaled @ design.whitening)


def _fit_learners(
    history: History, design: _Design, changes: dict[int, np.ndarray], train_end: int
) -> dict[int, BaseLearners]:
    """Fit each horizon that can be fitted on the rows whose labels precede row `train_end`."""
    inputs, features, _, _, X, X_scaled = design
    is_shared = np.array([feature.is_shared for feature in features])
    is_validation = train_end < len(X)
    # The error variance grows with the target's level.
    level = np.nan_to_num(compute_level(history, inputs.trended[0])[:train_end, 0])
    level_weight = 1 / (level + hp.LEVEL_WEIGHT_FLOOR * level.mean() + _MIN_LEVEL)
    half_life = hp.RECENCY_HALF_LIFE_ROWS_LONG if history.is_long else hp.RECENCY_HALF_LIFE_ROWS

    learners = {}
    for horizon, rows in _get_train_rows(history, changes, train_end).items():
        X_train_scaled, y = take_rows(X_scaled, rows), changes[horizon][rows]
        # CatBoost rejects constant labels, and features that are all constant.
        if (
            len(rows) < hp.MIN_LABEL_COUNT // 2
            or y.std() == 0
            or not np.ptp(X_train_scaled, axis=0)[is_shared].any()
        ):
            continue
        X_train = take_rows(X, rows)
        sample_weight = level_weight[rows] * 0.5 ** (np.arange(len(rows))[::-1] / half_life)
        fitted = fit_base_learners(
            features, X_train, X_train_scaled, y, sample_weight, horizon, is_validation
        )
        if history.score_model and design.has_marks:
            future_rows = history.get_shifted_rows(horizon)[rows]
            mark_learner = fit_mark_learner(
                history.score_model, features, X_train, X_train_scaled, y, X, future_rows, horizon
            )
            fitted = fitted._replace(mark_learner=mark_learner)
        learners[horizon] = fitted
        del X_train, X_train_scaled  # Before the next horizon's are allocated.
    return learners


def _build_autoregressive_matrix(history: History, target: str) -> np.ndarray:
    columns = build_features(history, SelectedInputs([target], [], [target]))
    features = [feature for feature in columns if is_autoregressive(feature, target)]
    return np.nan_to_num(stack_features(columns, features))


def _compute_autoregression_residuals(
    X: np.ndarray, changes: dict[int, np.ndarray], train_rows: dict[int, np.ndarray]
) -> np.ndarray:
    """Return residuals of shape (n_hours, n_horizons), which are 0 outside `train_rows`."""
    residuals = np.zeros((len(X), len(changes)))
    for column, (horizon, rows) in enumerate(train_rows.items()):
        if len(rows):
            y = changes[horizon][rows]
            residuals[rows, column] = y - X[rows] @ fit_autoregression(X[rows], y)
    return residuals
