"""Inference of the feed keys that locate a table's times."""

import re
from typing import Any

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.parsing import titles
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.table import Table, build_column_names
from tuyere_warehouse.scaffolding.header import list_axis_indexes
from tuyere_warehouse.scaffolding.roles import (
    has_role,
    is_date,
    is_number,
    is_time_of_day,
    matches_majority,
)

Samples = dict[str, list[str]]
"""The first non-blank cells of each column, by the name that the settings use for it."""

_SAMPLE_SIZE = 200
_NONZERO_TIME = re.compile(r":(0[1-9]|[1-5])|[1-9]0?:|[日 ] ?[^\W\d_]+$|[时点]")
_LONG_NUMBER = re.compile(r"\d{8}[ Tt_]?\d+|\d{5}[.,]\d*[1-9]\d*")
_NUMERIC_TIMESTAMP = re.compile(r"([3-5]\d{4}|[12]\d{9,18})([.,]\d+)?")


def list_setting_names(table: Table) -> dict[str, str]:
    """Map each normalized column name to its spelling for plant.toml and tags.csv."""
    header = table.head_rows[0]
    setting_names = {}
    for name, cell in zip(build_column_names(header), header, strict=True):
        suffix = name.removeprefix(normalize_name(cell))  # " #2" for a duplicate
        setting_names[name] = (" ".join(cell.split()) + suffix).strip()
    return setting_names


def sample_cells(cells: pl.DataFrame, setting_names: dict[str, str]) -> Samples:
    head = cells.head(_SAMPLE_SIZE)
    return {
        setting_name: [cell for cell in head[name].str.strip_chars() if cell]
        for name, setting_name in setting_names.items()
    }


def infer_time_keys(table: Table, samples: Samples) -> dict[str, Any]:
    """Return `time` and, where they apply, `end`, `available_column`, `date_from`, `time_axis`."""
    if axis_indexes := list_axis_indexes(table.head_rows[0]):
        return _infer_transposed_keys(table, samples, axis_indexes)
    dates = _list_date_columns(samples)
    clocks = [name for name, cells in samples.items() if matches_majority(cells, is_time_of_day)]
    has_time_of_day = any(_has_time_of_day(samples[name]) for name in dates)
    if not has_time_of_day:
        clocks = clocks or _list_numeric_clocks(samples, dates)
    if not dates and not clocks:
        raise FileRejectedError("No column has dates or times.")
    names = dates if has_time_of_day or not clocks else clocks
    start, end = _select_start_and_end(names, samples)

    def add_date(name: str) -> list[str]:
        """Prefix a time-of-day column with the nearest date column on its left."""
        if name in dates or not dates:
            return [name]
        order = list(samples)
        left_dates = [date for date in dates if order.index(date) < order.index(name)]
        return [(left_dates or dates)[-1], name]

    keys: dict[str, Any] = {"time": add_date(start)}
    if not dates:
        keys["date_from"] = _infer_date_source(table)
    has_measurements = any(
        matches_majority(cells, is_number)
        and not any(has_role(name, role) for role in ("duration", "counter"))
        for name, cells in samples.items()
        if name not in dates + clocks
    )
    if end and not has_measurements:
        return keys | {"end": add_date(end)}
    if end:  # a sample represents the period that ends at its timestamp
        keys["time"] = add_date(end)
    for name in dates:
        if has_role(name, "available_column") and name not in keys["time"]:
            return keys | {"available_column": name}
    return keys


def _list_date_columns(samples: Samples) -> list[str]:
    dates = [name for name, cells in samples.items() if matches_majority(cells, is_date)]
    return dates or [
        name
        for name, cells in samples.items()
        if has_role(name, "time") and matches_majority(cells, _NUMERIC_TIMESTAMP.fullmatch)
    ]


def _has_time_of_day(cells: list[str]) -> bool:
    """A long number is Unix time, a fractional serial or a compact timestamp."""
    return any(_NONZERO_TIME.search(cell) or _LONG_NUMBER.fullmatch(cell) for cell in cells)


def _list_numeric_clocks(samples: Samples, dates: list[str]) -> list[str]:
    """Return a column of hour numbers or shift names that subdivides the dates."""
    names = [name for name, cells in samples.items() if cells and name not in dates]
    numeric_names = [name for name in names if matches_majority(samples[name], is_number)]
    clocks = [name for name in numeric_names if has_role(name, "hour")]
    if dates and len(set(samples[dates[0]])) == max(map(len, samples.values())) > 1:
        return []  # one row per date
    hours = {str(hour) for hour in range(25)}
    clocks += [
        n
        for n in numeric_names
        if len(hours.intersection(samples[n])) >= 24 and {*samples[n]} <= hours
    ]
    return (clocks + [name for name in names if has_role(name, "shift")])[:1]


def _select_start_and_end(names: list[str], samples: Samples) -> tuple[str, str | None]:
    """Return the main time column, and the end of its interval if it is the start of one."""
    has_start = any(has_role(name, "start") and not has_role(name, "end") for name in names)

    def is_end(name: str) -> bool:
        return has_role(name, "end") or (has_start and has_role(name, "stop"))

    def rank_column(name: str) -> tuple[bool, ...]:
        is_constant = len(set(samples[name])) == 1
        return (
            is_constant,
            is_end(name),
            has_role(name, "available_column"),
            has_role(name, "start"),
        )

    start = min(names, key=rank_column)
    if has_start and not has_role(start, "start"):  # such as InfluxDB's _start, _stop and _time
        return start, None
    for name in names:
        is_adjacent = len(samples[name]) > 2 and samples[name][:-1] == samples[start][1:]
        is_next_column = abs(list(samples).index(name) - list(samples).index(start)) == 1
        if name != start and (is_end(name) or (is_adjacent and is_next_column)):
            return start, name
    return start, None


def _infer_date_source(table: Table) -> str:
    if len(titles.find_title_dates(table.title_rows)) == 1:
        return "title"
    if titles.find_sheet_date(table.sheet_name, titles.list_contexts(table)):
        return "sheet"
    if titles.find_path_date(table.path):
        return "file"
    raise FileRejectedError(
        "The rows have a time of day, but no column, title, sheet name or file name has a date."
    )


def _infer_transposed_keys(
    table: Table, samples: Samples, axis_indexes: list[int]
) -> dict[str, Any]:
    names = list(samples)[: axis_indexes[0]]
    row_times = [
        name
        for name in names
        if any(matches_majority(samples[name], test) for test in (is_date, is_time_of_day))
    ]
    labels = [n for n in names if samples[n] and n not in row_times and not has_role(n, "unit")]
    labels.sort(
        key=lambda n: (not has_role(n, "tag_column"), matches_majority(samples[n], is_number))
    )
    keys: dict[str, Any] = {"time_axis": "columns", "time": (row_times or labels)[:1]}
    if not keys["time"]:
        raise FileRejectedError("The header has times, but no column before them has tag names.")
    if row_times:
        return keys | ({"tag_column": labels[0]} if labels else {"tag_from": "file"})
    if is_date(table.head_rows[0][axis_indexes[0]]):
        return keys
    if any(is_date(cell) for row in table.title_rows[-1:] for cell in row[axis_indexes[0] :][:1]):
        return keys | {"time": [table.title_rows[-1][0].strip() or "Date", labels[0]]}
    return keys | {"date_from": _infer_date_source(table)}
