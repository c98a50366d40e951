"""The format-independent table of raw cells, its column names and header detection."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, zip_longest
from pathlib import PurePath
from typing import NamedTuple

import polars as pl

from tuyere_warehouse.config.base import normalize_name, suggest_name
from tuyere_warehouse.parsing import limits
from tuyere_warehouse.parsing.errors import FileRejectedError, MissingHeaderError

Rows = Sequence[Sequence[str]]
HeaderFinder = Callable[[Rows], tuple[int, Sequence[str]]]
"""Maps a table's first rows to the header's index and cells, or raises `FileRejectedError`."""

HEAD_ROW_COUNT = 40
_MAX_ROWS_AFTER_FIRST_CANDIDATE = 20


class Table(NamedTuple):
    head_rows: Rows
    """The header as written, followed by the first data rows."""
    iter_blocks: Callable[[Collection[str], str | None], Iterator[pl.DataFrame]]
    """Yields the data rows in order, given the columns that must stay text and the decimal mark.

    Columns are text or numeric, and named by `build_column_names`. Metadata columns are
    capitalized, which no normalized name is: `Row` is the row number that the author sees, and
    `Ragged` is true where a row's cells do not align with the header.
    """
    default_decimal_mark: str | None
    """The decimal mark that the format implies, if any."""
    is_typed: bool
    """Whether the format has a numeric type, whose values are rendered with a decimal point."""
    title_rows: Rows = ()
    """The rows above the header."""
    sheet_name: str = ""
    path: PurePath = PurePath()
    """The `Source.path` of the file or archive member."""
    parts: Sequence[Table] = ()
    """The sheets or archive members, if the table is a concatenation of several."""


class _HeaderCandidate(NamedTuple):
    """The fields are in order of precedence, and the greatest candidate is the header."""

    listed_column_count: int
    is_single_row: bool
    filled_cell_count: int
    negated_index: int
    cells: list[str]


def concatenate_tables(parts: Sequence[Table]) -> Table:
    """Append the rows of `parts`, matching columns by name. Row numbers continue across parts."""
    if len(parts) == 1:
        return parts[0]
    part_names = [build_column_names(part.head_rows[0]) for part in parts]
    names = list(dict.fromkeys(chain.from_iterable(part_names)))

    def iter_blocks(text_columns: Collection[str], decimal: str | None) -> Iterator[pl.DataFrame]:
        row_offset = last_row = 0
        for part, present_names in zip(parts, part_names, strict=True):
            missing_names = set(names).difference(present_names)
            nulls = {name: pl.lit(None, pl.String) for name in missing_names}
            for cells in part.iter_blocks(set(text_columns) - missing_names, decimal):
                cells = cells.with_columns(pl.col("Row") + row_offset, **nulls)
                last_row = cells.select(pl.max("Row")).item() or last_row
                yield cells
            row_offset = last_row

    rows = (dict(zip(part_names[0], row, strict=False)) for row in parts[0].head_rows[1:])
    spellings = {normalize_name(cell): cell for part in parts for cell in part.head_rows[0]}
    marks = {part.default_decimal_mark for part in parts}
    return parts[0]._replace(
        head_rows=[
            [spellings.get(name, name) for name in names],
            *([row.get(name, "") for name in names] for row in rows),
        ],
        iter_blocks=iter_blocks,
        default_decimal_mark=marks.pop() if len(marks) == 1 else None,
        is_typed=all(part.is_typed for part in parts),
        parts=parts,
    )


def build_column_names(header: Sequence[str]) -> list[str]:
    """Return normalized, unique names. A duplicate becomes `name #1` and `name #2`."""
    return list(_deduplicate_names(tuple(header)))


@lru_cache(maxsize=16)
def _deduplicate_names(header: tuple[str, ...]) -> list[str]:
    if len(header) > limits.MAX_COLUMNS:
        raise FileRejectedError(
            f"The file has over {limits.MAX_COLUMNS:,} columns. Export fewer tags per file."
        )
    names = [normalize_name(cell) for cell in header]
    name_counts, last_suffixes = Counter(names), Counter[str]()
    for index, name in enumerate(names):
        if name_counts[name] > 1 or not name:
            last_suffixes[name] += 1
            while f"{name} #{last_suffixes[name]}" in name_counts:
                last_suffixes[name] += 1
            names[index] = f"{name} #{last_suffixes[name]}".strip()
    return names


def build_header_finder(key_columns: dict[str, str], listed_columns: set[str]) -> HeaderFinder:
    """Build a finder for the row that has all `key_columns`, given as {column: settings key}.

    A title such as `Time: 08:00` can match too, so the row with most `listed_columns` wins.
    """
    required_names = {normalize_name(name) for name in key_columns}

    def find_header(rows: Rows) -> tuple[int, Sequence[str]]:
        best_partial_match: set[str] = set()
        candidates: list[_HeaderCandidate] = []
        for index, row in enumerate(islice(rows, limits.MAX_TITLE_ROWS)):
            names = _list_accepted_names(row)
            if required_names <= names:
                listed_count, filled_count = len(names & listed_columns), sum(map(bool, row))
                candidates.append(
                    _HeaderCandidate(listed_count, True, filled_count, -index, [*row])
                )
                if 2 * listed_count > len(listed_columns):
                    break
                candidates += _list_two_row_headers(rows, index, required_names, listed_columns)
            if candidates and index + candidates[0].negated_index > _MAX_ROWS_AFTER_FIRST_CANDIDATE:
                break
            best_partial_match = max(best_partial_match, names & required_names, key=len)
        if not candidates:
            raise _build_missing_column_error(rows, key_columns, best_partial_match)
        header = max(candidates)
        return -header.negated_index, header.cells

    return find_header


def _list_two_row_headers(
    rows: Rows, index: int, required_names: set[str], listed_columns: set[str]
) -> Iterator[_HeaderCandidate]:
    """Merge the row of key columns at `index` with each adjacent row that has listed columns."""
    # With numeric tag names, a data row can seem to have listed columns. Only data has a time.
    next_cells = zip(rows[index], rows[index + 1] if index + 1 < len(rows) else (), strict=False)
    key_text = "".join(cell for name, cell in next_cells if normalize_name(name) in required_names)
    is_next_row_data = any(map(str.isdigit, key_text))
    for adjacent in [index - 1] if is_next_row_data else [index - 1, index + 1]:
        if 0 <= adjacent < len(rows) and _list_accepted_names(rows[adjacent]) & listed_columns:
            cells = merge_header_rows(rows[adjacent], rows[index], required_names)
            listed_count = len(_list_accepted_names(cells) & listed_columns)
            yield _HeaderCandidate(listed_count, False, 0, -adjacent, cells)


def _build_missing_column_error(
    rows: Rows, key_columns: dict[str, str], matched_names: set[str]
) -> MissingHeaderError:
    missing = {n: key for n, key in key_columns.items() if normalize_name(n) not in matched_names}
    descriptions = " or ".join(f"{name!r} (`{key}`)" for name, key in missing.items())
    short_cells = {cell for row in rows[:25] for cell in row[:200] if len(cell) < 30}
    return MissingHeaderError(
        f"No header row has the column {descriptions}."
        f"{suggest_name(min(missing), short_cells, 0.75)} "
        "Correct the name in plant.toml, or narrow `files` if this file belongs to another feed."
    )


def merge_header_rows(
    primary_row: Sequence[str], secondary_row: Sequence[str], key_names: Collection[str]
) -> list[str]:
    """Merge a two-row header. `secondary_row` supplies `key_names` and fills blank cells."""
    return [
        secondary if normalize_name(secondary) in key_names or not primary.strip() else primary
        for primary, secondary in zip_longest(primary_row, secondary_row, fillvalue="")
    ]


def _list_accepted_names(row: Sequence[str]) -> set[str]:
    """Return the row's column names, with and without their `#n` suffixes."""
    names = set(build_column_names(row))
    return names | {name.rpartition(" #")[0] for name in names if " #" in name}
