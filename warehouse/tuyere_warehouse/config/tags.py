"""`tags.csv`: the columns that are modelled, and what each one measures."""

import csv
import io
import re
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from tuyere_warehouse.config.base import Bounded, ParameterName, normalize_name
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.config.units import get_conversion
from tuyere_warehouse.config.vocabulary import PARAMETERS
from tuyere_warehouse.errors import UsageError

_CHARGE_PARAMETERS = ("ore_charged", "coke_charged", "flux_charged")


class Tag(Bounded):
    feed: str
    column: str
    parameter: ParameterName | None = None
    unit: str | None = None
    group: str | None = None
    label: str | None = None
    material: str | None = None
    circuit: str | None = None
    node: str | None = Field(default=None, exclude=True, repr=False)
    """The OPC UA node ID, if `column` is not one."""
    note: str | None = Field(default=None, exclude=True)
    unconfirmed: bool = Field(default=False, exclude=True, repr=False)
    """Whether the unit ends in `?`. The tag is then stored with no parameter or limits."""

    _parameter_unit: str | None = PrivateAttr(default=None)

    @model_validator(mode="before")
    @classmethod
    def _drop_unconfirmed_mapping(cls, row: dict[str, Any]) -> dict[str, Any]:
        if not (row.get("unit") or "").endswith("?"):
            return row | {"unconfirmed": False}
        return row | dict.fromkeys(["parameter", "unit", "min", "max"]) | {"unconfirmed": True}

    @field_validator("min", "max", mode="before")
    @classmethod
    def _normalize_limit(cls, text: object, info: ValidationInfo) -> object:
        if not isinstance(text, str):
            return text
        number = normalize_name(text).replace(" ", "").replace("\u2212", "-")
        ambiguous_mark = "." if info.context and info.context["separator"] == ";" else ","
        if re.fullmatch(rf"-?[1-9]\d{{0,2}}[{ambiguous_mark}]\d{{3}}", number):
            raise ValueError(f"{text} is ambiguous. Remove the thousands mark, or append a 0")
        return number.replace(",", ".")

    @model_validator(mode="after")
    def _validate_unit(self, info: ValidationInfo) -> Self:
        if self.parameter:
            catalog = info.context["parameters"] if info.context else PARAMETERS
            self._parameter_unit = catalog[self.parameter].unit
        if self.parameter and not self.unit and self.parameter_unit != "1":
            raise ValueError(
                f"give the unit in which the file holds {self.parameter}, such as "
                f"{self.parameter_unit}"
            )
        self.get_conversion()
        return self

    @property
    def parameter_unit(self) -> str:
        return self._parameter_unit or "1"

    def get_name(self, feed: Feed) -> str:
        """Return the published tag name, which includes the material if rows name one."""
        return f"{self.column} ({self.material})" if feed.material_column else self.column

    @property
    def is_amount(self) -> bool:
        """Whether each value is a weight charged, to be totalled over the hour."""
        return self.parameter in _CHARGE_PARAMETERS and not re.search(
            "(?i)/|tp[hd]", self.unit or ""
        )

    def get_conversion(self) -> tuple[float, float]:
        """Return the factor and offset from the file's unit to the parameter's."""
        if not self.parameter:
            return 1.0, 0.0
        target_unit = "t" if self.is_amount else self.parameter_unit
        return get_conversion(self.unit or "1", target_unit)


def parse_tag_rows(path: Path, text: str) -> tuple[str, dict[int, dict[str, str]]]:
    """Return the separator, and each row's non-empty cells by line number."""
    header_match = re.search(r"(?im)^.*\bcolumn\b.*\bfeed\b.*|^.*\bfeed\b.*\bcolumn\b.*", text)
    if not header_match:
        raise UsageError(f"{path}: the first row must be feed,column,parameter,unit,min,max,group")
    separator = max(",;\t|", key=header_match[0].count)
    reader = csv.reader(io.StringIO(text[header_match.start() :], newline=""), delimiter=separator)
    header = [normalize_name(cell) for cell in next(reader)]
    lines = enumerate(reader, text.count("\n", 0, header_match.start()) + 2)
    rows = {}
    for line, cells in lines:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UsageError(
                f"{path} row {line}: more cells than the header has. "
                f"Put quotes around any cell that holds {separator!r}."
            )
        if row := {k: v.strip() for k, v in zip(header, cells, strict=False) if v.strip()}:
            rows[line] = row
    return separator, rows
