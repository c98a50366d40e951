"""The papers' comparison of models (status paper Table 10, vanadium paper Table 8)."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec

import numpy as np
import polars as pl
from sklearn.metrics import r2_score

from tuyere_ml.forecasting.history import History
from tuyere_ml.forecasting.metrics import compute_hit_rate, compute_rmse, is_better_than_persistence
from tuyere_ml.paper.diagnostics import build_diagnostics
from tuyere_ml.paper.features.selection import MIN_LABEL_COUNT, FeatureSelection, has_enough_labels
from tuyere_ml.paper.status import build_status_stack
from tuyere_ml.paper.vanadium import PaperCatBoost, build_xgboost, tune_catboost

NamedPredictions = Iterator[tuple[str, np.ndarray]]


def has_lstm() -> bool:
    return find_spec("torch") is not None


def compare(
    history: History,
    target: str,
    tolerances: Sequence[float],
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
) -> dict[str, pl.DataFrame]:
    """Evaluate the papers' models at horizon 1 on a chronological 9:1 split.

    Returns the `comparison` table and the selection's diagnostic tables by name, or an empty dict
    if there are too few labels. Training uses only data known at the first test hour.
    """
    if target not in history.inputs:
        return {}
    actual, persistence = history.get_labels(target, 1), history.hours[target].to_numpy()
    labelled_rows = np.flatnonzero(~np.isnan(actual + persistence))
    if len(labelled_rows) < MIN_LABEL_COUNT:
        return {}
    test = labelled_rows[len(labelled_rows) * 9 // 10 :]
    issue_times = history.hours["hour_end"].gather(test)
    training_history = history.slice_until(issue_times[0])
    labels = training_history.get_labels(target, 1)
    if not has_enough_labels(labels):
        return {}
    train = np.flatnonzero(~np.isnan(labels))

    tables: dict[str, pl.DataFrame] = {}
    rows: list[tuple[str, bool | None, int, np.ndarray]] = [
        ("persistence", None, 1, persistence[test])
    ]
    for select in (False, True):
        selection = FeatureSelection(target, keep, drop, select).fit(training_history)
        X, y = selection.transform_with_v2o5_class(history, 1), labels[train]
        if target == "score":
            forecasts = list(_predict_status_models(X[train], y, X[test]))
        else:
            forecasts = list(_predict_vanadium_models(history, selection, y, train, test))
            if select:
                tuned, tables["tuning"] = tune_catboost(X[train], y, selection.has_v2o5_class_)
                forecasts.append(("catboost_tuned", tuned.fit(X[train], y).predict(X[test])))
        rows += [(name, select, int(selection.selected_.sum()), f) for name, f in forecasts]

    tables["comparison"] = pl.DataFrame(
        {"position": position, "model": name, "selection": select, "features": features}
        | _compute_metrics(actual[test], forecast, persistence[test], tolerance)
        | {"hours": len(test), "tested_from": issue_times[0]}
        for position, (name, select, features, forecast) in enumerate(rows, 1)
        for tolerance in sorted(set(tolerances))
    )
    return tables | build_diagnostics(selection)


def _predict_status_models(X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> NamedPredictions:
    stack = build_status_stack().fit(X, y)
    for name, model in (stack.learners_ | {"stack": stack}).items():
        yield name, model.predict(X_test)


def _predict_vanadium_models(
    history: History,
    selection: FeatureSelection,
    y: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
) -> NamedPredictions:
    X = selection.transform(history, 1)
    models = {
        "catboost": (
            PaperCatBoost(selection.has_v2o5_class_),
            selection.transform_with_v2o5_class(history, 1),
        ),
        "xgboost": (build_xgboost(), X),
    }
    if has_lstm():
        from tuyere_ml.paper.lstm import LSTM, build_sequences

        models["lstm"] = LSTM(), build_sequences(history, X)
    for name, (model, inputs) in models.items():
        yield name, model.fit(inputs[train], y).predict(inputs[test])


def _compute_metrics(
    actual: np.ndarray, forecast: np.ndarray, persistence: np.ndarray, tolerance: float
) -> dict[str, float | None]:
    errors, changes = forecast - actual, persistence - actual
    return {
        "r2": r2_score(actual, forecast) if np.ptp(actual) else None,
        "rmse": compute_rmse(errors),
        "ratio": compute_rmse(errors) / compute_rmse(changes) if changes.any() else None,
        "beats_persistence": is_better_than_persistence(errors, changes),
        "tolerance": tolerance,
        "hit_rate": compute_hit_rate(errors, tolerance),
    }
