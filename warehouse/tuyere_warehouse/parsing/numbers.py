"""Parsing of number cells. The decimal mark comes from `decimal` or from unambiguous cells."""

import re
from collections import defaultdict
from collections.abc import Collection

import polars as pl

from tuyere_warehouse.config.units import UNIT_PATTERN
from tuyere_warehouse.parsing.table import Table, build_column_names

_THOUSANDS_MARKS = {".": ",", ",": "."}
"""By decimal mark."""
_AMBIGUOUS_NUMBER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# By decimal mark. Two-digit groups occur in Indian notation: 3,11,727.
_NUMBER_PATTERNS = {
    decimal: rf"^[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[{thousands} ]\d{{2,3}})*[{thousands} ]\d{{3}})"
    rf"(?:[{decimal}]\d*)?(?:e[-+]?\d+)?$"
    for decimal, thousands in _THOUSANDS_MARKS.items()
}
_UNAMBIGUOUS_FRACTIONS = {
    decimal: re.compile(rf"(?m)^(?!-?[1-9]\d{{0,2}}[{decimal}]\d{{3}}$)-?\d+[{decimal}]\d+$")
    for decimal in _THOUSANDS_MARKS
}
CENSORING_PREFIX = r"""^[\s="']*(?:[<>≤≥≦≧⩽⩾＜＞]=?\s*)"""
"""Matches the start of a value beyond a detection limit, such as `<0.005`."""
# In a typed table, a number cell has neither a comma nor the apostrophe that marks text.
_TEXT_FRACTIONS = {
    ",": r"^[-+]?(0,\d+|[\d. ]*\d,(\d{1,2}|\d{4,})|[\d.]+\.\d{3},\d+)$",
    ".": r"^'[-+]?(0\.\d+|\d{4,}\.\d+|\d+\.(\d{1,2}|\d{4,}))$",
}
_HEAD_SAMPLE_CELLS = 1000
_BOOLEANS = {"true": "1", "false": "0"}
_GRADE_RANKS = {"a+": "6", "a": "5", "b+": "4", "b": "3", "c": "2", "d": "1"}


