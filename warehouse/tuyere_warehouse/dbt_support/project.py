"""The dbt project's directory, and a hash of its files."""

import hashlib
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_WHEEL_DIRECTORY = _PACKAGE_DIRECTORY / "dbt"
PROJECT_DIRECTORY = _WHEEL_DIRECTORY if _WHEEL_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parent
"""Inside the package when installed from a wheel, and beside it in a checkout."""

_FILE_PATTERNS = ("*.yml", "macros/**/*.*", "models/**/*.*", "seeds/**/*.*", "tests/**/*.*")


def hash_project(pattern: str = "*") -> str:
    """Hash the names and contents of the project files whose relative path matches `pattern`."""
    digest = hashlib.sha256()
    for name, content in read_project_files().items():
        if fnmatch(name, pattern):
            digest.update(name.encode() + content)
    return digest.hexdigest()[:16]


@cache
def read_project_files() -> dict[str, bytes]:
    """Cached like the manifest, so that a running server hashes the SQL that it executes."""
    paths = sorted(path for pattern in _FILE_PATTERNS for path in PROJECT_DIRECTORY.glob(pattern))
    return {path.relative_to(PROJECT_DIRECTORY).as_posix(): path.read_bytes() for path in paths}
