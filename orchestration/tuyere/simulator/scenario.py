"""The parameters of a simulation."""

import zlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np
import polars as pl

from tuyere_warehouse.errors import UsageError

SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class Scenario:
    """A deterministic simulation. Increasing `days` leaves the earlier values unchanged."""

    days: int = 45
    period_s: int = 600
    """Sampling period of the sensors."""
    furnaces: int = 1
    seed: int = 0
    start: datetime = datetime(2024, 12, 31, 16, tzinfo=UTC)
    """The default is 2025-01-01 00:00 in the default `timezone`."""
    timezone: str = "Asia/Shanghai"
    layout: Literal["wide", "long"] = "wide"
    faults: bool = True
    """Whether the exports include instrument faults and data-entry errors."""
    transients: bool = False
    """Whether to add stove changes, the charging cycle, sub-hour events and water leaks."""

    def __post_init__(self) -> None:
        if self.period_s < 1 or SECONDS_PER_HOUR % self.period_s:
            raise UsageError('The period must be whole seconds that divide an hour, such as "10s".')

    @property
    def names(self) -> list[str]:
        """The furnace IDs."""
        return [f"BF{number}" for number in range(1, self.furnaces + 1)]

    @property
    def end(self) -> datetime:
        return self.at(self.days * 24)

    def at(self, hours: float) -> datetime:
        """Return the UTC timestamp `hours` after `start`."""
        return self.start.astimezone(UTC) + timedelta(hours=hours)

    def to_timestamps(self, seconds: np.ndarray) -> pl.Series:
        """Convert offsets from `start` to UTC timestamps, rounded to whole seconds."""
        epoch_seconds = np.rint(seconds).astype(np.int64) + int(self.start.timestamp())
        return pl.Series(epoch_seconds * 1_000_000).cast(pl.Datetime("us", "UTC"))

    def create_rng(self, *stream_key: object) -> np.random.Generator:
        """Return an independent generator per key, so one stream's length affects no other."""
        key_hashes = (zlib.crc32(str(part).encode()) for part in stream_key)
        return np.random.default_rng([self.seed, *key_hashes])
