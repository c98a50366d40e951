"""A report's content, shared by the HTML page and the workbook."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from itertools import compress
from typing import Literal, NamedTuple

from tuyere.dashboard.reader import Row
from tuyere.dashboard.translation import LANGUAGE


class Table(NamedTuple):
    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[object, ...]]
    """A float is shown to three significant digits, and a Decimal as it is."""
    note: str = ""
    column: Literal["narrow", "wide"] = "wide"
    """The column of the printed page."""
    max_printed_rows: int | None = None
    """A limit that keeps a furnace on one A4 page. The workbook has every row."""

    @property
    def is_empty(self) -> bool:
        return not (self.rows or self.note)

    def drop_empty_columns(self) -> Table:
        columns = zip(*self.rows, strict=True)
        has_values = [any(cell is not None for cell in column) for column in columns]
        rows = [tuple(compress(row, has_values)) for row in self.rows]
        return self._replace(columns=tuple(compress(self.columns, has_values)), rows=rows)


@dataclass(frozen=True)
class FurnaceSection:
    label: str
    warning: str | None
    """Set if the hours are stale, incomplete or out of date."""
    tables: list[Table] = field(default_factory=list)
    hours: list[Row] = field(default_factory=list)
    """A handover's hourly scores."""
    is_under_way: bool = False


@dataclass(frozen=True)
class Report:
    kind: Literal["handover", "monthly"]
    title: str
    start: datetime
    end: datetime
    sections: list[FurnaceSection]
    selection: Row
    """The query parameters that select this period: `day` and `shift`, or `month`."""
    previous_selection: Row | None
    next_selection: Row | None
    furnace: str | None
    """Set if the report is restricted to one furnace."""
    shift_names: Sequence[str] = ()

    @property
    def file_stem(self) -> str:
        language = LANGUAGE.get().replace("en", "")
        parts = filter(None, [self.kind, *self.selection.values(), self.furnace, language])
        return re.sub(r"[^\w-]", "_", "-".join(map(str, parts)))


def to_decimal(value: float | None, decimals: int) -> Decimal | None:
    return None if value is None else Decimal(f"{value:z.{decimals}f}")


def select_visible_tables(tables: list[Table]) -> list[Table]:
    return [table.drop_empty_columns() for table in tables if not table.is_empty]
