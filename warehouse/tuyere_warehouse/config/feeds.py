"""The `[feeds.NAME]` section: one source of records and its format."""

import codecs
import re
from datetime import timedelta
from pathlib import PureWindowsPath
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from tuyere_warehouse.config.base import Duration, Names, Section, Zone

_STRFTIME_CODES = "YymbBdejHIklMSfpPzZaAFDTRs+%"
_MAX_CARRY = timedelta(days=7)
_OPCUA_KEYS = {
    *("opcua", "security", "credentials_env", "backfill", "look_back", "timeout", "kind"),
    *("furnace", "period", "stores_changes", "good_quality", "delay", "carry"),
}
_OPCUA_COLUMNS = {
    "time": "time",
    "tag_column": "tag",
    "value_column": "value",
    "quality_column": "status",
}


def parse_day_start(value: object) -> timedelta:
    match = re.fullmatch(r"([-+]?)([01]?\d|2[0-3]):([0-5]\d)(?::00)?", str(value).strip())
    if not match:
        raise ValueError(
            f'{value!r} is not a time of day. Write "07:00", or "-02:00" for a day that starts at '
            "22:00 of the previous date"
        )
    offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
    return -offset if match[1] == "-" else offset


class Feed(Section):
    """See docs/plant.md. Field names and defaults are hashed into the raw store's fingerprints."""

    kind: Literal["sensor", "lab", "manual", "stoppages"]
    furnace: str | None = Field(default=None, min_length=1)
    furnace_column: str | None = None
    files: str | None = None
    query: str | None = None
    url_env: str | None = None
    """The environment variable that holds the SQLAlchemy URL for `query`."""
    look_back: Duration | None = None
    timeout: Duration = timedelta(minutes=5)
    sheet: str | None = None
    encoding: str = "utf-8"
    time: Names = Field(min_length=1, max_length=2)
    end: Names = Field(default=(), max_length=2)
    time_format: str | None = None
    timezone: Zone | None = None
    """The time zone of the feed's timestamps, if it differs from the plant's."""
    day_start: Annotated[timedelta, BeforeValidator(parse_day_start)] | None = None
    """The offset of the production day from midnight, if the dates are production days."""
    date_from: Literal["title", "sheet", "file"] | None = None
    time_axis: Literal["rows", "columns"] = "rows"
    decimal: Literal[".", ","] | None = None
    period: Duration | None = None
    stores_changes: bool | None = None
    tag_from: Literal["file"] | None = None
    tag_column: str | None = None
    value_column: str | None = None
    quality_column: str | None = None
    """In a wide file, a pattern such as "{} quality" names one column for each tag."""
    good_quality: Names = ()
    key_columns: Names = ()
    tap_column: str | None = None
    material_column: str | None = None
    delay: Duration = timedelta(0)
    available_column: str | None = None
    carry: Duration | None = None
    # `exclude` keeps the keys of an OPC UA connection out of the fingerprints.
    opcua: str | None = Field(default=None, exclude=True)
    security: Literal["encrypt", "none"] = Field(default="encrypt", exclude=True)
    credentials_env: str = Field(default="TUYERE_OPCUA", exclude=True, pattern=r"^\w+$")
    """The prefix of the environment variables _USER, _PASSWORD and _CERTIFICATES."""
    backfill: Duration = Field(default=timedelta(days=60), exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _set_opcua_layout(cls, keys: object) -> object:
        if not isinstance(keys, dict) or "opcua" not in keys:
            return keys
        if unsupported_keys := keys.keys() & cls.model_fields.keys() - _OPCUA_KEYS:
            raise ValueError(f"with `opcua`, remove `{min(unsupported_keys)}`")
        if keys.get("kind", "sensor") != "sensor":
            raise ValueError('with `opcua`, `kind` must be "sensor"')
        return {"stores_changes": True, "good_quality": "Good"} | keys | _OPCUA_COLUMNS

    @field_validator("opcua")
    @classmethod
    def _validate_endpoint(cls, endpoint: str) -> str:
        if not re.fullmatch(r"opc\.tcp://(\[[\w:.]+\]|[\w.-]+):\d{1,5}(/[^@]*)?", endpoint):
            raise ValueError('write "opc.tcp://HOST:PORT", without a user name or password')
        return endpoint

    @model_validator(mode="before")
    @classmethod
    def _set_default_sheet(cls, keys: object) -> object:
        if isinstance(keys, dict) and keys.get("date_from") == "sheet":
            return {"sheet": "*"} | keys
        return keys

    @field_validator("files")
    @classmethod
    def _validate_files(cls, pattern: str) -> str:
        path = PureWindowsPath(pattern)
        if path.anchor or ".." in path.parts or not path.parts:
            raise ValueError('write a pattern under inbox/, such as "*.csv" or "lab/**/*.xlsx"')
        return path.as_posix().removeprefix("inbox/")

    @field_validator("url_env")
    @classmethod
    def _validate_url_env(cls, name: str) -> str:
        if not name.isidentifier():
            raise ValueError("give the name of an environment variable that holds the URL")
        return name

    @field_validator("time_format")
    @classmethod
    def _validate_time_format(cls, pattern: str) -> str:
        codes = _list_strftime_codes(pattern)
        if unknown_codes := codes.difference(_STRFTIME_CODES):
            raise ValueError(f"%{min(unknown_codes)} is not a strftime code")
        if re.search(r"%[HI]:%m|%[dYy][-/.]%M", pattern):
            raise ValueError("%m is the month and %M the minute")
        if "I" in codes and codes.isdisjoint("pP"):
            raise ValueError("%I counts to 12 and needs %p. Write %H for a 24-hour clock")
        return pattern

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, name: str) -> str:
        try:
            "".encode(name)  # `codecs.lookup` alone also accepts binary codecs, such as hex
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError(f'{name!r} is not an encoding. Try "gb18030" or "cp1251"') from None

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        if (self.furnace is None) == (self.furnace_column is None):
            raise ValueError("give either `furnace` or `furnace_column`")
        if not self.opcua and (self.files is None) == (self.query is None):
            raise ValueError("give either `files`, a pattern under inbox/, or `query`, or `opcua`")
        if not self.opcua and self.model_fields_set & {"security", "credentials_env", "backfill"}:
            raise ValueError("`security`, `credentials_env` and `backfill` need `opcua`")
        if (self.query is None) != (self.url_env is None):
            raise ValueError("`query` and `url_env` go together")
        if not self.files and (self.date_from or self.tag_from or self.time_axis == "columns"):
            raise ValueError("`date_from`, `tag_from` and `time_axis` need `files`")
        return self

    @model_validator(mode="after")
    def _validate_time_keys(self) -> Self:
        if self.kind == "sensor" and not self.period:
            raise ValueError('a sensor feed needs `period`, the spacing of its rows, such as "1s"')
        if self.kind == "sensor" and self.period and timedelta(hours=1) % self.period:
            raise ValueError('`period` must divide an hour. For slower records use kind = "manual"')
        if (self.kind == "stoppages") != bool(self.end):
            raise ValueError("a stoppages feed, and no other, has `end`")
        if self.carry and self.carry > _MAX_CARRY:
            raise ValueError(f'`carry` is at most "{_MAX_CARRY.days}d"')
        if self.date_from and len(self.time) > 1:
            raise ValueError("with `date_from`, `time` names only the column of the time of day")
        has_separate_date = len(self.time) > 1 or self.date_from or self.time_axis == "columns"
        codes = _list_strftime_codes(self.time_format or "")
        is_time_of_day = has_separate_date and codes.isdisjoint("YymbBdej")
        if self.time_format and not self.has_date_format and not is_time_of_day:
            raise ValueError(
                "in `time_format`, give a strftime pattern with the whole date, "
                'such as "%d/%m/%Y %H:%M"'
            )
        return self

    @model_validator(mode="after")
    def _validate_tag_keys(self) -> Self:
        is_transposed = self.time_axis == "columns"
        if self.end and (is_transposed or self.tag_from):
            raise ValueError("a stoppages feed has neither `time_axis` nor `tag_from`")
        if is_transposed and self.value_column:
            raise ValueError('with time_axis = "columns", remove `value_column`')
        if self.tag_from and self.tag_column:
            raise ValueError("give either `tag_from` or `tag_column`")
        is_incomplete = (self.tag_column is None) != (self.value_column is None)
        if is_incomplete and not (is_transposed or self.tag_from):
            raise ValueError("`tag_column` and `value_column` go together")
        if self.is_long and "{}" in (self.quality_column or ""):
            raise ValueError("with one tag per row, `quality_column` is one column. Remove the {}")
        if (self.quality_column is None) != (not self.good_quality):
            raise ValueError("`quality_column` and `good_quality` go together")
        return self

    @property
    def is_long(self) -> bool:
        """Whether each row holds one tag, instead of one column per tag."""
        return bool(self.tag_column or self.tag_from or self.time_axis == "columns")

    @property
    def has_date_format(self) -> bool:
        """Whether `time_format` has a whole date, and not just the time of day."""
        codes = _list_strftime_codes(self.time_format or "")
        has_fields = all(codes.intersection(field) for field in ("Yy", "mbBj", "dej"))
        return has_fields or not codes.isdisjoint("FDs+")

    @property
    def available_columns(self) -> tuple[str, ...]:
        return (self.available_column,) if self.available_column else ()

    def get_key_columns(self) -> dict[str, str]:
        """Map each column that the feed's settings name to the key that names it."""
        single_keys = [key for key in Feed.model_fields if key.endswith("_column")]
        keys = {name: key for key in ("key_columns", "end", "time") for name in getattr(self, key)}
        keys |= {name: key for key in single_keys if (name := getattr(self, key))}
        return {name: key for name, key in keys.items() if "{}" not in name}


def _list_strftime_codes(pattern: str) -> set[str]:
    return set(re.findall(r"%[-_#:.\d]*(.)", pattern))
