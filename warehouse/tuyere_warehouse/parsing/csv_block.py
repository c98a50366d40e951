"""Parsing of one block of delimited rows into columns, tolerant of ragged rows and stray quotes."""

import csv
import io
import re
from collections.abc import Collection

import numpy as np
import polars as pl

from tuyere_warehouse.parsing.errors import FileRejectedError

_OVERFLOW_COLUMNS = ["Overflow1", "Overflow2"]
_CACHE_CHUNK_BYTES = 2**17


def parse_csv_block(
    block: bytes,
    separator: str,
    names: list[str],
    text_columns: Collection[str],
    decimal: str | None,
) -> pl.DataFrame:
    """Return the columns `names`, and `Ragged`.

    A column is Float64 if it is not in `text_columns` and all its cells are plain numbers with the
    `decimal` mark. Every other column is String.
    """
    has_quotes = b'"' in block
    block = _repair_quotes(block, separator, len(names)) if has_quotes else block

    def read_columns(columns: list[str], float_columns: Collection[str]) -> pl.DataFrame:
        scan = pl.scan_csv(
            block,
            has_header=False,
            separator=separator,
            quote_char='"' if has_quotes else None,  # quote handling is a sixth of the parse time
            schema={
                name: pl.Float64 if name in float_columns else pl.String
                for name in [*names, *_OVERFLOW_COLUMNS]
            },
            decimal_comma=decimal == ",",
            ignore_errors=True,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
        has_overflow = pl.concat_str(_OVERFLOW_COLUMNS, ignore_nulls=True).str.strip_chars() != ""
        try:
            return scan.select(pl.selectors.by_name(columns), Ragged=has_overflow).collect()
        except pl.exceptions.ComputeError:
            raise FileRejectedError(
                "The file has unbalanced quotation marks. Export it again."
            ) from None

    float_columns = {*names} - {*text_columns} if decimal and decimal != separator else set()
    cells = read_columns(names, float_columns)
    # A null in a float column is either an empty cell or one that must be read again as text.
    null_counts = dict(zip(cells.columns, cells.null_count().row(0), strict=True))
    retry_columns = [name for name in names if null_counts[name] and name in float_columns]
    if retry_columns or null_counts[names[-1]]:
        separator_count = cells.height * (len(names) - 1)
        if _count_empty_cells(block, separator, separator_count) == sum(null_counts.values()):
            retry_columns = []
        elif null_counts[names[-1]]:
            is_shifted = _find_shifted_rows(block, separator, len(names))
            cells = cells.with_columns(pl.col("Ragged") | is_shifted)
    if decimal == "," and float_columns:
        # With `decimal_comma`, polars still reads the point in 1.234 as a decimal mark.
        text_points = (cells[n].str.count_matches(".", literal=True).sum() for n in text_columns)
        if sum(text_points) != block.count(b"."):
            retry_columns = list(float_columns)
    if not retry_columns:
        return cells
    return cells.with_columns(read_columns(retry_columns, ())[retry_columns].get_columns())


def _split_lines(block: bytes) -> pl.Series:
    return pl.Series([block.decode().removesuffix("\n")]).str.split("\n").explode().fill_null("")


def _count_empty_cells(block: bytes, separator: str, expected_separator_count: int) -> int | None:
    """Count the empty cells after the first column. Return None for a quoted or ragged block."""
    codes = np.frombuffer(block, np.uint8)
    separator_count = empty_count = 0
    for start in range(0, len(codes), _CACHE_CHUNK_BYTES):
        chunk = codes[start : start + _CACHE_CHUNK_BYTES + 1]
        is_separator = chunk == ord(separator)
        is_cell_end = is_separator | (chunk == ord("\n"))
        separator_count += int(np.count_nonzero(is_separator[:-1]))
        empty_count += int(np.count_nonzero(is_separator[:-1] & is_cell_end[1:]))
    return None if separator_count != expected_separator_count or b'"' in block else empty_count


def _find_shifted_rows(block: bytes, separator: str, column_count: int) -> pl.Series:
    """Flag rows with too many cells, which an empty last cell hides from the overflow columns."""
    lines = _split_lines(block).str.replace_all(r'"[^"]*"', "")
    cell_counts = lines.str.count_matches(separator, literal=True) + 1
    if separator == " ":  # an empty cell is invisible between spaces
        return cell_counts != column_count
    return cell_counts > max([column_count, *cell_counts.filter(cell_counts > 1).mode()])


def _repair_quotes(block: bytes, separator: str, column_count: int) -> bytes:
    """Rewrite `block` with one row per line, so that a stray quote cannot consume later rows."""
    line_series = _split_lines(block)
    is_unbalanced = line_series.str.count_matches('"', literal=True) % 2 == 1
    unbalanced_indexes = is_unbalanced.arg_true().to_list()
    if not unbalanced_indexes:
        return block
    lines = line_series.to_list()
    repaired_lines: list[str | None] = list(lines)
    for start, end in zip(unbalanced_indexes, [*unbalanced_indexes[1:], None], strict=True):
        if repaired_lines[start] is None:
            continue
        cells = _parse_line(lines[start], separator)
        if (
            cells is None
            and end
            and _is_single_row(lines[start : end + 1], separator, column_count)
        ):
            cells = _parse_line(" ".join(lines[start : end + 1]), separator)
            if cells is not None:
                repaired_lines[start + 1 : end + 1] = [None] * (end - start)
        buffer = io.StringIO()
        writer = csv.writer(buffer, delimiter=separator, lineterminator="")
        writer.writerow(cells or lines[start].split(separator))
        repaired_lines[start] = buffer.getvalue()
    return "".join(f"{line}\n" for line in repaired_lines if line is not None).encode()


def _is_single_row(lines: list[str], separator: str, column_count: int) -> bool:
    """Distinguish one row with a multi-line cell from several rows with stray quotes."""
    leading_cells = lines[0].rpartition(f'{separator}"')[0].split(separator)
    expected_masks = {
        index: _mask_numbers(cell)
        for index, cell in enumerate(leading_cells)
        if re.search(r"\d", cell)
    }
    for line in lines[1:]:
        cells = line.split(separator)
        if len(cells) >= max(column_count, len(leading_cells)):
            masks = expected_masks.items()
            match_count = sum(_mask_numbers(cells[index]) == mask for index, mask in masks)
            if match_count and 2 * match_count >= len(masks):
                return False
    return True


def _mask_numbers(cell: str) -> str:
    return re.sub(r"-?\d+([.,]\d+)?", "9", cell.strip('" '))


def _parse_line(line: str, separator: str) -> list[str] | None:
    """Return the cells of `line`, or None if it ends inside a quoted cell."""
    try:
        cells = next(csv.reader([f"{line}\n"], delimiter=separator))
    except csv.Error:
        return None
    return None if cells[-1].endswith("\n") else cells
