"""Parquet files, streamed in batches."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import polars as pl

from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.sources import Source
from tuyere_warehouse.parsing.table import HEAD_ROW_COUNT, HeaderFinder, Table, build_column_names

if TYPE_CHECKING:
    from pyarrow import RecordBatch
    from pyarrow.parquet import ParquetFile

_BLOCK_CELLS = 8_000_000


def open_parquet(source: Source, find_header: HeaderFinder) -> Table:
    with _open_parquet_file(source) as file:
        header = file.schema_arrow.names
        find_header([header])
        names, head_rows = build_column_names(header), [header]
        if (batch := next(file.iter_batches(HEAD_ROW_COUNT), None)) is not None:
            head_rows += _convert_batch(batch, names).cast(pl.String).fill_null("").rows()

    def iter_blocks(text_columns: Collection[str], decimal: str | None) -> Iterator[pl.DataFrame]:
        row_number = 1
        with _open_parquet_file(source) as file:
            for batch in file.iter_batches(_BLOCK_CELLS // len(header)):
                yield _convert_batch(batch, text_columns).with_row_index("Row", row_number)
                row_number += len(batch)

    return Table(head_rows, iter_blocks, ".", is_typed=True)


@contextmanager
def _open_parquet_file(source: Source) -> Iterator[ParquetFile]:
    """Read with pyarrow: polars panics on a fixed-offset time zone such as +05:30."""
    import pyarrow.parquet  # slow to import, and most plants have no Parquet feed

    with source.open_binary() as file:
        try:
            yield pyarrow.parquet.ParquetFile(file)
        except pyarrow.ArrowInvalid, OSError:
            raise FileRejectedError(
                "The Parquet file is truncated or corrupt. Copy or write it again."
            ) from None


def _convert_batch(batch: RecordBatch, text_columns: Collection[str]) -> pl.DataFrame:
    """Keep numeric value columns and datetime key columns, and cast all others to String."""
    import pyarrow

    columns = []
    for name, array in zip(build_column_names(batch.schema.names), batch.columns, strict=True):
        if pyarrow.types.is_timestamp(array.type) and array.type.tz:
            array = array.cast(pyarrow.timestamp(array.type.unit, "UTC"))
        elif pyarrow.types.is_nested(array.type):
            array = pyarrow.nulls(len(array))
        column = pl.Series(name, array)
        dtype = column.dtype
        if dtype in (pl.Binary, pl.Object):
            column = column.clear(len(column)).cast(pl.String)
        elif dtype == pl.Duration:  # a time of day, written as a spreadsheet writes it
            column = pl.select(pl.datetime(1899, 12, 31) + column).to_series().cast(pl.String)
        elif name not in text_columns and (dtype.is_numeric() or dtype == pl.Boolean):
            column = column.cast(pl.Float64)
        elif name not in text_columns or dtype != pl.Datetime:
            column = column.cast(pl.String)
            column = column.str.strip_suffix(".0") if dtype.is_float() else column
        columns.append(column.alias(name))
    return pl.DataFrame(columns)
