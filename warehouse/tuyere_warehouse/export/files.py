"""Writing a query's rows as CSV, Parquet or an Excel workbook. Text always stays text."""

import math
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import TextIO

from duckdb import DuckDBPyRelation

from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.paths import write_atomically

MAX_SHEET_ROWS, MAX_SHEET_COLUMNS, MAX_CELL_LENGTH = 1_048_575, 16_384, 32_767
"""Excel's limits. The header takes one more row."""
_MAX_EXACT_INTEGER = 10**15
_FORMULA_PATTERN = r"(?s)^[=+\-@\t\r]."
_BATCH_ROWS = 10_000


def write_csv(rows: DuckDBPyRelation, file: TextIO) -> None:
    """Text that a spreadsheet would evaluate as a formula gets a leading apostrophe."""
    import polars as pl

    header = pl.DataFrame([[name] for name in rows.columns])
    is_text = [str(column_type) == "VARCHAR" for column_type in rows.types]
    text_names = [name for name, flag in zip(header.columns, is_text, strict=True) if flag]
    casts = (f"nullif(#{n}::varchar, '') as {name}" for n, name in enumerate(header.columns, 1))

    def write_frame(frame: pl.DataFrame, names: list[str]) -> None:
        frame = frame.with_columns(pl.col(names).str.replace(_FORMULA_PATTERN, "'$0"))
        null_value = '""' if frame.width == 1 else ""  # A blank line is no row.
        file.write(frame.write_csv(include_header=False, null_value=null_value))

    write_frame(header, header.columns)
    for batch in rows.project(", ".join(casts)).to_arrow_reader(_BATCH_ROWS):
        write_frame(pl.DataFrame(batch), text_names)


def write_parquet(rows: DuckDBPyRelation, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        rows.write_parquet(str(temporary_path))


def write_workbook(rows: DuckDBPyRelation, path: Path) -> None:
    """Write one sheet. Excel has no time zones, so times are on the connection's clock."""
    from xlsxwriter import Workbook

    table = rows.limit(MAX_SHEET_ROWS + 1).to_arrow_table()
    if table.num_rows > MAX_SHEET_ROWS or table.num_columns > MAX_SHEET_COLUMNS:
        raise UsageError(
            f"A sheet holds at most {MAX_SHEET_ROWS:,} rows and {MAX_SHEET_COLUMNS:,} columns. "
            "Narrow the query, or write Parquet or CSV."
        )
    options = {"constant_memory": True, "remove_timezone": True}
    with write_atomically(path) as temporary_path, Workbook(temporary_path, options) as workbook:
        sheet = workbook.add_worksheet()
        patterns = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}
        formats = {kind: workbook.add_format({"num_format": p}) for kind, p in patterns.items()}
        sheet.set_column(0, table.num_columns - 1, 19)
        sheet.freeze_panes(1, 0)
        for column_index, name in enumerate(table.column_names):
            sheet.write_string(0, column_index, name)
        values = (
            row
            for batch in table.to_batches(_BATCH_ROWS)
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        )
        for row_index, row in enumerate(values, 1):
            for column_index, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(row_index, column_index, value)
                elif _is_excel_number(value):
                    sheet.write_number(row_index, column_index, value)
                elif kind := next((kind for kind in formats if isinstance(value, kind)), None):
                    sheet.write_datetime(row_index, column_index, value, formats[kind])
                elif value is not None:
                    if len(text := str(value)) > MAX_CELL_LENGTH:
                        raise UsageError(
                            f"Row {row_index} has text of over {MAX_CELL_LENGTH:,} characters, "
                            "which Excel would truncate. Write Parquet or CSV."
                        )
                    sheet.write_string(row_index, column_index, text)


def _is_excel_number(value: object) -> bool:
    """Excel has no NaN or infinity, and rounds integers of over 15 digits."""
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int | Decimal) and -_MAX_EXACT_INTEGER < value < _MAX_EXACT_INTEGER
