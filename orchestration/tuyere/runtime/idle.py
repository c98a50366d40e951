"""The cached summary of a run that found nothing new. Keep this module's imports cheap.

While no file has changed and no wall-clock deadline has passed, another run would find the same.
"""

import hashlib
import json
import os
import time
from contextlib import suppress

from tuyere.runtime.fingerprint import hash_files, list_input_files, list_output_files
from tuyere_warehouse.dbt_support.project import hash_project
from tuyere_warehouse.ingestion.inbox import scan_inbox
from tuyere_warehouse.paths import PlantPaths, write_atomically

_FILE_NAME = "idle.json"


def hash_state(paths: PlantPaths) -> str:
    """Hash everything but the clock that decides the outcome of a run with only file feeds."""
    files = [paths.root / "plant.toml", paths.root / "tags.csv", paths.work / "fingerprint"]
    has_destination = any(os.environ.get(name) for name in ("TUYERE_WEBHOOK", "TUYERE_NOTIFY"))
    content = (
        hash_files([*files, *list_input_files(paths), *list_output_files(paths)], hash_project()),
        sorted(scan_inbox(paths.inbox)),
        has_destination,
    )
    return hashlib.sha256(ascii(content).encode()).hexdigest()


def read_idle_summary(paths: PlantPaths, state_hash: str) -> list[str] | None:
    """Return the cached lines, or None if they are not valid for `state_hash` at this time."""
    with suppress(OSError, ValueError):
        stored_hash, valid_from, valid_until, lines = json.loads(
            (paths.work / _FILE_NAME).read_bytes()
        )
        if stored_hash == state_hash and valid_from <= time.time() < valid_until:
            return list(lines)
    return None


def write_idle_summary(
    paths: PlantPaths, state_hash: str, valid_until: float, lines: list[str]
) -> None:
    """Cache `lines` until the Unix time `valid_until`. `state_hash` is from before the run."""
    with write_atomically(paths.work / _FILE_NAME) as temporary_path:
        temporary_path.write_text(json.dumps([state_hash, time.time(), valid_until, lines]))
