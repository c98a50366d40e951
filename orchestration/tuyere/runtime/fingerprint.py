"""Detecting that a run would publish the same warehouse as the previous one did."""

import hashlib
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from tuyere_warehouse.dbt_support.plant_project import list_plant_files
from tuyere_warehouse.dbt_support.project import hash_project
from tuyere_warehouse.paths import PlantPaths, write_atomically
from tuyere_warehouse.storage.published import get_current_path

if TYPE_CHECKING:  # `tuyere.runtime.idle` imports this module, and must not import pydantic.
    from tuyere_warehouse.config.loader import Plant

PACKAGES = ("tuyere", "tuyere_ml", "tuyere_warehouse")


def hash_inputs(plant: Plant) -> str:
    """Hash the settings, the code and data/kept, which determine the published warehouse."""
    return hash_files(list_input_files(plant.paths), repr(plant) + hash_project())


def list_input_files(paths: PlantPaths) -> list[Path]:
    # Raw partitions are immutable, and the catalog beside them lists them all.
    trees = [path for path in paths.kept.glob("*") if path != paths.raw]
    files = [*paths.raw.glob("*"), *trees, *list_plant_files(paths)]
    for directory in trees:
        files += directory.rglob("*")
    for spec in filter(None, map(find_spec, PACKAGES)):
        directory = Path(str(spec.origin)).parent
        files += [*directory.rglob("*.py"), *directory.rglob("*.csv")]
    return files


def list_output_files(paths: PlantPaths) -> list[Path]:
    databases = [*paths.build.parent.glob("*.duckdb*"), paths.data / "warehouse.duckdb"]
    return [*databases, *paths.published.glob("*")]


def record_fingerprint(paths: PlantPaths, input_hash: str) -> None:
    """Record that a complete run has published the inputs with `input_hash`."""
    stable_path = paths.data / "warehouse.duckdb"
    if not stable_path.exists() or not stable_path.samefile(get_current_path(paths)):
        return  # On Windows a reader had it open, so the next run must publish again.
    with write_atomically(_get_fingerprint_path(paths)) as temporary_path:
        temporary_path.write_text(f"{input_hash} {_hash_outputs(paths)}")


def is_up_to_date(plant: Plant) -> bool:
    """Return whether the inputs and the outputs are as `record_fingerprint` last found them."""
    paths, fingerprint_path = plant.paths, _get_fingerprint_path(plant.paths)
    if not fingerprint_path.exists():
        return False
    return fingerprint_path.read_text() == f"{hash_inputs(plant)} {_hash_outputs(paths)}"


def _get_fingerprint_path(paths: PlantPaths) -> Path:
    return paths.work / "fingerprint"


def _hash_outputs(paths: PlantPaths) -> str:
    return hash_files(list_output_files(paths))


def hash_files(paths: Iterable[Path], prefix: str = "") -> str:
    """Hash each file's path, size and modification time."""
    digest = hashlib.sha256(prefix.encode())
    for path in sorted(paths, key=str):
        if path.is_file() and path.suffix not in (".lock", ".draft"):
            stat = path.stat()
            digest.update(ascii((str(path), stat.st_size, stat.st_mtime_ns)).encode())
    return digest.hexdigest()
