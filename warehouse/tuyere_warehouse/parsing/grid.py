"""In-memory grids of text cells, as read from a worksheet or an HTML table."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from tuyere_warehouse.parsing import limits
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.table import HEAD_ROW_COUNT, HeaderFinder, Table, build_column_names

_BLOCK_CELLS = 2_000_000


class MergedRange(NamedTuple):
    """The first column of a merged cell. Indexes are zero-based and inclusive."""

    column: int
    first_row: int
    last_row: int


def build_grid_table(
    grid: pl.DataFrame,
    merged_ranges: Sequence[MergedRange],
    find_header: HeaderFinder,
    read_values: Callable[[str | None], pl.DataFrame] | None = None,
) -> Table:
    """Return the rows of `grid` below its header.

    For a typed format, `read_values` maps the decimal mark to the grid for the value columns.
    """
    try:
        header_index, header = find_header(grid.head(HEAD_ROW_COUNT).fill_null("").rows())
    except FileRejectedError:
        header_index, header = find_header(grid.head(limits.MAX_TITLE_ROWS).fill_null("").rows())
    names, body_start = build_column_names(header), header_index + 1
    body_ranges = defaultdict(list)
    for merged in merged_ranges:
        if merged.first_row >= body_start:
            body_ranges[merged.column].append(merged)

    def iter_blocks(text_columns: Collection[str], decimal: str | None) -> Iterator[pl.DataFrame]:
        values = read_values(decimal) if read_values else grid
        # Only keys repeat down a merged range. A repeated weight would be counted twice.
        body = pl.DataFrame(
            {
                name: _fill_merged_cells(grid.to_series(index), body_ranges[index])
                if name in text_columns
                else values.to_series(index)
                for index, name in enumerate(names)
            }
        )
        body = body.with_row_index("Row", 1).slice(body_start)
        return body.iter_slices(_BLOCK_CELLS // body.width)

    return Table(
        head_rows=[header, *grid.slice(body_start, HEAD_ROW_COUNT).fill_null("").rows()],
        iter_blocks=iter_blocks,
        default_decimal_mark="." if read_values else None,
        is_typed=read_values is not None,
        title_rows=grid.head(header_index).fill_null("").rows(),
    )


def _fill_merged_cells(column: pl.Series, merged_ranges: list[MergedRange]) -> pl.Series:
    if not merged_ranges:
        return column
    source_rows = list(range(len(column)))
    for _, first_row, last_row in merged_ranges:
        row_count = len(source_rows[first_row : last_row + 1])
        source_rows[first_row : last_row + 1] = [first_row] * row_count
    return column.gather(source_rows)
