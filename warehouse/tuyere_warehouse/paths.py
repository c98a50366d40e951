"""The layout of a plant directory. Quick commands import this: keep its imports cheap."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tuyere_warehouse.errors import TuyereError, UsageError

FORMAT_VERSION = 2
"""The version of the on-disk format of data/kept. `ingestion.migration` upgrades format 1."""


class PlantPaths(NamedTuple):
    """A plant directory. Under `data`, only `kept` cannot be rebuilt."""

    root: Path

    @classmethod
    def find(cls, path: Path | str | None = None) -> PlantPaths:
        """Resolve `path`, else TUYERE_PLANT, else the working directory."""
        root = Path(path or os.environ.get("TUYERE_PLANT") or ".").expanduser().resolve()
        if not (root / "plant.toml").is_file():
            raise UsageError(
                f"There is no plant.toml in {root}. Name a plant directory with --plant or "
                "TUYERE_PLANT, or make one with `tuyere init FILE...` or `tuyere demo`."
            )
        return cls(root)

    @property
    def inbox(self) -> Path:
        return self.root / "inbox"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def kept(self) -> Path:
        return self.data / "kept"

    @property
    def raw(self) -> Path:
        return self.kept / "raw"

    @property
    def models(self) -> Path:
        return self.kept / "models"

    @property
    def results(self) -> Path:
        return self.kept / "results"

    @property
    def operator_log(self) -> Path:
        """The operators' entries, which the page appends to at any time."""
        return self.kept / "operator_log.parquet"

    @property
    def work(self) -> Path:
        return self.data / "work"

    @property
    def build(self) -> Path:
        """The build database. Only the holder of the plant lock may open it."""
        # DuckDB takes a "?" for the start of a URL's query, and misplaces its write-ahead log.
        return (self.user_cache if "?" in str(self.root) else self.work) / "build.duckdb"

    @property
    def private(self) -> Path:
        """The database of the intermediate models, which is attached to the build database."""
        return self.build.with_stem("private")

    @property
    def user_cache(self) -> Path:
        """A directory outside the plant's, for libraries that cannot handle the plant's path."""
        from hashlib import sha256

        from platformdirs import user_cache_path

        return user_cache_path("tuyere", False) / sha256(bytes(self.root)).hexdigest()[:16]

    @property
    def published(self) -> Path:
        return self.data / "published"

    @property
    def format(self) -> Path:
        return self.kept / "format"

    def read_format(self) -> int | None:
        """Return the format version of data/kept, or None if none is recorded."""
        if not self.format.exists():
            return None
        try:
            return int(self.format.read_bytes())
        except ValueError:
            raise TuyereError(
                f"{self.format} is damaged. Restore it from a backup, or delete it if no newer "
                "release has run on this plant. Nothing was changed."
            ) from None

    def check_format(self) -> None:
        if (version := self.read_format() or 0) > FORMAT_VERSION:
            raise TuyereError(
                f"{self.data} has format {version}, and this Tuyere reads format {FORMAT_VERSION}. "
                "It was written by a newer release: upgrade Tuyere. Nothing was changed."
            )


REPLACE_TIMEOUT_SECONDS = 30
REPLACE_RETRY_SECONDS = 0.05


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path. On success, fsync it and rename it to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{path.name}.{os.urandom(4).hex()}.draft")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        _replace_file(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _replace_file(source: Path, target: Path) -> None:
    """Windows denies the rename while any process has either file open, so retry it."""
    deadline = time.monotonic() + REPLACE_TIMEOUT_SECONDS
    while True:
        try:
            source.replace(target)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(REPLACE_RETRY_SECONDS)
        else:
            return
