"""Extraction of a date from free text: a title, a sheet name or a file name."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import PurePath

from tuyere_warehouse.parsing.table import Rows, Table
from tuyere_warehouse.parsing.timestamp_text import MONTH_PREFIXES

_YEAR = r"(?:19[89]\d|20\d\d)"
_FIELD = r"(?:[0-2]?\d|3[01])"
_MONTH = r"(?:0?[1-9]|1[0-2])"
_MONTH_NAME = rf"(?<![^\W\d_])(?:{'|'.join(MONTH_PREFIXES)})[^\W\d_]{{0,7}}"
_DAY_AND_NAME = rf"({_FIELD})(?:st|nd|rd|th)?(?: de)?[-./_ ]*({_MONTH_NAME})"
_NAME_AND_DAY = rf"({_MONTH_NAME})[-./_ ]*({_FIELD})(?:st|nd|rd|th)?"
_TIME_SUFFIX = r"(?:\d{4}|\d{6})?"
# Patterns with their output templates, most specific first. The field order of a date that does
# not start with its year stays open, and `TimestampParser` resolves it.
_DATE_PATTERNS = {
    rf"({_YEAR})\s*[-/._年 ]\s*({_MONTH})\s*[-/._月 ]\s*({_FIELD})": r"\1-\2-\3",
    rf"({_FIELD})([-/._ ])({_FIELD})\2({_YEAR})": r"\1\2\3\2\4",
    rf"({_YEAR})(0[1-9]|1[0-2])/?([0-3]\d){_TIME_SUFFIX}": r"\1-\2-\3",
    rf"{_DAY_AND_NAME}(?: de)?[-.,/_ ]*({_YEAR})": r"\1 \2 \3",
    rf"{_NAME_AND_DAY}[-.,/_ ]+({_YEAR})": r"\2 \1 \3",
    rf"({_FIELD})-?({_MONTH_NAME})-?(\d\d)": r"\1 \2 \3",
    rf"([0-3]\d)([0-3]\d)({_YEAR})": r"\1-\2-\3",
    rf"(\d\d?)([-/._])({_FIELD})\2(\d\d)": r"\1\2\3\2\4",
    rf"(?!{_YEAR}(?<!200\d|201[0-2]))(\d\d)([0-3]\d)(\d\d)": r"\1-\2-\3",
}
_PRINT_LABEL = re.compile(r"(print|export|generat|creat|druck|打印|导出|生成|制表)\D{0,20}$")


def find_date(text: str) -> str | None:
    """Return the first date in `text`, in a form that `TimestampParser` accepts."""
    return next(iter(find_dates(text)), None)


def find_dates(text: str) -> list[str]:
    """Return the distinct dates in `text`, without those labelled as the time of printing."""
    text = unicodedata.normalize("NFKC", text).casefold()
    for pattern, template in _DATE_PATTERNS.items():
        if matches := list(re.finditer(rf"(?<!\d){pattern}(?!\d)", text)):
            dates = (
                match.expand(template).replace("_", "-")
                for match in matches
                if not _PRINT_LABEL.search(text[: match.start()])
            )
            return list(dict.fromkeys(dates))
    return []


def find_title_dates(rows: Rows) -> list[str]:
    """Return the distinct dates in `rows`, searching each cell and then each joined row."""
    dates = []
    for row in rows:
        cells = [cell for cell in row if cell.strip()]
        cell_dates = [
            date
            for previous, cell in zip(["", *cells], cells, strict=False)
            if not _PRINT_LABEL.search(previous.casefold())
            for date in find_dates(cell)
        ]
        dates += cell_dates or find_dates(" ".join(cells))
    return list(dict.fromkeys(dates))


def list_path_names(path: PurePath) -> list[str]:
    """Return the directories of `path` below the inbox, followed by its stem."""
    directories = path.parts[:-1]
    inbox_indexes = [index for index, name in enumerate(directories) if name == "inbox"]
    return [*(directories[inbox_indexes[-1] + 1 :] if inbox_indexes else ()), path.stem]


def find_path_date(path: PurePath) -> str | None:
    """Search the file name, then longer suffixes of the path, as in 2024/03/13.csv."""
    # In a file name, "export" labels the content and not the time of printing.
    names = [re.sub(r"(?i)export|导出", "", name) for name in list_path_names(path)]
    suffixes = ("/".join(names[start:]) for start in reversed(range(len(names))))
    return next(filter(None, map(find_date, suffixes)), None)


def list_contexts(table: Table) -> list[str]:
    """Return the texts that may have the month and year of a sheet: its titles, then its path."""
    return [*map(" ".join, table.title_rows), "/".join(list_path_names(table.path))]


def find_sheet_date(sheet_name: str, contexts: Iterable[str]) -> str | None:
    """Complete a sheet name such as `13` or `13 Mar` from a context such as `log 2024-03`."""
    if date := find_date(sheet_name):
        return date
    name = unicodedata.normalize("NFKC", sheet_name).casefold().strip(" .")
    for context in (text.casefold() for text in contexts):
        year = re.search(rf"(?<!\d){_YEAR}(?=(0[1-9]|1[0-2])?(?!\d))", context)
        if not year:
            continue
        if match := re.fullmatch(rf"({_MONTH})月({_FIELD})[日号]?", name):
            return f"{year[0]}-{match[1]}-{match[2]}"
        if re.fullmatch(f"{_DAY_AND_NAME}|{_NAME_AND_DAY}", name):
            return find_date(f"{name} {year[0]}")
        if match := re.fullmatch(rf"({_FIELD})([-._ ]){_FIELD}", name):
            return find_date(f"{name}{match[2]}{year[0]}")
        # A context with a full date may be the day of export, which can be in the next month.
        day = re.fullmatch(rf"(?:day ?)?({_FIELD})(?:[日号]|st|nd|rd|th)?", name)
        if (
            day
            and not find_date(context)
            and (date := _join_month_and_day(context, year[0], day[1]))
        ):
            return date
    return None


def _join_month_and_day(context: str, year: str, day: str) -> str | None:
    if match := re.search(rf"({_MONTH_NAME})[-.,_ ]*{year}|{year}[-._ /]*({_MONTH_NAME})", context):
        return f"{day} {match[1] or match[2]} {year}"
    patterns = rf"{year}\s*[-._年/ ]?\s*({_MONTH})(?!\d)", rf"(?<![\da-z])({_MONTH})[-./_]{year}"
    match = next(filter(None, (re.search(pattern, context) for pattern in patterns)), None)
    return f"{year}-{match[1]}-{day}" if match else None
