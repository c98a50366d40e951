"""Detection of a table's header when no settings name its columns yet."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.parsing.errors import MissingHeaderError
from tuyere_warehouse.parsing.table import Rows, merge_header_rows
from tuyere_warehouse.scaffolding.names import is_unit
from tuyere_warehouse.scaffolding.roles import (
    has_role,
    is_number,
    is_time,
    is_time_of_day,
    matches_majority,
)

_MIN_DATA_ROWS = 3
_MIN_AXIS_TIMES = 3
_MAX_SAMPLED_CELLS = 60


def detect_header(rows: Rows) -> tuple[int, Sequence[str]]:
    """Implement `HeaderFinder`: return the row of names above the data, or the row of times."""
    filled_rows = {
        index: cells
        for index, row in enumerate(rows)
        if (cells := [cell for cell in row[:_MAX_SAMPLED_CELLS] if cell.strip()])
    }
    if (index := _find_time_axis(filled_rows)) is not None:
        return index, rows[index]
    if indexes := _find_data_rows(filled_rows, lambda cells: any(map(is_time, cells))):
        return _select_header(rows[: indexes[0]], [rows[index] for index in indexes])
    # Times may be bare numbers: hours, spreadsheet serials or Unix time.
    if indexes := _find_data_rows(filled_rows, _is_numeric_row):
        index, header = _select_header(rows[: indexes[0]], [rows[index] for index in indexes])
        if any(has_role(cell, role) for cell in header for role in ("time", "hour", "shift")):
            return index, header
    if len(rows) == 1 and len(rows[0]) > 1:
        return 0, rows[0]
    raise MissingHeaderError("No header row is followed by rows with dates or times.")


def list_axis_indexes(row: Sequence[str]) -> list[int]:
    """Return the indexes of the times in `row`, if it is the header of a transposed table."""
    indexes = [index for index, cell in enumerate(row) if is_time(cell)]
    hours = [index for index, cell in enumerate(row) if cell.strip().isdecimal()]
    if len(hours) in (24, 25) and {int(row[index]) for index in hours} <= set(range(25)):
        indexes = hours if len({row[index] for index in hours}) >= 24 else indexes
    is_axis = len(indexes) >= _MIN_AXIS_TIMES and 2 * len(indexes) > sum(map(bool, row))
    return indexes if is_axis else []


def _find_time_axis(filled_rows: dict[int, list[str]]) -> int | None:
    """A data row can have many times too, but then so does the row next to it."""
    indexes = list(filled_rows)
    for index, next_index in pairwise(indexes):
        cells, next_cells = filled_rows[index], filled_rows[next_index]
        if list_axis_indexes(cells) and not list_axis_indexes(next_cells):
            return index if any(map(is_number, next_cells)) else None
        if list_axis_indexes(cells) and not all(map(is_time_of_day, next_cells[1:])):
            return None
    return None


def _is_numeric_row(cells: list[str]) -> bool:
    return not has_role(cells[0], "time") and 2 * sum(map(is_number, cells)) >= len(cells)


def _find_data_rows(
    filled_rows: dict[int, list[str]], can_start: Callable[[list[str]], bool]
) -> list[int]:
    """Return the first run of data rows. A preamble's runs are shorter or narrower."""
    runs: list[list[int]] = [[]]
    for index, cells in filled_rows.items():
        is_continued = runs[-1] and matches_majority(cells, is_number)
        if is_continued or (len(cells) > 1 and can_start(cells)):
            runs[-1].append(index)
        elif runs[-1]:
            runs.append([])
    last_indexes = list(filled_rows)[-_MIN_DATA_ROWS - 1 :]

    def is_data(run: list[int]) -> bool:
        rows = [filled_rows[index] for index in run]
        has_values = any(any(map(is_number, row)) or sum(map(is_time, row)) > 1 for row in rows)
        return has_values and (len(run) >= _MIN_DATA_ROWS or run[-1] in last_indexes)

    def measure_width(run: list[int]) -> int:
        return max(len(filled_rows[index]) for index in run)

    runs = [run for run in runs if is_data(run) and run[0] > min(filled_rows)]
    longest_run = max(runs, key=len, default=[])
    return next((run for run in runs if measure_width(run) >= measure_width(longest_run)), [])


def _select_header(rows: Rows, data_rows: Rows) -> tuple[int, Sequence[str]]:
    """Return the row that names most value columns, merged with an adjacent time column name."""
    cells = [(index, cell) for row in data_rows[:10] for index, cell in enumerate(row) if cell]
    time_indexes = {index for index, cell in cells if is_time(cell)}
    value_indexes = {index for index, _ in cells} - time_indexes or time_indexes

    def list_time_names(row: Sequence[str]) -> set[str]:
        candidates = (cell for i, cell in enumerate(row) if i in time_indexes or not time_indexes)
        return {normalize_name(cell) for cell in candidates if has_role(cell, "time")}

    def score_row(index: int) -> tuple[int, bool, int]:
        row, has_time_name = rows[index], bool(list_time_names(rows[index]))
        names = [
            cell
            for column, cell in enumerate(row)
            if column in value_indexes and cell.strip() and not is_time(cell)
            if has_time_name or not (is_unit(cell) or is_number(cell))
        ]
        return len(names) + len(set(names)), has_time_name, index

    name_score, has_time_name, index = max(map(score_row, range(len(rows))))
    if not name_score or len(rows[index]) < 2:
        raise MissingHeaderError("No header row is followed by rows with dates or times.")
    for adjacent in () if has_time_name else (index - 1, index + 1):
        if 0 <= adjacent < len(rows) and (time_names := list_time_names(rows[adjacent])):
            return index, merge_header_rows(rows[index], rows[adjacent], time_names)
    return index, rows[index]