class NumberParser:
    """Parses one table's value columns, accumulating evidence of its decimal mark."""

    def __init__(self, table: Table, declared_mark: str | None, columns: Collection[str]) -> None:
        self._table, self._declared_mark = table, declared_mark
        self._head_mark = _infer_head_mark(table, set(columns))
        self._column_marks: dict[str, set[str]] = defaultdict(set)
        """For each column, the decimal marks of its unambiguous cells."""
        self._text_mark_columns: dict[str, set[str]] = {".": set(), ",": set()}
        """For each decimal mark, the columns of a typed table that have it in a text cell."""
        self.non_numeric_columns: set[str] = set()
        """The columns in which a cell was not a plain number."""

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark for the fast path, which parses plain numbers only."""
        return self._declared_mark or self._head_mark or self._table.default_decimal_mark

    def parse(
        self, columns: dict[str, pl.Series], *, scan_all: bool = False
    ) -> tuple[dict[str, pl.Series], dict[str, str]]:
        """Return each text column as floats, and an example cell from each ambiguous column.

        A blank cell is null and other text is NaN. All columns are cast in one step. Only those
        with formatted numbers, or all if `scan_all`, then take the slow path that adds evidence.
        """
        if not columns:
            return {}, {}
        names, cells = list(columns), pl.concat(columns.values(), rechunk=True)
        height = len(cells) // len(names)
        numbers = self._cast_plain_numbers(cells)
        failed_indexes = (numbers.is_null() & cells.is_not_null()).arg_true()
        failed_indexes = failed_indexes.filter(cells.gather(failed_indexes).str.strip_chars() != "")
        numbers = numbers.scatter(failed_indexes, float("nan"))
        self.non_numeric_columns.update(names[i] for i in (failed_indexes // height).unique())
        parsed = {
            name: numbers.slice(i * height, height).alias(name) for i, name in enumerate(names)
        }
        is_formatted = cells.gather(failed_indexes).str.contains(r"(?i)\d|true|false")
        formatted_indexes = (failed_indexes.filter(is_formatted) // height).unique().sort()
        if self._table.is_typed and len(formatted_indexes):
            for mark, pattern in _TEXT_FRACTIONS.items():
                indexes = (cells.str.contains(pattern).arg_true() // height).unique()
                self._text_mark_columns[mark].update(names[index] for index in indexes)
        ambiguous_cells: dict[str, str] = {}
        for name in names if scan_all else [names[index] for index in formatted_indexes]:
            values, ambiguous_cell = self._parse_formatted_numbers(columns[name])
            parsed[name] = values.fill_null(parsed[name])
            if ambiguous_cell:
                ambiguous_cells[name] = ambiguous_cell
        return parsed, ambiguous_cells

    def _cast_plain_numbers(self, cells: pl.Series) -> pl.Series:
        if self.decimal_mark != ".":  # a point may be a thousands mark, so make its cast fail
            cells = cells.str.replace(".", "?", literal=True)
        if self.decimal_mark == ",":
            cells = cells.str.replace(",", ".", literal=True)
        return cells.cast(pl.Float64, strict=False)

    def _parse_formatted_numbers(self, cells: pl.Series) -> tuple[pl.Series, str | None]:
        distinct_cells = cells.drop_nulls().unique()
        text = _normalize_number_text(distinct_cells)
        fits_point, fits_comma = (
            text.str.contains(_NUMBER_PATTERNS[mark]) & text.str.contains(r"\d") for mark in ".,"
        )
        uses_comma = fits_comma & ~fits_point
        evidence = {".": fits_point & ~fits_comma, ",": uses_comma}
        self._column_marks[cells.name] |= {mark for mark in ".," if evidence[mark].any()}
        ambiguous_cell = None
        for symbol in ".,":
            is_ambiguous = text.str.contains(_AMBIGUOUS_NUMBER) & text.str.contains(f"[{symbol}]")
            if symbol == "." and self._table.is_typed:
                is_text = is_ambiguous & distinct_cells.cast(pl.Float64, strict=False).is_null()
                uses_comma |= is_text & (self._resolve_text_mark(cells.name) == ",")
                is_ambiguous &= ~is_text
            if is_ambiguous.any():
                mark = self._resolve_decimal_mark(cells.name, symbol)
                if mark is None:
                    ambiguous_cell = str(text.filter(is_ambiguous).min())
                elif mark == ",":
                    uses_comma |= is_ambiguous
        comma_text = text.str.replace_many([" ", "."], [""]).str.replace(",", ".", literal=True)
        plain_text = comma_text.zip_with(uses_comma, text.str.replace_many([" ", ","], [""]))
        values = plain_text.cast(pl.Float64, strict=False).set(~(fits_point | fits_comma), None)
        numbers = cells.replace_strict(
            distinct_cells, values, default=None, return_dtype=pl.Float64
        )
        return numbers, ambiguous_cell

    def _resolve_text_mark(self, column: str) -> str:
        """Return the decimal mark of a typed table's text cells in `column`."""
        comma_columns, point_columns = self._text_mark_columns[","], self._text_mark_columns["."]
        uses_comma = column in comma_columns - point_columns or (
            comma_columns and not point_columns
        )
        return self._declared_mark or ("," if uses_comma else ".")

    def _resolve_decimal_mark(self, column: str, symbol: str) -> str | None:
        """Return the decimal mark of a cell such as 1,234 that contains `symbol`, if known."""
        column_marks, default_mark = self._column_marks[column], self._table.default_decimal_mark
        if symbol == "." and self._table.is_typed:
            return self._declared_mark if column_marks == {","} else "."
        if self._declared_mark:
            return self._declared_mark
        head_marks = {self._head_mark} if self._head_mark else None
        table_marks = head_marks or set[str]().union(*self._column_marks.values())
        if not table_marks and symbol == default_mark:
            return symbol
        if len(table_marks) != 1:
            return min(column_marks) if len(column_marks) == 1 else None
        table_mark = table_marks.pop()
        if symbol == table_mark:
            return None if column_marks == {_THOUSANDS_MARKS[table_mark]} else table_mark
        may_be_decimal = symbol in column_marks or (symbol == default_mark and not column_marks)
        return None if may_be_decimal else table_mark


def _infer_head_mark(table: Table, columns: set[str]) -> str | None:
    """Return the decimal mark that the first rows of `columns` show, unless they show both."""
    indexes = [
        i for i, name in enumerate(build_column_names(table.head_rows[0])) if name in columns
    ]
    rows = table.head_rows[1 : 3 + _HEAD_SAMPLE_CELLS // max(1, len(indexes))]
    text = "\n".join(row[index] for row in rows for index in indexes if index < len(row))
    marks = [
        m for m, pattern in _UNAMBIGUOUS_FRACTIONS.items() if m in text and pattern.search(text)
    ]
    return marks[0] if len(marks) == 1 else None


def convert_grades(cells: pl.Series) -> pl.Series:
    """Replace the operator grades A+ to D with the ranks 6 to 1."""
    return _normalize_number_text(cells).replace(_GRADE_RANKS)


def _normalize_number_text(cells: pl.Series) -> pl.Series:
    text = cells.str.normalize("NFKC").str.to_lowercase().str.replace("\u2212", "-", literal=True)
    text = text.str.replace(CENSORING_PREFIX, "").str.replace_all(r"""^[\s="']+|[\s"']+$""", "")
    text = text.str.replace(rf"([\d)])\s*{UNIT_PATTERN}$", "${1}")
    # Accounting formats write a negative number as (2.5) or 2.5-.
    text = text.str.replace(r"^\((\d[^()]*)\)$", "-${1}").str.replace(r"^(\d[\d.,]*)-$", "-${1}")
    return text.str.replace_all("['\u2019]", " ").replace(_BOOLEANS)
