"""`time_axis = "columns"`: times across the header, and one tag per row."""

from collections.abc import Iterator, Sequence

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.layouts.columns import (
    DATE,
    TAG,
    TIME,
    VALUE,
    cast_to_text,
    is_filled,
    list_key_names,
    replace_rows,
)
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.table import Table, build_column_names
from tuyere_warehouse.parsing.time_ranges import IntervalParser
from tuyere_warehouse.parsing.titles import find_date


def unpivot_times(table: Table, options: ParseOptions) -> tuple[Table, Feed]:
    """Return a long table with one row per filled cell, in row-major order.

    The header has full timestamps, or one half of them. The other half is then in the column that
    `time` names, or in a row of dates next to the header. A repeated header applies to the rows
    below it.
    """
    feed, header = options.feed, table.head_rows[0]
    names = build_column_names(header)
    time_names = [normalize_name(name) for name in feed.time]
    tag_name = normalize_name(feed.tag_column or feed.time[-1])
    label_name = time_names[-1] if tag_name == TAG else tag_name
    key_names = [name for name in list_key_names(feed) if name in names]
    axis_names = [name for name in names if name not in key_names]
    row_time_name = next(
        (name for name in time_names if name in key_names and name != tag_name), None
    )
    has_date_row = len(time_names) == 2 and not row_time_name
    is_shift_name = IntervalParser(options.shifts, options.plant_timezone).is_shift_name

    def is_time_cell(cell: str) -> bool:
        return any(map(str.isdigit, cell)) or is_shift_name(cell)

    times = [cell for name, cell in zip(names, header, strict=True) if name in axis_names]
    if not (times := list(filter(is_time_cell, times))):
        raise FileRejectedError('`time_axis` is "columns", but the header row has no times.')
    header_rows = [_build_axis_row(names, header, IsHeader=True, IsDateRow=False)]
    date_rows = [row for row in table.title_rows if any(map(find_date, row))]
    if has_date_row and date_rows:
        header_rows.append(_build_axis_row(names, date_rows[-1], IsHeader=False, IsDateRow=True))
    label = pl.selectors.by_name(label_name).str.strip_chars().str.to_lowercase()
    header_label = header[names.index(label_name)].strip().lower()
    flags = {
        "IsHeader": label.eq_missing(header_label) & bool(header_label),
        "IsDateRow": label.eq_missing(time_names[0]) & has_date_row,
    }

    def iter_rows(decimal: str | None) -> Iterator[pl.DataFrame]:
        axis_rows, last_row_time = pl.concat(header_rows), None
        for block in table.iter_blocks(key_names, decimal):
            cells = cast_to_text(block).with_columns(**flags)
            if row_time_name:
                is_data = is_filled(row_time_name) & ~pl.col("IsHeader")
                row_time = pl.when(is_data).then(pl.selectors.by_name(row_time_name)).forward_fill()
                cells = cells.with_columns(row_time.fill_null(pl.lit(last_row_time, pl.String)))
                last_row_time = cells[row_time_name].last()
            cells = pl.concat([axis_rows, cells], how="diagonal_relaxed")
            axis_rows = cells.filter(pl.col("IsHeader") | pl.col("IsDateRow"))
            axis_rows = axis_rows.unique("IsHeader", keep="last", maintain_order=True)
            rows = _unpivot_block(cells, key_names, axis_names, has_date_row)
            time_cells = list(filter(is_time_cell, rows[TIME].drop_nulls().unique()))
            yield rows.filter(pl.col(TIME).is_in(time_cells))

    time: tuple[str, ...] = (DATE, TIME) if has_date_row else (TIME,)
    if row_time_name:
        time = (TIME, row_time_name) if find_date(times[0]) else (row_time_name, TIME)
    output_names = [*key_names, *([DATE] if has_date_row else []), TIME, VALUE]
    update = {"time": time, "tag_column": tag_name, "value_column": VALUE, "time_axis": "rows"}
    return replace_rows(table, output_names, iter_rows), feed.model_copy(update=update)


def _build_axis_row(names: list[str], cells: Sequence[str], **flags: bool) -> pl.DataFrame:
    padded_cells = [*cells, *[""] * len(names)]
    return pl.DataFrame({**dict(zip(names, padded_cells, strict=False)), **flags})


def _unpivot_block(
    cells: pl.DataFrame, key_names: list[str], axis_names: list[str], has_date_row: bool
) -> pl.DataFrame:
    rows = cells.with_row_index("Index").unpivot(
        axis_names,
        index=["Index", "Row", "Ragged", "IsHeader", "IsDateRow", *key_names],
        variable_name="Column",
        value_name=VALUE,
    )
    text = pl.col(VALUE).str.strip_chars("' ")
    time = pl.when("IsHeader").then(text.fill_null("")).forward_fill().over("Column")
    rows = rows.with_columns(time.alias(TIME))
    if has_date_row:  # a date is written once, above the first of its times
        date = (
            pl.when(pl.col("IsDateRow") & is_filled(VALUE)).then(text).forward_fill().over("Index")
        )
        rows = rows.with_columns(date.alias(DATE))
        rows = rows.with_columns(pl.col(DATE).forward_fill().over("Column"))
    rows = rows.filter(~pl.col("IsHeader"), ~pl.col("IsDateRow"), is_filled(VALUE))
    return rows.sort("Index", maintain_order=True).drop("Index", "Column", "IsHeader", "IsDateRow")
