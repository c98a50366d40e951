"""The furnace score and the forecasts: frames in, frames out."""

from importlib import import_module
from typing import Any

# Imported on first use, so that scoring never waits for numba or CatBoost.
_MODULES = {
    "FurnaceScorer": "tuyere_ml.scoring.estimator",
    "combine_weights": "tuyere_ml.scoring",
    "Forecaster": "tuyere_ml.forecasting.estimator",
    "mic": "tuyere_ml.paper.features.mic",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tuyere_ml' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
