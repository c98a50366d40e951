"""The default model's feature matrix."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

import numpy as np

from tuyere_ml.forecasting import assay_features, hourly_features
from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.history import History

FEATURE_WINDOW = timedelta(hours=max(hp.EWMA_WINDOW_H + max(hp.LAGS_H), 2 * hp.MAX_ASSAY_AGE_H) + 1)
"""No feature depends on older data."""
_ASSAY_FAMILIES = ("trend", "order", "timing", "tap", "mark assay")


class UnknownFeatureError(LookupError):
    """A fitted model uses a feature that the code does not build."""


class Feature(NamedTuple):
    source: str
    """The parameter or tag from which it is computed."""
    family: str
    """The group of features that shares a ridge penalty."""
    kind: str

    @property
    def is_mark(self) -> bool:
        return self.family.startswith("mark")

    @property
    def is_shared(self) -> bool:
        """Whether every learner uses it. The others are inputs of one index's forecast only."""
        return not self.family.startswith("mark ")

    @property
    def needs_assays(self) -> bool:
        """Whether it is built only if the history has assays (and keys) of its source."""
        kinds = assay_features.list_assay_feature_kinds()
        return self.family in _ASSAY_FAMILIES and self.kind in kinds


class SelectedInputs(NamedTuple):
    """The inputs of each group of features. `trended` and `assayed` begin with the target."""

    trended: Sequence[str]
    lagged: Sequence[str]
    assayed: Sequence[str]

    def includes(self, feature: Feature) -> bool:
        """Whether `feature`, built for a superset of these inputs, is also built for these."""
        if feature.family == "lag":
            return feature.source in self.lagged
        if feature.family in ("order", "timing", "tap"):
            return feature.source in self.assayed
        return feature.source in self.trended


def merge_inputs(selections: Sequence[SelectedInputs]) -> SelectedInputs:
    """Return the union of each group of inputs, in order of first occurrence."""
    groups = zip(*selections, strict=True)
    return SelectedInputs._make(list(dict.fromkeys(chain(*names))) for names in groups)


def compute_level(history: History, name: str) -> np.ndarray:
    """Return the daily average of an input's absolute value, of shape (n_hours, 1)."""
    values = np.abs(history.to_array([name]))
    return hourly_features.compute_ewma(history, values, hp.LEVEL_HALF_LIFE_H)


def name_features(
    sources: Sequence[str], family: str, arrays: Mapping[str, np.ndarray]
) -> dict[Feature, np.ndarray]:
    """Split each kind's array of shape (n_hours, len(sources)) into one column for each source."""
    return {
        Feature(source, family, kind): column
        for kind, values in arrays.items()
        for source, column in zip(sources, values.reshape(len(values), -1).T, strict=True)
    }


def build_features(history: History, inputs: SelectedInputs) -> dict[Feature, np.ndarray]:
    """Build every feature of the selected inputs.

    Parameters
    ----------
    history : History
        An input that it lacks gives NaN features.
    inputs : SelectedInputs

    Returns
    -------
    dict of Feature to ndarray of shape (n_hours,)
        The first feature is the target's. Inputs without assays have no assay features.
    """
    target = inputs.trended[0]
    target_values = history.to_array([target])
    trends = hourly_features.build_trend_features(history, target_values)
    features = name_features([target], "trend", trends)

    # An input's effect grows with the target's level, but less than proportionally.
    effect_scale = np.sqrt(compute_level(history, target))
    for names, family, build in (
        (inputs.trended[1:], "trend", hourly_features.build_trend_features),
        (inputs.lagged, "lag", hourly_features.build_lag_features),
    ):
        if names:
            arrays = build(history, history.to_array(names))
            scaled = {kind: values * effect_scale for kind, values in arrays.items()}
            features |= name_features(names, family, scaled)

    state = hourly_features.build_volatility_features(history, target_values)
    features |= name_features([target], "state", state | {"level": target_values})
    # Levels let the model revert to the mean that the current practice gives. They drift, but the
    # scaler clips them to the training range, and the residual correction tracks their effect.
    # The score is measured from a baseline, so its inputs' levels say nothing about it.
    if target != "score" and (names := inputs.trended[1:]):
        levels = hourly_features.compute_ewma(
            history, history.to_array(names), hp.INPUT_LEVEL_HALF_LIFE_H
        )
        features |= name_features(names, "level", {"level": levels})

    if names := inputs.assayed[1:]:
        arrays = hourly_features.build_ratio_features(
            history, target_values, history.to_array(names)
        )
        features |= name_features(names, "order", arrays)
    for name in inputs.assayed:
        if assays := assay_features.get_recent_assays(history, name):
            hourly_values = history.to_array([name])[:, 0]
            families = {
                "order": assay_features.build_order_features(assays, hourly_values),
                "timing": assay_features.build_timing_features(assays),
                "tap": assay_features.build_tap_features(assays),
            }
            if name == target:
                families["trend"] = assay_features.build_level_features(assays, hourly_values)
            for family, arrays in families.items():
                features |= name_features([name], family, arrays)
    return features


def stack_features(
    columns: Mapping[Feature, np.ndarray], features: Sequence[Feature]
) -> np.ndarray:
    """Return the `features` of `columns` as a matrix of shape (n_hours, len(features)).

    An assay feature is NaN if the history has no assays to build it from. Any other absent
    feature raises `UnknownFeatureError`: imputing it would silently change the forecast.
    """
    for feature in features:
        if feature not in columns and not feature.needs_assays:
            raise UnknownFeatureError(
                f"The model was fitted on {feature!r}, which this release does not build. Refit "
                "it; in a plant, delete its version-*.npz under data/kept/models/forecast."
            )
    missing = np.full_like(next(iter(columns.values())), np.nan)
    # Column-major, because the scaler and the learners read whole columns.
    return np.array([columns.get(feature, missing) for feature in features], float).T
