"""A report as an Excel workbook."""

import io
import re
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from xlsxwriter import Workbook
from xlsxwriter.format import Format

from tuyere.dashboard.formatting import count_decimals
from tuyere.dashboard.reader import Row, WarehouseReader
from tuyere.dashboard.report.model import Report, Table, to_decimal
from tuyere.dashboard.translation import LANGUAGE
from tuyere.dashboard.translation import gettext as _
from tuyere_ml.scoring.grades import round_score

# Excel's rules for worksheet names.
_MAX_SHEET_NAME_LENGTH = 31
_INVALID_SHEET_NAME_CHARACTERS = re.compile(r"[\[\]:*?/\\']")


class _SheetWriter:
    """Appends rows of typed cells to a new worksheet. Strings are never parsed as formulas."""

    def __init__(self, workbook: Workbook, name: str, timezone: ZoneInfo) -> None:
        name = _INVALID_SHEET_NAME_CHARACTERS.sub(" ", name)[:_MAX_SHEET_NAME_LENGTH].strip()
        self.workbook, self.timezone, self.row_index = workbook, timezone, 0
        self.title_format = workbook.add_format({"bold": True, "font_size": 13})
        self.header_format = workbook.add_format({"bold": True, "bottom": 1})
        self.time_format = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm", "align": "left"})
        self.sheet = workbook.add_worksheet(name)
        self.sheet.set_column(first_col=0, last_col=0, width=32)
        self.sheet.set_column(first_col=1, last_col=8, width=17)
        self.sheet.fit_to_pages(width=1, height=0)

    def append_row(self, cells: Sequence = (), text_format: Format | None = None) -> None:
        for column_index, cell in enumerate(cells):
            position = (self.row_index, column_index)
            if isinstance(cell, datetime):
                local_time = cell.astimezone(self.timezone).replace(tzinfo=None)
                self.sheet.write_datetime(*position, local_time, self.time_format)
            elif isinstance(cell, str):
                self.sheet.write_string(*position, cell, text_format)
            elif cell is not None:
                decimals = count_decimals(cell)
                number_format = self.workbook.add_format({"num_format": f"{0:.{decimals}f}"})
                self.sheet.write_number(*position, cell, number_format)
        self.row_index += 1

    def append_table(self, table: Table) -> None:
        self.append_row()
        self.append_row([table.title], self.title_format)
        self.append_row(table.columns, self.header_format)
        for row in table.rows:
            self.append_row(row)
        if table.note:
            self.append_row([table.note])


def render_workbook(report: Report, reader: WarehouseReader) -> bytes:
    """Return an .xlsx file with one worksheet for each furnace."""
    buffer = io.BytesIO()
    simulated_notice = _("SIMULATED DATA.") if reader.plant["simulated"] else None
    with Workbook(buffer, {"in_memory": True}) as workbook:
        for number, section in enumerate(report.sections, 1):
            # The number keeps worksheet names unique when labels are equal or truncated.
            writer = _SheetWriter(workbook, f"{number} {section.label}", reader.timezone)
            writer.append_row([f"{section.label}. {report.title}"], writer.title_format)
            writer.append_row(
                [f"{_('Plant time')} ({reader.timezone.key})", report.start, report.end]
            )
            writer.append_row([" ".join(filter(None, [simulated_notice, section.warning]))])
            if section.hours:
                writer.append_table(_build_score_table(section.hours))
            for table in section.tables:
                writer.append_table(table)
            if LANGUAGE.get() != "en":
                writer.append_row()
                writer.append_row([_("This translation was made by a language model.")])
    return buffer.getvalue()


def _build_score_table(hours: list[Row]) -> Table:
    rows = [
        (
            hour["hour_end"],
            to_decimal(hour["score"] and round_score(hour["score"]), 2),
            _("stopped") if hour["stopped"] else hour["grade"],
        )
        for hour in hours
    ]
    return Table(_("Score by hour"), (_("Hour ending"), _("Score"), _("Grade")), rows)
