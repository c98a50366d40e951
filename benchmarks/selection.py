"""The papers' selection and stack against stock tools: python -m benchmarks.selection PYTHON

PYTHON has minepy (see benchmarks/mic.py). Both sides forecast a simulated signal an hour ahead on a
9:1 split, and share the lags and the PCA. The peer then uses minepy, RFECV and StackingRegressor
with scikit-learn's default learners. Like Tuyere's, its elimination drops a fifth of the features a
round. RFECV's own default, `--step 1`, is slower.
"""

import argparse
from time import process_time

import numpy as np
import polars as pl
from scipy.stats import spearmanr
from sklearn import ensemble
from sklearn.feature_selection import RFECV
from sklearn.metrics import root_mean_squared_error
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from benchmarks.mic import run_minepy
from tuyere.simulator import SENSORS, Scenario, sensor_day, simulate
from tuyere_ml.forecasting.history import History
from tuyere_ml.paper.features.folds import make_time_series_split
from tuyere_ml.paper.features.selection import FeatureSelection
from tuyere_ml.paper.status import build_status_stack, standardize_model


def simulate_history(target: str, days: int, tags: int, seed: int) -> History:
    """The target, 93 noisy readings of the furnace's other signals, and the 441 sensors."""
    scenario = Scenario(days=days, period_s=3600, seed=seed, faults=False)
    truth, random = simulate(scenario), np.random.default_rng(seed)
    seconds = 3600.0 * np.arange(1, 24 * days + 1)
    sensors = np.hstack([sensor_day(truth, day).values for day in range(days)]).astype(float)
    columns = {sensor.column: row for sensor, row in zip(SENSORS, sensors, strict=True)}
    signals = sorted(truth.signals.keys() - {target})
    for n, signal in enumerate([target, *np.resize(signals, 93)]):
        value = truth.interpolate(signal, seconds)
        columns[f"{signal} {n}" if n else target] = random.normal(value, 0.2 * value.std())
    chosen = {target, *random.permutation(sorted(columns.keys() - {target}))[: tags - 1]}
    stopped = pl.Series(truth.interpolate("running", seconds) < 1)
    hours = (
        pl.DataFrame({name: values for name, values in columns.items() if name in chosen})
        .with_columns(hour_end=scenario.to_timestamps(seconds))
        .with_columns(running_since=pl.first("hour_end").over(stopped.rle_id()))
        .filter(~stopped)
    )
    outcomes = hours.select("hour_end", name=pl.lit(target), known_at="hour_end", value=target)
    groups = {
        s.group: [t.column for t in SENSORS if t.group == s.group] for s in SENSORS if s.group
    }
    return History(hours, outcomes, groups=groups)


class StockSelection(FeatureSelection):
    python = ""
    step = 0.2
    minepy_seconds = 0.0

    def _select_features(self, X: np.ndarray, y: np.ndarray) -> None:
        X = self.imputer_.transform(X)
        mics, self.minepy_seconds = run_minepy(self.python, X, y)
        spearman = np.array([spearmanr(x, y).statistic for x in X.T])
        self.screened_ = (np.abs(spearman) > 0.2) | (mics > 0.2)
        search = RFECV(
            ensemble.RandomForestRegressor(random_state=0),
            step=self.step,
            cv=make_time_series_split(3),
        )
        self.selected_ = self.screened_.copy()
        self.selected_[self.screened_] = search.fit(X[:, self.screened_], y).support_


def build_stock_stack() -> ensemble.StackingRegressor:
    learners = [
        ensemble.RandomForestRegressor(random_state=0),
        ensemble.ExtraTreesRegressor(random_state=0),
        ensemble.GradientBoostingRegressor(random_state=0),
        MLPRegressor(random_state=0),
        SVR(),
    ]
    return ensemble.StackingRegressor(
        [(type(learner).__name__, standardize_model(learner)) for learner in learners],
        ensemble.AdaBoostRegressor(random_state=0),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("python", help="an interpreter that has minepy")
    parser.add_argument("--target", default="hot_metal_v", help="a signal of the simulator")
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--tags", type=int, default=535, help="at most 535")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--step", type=float, default=0.2, help="RFECV's, for the peer")
    args = parser.parse_args()

    target = args.target
    history = simulate_history(target, args.days, args.tags, args.seed)
    labels = history.get_labels(target, 1)
    train, test = np.split(
        np.flatnonzero(~np.isnan(labels)), [int(0.9 * np.isfinite(labels).sum())]
    )
    training_history = history.slice_until(history.hours["hour_end"][int(test[0])])
    persistence = root_mean_squared_error(labels[test], history.hours[target].to_numpy()[test])
    print(
        f"{len(history.inputs)} tags, {len(train)} + {len(test)} hours; "
        f"persistence RMSE {persistence:.6g}"
    )

    def measure_pipeline(name: str, selection: FeatureSelection, stack) -> tuple[float, float]:
        start = process_time()
        X = selection.fit(training_history).transform(history, 1)
        selected = process_time()
        error = root_mean_squared_error(
            labels[test], stack.fit(X[train], labels[train]).predict(X[test])
        )
        selecting = selected - start + getattr(selection, "minepy_seconds", 0)
        training = process_time() - selected
        print(
            f"{name}: {len(selection.names_)} > {selection.screened_.sum()} > {X.shape[1]} "
            f"features; CPU {selecting:.1f} s selecting, {training:.1f} s training; "
            f"RMSE {error:.6g}",
            flush=True,
        )
        return selecting + training, error

    tuyere_seconds, tuyere_error = measure_pipeline(
        "Tuyere", FeatureSelection(target), build_status_stack()
    )
    StockSelection.python = args.python
    StockSelection.step = args.step if args.step < 1 else int(args.step)
    peer_seconds, peer_error = measure_pipeline(
        "stock", StockSelection(target), build_stock_stack()
    )
    print(
        f"{peer_seconds / tuyere_seconds:.1f}x as fast; "
        f"test error {tuyere_error / peer_error - 1:+.1%}"
    )


if __name__ == "__main__":
    main()
