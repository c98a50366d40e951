"""Run dbt in this process, on a manifest that is parsed once for each version of the project."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dbt.cli.main import dbtRunner
from dbt.contracts.graph.manifest import Manifest

from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.dbt_support.plant_project import hash_plant_files, write_combined_project
from tuyere_warehouse.dbt_support.private_api import close_connections, read_manifest
from tuyere_warehouse.dbt_support.project import PROJECT_DIRECTORY, hash_project
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.paths import PlantPaths

logger = logging.getLogger("tuyere")

MEMORY_BYTES_PER_FURNACE = 10**9

_manifests: dict[str, Manifest] = {}


def load_manifest(paths: PlantPaths, include_plant_files: bool = False) -> Manifest:
    """Return the parsed project. It is cached in this process and under `paths.work`.

    With `include_plant_files`, the plant's own models and seeds are a package of the project.
    """
    project_directory = _prepare_project(paths) if include_plant_files else PROJECT_DIRECTORY
    # A manifest has the absolute paths of the seeds, so it is specific to the project's directory.
    identity = f"{project_directory}{hash_project()}".encode()
    key = f"{version('dbt-core')}-{hashlib.sha256(identity).hexdigest()[:16]}"
    if key not in _manifests:
        cache_directory = project_directory if include_plant_files else paths.work
        target_directory = cache_directory / "manifests" / key
        if not target_directory.exists():
            _parse_project(paths, project_directory, target_directory)
        _manifests[key] = read_manifest(target_directory)
    return _manifests[key]


def _prepare_project(paths: PlantPaths) -> Path:
    """Return an up-to-date copy of the project that includes the plant's files."""
    directory = paths.work / "projects" / f"{hash_project()}-{hash_plant_files(paths)}"
    if not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=directory.parent) as temporary_directory:
            write_combined_project(paths, Path(temporary_directory, "project"))
            _replace_cached_directory(Path(temporary_directory, "project"), directory)
    return directory


def _replace_cached_directory(source: Path, destination: Path) -> None:
    """Move `source` to `destination`, and delete the outdated entries beside it."""
    with suppress(OSError):  # A concurrent process has already created it.
        source.rename(destination)
    for outdated_directory in set(destination.parent.glob("*-*")) - {destination}:
        shutil.rmtree(outdated_directory, ignore_errors=True)


def invoke_dbt(
    paths: PlantPaths,
    *arguments: str,
    variables: dict[str, Any] | None = None,
    include_plant_files: bool = False,
) -> list[Any]:
    """Run the dbt command in `arguments`, with `variables` as `--vars`. Return each node's result.

    The caller holds the plant's lock. A node's failure is in its result; only a failure of dbt
    itself raises `TuyereError`.
    """
    if variables:
        arguments += "--vars", json.dumps(variables, default=str, ensure_ascii=False)
    runner = dbtRunner(load_manifest(paths, include_plant_files), callbacks=[_log_event])
    target_directory = paths.work / "dbt"
    # Overwriting an existing file makes some file systems flush it to disk.
    shutil.rmtree(target_directory, ignore_errors=True)
    project_directory = _prepare_project(paths) if include_plant_files else PROJECT_DIRECTORY
    return _run_command(paths, project_directory, runner, [*arguments], target_directory).results


def invoke_build(plant: Plant, selection: Sequence[str], variables: dict[str, Any]) -> list[Any]:
    """Run `dbt build` within MEMORY_BYTES_PER_FURNACE if possible, unless the user sets a limit.

    DuckDB otherwise caches every block that it reads or writes, up to 80% of the memory.
    """
    if not os.environ.get("TUYERE_MEMORY"):
        limit = {"max_memory_bytes": MEMORY_BYTES_PER_FURNACE * len(plant.settings.furnaces)}
        results = invoke_dbt(plant.paths, "build", *selection, variables=variables | limit)
        if not any("Out of Memory" in (result.message or "") for result in results):
            return results
        logger.info("A model ran out of memory. Building again with a higher limit.")
    return invoke_dbt(plant.paths, "build", *selection, variables=variables)


def _parse_project(paths: PlantPaths, project_directory: Path, target_directory: Path) -> None:
    logger.info("Reading the dbt project")
    paths.check_format()
    cache_directory = target_directory.parent
    cache_directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache_directory) as temporary_directory:
        parsed_directory = Path(temporary_directory, "target")
        _run_command(paths, project_directory, dbtRunner(), ["parse"], parsed_directory)
        _replace_cached_directory(parsed_directory, target_directory)


def _run_command(
    paths: PlantPaths,
    project_directory: Path,
    runner: dbtRunner,
    arguments: list[str],
    target_directory: Path,
) -> Any:
    options = {
        "--project-dir": project_directory,
        "--profiles-dir": project_directory,
        "--target-path": target_directory,
        "--log-path": paths.work / "dbt",
        "--log-level": "none",
        "--log-level-file": "none",
    }
    arguments += ["--no-write-json", *(str(item) for option in options.items() for item in option)]
    with _set_plant_variable(paths), chdir(Path.cwd()):  # dbt may change the working directory.
        try:
            outcome = runner.invoke(arguments)
        finally:
            close_connections()
    if isinstance(outcome.exception, KeyboardInterrupt):
        raise outcome.exception
    if outcome.exception:
        raise TuyereError(f"dbt failed: {outcome.exception}")
    return outcome.result


@contextmanager
def _set_plant_variable(paths: PlantPaths) -> Iterator[None]:
    """Set TUYERE_PLANT, which profiles.yml reads, for the duration of the block."""
    previous_value = os.environ.get("TUYERE_PLANT")
    os.environ["TUYERE_PLANT"] = str(paths.root)
    try:
        yield
    finally:
        if previous_value is None:
            del os.environ["TUYERE_PLANT"]
        else:
            os.environ["TUYERE_PLANT"] = previous_value


def _log_event(event: Any) -> None:
    if event.info.name == "JinjaLogInfo":
        logger.info(event.data.msg)
    elif event.info.name == "LogStartLine":
        node = event.data.node_info
        if node.resource_type == "model":
            logger.debug(f"Building {node.node_name}")
