"""Workbooks: .xlsx, .xlsm, .xlsb, .xls and .ods."""

import io
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain
from pathlib import Path

import fastexcel
import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.parsing import limits
from tuyere_warehouse.parsing.cell_formats import (
    CellFormats,
    parse_cell_reference,
    read_cell_formats,
)
from tuyere_warehouse.parsing.errors import FileRejectedError, MissingHeaderError
from tuyere_warehouse.parsing.grid import build_grid_table
from tuyere_warehouse.parsing.sources import Source
from tuyere_warehouse.parsing.table import HeaderFinder, Rows, Table

_SHEET_MEMBER = re.compile(r"xl/worksheets/[^/]+\.xml")
# fastexcel fails on the error values that Excel added after 2007, such as #SPILL! and #CALC!.
_NEWER_ERROR_VALUE = re.compile(
    rb"(?<=v>)#(?!DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)[A-Z_]+[!?]?"
)
_THREE_DECIMALS = r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$"


def list_sheet_names(path: Path) -> list[str]:
    with _open_workbook(Source.from_file(path)) as (reader, _):
        return reader.sheet_names


def read_top_rows(path: Path) -> list[Rows]:
    """Return the first `MAX_TITLE_ROWS` rows of each sheet."""
    with _open_workbook(Source.from_file(path)) as (reader, _):
        load_sheet = partial(
            reader.load_sheet, header_row=None, n_rows=limits.MAX_TITLE_ROWS, dtypes="string"
        )
        return [load_sheet(name).to_polars().fill_null("").rows() for name in reader.sheet_names]


def open_sheets(source: Source, pattern: str | None, find_header: HeaderFinder) -> list[Table]:
    """Return the sheets that match `pattern` and have the header. Without it, only one may."""
    tables, errors = [], []
    with _open_workbook(source) as (reader, content):
        glob = normalize_name(pattern or "*")
        names = [name for name in reader.sheet_names if fnmatchcase(normalize_name(name), glob)]
        if not names:
            raise MissingHeaderError(
                f"The workbook has no sheet {pattern!r}, only "
                f"{', '.join(map(repr, reader.sheet_names[:8]))}. Correct `sheet` in plant.toml."
            )
        formats = read_cell_formats(content, names)
        for name in names:
            try:
                sheet_formats = formats.get(name, CellFormats([], {}))
                tables.append(_open_sheet(reader, name, sheet_formats, find_header))
            except FileRejectedError as error:
                errors.append(error)
    if not tables:
        raise errors[0]
    if len(tables) > 1 and not pattern:
        raise FileRejectedError(
            f"{len(tables)} sheets have the feed's time column. "
            'Name one with `sheet`, or write sheet = "*" to read them all.'
        )
    return tables


def _open_sheet(
    reader: fastexcel.ExcelReader, name: str, formats: CellFormats, find_header: HeaderFinder
) -> Table:
    load_sheet = partial(reader.load_sheet, name, header_row=None, skip_rows=0)
    sheet = load_sheet(dtypes="string")
    grid = sheet.to_polars()
    first_column = sheet.selected_columns[0].absolute_index if grid.width else 0
    for column, rows in formats.percent_rows.items():
        if 0 <= (index := column - first_column) < grid.width:
            grid = grid.with_columns(_format_percentages(grid.to_series(index), rows))

    def read_values(decimal: str | None) -> pl.DataFrame:
        """Distinguish the text 12.000 from the number 12.000, if the text can mean 12,000."""
        if not _contains_pattern(grid, _THREE_DECIMALS):
            return grid
        if decimal != "," and not _contains_pattern(grid, r"^[-+\d. ]+,\d+$"):
            return grid
        booleans = load_sheet(dtypes="boolean").to_polars()  # null for a text cell
        return pl.DataFrame(
            [_mark_cell_types(cells, booleans[cells.name].is_null()) for cells in grid]
        )

    merged_ranges = [
        merged._replace(column=merged.column - first_column) for merged in formats.merged_ranges
    ]
    return build_grid_table(grid, merged_ranges, find_header, read_values)._replace(sheet_name=name)


def _contains_pattern(grid: pl.DataFrame, pattern: str) -> bool:
    return grid.select(pl.any_horizontal(pl.all().str.contains(pattern).any())).item()


