"""A furnace's fitted scores: one immutable JSON file per version, and a pointer to the live one."""

from datetime import datetime
from itertools import takewhile
from typing import Literal

from pydantic import BaseModel

from tuyere.steps.model_store import ModelStore
from tuyere_ml.scoring import ScoreModel
from tuyere_warehouse.config.score import ScoreRules
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.paths import PlantPaths, write_atomically

_POINTER_FILE = "live.txt"
"""A stack of version file names. The last is live, and a rollback pops it."""


class ScoreVersion(BaseModel):
    number: int
    rules: ScoreRules
    """Excludes the alarms, which are read from plant.toml on every run."""
    baseline: Literal["rolling", "fixed"] | None = None
    """None in a version stored before the rolling baseline existed, which is fixed."""
    upgraded_from: int | None = None
    """The version that this one replaced at an upgrade, and whose stored scores it keeps."""
    reference_from: datetime
    reference_to: datetime
    reference_hours: int
    model: ScoreModel
    quartiles: dict[str, tuple[float, float]]
    """Each index's first and third quartile over the reference hours, at fit time."""

    def is_equivalent_to(self, other: ScoreVersion | None) -> bool:
        """Whether `other` is equal in every field but `number`."""
        return other is not None and self == other.model_copy(update={"number": self.number})


def load_versions(paths: PlantPaths, furnace: str) -> list[ScoreVersion]:
    store = _open_store(paths, furnace)
    versions = (store.read_json(path, ScoreVersion) for path in store.list_version_paths())
    return sorted(versions, key=lambda version: version.number)


def load_live_version(paths: PlantPaths, furnace: str) -> ScoreVersion | None:
    """Return the version that scores `furnace`, or None before the first fit."""
    return _load_from_stack(_open_store(paths, furnace), depth=1)


def load_previous_version(paths: PlantPaths, furnace: str) -> ScoreVersion | None:
    """Return the version that the live one replaced, if any."""
    return _load_from_stack(_open_store(paths, furnace), depth=2)


def adopt_version(paths: PlantPaths, furnace: str, fitted: ScoreVersion) -> ScoreVersion:
    """Activate `fitted` under the next number, or reactivate an equivalent stored version."""
    stored = load_versions(paths, furnace)
    version = next((version for version in stored if fitted.is_equivalent_to(version)), None)
    if version is None:
        version = fitted.model_copy(update={"number": stored[-1].number + 1 if stored else 1})
        store = _open_store(paths, furnace)
        store.write_json(store.get_version_path(version.number), version)
    return activate_version(paths, furnace, version.number)


def activate_version(paths: PlantPaths, furnace: str, number: int) -> ScoreVersion:
    store = _open_store(paths, furnace)
    path = store.get_version_path(number)
    if not path.exists():
        raise UsageError(
            f"{furnace} has no score version {number}. `tuyere score versions` lists them."
        )
    version = store.read_json(path, ScoreVersion)
    predecessors = takewhile(lambda name: name != path.name, _read_stack(store))
    with write_atomically(store.directory / _POINTER_FILE) as temporary_path:
        temporary_path.write_text("\n".join([*predecessors, path.name]), encoding="utf-8")
    return version


def _open_store(paths: PlantPaths, furnace: str) -> ModelStore:
    return ModelStore(paths, "score", furnace, ".json")


def _read_stack(store: ModelStore) -> list[str]:
    path = store.directory / _POINTER_FILE
    return path.read_text(encoding="utf-8").split() if path.exists() else []


def _load_from_stack(store: ModelStore, depth: int) -> ScoreVersion | None:
    file_names = _read_stack(store)
    if len(file_names) < depth:
        return None
    return store.read_json(store.directory / file_names[-depth], ScoreVersion)
