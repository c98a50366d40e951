"""HTML tables, which web reports save under the suffix .xls."""

import io
from html.parser import HTMLParser
from itertools import zip_longest

import polars as pl

from tuyere_warehouse.parsing import limits
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.grid import MergedRange, build_grid_table
from tuyere_warehouse.parsing.sources import Source
from tuyere_warehouse.parsing.table import HeaderFinder, Table

_BLOCK_TAGS = {"table", "tr", "td", "th", "caption"}
_HIDDEN_TAGS = {"script", "style", "title"}


def open_html(source: Source, encoding: str, find_header: HeaderFinder) -> Table:
    parser = _GridParser()
    parser.feed(io.TextIOWrapper(io.BytesIO(source.read_bytes()), encoding).read())
    parser.close()
    if not parser.column_count:
        raise FileRejectedError(
            "The file is XML, or HTML without a table. Save it as .xlsx in a spreadsheet."
        )
    if parser.open_table_count > 0:
        raise FileRejectedError("The HTML table is truncated. It loads once it is fully copied.")
    columns = [[*column] for column in zip_longest(*parser.rows)]
    grid = pl.DataFrame(
        columns, dict.fromkeys(map(str, range(len(columns))), pl.String), orient="col"
    )
    return build_grid_table(grid, parser.merged_ranges, find_header)


class _GridParser(HTMLParser):
    """Collects the rows of all tables into one grid. Text outside a cell becomes a title row."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[str | None]] = []
        self.merged_ranges: list[MergedRange] = []
        self.column_count = self.open_table_count = 0
        self._text: list[str] = []
        self._cell_index: int | None = None
        self._is_hidden = False
        self._last_spanned_rows: dict[int, int] = {}
        """For each column, the last row that a cell above occupies through `rowspan`."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._is_hidden = tag in _HIDDEN_TAGS
        if tag in ("br", "p", "div"):
            self._text.append(" ")
        if tag not in _BLOCK_TAGS:
            return
        self._flush_text()
        if tag == "table":
            self.open_table_count += 1
            self._last_spanned_rows.clear()
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th") and self.rows:
            spans = {name: int(value) for name, value in attrs if value and value.isdecimal()}
            self._start_cell(spans.get("rowspan") or 1, spans.get("colspan") or 1)

    def handle_endtag(self, tag: str) -> None:
        self._is_hidden = False
        self.open_table_count -= tag == "table"
        if tag in _BLOCK_TAGS:
            self._flush_text()

    def handle_data(self, data: str) -> None:
        if not self._is_hidden:
            self._text.append(data)

    def _start_cell(self, row_span: int, column_span: int) -> None:
        row, row_index = self.rows[-1], len(self.rows) - 1
        while self._last_spanned_rows.get(len(row), -1) >= row_index:
            row.append(None)
        self._cell_index = len(row)
        self.column_count = max(self.column_count, len(row) + column_span)
        cell_count = self.column_count * len(self.rows)
        if self.column_count > limits.MAX_COLUMNS or cell_count > limits.MAX_SHEET_CELLS:
            raise FileRejectedError(
                f"The HTML table has over {limits.MAX_COLUMNS:,} columns or "
                f"{limits.MAX_SHEET_CELLS:,} cells. Export it as CSV."
            )
        if row_span > 1:
            last_row = row_index + row_span - 1
            self.merged_ranges.append(MergedRange(len(row), row_index, last_row))
            self._last_spanned_rows |= dict.fromkeys(
                range(len(row), len(row) + column_span), last_row
            )
        row += [None] * column_span

    def _flush_text(self) -> None:
        text = " ".join("".join(self._text).replace("\ufeff", "").split())
        if self._cell_index is not None:
            self.rows[-1][self._cell_index] = text or None
        elif text:
            self.rows.append([text])
        self._text, self._cell_index = [], None
