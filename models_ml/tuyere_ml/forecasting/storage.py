"""Stores a fitted model as a NumPy archive of arrays and JSON. Loading executes no stored code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import polars as pl

from tuyere_ml.forecasting.features import Feature, SelectedInputs
from tuyere_ml.forecasting.history import UTC_DATETIME
from tuyere_ml.forecasting.linear import WinsorizingScaler
from tuyere_ml.forecasting.mark_learner import MarkLearner
from tuyere_ml.forecasting.model import HorizonModel, StackedForecastModel
from tuyere_ml.forecasting.prediction_intervals import ConformalCalibrator
from tuyere_ml.forecasting.stack import BaseLearners
from tuyere_ml.forecasting.trees import ObliviousTrees

FORMAT = 6
"""Increment it when a feature or an array changes its meaning. Stored models are then refitted."""

_ARCHIVE_KEYS: dict[type, str] = {
    WinsorizingScaler: "low high mean size",
    HorizonModel: "stack weights spread",
    ConformalCalibrator: "usual slopes quantiles",
    BaseLearners: "own linear drift usual_error trees marks",
    ObliviousTrees: "feature border gain",
    MarkLearner: "column turn fall slopes drift blur weights correlation offset",
}
"""The key of each field in the archive, in field order. They are part of the file format."""
_NESTED_TYPES: dict[str, type] = {
    "spread": ConformalCalibrator,
    "stack": BaseLearners,
    "trees": ObliviousTrees,
    "marks": MarkLearner,
}
_FAMILY_ALIASES = {"echo": "lag"}
_KIND_ALIASES = {"unrest 3": "volatility 3", "unrest 24": "volatility 24"}
"""With `_FAMILY_ALIASES`: feature names in the archives of earlier releases."""
_RETIRED_FAMILY = "mark lapse"
"""Only in models of a score that counted a missing index at its worst. They are refitted."""


def save_model(model: StackedForecastModel, path: Path) -> None:
    metadata = {
        "format": FORMAT,
        "target": model.target,
        "sources": model.inputs,
        "features": model.features,
        "horizons": list(model.horizons),
        "limits": model.bounds,
        "validation": model.validation.columns,
    }
    arrays = {"whitening": model.whitening, **_flatten_arrays("scaler", model.scaler)}
    arrays |= {f"validation.{column.name}": column.to_numpy() for column in model.validation}
    for horizon, horizon_model in model.horizons.items():
        arrays |= _flatten_arrays(str(horizon), horizon_model)
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, about=json.dumps(metadata), **arrays)


def load_model(path: Path) -> StackedForecastModel | None:
    """Return the stored model, or None if the file is missing, corrupt or of another format."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            metadata = json.loads(archive["about"].item())
            families = {family for _, family, _ in metadata["features"]}
            if metadata["format"] != FORMAT or _RETIRED_FAMILY in families:
                return None
            validation = {name: archive[f"validation.{name}"] for name in metadata["validation"]}
            return StackedForecastModel(
                target=metadata["target"],
                inputs=SelectedInputs(*metadata["sources"]),
                features=[
                    Feature(
                        source, _FAMILY_ALIASES.get(family, family), _KIND_ALIASES.get(kind, kind)
                    )
                    for source, family, kind in metadata["features"]
                ],
                scaler=_read_tuple(WinsorizingScaler, "scaler", archive),
                whitening=archive["whitening"],
                horizons={
                    horizon: _read_tuple(HorizonModel, str(horizon), archive)
                    for horizon in metadata["horizons"]
                },
                bounds=tuple(metadata["limits"]),
                validation=pl.DataFrame(validation).cast({"issued_at": UTC_DATETIME}),
            )
    except FileNotFoundError, BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError:
        return None


def _flatten_arrays(prefix: str, value: Any) -> dict[str, np.ndarray]:
    """Flatten nested named tuples to arrays with dotted keys, omitting None."""
    if not isinstance(value, tuple):
        return {} if value is None else {prefix: value}
    arrays: dict[str, np.ndarray] = {}
    for key, field_value in zip(_ARCHIVE_KEYS[type(value)].split(), value, strict=True):
        arrays |= _flatten_arrays(f"{prefix}.{key}", field_value)
    return arrays


def _read_tuple(tuple_type: type, prefix: str, archive: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `_flatten_arrays`."""
    if not any(key.startswith(f"{prefix}.") for key in archive):
        return None
    return tuple_type(
        *(
            _read_tuple(_NESTED_TYPES[key], f"{prefix}.{key}", archive)
            if key in _NESTED_TYPES
            else archive[f"{prefix}.{key}"]
            for key in _ARCHIVE_KEYS[tuple_type].split()
        )
    )
