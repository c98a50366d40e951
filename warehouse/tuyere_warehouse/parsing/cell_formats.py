"""Merged ranges and percent formats of .xlsx and .xls sheets, which fastexcel does not expose."""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from typing import NamedTuple
from xml.etree import ElementTree
from xml.parsers import expat

from tuyere_warehouse.parsing.grid import MergedRange

_BUILTIN_PERCENT_FORMAT_IDS = {"9", "10"}
_MERGED_RANGE = re.compile(rb"""mergeCell ref=["']([A-Z]+\d+):([A-Z]+\d+)""")


class CellFormats(NamedTuple):
    """Row and column indexes count from cell A1, starting at 0."""

    merged_ranges: list[MergedRange]
    percent_rows: dict[int, list[int]]
    """For each column, the rows of its numeric cells that are displayed as percentages."""


def read_cell_formats(content: bytes, sheet_names: list[str]) -> dict[str, CellFormats]:
    """Return the formats by sheet name. The result is empty for .xlsb and .ods workbooks."""
    if not content.startswith(b"PK"):
        return _read_xls_formats(content, sheet_names)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        percent_styles = _list_percent_styles(archive)
        return {
            name: _read_sheet_formats(archive.read(member), percent_styles)
            for name, member in _map_sheet_members(archive).items()
            if name in sheet_names and member in archive.namelist()
        }


def parse_cell_reference(reference: str) -> tuple[int, int]:
    """Return the zero-based (row, column) of a reference such as B3."""
    from xlsxwriter.utility import xl_cell_to_rowcol  # slow to import, and text feeds never need it

    return xl_cell_to_rowcol(reference)


def _is_percent_format(number_format: str) -> bool:
    """A quoted, escaped or padding % is literal text, and does not scale the number."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^\]]*\]', "", number_format)


def _map_sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    return {
        sheet.get("name", ""): posixpath.join("xl", targets.get(value, "")).lstrip("/")
        for sheet in sheets
        for attribute, value in sheet.items()
        if attribute.endswith("}id")
    }


def _list_percent_styles(archive: zipfile.ZipFile) -> set[str]:
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    format_ids = _BUILTIN_PERCENT_FORMAT_IDS | {
        element.get("numFmtId", "")
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
        if _is_percent_format(element.get("formatCode", ""))
    }
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index) for index, style in cell_styles if style.get("numFmtId") in format_ids}


def _read_sheet_formats(xml: bytes, percent_styles: set[str]) -> CellFormats:
    merged_ranges = []
    for first_cell, last_cell in _MERGED_RANGE.findall(xml):
        first_row, first_column = parse_cell_reference(first_cell.decode())
        last_row, _ = parse_cell_reference(last_cell.decode())
        merged_ranges.append(MergedRange(first_column, first_row, last_row))
    percent_rows = defaultdict(list)
    row = column = -1

    def visit_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column
        tag, reference = tag.rpartition(":")[2], attributes.get("r")
        if tag == "row":  # `r` is optional, and defaults to the next position
            row, column = int(reference) - 1 if reference else row + 1, -1
        elif tag == "c":
            column += 1
            if attributes.get("s") in percent_styles and attributes.get("t", "n") == "n":
                row, column = parse_cell_reference(reference) if reference else (row, column)
                percent_rows[column].append(row)

    if any(f' s="{style}"'.encode() in xml for style in percent_styles):
        parser = expat.ParserCreate()
        parser.StartElementHandler = visit_element
        parser.Parse(xml, True)
    return CellFormats(merged_ranges, percent_rows)


def _read_xls_formats(content: bytes, sheet_names: list[str]) -> dict[str, CellFormats]:
    import xlrd

    workbook = xlrd.open_workbook(
        file_contents=content,
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
        logfile=io.StringIO(),
    )
    percent_keys = {
        key
        for key, value in workbook.format_map.items()
        if _is_percent_format(value.format_str or "")
    }
    percent_styles = {xf.xf_index for xf in workbook.xf_list if xf.format_key in percent_keys}
    formats = {}
    for name in set(sheet_names).intersection(workbook.sheet_names()):
        sheet, percent_rows = workbook.sheet_by_name(name), defaultdict(list)
        for row, cells in enumerate(sheet.get_rows()):
            for column, cell in enumerate(cells):
                if cell.xf_index in percent_styles and cell.ctype == xlrd.XL_CELL_NUMBER:
                    percent_rows[column].append(row)
        merged_ranges = [
            MergedRange(left, top, end - 1) for top, end, left, _ in sheet.merged_cells
        ]
        formats[name] = CellFormats(merged_ranges, percent_rows)
    return formats
