"""Base classes and field types shared by the sections of the settings."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import timedelta
from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

_SECONDS_PER_UNIT = {"ms": 0.001, "s|secs?|seconds?": 1, "m|mins?|minutes?": 60}
_SECONDS_PER_UNIT |= {"h|hrs?|hours?": 3600, "d|days?": 86400}
_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\0\u00ad\u200b\u200e\u200f\u2060\ufeff"))


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Bounded(Section):
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError(f"min ({self.min:g}) must be below max ({self.max:g})")
        return self


@lru_cache(maxsize=2**14)
def normalize_name(name: str) -> str:
    """Normalise case, whitespace, character width and enclosing quotes, for comparison."""
    words = " ".join(
        unicodedata.normalize("NFKC", name).translate(_INVISIBLE_CHARACTERS).casefold().split()
    )
    quoted = len(words) > 1 and words[0] == words[-1] in "\"'"
    return words[1:-1].strip() if quoted else words


def suggest_name(word: str, candidates: Iterable[str], cutoff: float = 0.6) -> str:
    """Return a sentence that suggests the closest of `candidates`, or an empty string."""
    spellings = {normalize_name(spelling): spelling for spelling in sorted(candidates)}
    matches = get_close_matches(normalize_name(word), spellings, 1, cutoff)
    return f" Did you mean {spellings[matches[0]]!r}?" if matches else ""


def validate_parameter_name(name: str, info: ValidationInfo) -> str:
    """Check `name` against the context's `parameters`. Without a context it was checked before."""
    if info.context and name not in info.context["parameters"]:
        raise ValueError(
            f"{name!r} is not a parameter.{suggest_name(name, info.context['parameters'])} "
            "`tuyere parameters` lists them, and [parameters.NAME] adds one"
        )
    return name


def _parse_duration(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    for unit, seconds in _SECONDS_PER_UNIT.items():
        if match := re.fullmatch(rf"(\d{{1,6}}(?:\.\d+)?) ?(?:{unit})", normalize_name(str(text))):
            return timedelta(seconds=float(match[1]) * seconds)
    raise ValueError(f'{text!r} is not a length of time. Write "1s", "10min", "2h" or "1d"')


def _validate_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        # Never suggest Etc/ zones: Etc/GMT+8 is UTC-8.
        zones = [zone for zone in available_timezones() if "/" in zone and "Etc/" not in zone]
        hint = suggest_name(name, zones) or ' Write one such as "Asia/Shanghai".'
        raise ValueError(f"{name!r} is not a time zone.{hint}") from None
    return name


def ensure_list(value: object) -> object:
    """Wrap a scalar in a list."""
    return value if isinstance(value, list | tuple) else [value]


Duration = Annotated[timedelta, BeforeValidator(_parse_duration)]
Names = Annotated[tuple[str, ...], BeforeValidator(ensure_list)]
Zone = Annotated[str, AfterValidator(_validate_timezone)]
ParameterName = Annotated[str, AfterValidator(validate_parameter_name)]
