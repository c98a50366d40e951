"""The inputs of an alert condition."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import duckdb
import polars as pl

from tuyere.steps.alerts.log import AlertEvaluation, AlertKey
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.storage import results
from tuyere_warehouse.storage.clock import get_last_closed_hours

type Evaluations = Iterator[tuple[AlertKey, AlertEvaluation]]
type ResultCache = dict[tuple[str, frozenset[str] | None], pl.DataFrame]

HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class AlertContext:
    """One furnace at one closed hour."""

    plant: Plant
    connection: duckdb.DuckDBPyConnection
    furnace: str
    hour_end: datetime
    firing_keys: Collection[AlertKey] = ()
    result_cache: ResultCache = field(default_factory=dict)

    @property
    def window_start(self) -> datetime:
        """The exclusive start of the `clear_hours` window that ends at `hour_end`."""
        return self.hour_end - self.plant.settings.alerts.clear_hours * HOUR

    def read_result(self, name: str, *partitions: str) -> pl.DataFrame:
        """Return `partitions` of a stored result, by default all. Each is read once per run."""
        key = name, frozenset(partitions) or None
        if key not in self.result_cache:
            self.result_cache[key] = results.read_result(self.plant.paths, *key)
        return self.result_cache[key]

    def format_time(self, timestamp: datetime | None = None) -> str:
        """Format `timestamp` (default: `hour_end`) in the plant's time zone."""
        zone = ZoneInfo(self.plant.settings.timezone)
        return f"{(timestamp or self.hour_end).astimezone(zone):%Y-%m-%d %H:%M}"

    def select_window(self, frame: pl.DataFrame, time_column: str) -> list[dict[str, Any]]:
        """Return the furnace's rows in the window, newest first; none if `hour_end` has no row."""
        if frame.is_empty():
            return []
        in_window = pl.col(time_column).is_between(self.window_start, self.hour_end, "right")
        frame = frame.filter(in_window, furnace=self.furnace)
        if self.hour_end not in frame[time_column]:
            return []
        return frame.sort(time_column, descending=True, maintain_order=True).to_dicts()

    def make_key(self, kind: str, subject: str = "") -> AlertKey:
        return AlertKey(self.furnace, kind, subject)

    def make_evaluation(self, is_firing: bool | None, message: str) -> AlertEvaluation:
        return AlertEvaluation(is_firing, self.hour_end, f"{self.furnace}: {message}")

    def evaluate_recovery(self, normal_hour_count: int, message: str) -> AlertEvaluation:
        """Clear the alert if every hour of the window was normal; otherwise keep its state."""
        has_recovered = normal_hour_count == self.plant.settings.alerts.clear_hours
        return self.make_evaluation(False if has_recovered else None, message)


def iter_contexts(plant: Plant, connection: duckdb.DuckDBPyConnection) -> Iterator[AlertContext]:
    """Yield each furnace at its last closed hour."""
    result_cache: ResultCache = {}
    for furnace, hour_end in get_last_closed_hours(connection).items():
        yield AlertContext(plant, connection, furnace, hour_end, result_cache=result_cache)