def _format_percentages(cells: pl.Series, rows: list[int]) -> pl.Series:
    """Write 0.0046 as displayed, 0.46%. Seven decimals cannot be mistaken for thousands."""
    rows = [row for row in rows if row < len(cells)]
    numbers = cells.gather(rows).cast(pl.Float64, strict=False)
    text = [None if number is None else f"{100 * number:.7f}%" for number in numbers]
    return cells.clone().scatter(rows, pl.Series(text, dtype=pl.String))


def _mark_cell_types(cells: pl.Series, is_text: pl.Series) -> pl.Series:
    """Prefix text that has a point with Excel's apostrophe, and give numbers a fourth decimal."""
    text = cells.str.replace(r"^\s*([-+]?\d+\.\d+)\s*$", "'${1}")
    return text.zip_with(is_text, cells.str.replace(_THREE_DECIMALS, "${0}0"))


@contextmanager
def _open_workbook(source: Source) -> Iterator[tuple[fastexcel.ExcelReader, bytes]]:
    content = source.read_bytes()
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _check_unpacked_size(archive)
                content = _replace_newer_errors(archive) or content
        yield fastexcel.read_excel(content), content
    except fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error:
        raise FileRejectedError(
            "The workbook is truncated, corrupt or password-protected. Copy or save it again."
        ) from None


def _replace_newer_errors(archive: zipfile.ZipFile) -> bytes | None:
    """Return a copy of the workbook with those errors as #N/A, or None if it has none."""
    sheets = {}
    for member in filter(_SHEET_MEMBER.fullmatch, archive.namelist()):
        xml = archive.read(member)
        if b"v>#" in xml and _NEWER_ERROR_VALUE.search(xml):
            sheets[member] = _NEWER_ERROR_VALUE.sub(b"#N/A", xml)
    if not sheets:
        return None
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as copy:
        for member in archive.namelist():
            copy.writestr(member, sheets.get(member) or archive.read(member))
    return buffer.getvalue()


def _check_unpacked_size(archive: zipfile.ZipFile) -> None:
    """Reject a workbook that would exhaust memory: fastexcel allocates the whole used range."""
    if sum(member.file_size for member in archive.infolist()) > limits.MAX_UNPACKED_BYTES:
        raise FileRejectedError(
            f"The workbook unpacks to over {limits.MAX_UNPACKED_BYTES >> 30} GiB. Export it as CSV."
        )
    for member in filter(_SHEET_MEMBER.fullmatch, archive.namelist()):
        with archive.open(member) as sheet:
            head = sheet.read(4096)
            # The declared dimension includes formatted blank cells, so it is only an upper bound.
            dimension = re.search(rb'dimension ref="[A-Z]+\d+:([A-Z]+\d+)"', head)
            if dimension and _count_cells([dimension[1].decode()]) <= limits.MAX_SHEET_CELLS:
                continue
            chunks = chain([head], iter(partial(sheet.read, 2**22), b""))
            references = [reference for chunk in chunks for reference in _find_outer_cells(chunk)]
        if _count_cells(references) > limits.MAX_SHEET_CELLS:
            raise FileRejectedError(
                f"A sheet has over {limits.MAX_SHEET_CELLS:,} cells from A1 to its last value. "
                "Clear any stray cell far from the table, or export it as CSV."
            )


def _find_outer_cells(xml: bytes) -> list[str]:
    """Return the references of the lowest and the rightmost non-empty cell."""
    text = pl.Series([xml.decode(errors="ignore")])
    elements = text.str.extract_all(r'c r="[A-Z]+\d+"(?:[^>]*[^/>])?><[^/]').explode().drop_nulls()
    references = elements.str.extract(r'"(\w+)"')
    rightmost_index = references.str.extract("([A-Z]+)").str.pad_start(3).arg_max()
    return [] if rightmost_index is None else [references[-1], references[rightmost_index]]


def _count_cells(references: list[str]) -> int:
    """Return the size of the range from A1 that contains all `references`."""
    positions = [parse_cell_reference(reference) for reference in references] or [(0, 0)]
    return math.prod(max(axis) + 1 for axis in zip(*positions, strict=True))
