"""The alert log: every state change of every alert, with its delivery status."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl
from filelock import FileLock

from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import results

type AlertRow = dict[str, Any]
"""The columns of `ads_alerts`, plus `held` (not deliverable yet) and `sent` (null until a webhook
is configured). These names are persisted."""

logger = logging.getLogger("tuyere")

_COLUMN_TYPES = {
    "furnace": pl.String(),
    "at": pl.Datetime("us", "UTC"),
    "sent": pl.Boolean(),
    "severity": pl.String(),
}
_unwritten_rows: dict[PlantPaths, list[AlertRow]] = {}
"""Logs whose last write failed. A full disk must itself raise an alert, exactly once and with an
`id` that is never reused, so the rows are retained until a write succeeds."""


class AlertKey(NamedTuple):
    furnace: str | None
    kind: str
    subject: str


class AlertEvaluation(NamedTuple):
    is_firing: bool | None
    """None keeps the current state: data is missing, or the hysteresis has not elapsed."""
    at: datetime
    message: str = ""
    severity: str | None = None


class AlertLog:
    """Use through `open_alert_log`, which holds the lock."""

    def __init__(self, paths: PlantPaths) -> None:
        self.paths = paths
        stored = results.read_result(paths, "alerts", "all")
        # Release 0.1 stored no severity.
        self._stored_rows = [{"severity": None} | row for row in stored.iter_rows(named=True)]
        self._set_rows(_unwritten_rows.get(paths) or deepcopy(self._stored_rows))

    def get_firing(self) -> dict[AlertKey, AlertRow]:
        """Return the `raised` row of each alert that has not cleared."""
        return {key: row for key, row in self._latest_rows.items() if row["state"] == "raised"}

    def get_raised(self, key: AlertKey) -> list[AlertRow]:
        """Return every `raised` row of one alert."""
        return [row for row in self.rows if row["state"] == "raised" and _get_key(row) == key]

    def record(self, key: AlertKey, evaluation: AlertEvaluation, is_held: bool = False) -> None:
        """Append a row if `evaluation` changes the alert's state. A held row is not delivered."""
        was_firing = key in self._latest_rows and self._latest_rows[key]["state"] == "raised"
        if evaluation.is_firing is not None and evaluation.is_firing != was_firing:
            self.append(key, evaluation, is_held)

    def append(self, key: AlertKey, evaluation: AlertEvaluation, is_held: bool = False) -> AlertRow:
        """Append and return a row, even if the alert's state is unchanged."""
        self._latest_rows[key] = {
            "id": self.rows[-1]["id"] + 1 if self.rows else 1,
            **key._asdict(),
            "state": "raised" if evaluation.is_firing else "cleared",
            "at": evaluation.at,
            "message": evaluation.message,
            "severity": evaluation.severity,
            "held": is_held,
            "sent": None,
        }
        self.rows.append(self._latest_rows[key])
        return self._latest_rows[key]

    def release_held(self) -> None:
        self._set_rows([row | {"held": False} for row in self.rows])

    def discard_held(self) -> None:
        self._set_rows([row for row in self.rows if not row["held"]])

    def save(self) -> None:
        """Write the rows if they changed. A write error is logged, so that delivery still runs."""
        if self.rows == self._stored_rows:
            return
        frame = pl.DataFrame(self.rows, schema_overrides=_COLUMN_TYPES)
        try:
            results.replace_partition(self.paths, "alerts", "all", frame)
        except (OSError, pl.exceptions.ComputeError) as error:
            logger.error(f"Failed to write the alert log in {self.paths.results}: {error}")
            _unwritten_rows[self.paths] = self.rows
        else:
            self._stored_rows = deepcopy(self.rows)
            _unwritten_rows.pop(self.paths, None)

    def _set_rows(self, rows: list[AlertRow]) -> None:
        self.rows = rows
        self._latest_rows = {_get_key(row): row for row in rows}


def _get_key(row: AlertRow) -> AlertKey:
    return AlertKey(row["furnace"], row["kind"], row["subject"])


@contextmanager
def open_alert_log(paths: PlantPaths) -> Iterator[AlertLog]:
    """Yield the log under its own lock, which is independent of the build lock, and save it."""
    paths.check_format()
    with FileLock(paths.data / "alerts.lock"):
        log = AlertLog(paths)
        yield log
        log.save()
