"""Validation of a request's query parameters."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from tuyere.dashboard.reader import HOUR, WarehouseReader
from tuyere.dashboard.translation import Language
from tuyere.dashboard.translation import gettext as _
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.storage.clock import LAST_CLOSED_HOURS

type Query = dict[str, str | list[str]]
"""A request's unparsed parameters. Only `series` is a list."""

_DEFAULT_PERIOD_DAYS = 7
_MAX_INCREMENT = 1e6
_FORM_FIELDS = (
    *("from", "to", "days", "hour", "compare", "day", "shift", "whole_day", "coal", "coke"),
    *("blast", "oxygen", "moisture", "blast_temperature", "flux", "ore", "ore_points", "solve"),
    "si_aim",
)
_MAX_PERIOD_DAYS = 36_600
_MAX_HORIZON_HOURS = 1000
_MIN_YEAR, _MAX_YEAR = 1950, 2200
_MAX_LISTED_CHOICES = 12


def _validate_year(timestamp: datetime) -> datetime:
    if not _MIN_YEAR <= timestamp.year <= _MAX_YEAR:
        raise ValueError(f"the year must be from {_MIN_YEAR} to {_MAX_YEAR}")
    return timestamp


Timestamp = Annotated[datetime, AfterValidator(_validate_year)]
Increment = Annotated[float, Field(ge=-_MAX_INCREMENT, le=_MAX_INCREMENT)]


class QueryParams(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    furnace: str | None = None
    start: Timestamp | None = Field(default=None, alias="from")
    end: Timestamp | None = Field(default=None, alias="to")
    days: int | None = Field(default=None, ge=1, le=_MAX_PERIOD_DAYS)
    hour: Timestamp | None = None
    feed: str | None = None
    tag: str | None = None
    parameter: str | None = None
    block: str | None = None
    target: str | None = None
    horizon: int | None = Field(default=None, ge=1, le=_MAX_HORIZON_HOURS)
    source: Literal["issued", "backtest"] | None = None
    day: date | None = None
    shift: str | None = None
    whole_day: bool = False
    month: str | None = Field(default=None, pattern=r"^(\d{4}-\d\d|latest)$")
    lang: Language | None = None
    series: list[str] = []
    compare: Timestamp | None = None
    kind: str | None = None
    subject: str = ""
    at: Timestamp | None = None
    coal: Increment = 0
    coke: Increment = 0
    blast: Increment = 0
    oxygen: Increment = 0
    moisture: Increment = 0
    blast_temperature: Increment = 0
    flux: Increment = 0
    ore: str | None = None
    ore_points: Increment = 0
    solve: Literal["coal", "coke"] | None = None
    si_aim: float | None = Field(default=None, ge=0.05, le=3)

    @property
    def has_end(self) -> bool:
        return bool(self.end or (self.start and self.days))

    @classmethod
    def from_mapping(cls, query: Mapping[str, object]) -> QueryParams:
        """Validate `query`, ignoring empty values. Raise UsageError for the first invalid one."""
        try:
            return cls.model_validate({key: value for key, value in query.items() if value})
        except ValidationError as validation_error:
            error = validation_error.errors()[0]
            message = error["msg"].removeprefix("Value error, ")
            if error["type"].startswith("date_"):
                message = f"expected a date such as 2025-01-03, got {error['input']!r}"
            if error["loc"][0] == "month":
                message = f"expected a month such as 2025-01, or latest, got {error['input']!r}"
            if error["type"] == "extra_forbidden":
                names = [field.alias or name for name, field in cls.model_fields.items()]
                message = f"unknown parameter. Use {', '.join(names)}"
            raise UsageError(f"{error['loc'][0]}: {message}.") from None

    def resolve_furnace(self, reader: WarehouseReader) -> str:
        """Return the requested furnace, or the plant's first."""
        return resolve_choice("furnace", self.furnace, [row["furnace"] for row in reader.furnaces])

    def resolve_period(
        self, reader: WarehouseReader, furnace: str, default_days: int = _DEFAULT_PERIOD_DAYS
    ) -> tuple[datetime, datetime]:
        """Return (start, end) in UTC. The default is `default_days` up to the last closed hour."""
        closed_hours = (
            reader.fetch_one(f"from {LAST_CLOSED_HOURS} where furnace = ?", furnace) or {}
        )
        first_hour_end, last_hour_end = map(closed_hours.get, ("first_hour_end", "hour_end"))
        duration = timedelta(days=self.days or default_days)
        start = reader.to_utc(self.start) if self.start else None
        if self.end:
            end = reader.to_utc(self.end)
        elif start and self.days:
            end = start + duration
        else:
            end = last_hour_end or datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
        if start is None:
            start = end - duration
            if first_hour_end and start < first_hour_end <= end:
                start = first_hour_end - HOUR
        if start >= end:
            message = _(
                "The period from {start} to {end} is empty. `from` must be earlier than `to`."
            )
            raise UsageError(
                message.format(start=reader.format_time(start), end=reader.format_time(end))
            )
        return start, end


def drop_form_fields(query: Query) -> Query:
    """Return `query` without the values that a user types, so that its view can be rendered."""
    remaining = {name: value for name, value in query.items() if name not in _FORM_FIELDS}
    return remaining | ({"month": "latest"} if query.get("month") else {})


def resolve_choice(parameter_name: str, requested: str | None, choices: list[str]) -> str:
    """Return `requested`, which must be in `choices`, or the first choice if it is None."""
    if requested is not None and requested not in choices:
        hint = f" Choose from {', '.join(choices[:_MAX_LISTED_CHOICES])}." if choices else ""
        raise UsageError(f"Unknown {parameter_name} {requested!r}.{hint}")
    return requested or choices[0]
