"""The stored state and live model of a furnace's target, under data/kept/models/forecast."""

import hashlib
import json
from datetime import datetime

from pydantic import BaseModel, Field

from tuyere.steps.forecast.inputs import get_furnace_tags, resolve_keep_and_drop
from tuyere.steps.model_store import ModelStore
from tuyere_ml.forecasting.probabilities import Limits
from tuyere_ml.forecasting.registry import ModelRegistry, ModelVersion
from tuyere_ml.forecasting.storage import load_model, save_model
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.paths import write_atomically

_STATE_FILE = "versions.json"


class TargetState(BaseModel, serialize_by_alias=True):
    """The content of versions.json. The aliases are its keys."""

    config_fingerprint: str = Field(default="", alias="basis")
    """A digest of the settings that define the inputs and the target."""
    comparable_from: int = 1
    """The first version with that fingerprint."""
    live_version: int | None = Field(default=None, alias="live")
    last_attempt_at: datetime | None = Field(default=None, alias="tried_at")
    resume_at: datetime | None = None
    """The first hour that may still need a forecast."""
    versions: list[ModelVersion] = []


def create_registry(plant: Plant, furnace: str, target: str) -> ModelRegistry:
    """Create a registry with the target's settings and no versions."""
    settings = plant.settings.targets[target]
    keep, drop = resolve_keep_and_drop(plant, furnace, target)
    return ModelRegistry(target, keep, drop, settings.horizons, Limits(settings.min, settings.max))


def load_state(
    plant: Plant, furnace: str, target: str, score_version: int | None, now: datetime
) -> tuple[TargetState, ModelRegistry]:
    """Load the state and its registry, which has no live model if the stored one is invalid."""
    store = ModelStore(plant.paths, "forecast", furnace, ".npz", target)
    path = store.directory / _STATE_FILE
    state = store.read_json(path, TargetState) if path.exists() else TargetState()
    registry = create_registry(plant, furnace, target)
    registry.versions, registry.last_attempt_at = list(state.versions), state.last_attempt_at
    fingerprint = _compute_fingerprint(plant, furnace, registry, score_version)
    # A corrected file can move the last closed hour back to before the training cutoff.
    is_from_future = state.last_attempt_at is not None and state.last_attempt_at > now
    if fingerprint != state.config_fingerprint or is_from_future:
        state.config_fingerprint, state.comparable_from = fingerprint, len(state.versions) + 1
        state.resume_at = state.resume_at and min(state.resume_at, now)
    elif state.live_version:
        model = load_model(store.get_version_path(state.live_version))
        if model and tuple(model.horizons) == registry.horizons:
            registry.models[state.live_version] = model
    return state, registry


def save_state(plant: Plant, furnace: str, state: TargetState, registry: ModelRegistry) -> None:
    """Save the state and the live model, and delete other models: none can go live again."""
    store = ModelStore(plant.paths, "forecast", furnace, ".npz", registry.target)
    state.live_version = max(registry.models)
    live_path = store.get_version_path(state.live_version)
    if state.live_version > len(state.versions):
        with write_atomically(live_path) as temporary_path:
            save_model(registry.models[state.live_version], temporary_path)
    state.versions, state.last_attempt_at = registry.versions, registry.last_attempt_at
    store.write_json(store.directory / _STATE_FILE, state)
    for path in set(store.list_version_paths()) - {live_path}:
        path.unlink()


def _compute_fingerprint(
    plant: Plant, furnace: str, registry: ModelRegistry, score_version: int | None
) -> str:
    tags = sorted(
        json.dumps([tag.feed, tag.column, tag.material, tag.parameter, tag.get_conversion()])
        for tag in get_furnace_tags(plant, furnace)
    )
    geometry = plant.settings.furnaces[furnace].model_dump(
        exclude={"label", "aliases"}, exclude_defaults=True
    )
    fields = [tags, geometry, registry.keep, registry.drop, score_version]
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()
