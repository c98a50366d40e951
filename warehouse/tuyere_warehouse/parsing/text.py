"""Delimited text, streamed in blocks so that memory use is independent of file size."""

import csv
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice, product
from typing import IO, NamedTuple

import polars as pl

from tuyere_warehouse.parsing import limits
from tuyere_warehouse.parsing.csv_block import parse_csv_block
from tuyere_warehouse.parsing.errors import FileRejectedError, MissingHeaderError
from tuyere_warehouse.parsing.sources import Source
from tuyere_warehouse.parsing.table import HeaderFinder, Rows, Table, build_column_names
from tuyere_warehouse.parsing.truncation import check_last_line

BLOCK_BYTES = 8 * 2**20
_READS_PER_BLOCK = 32  # decoding is four times faster in chunks that fit the CPU cache
_MAX_LINES_PER_CELL = 100
_SHALLOW_SEARCH_ROWS = 25


class _Dialect(NamedTuple):
    separator: str
    preprocess: Callable[[str], str] = str


def open_text(source: Source, encoding: str, find_header: HeaderFinder) -> Table:
    _check_size(source.size)
    with source.open_text(encoding) as file:
        head = file.read(2 * limits.MAX_LINE_LENGTH)
    if not head.strip():
        raise MissingHeaderError("The file is empty. It loads once it has been written.")
    if "\n" not in head:
        raise MissingHeaderError("The file has no complete line. It loads once it is fully copied.")
    lines = head.split("\n", limits.MAX_TITLE_ROWS)[:-1]
    dialect, header_line_count, title_rows, head_rows = _infer_dialect(lines, find_header)
    names = build_column_names(head_rows[0])

    def iter_blocks(text_columns: Collection[str], decimal: str | None) -> Iterator[pl.DataFrame]:
        row_number, byte_count = header_line_count + 1, 0
        with source.open_text(encoding) as file:
            for _ in range(header_line_count):
                file.readline()
            while block := _read_block(file):
                byte_count += len(block)
                _check_size(byte_count)  # a compressed file has no reliable size
                if dialect.separator == " ":
                    block = dialect.preprocess(block.decode()).encode()
                if not block.endswith(b"\n"):
                    check_last_line(block, dialect.separator, len(names))
                cells = parse_csv_block(block, dialect.separator, names, text_columns, decimal)
                yield cells.with_row_index("Row", row_number)
                row_number += cells.height

    default_mark = "." if dialect.separator == "," else None
    return Table(head_rows, iter_blocks, default_mark, is_typed=False, title_rows=title_rows)


def _check_size(byte_count: int) -> None:
    if byte_count > limits.MAX_TEXT_BYTES:
        raise FileRejectedError(
            f"The file is over {limits.MAX_TEXT_BYTES >> 30} GiB. Export shorter time ranges."
        )


def _infer_dialect(lines: list[str], find_header: HeaderFinder) -> tuple[_Dialect, int, Rows, Rows]:
    """Return the first dialect that yields a header, and the header's last line number.

    Also return the rows above the header, and the rows from the header on.
    """
    sample = "".join(line[:2000] for line in lines[:50])
    dialects = [_Dialect(mark) for mark in sorted(",;\t|", key=sample.count, reverse=True)]
    dialects += [_Dialect(" ", _strip_padding), _Dialect(" ", _join_date_and_time)]
    errors = []
    for row_limit, dialect in product((_SHALLOW_SEARCH_ROWS, limits.MAX_TITLE_ROWS), dialects):
        text = (f"{dialect.preprocess(line.removeprefix('# '))}\n" for line in lines)
        reader = csv.reader(text, delimiter=dialect.separator, skipinitialspace=True)
        try:
            numbered_rows = [(reader.line_num, row) for row in islice(reader, row_limit)]
            rows = [row for _, row in numbered_rows]
            header_index, header = find_header(rows)
        except FileRejectedError as error:
            errors.append(error)
        except csv.Error:
            errors.append(FileRejectedError("The file is not a table. Save it as CSV or .xlsx."))
        else:
            data_rows = rows[header_index + 1 :]
            aligned_count = sum(len(row) == len(header) > 1 for row in data_rows)
            # Prose contains spaces too, so that separator also needs aligned rows.
            if dialect.separator != " " or 2 * aligned_count > len(data_rows):
                line_number = numbered_rows[header_index][0]
                return dialect, line_number, rows[:header_index], [header, *data_rows]
    raise errors[0]


def _strip_padding(text: str) -> str:
    return re.sub(r"(?m)^ +| +(?=$| )", "", text)


def _join_date_and_time(text: str) -> str:
    return re.sub(r"(?<=\d) (?=\d\d?:\d\d)", "T", _strip_padding(text))


def _read_block(file: IO[str]) -> bytes:
    """Read about `BLOCK_BYTES` as UTF-8, extended to the end of a row."""
    read_size = max(1, BLOCK_BYTES // _READS_PER_BLOCK)
    chunks = [file.read(read_size).encode() for _ in range(_READS_PER_BLOCK)]
    quote_count = sum(chunk.count(b'"') for chunk in chunks if b'"' in chunk)
    for _ in range(_MAX_LINES_PER_CELL):
        line = file.readline(limits.MAX_LINE_LENGTH)
        if len(line) == limits.MAX_LINE_LENGTH:
            raise FileRejectedError(
                f"A line is over {limits.MAX_LINE_LENGTH >> 20} MiB long. Export the file again."
            )
        chunks.append(line.encode())
        quote_count += line.count('"')
        if quote_count % 2 == 0:
            break
    return b"".join(chunks)
