"""The `[alerts]` and `[serve]` sections, which configure unattended operation."""

from datetime import timedelta
from typing import Literal

from pydantic import Field, field_validator

from tuyere_warehouse.config.base import Duration, Section


class AlertSettings(Section):
    grade: Literal["A", "B+", "B", "C", "D"] = "C"
    """This grade or a worse one raises an alert."""
    clear_hours: int = Field(default=3, ge=1, le=72)
    """Consecutive normal hours required to clear an alert."""
    silent_after: Duration = timedelta(hours=3)
    """Wall-clock age of the last closed hour that raises `silent_furnace`."""

    @field_validator("silent_after")
    @classmethod
    def _validate_minimum_age(cls, age: timedelta) -> timedelta:
        if age < timedelta(hours=3):
            raise ValueError('write "3h" or more: the last closed hour is normally up to 2 h old')
        return age


class ServeSettings(Section):
    settle: Duration = timedelta(seconds=20)
    """Time for which a file must be unchanged before it is loaded."""
    wait: Duration = timedelta(minutes=3)
    """Time allowed for the other feeds to arrive after one feed has closed an hour."""
    poll: Duration | None = None
    """Interval between pulls of SQL and OPC UA feeds, and between retries of a failed run."""

    @field_validator("settle", "wait", "poll")
    @classmethod
    def _validate_maximum_duration(cls, duration: timedelta) -> timedelta:
        if duration > timedelta(minutes=30):
            raise ValueError('write "30min" or less, so that there is a run in every hour')
        return duration
