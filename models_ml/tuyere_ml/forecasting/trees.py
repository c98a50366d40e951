"""CatBoost, with its trees copied into arrays so that prediction needs only NumPy."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from tuyere_ml.forecasting import hyperparameters as hp

_EMPTY_LEAF_WEIGHT = 1e-12


class ObliviousTrees(NamedTuple):
    """An ensemble of trees in which all nodes of a level share one split."""

    split_features: np.ndarray
    """Shape (n_trees, depth), as is `thresholds`. Level `i` sets bit `i` of the leaf index."""
    thresholds: np.ndarray
    path_contributions: np.ndarray
    """Shape (n_trees, depth, n_leaves): what each level's split adds on the path to each leaf."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Map `X` of shape (n_samples, n_features) to predictions of shape (n_samples,)."""
        leaf_values = self.path_contributions.sum(axis=1)
        return np.take_along_axis(leaf_values, self._find_leaves(X), axis=1).sum(axis=0)

    def explain(self, X: np.ndarray) -> np.ndarray:
        """Return Saabas contributions with the shape of `X`. Each row sums to its prediction."""
        leaves, contributions = self._find_leaves(X), np.zeros(X.shape)
        for level in range(hp.TREE_DEPTH):
            by_tree = np.take_along_axis(self.path_contributions[:, level], leaves, axis=1)
            np.add.at(contributions.T, self.split_features[:, level], by_tree)
        return contributions

    def _find_leaves(self, X: np.ndarray) -> np.ndarray:
        """Return each sample's leaf index in each tree, of shape (n_trees, n_samples)."""
        columns = np.ascontiguousarray(X.T, np.float32)
        leaves = np.zeros((len(self.split_features), len(X)), np.uint8)
        for level in range(hp.TREE_DEPTH):
            is_above = columns[self.split_features[:, level]] > self.thresholds[:, level, None]
            leaves += is_above * np.uint8(1 << level)
        return leaves


def fit_catboost(
    X: np.ndarray,
    y: np.ndarray,
    sample_weight: np.ndarray,
    columns: np.ndarray,
    is_validation: bool = False,
) -> ObliviousTrees:
    """Fit a CatBoost regressor without its intercept, which the linear learners supply.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y, sample_weight : ndarray of shape (n_samples,)
    columns : ndarray of int
        The columns of `X` that the trees may split on.
    is_validation : bool
        Fit at most `MAX_VALIDATION_TREE_COUNT` trees.

    Returns
    -------
    ObliviousTrees
        They take all the columns of `X`.
    """
    from catboost import CatBoostRegressor

    parameters = dict(hp.CATBOOST_PARAMETERS)
    if is_validation:
        parameters |= {
            "iterations": min(parameters["iterations"], hp.MAX_VALIDATION_TREE_COUNT),
            "learning_rate": max(parameters["learning_rate"], hp.MIN_VALIDATION_LEARNING_RATE),
        }
    model = CatBoostRegressor(
        depth=hp.TREE_DEPTH,
        random_seed=0,
        thread_count=1,
        logging_level="Silent",
        allow_writing_files=False,
        **parameters,
    )
    label_scale = y.std()
    model.fit(X[:, columns].astype(np.float32), y / label_scale, sample_weight=sample_weight)
    with TemporaryDirectory() as directory:
        path = Path(directory) / "trees.json"
        model.save_model(path, format="json")
        trees = json.loads(path.read_bytes())["oblivious_trees"]

    split_features = np.zeros((len(trees), hp.TREE_DEPTH), dtype=int)
    thresholds = np.full((len(trees), hp.TREE_DEPTH), np.inf, dtype=np.float32)
    leaf_values, leaf_weights = np.zeros((2, len(trees), 1 << hp.TREE_DEPTH))
    for index, tree in enumerate(trees):
        for level, split in enumerate(tree["splits"] or []):
            split_features[index, level] = columns[split["float_feature_index"]]
            thresholds[index, level] = split["border"]
        leaf_count = len(tree["leaf_values"])
        leaf_values[index, :leaf_count] = tree["leaf_values"]
        leaf_weights[index, :leaf_count] = tree["leaf_weights"]
    contributions = _compute_path_contributions(
        leaf_values * label_scale, leaf_weights + _EMPTY_LEAF_WEIGHT
    )
    return ObliviousTrees(split_features, thresholds, contributions)


def _compute_path_contributions(leaf_values: np.ndarray, leaf_weights: np.ndarray) -> np.ndarray:
    """Return the change in a tree's conditional mean at each level of the path to each leaf."""
    means = []
    for depth in range(hp.TREE_DEPTH + 1):
        shape = (len(leaf_values), -1, 1 << depth)
        mean = np.average(leaf_values.reshape(shape), axis=1, weights=leaf_weights.reshape(shape))
        means.append(np.tile(mean, 1 << (hp.TREE_DEPTH - depth)))
    return np.diff(np.stack(means, axis=1), axis=1)
