"""The `[events]` section, which tunes or disables each kind of event."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from tuyere_warehouse.config.base import Duration, Section

type EventKind = Literal[
    "hanging",
    "slip",
    "channelling",
    "wind_cut",
    "stoppage",
    "cold_hearth",
    "hot_hearth",
    "hot_spot",
    "skull_loss",
    "water_leak",
    "instrument_fault",
]
_PERCENT_KINDS = ("hanging", "wind_cut", "stoppage", "instrument_fault")


class EventSettings(Section):
    """`[events.KIND]`. docs/events.md gives each kind's defaults and its threshold's unit."""

    enabled: bool = True
    threshold: float | None = Field(default=None, gt=0)
    duration: Duration | None = None

    @field_validator("duration")
    @classmethod
    def _validate_duration(cls, duration: timedelta | None) -> timedelta | None:
        if duration is not None and not timedelta(minutes=1) <= duration <= timedelta(hours=6):
            raise ValueError('write a duration from "1min" to "6h"')
        return duration


def _validate_kinds(sections: dict[EventKind, EventSettings]) -> dict[EventKind, EventSettings]:
    for kind, settings in sections.items():
        if kind == "slip" and settings.duration:
            raise ValueError("a slip is instantaneous, so remove `duration` from [events.slip]")
        if kind in _PERCENT_KINDS and settings.threshold and not 1 <= settings.threshold < 100:
            raise ValueError(
                f"the threshold of {kind} is a percentage from 1 to 99, not {settings.threshold:g}"
            )
    return sections


EventSections = Annotated[dict[EventKind, EventSettings], AfterValidator(_validate_kinds)]
