"""Holds subscribed samples on disk between the collector, which writes, and the next run."""

import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote

import polars as pl

from tuyere_warehouse.paths import PlantPaths, write_atomically

FLUSH_INTERVAL = timedelta(seconds=10)
_COLLECTOR_TIMEOUT = timedelta(minutes=2)


class Spool:
    """A directory of Parquet files, each named after the Unix time in ns at which it was written.

    A change-only value holds until the next, so an outage must end it. With each flush the
    collector therefore stages the "Bad" samples that apply if that flush was its last.
    """

    def __init__(self, paths: PlantPaths, feed_name: str) -> None:
        self.directory = paths.kept / "opcua" / quote(feed_name, safe="")
        self._staged_outage_path = self.directory / "outage.staged"

    def append(self, samples: pl.DataFrame) -> None:
        self._write(self._get_new_path(), samples)

    def stage_outage(self, samples: pl.DataFrame) -> None:
        self._write(self._staged_outage_path, samples)

    def commit_outage(self) -> None:
        with suppress(FileNotFoundError):
            self._staged_outage_path.replace(self._get_new_path())

    def is_recording(self) -> bool:
        """Whether a collector has flushed recently."""
        with suppress(FileNotFoundError):
            age_seconds = time.time() - self._staged_outage_path.stat().st_mtime
            return age_seconds < _COLLECTOR_TIMEOUT.total_seconds()
        return False

    def list_files(self) -> list[Path]:
        return sorted(self.directory.glob("*.parquet"))

    def _get_new_path(self) -> Path:
        nanoseconds = time.time_ns()
        while (path := self.directory / f"{nanoseconds}.parquet").exists():
            nanoseconds += 1  # The clock of Windows can repeat a value.
        return path

    def _write(self, path: Path, samples: pl.DataFrame) -> None:
        with write_atomically(path) as temporary_path:
            samples.write_parquet(temporary_path)
