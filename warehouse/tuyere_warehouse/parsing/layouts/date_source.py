"""`date_from`: rows that have only a time of day, dated by a title, a sheet name or a file name."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.parsing import titles
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.layouts.columns import DATE, append_columns, is_filled, sample_columns
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.table import Rows, Table
from tuyere_warehouse.parsing.time_ranges import IntervalParser

_SOURCE_NAMES = {"title": "rows above the header", "sheet": "sheet name", "file": "file name"}
_SPREADSHEET_DAY_ZERO = r"^(1899-12-3\d|190[04]-01-0\d) "
_FULL_DATE = r"\d[-/.年 ]+(\d\d?|\p{L}{3,9})[-/.月, ]+\d{4}|\d{4}[-/.年]\d|\d[/.]\d+[/.]\d|^\d{8}$"
_NUMBER = r"^\s*[-+]?\d+([.,]\d+)?\s*$"
_LETTER = re.compile(r"[^\W\d_]")
_DATE_LABEL = re.compile(r"date|datum|дата|日期|[a-z]*day|星期.|周.|[年月日г]")


def check_date_source(parts: Sequence[Table], feed: Feed) -> None:
    """Reject a file in which no part has a date. An undated part has only its rows rejected."""
    if not any(_find_table_date(part, feed) for part in parts):
        raise FileRejectedError(
            f'`date_from` is "{feed.date_from}", but the {_SOURCE_NAMES[feed.date_from or ""]} '
            "gives no date with a day, a month and a year, such as 2024-03-13."
        )


def add_date_column(table: Table, options: ParseOptions) -> tuple[Table, Feed]:
    feed = options.feed
    first_date = _find_table_date(table, feed)
    label_name = normalize_name(feed.time[0])
    if feed.time_axis == "columns" and feed.tag_column:
        label_name = normalize_name(feed.tag_column)

    def add_dates(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        sections = _SectionDates(first_date, label_name, options)
        for cells in blocks:
            is_titled = feed.date_from == "title"
            date = pl.lit(sections.assign(cells) if is_titled else first_date, pl.String)
            # A blank date would repeat the one above it, so an unknown date is invalid text.
            date = pl.when(is_filled(label_name)).then(date.fill_null("?"))
            yield cells.with_columns(date.alias(DATE))

    end = feed.end
    if len(end) == 1 and not titles.find_date(
        " ".join(sample_columns(table)[normalize_name(end[0])])
    ):
        end = DATE, *end
    update = {"time": (DATE, *feed.time), "end": end}
    return append_columns(table, [DATE], add_dates), feed.model_copy(update=update)


def _find_table_date(table: Table, feed: Feed) -> str | None:
    if feed.date_from == "file":
        return titles.find_path_date(table.path)
    if feed.date_from == "sheet":
        return titles.find_sheet_date(table.sheet_name, titles.list_contexts(table))
    dates = titles.find_title_dates(table.title_rows) or titles.find_title_dates(
        table.head_rows[:1]
    )
    if len(dates) > 1:
        raise FileRejectedError(
            f'`date_from` is "title", but the rows above the header have several dates: {dates[0]} '
            f'and {dates[1]}. Leave one, or take the date from "sheet" or "file".'
        )
    return next(iter(dates), None)


class _SectionDates:
    """Follows the titles of daily tables that are stacked in one sheet or text file."""

    def __init__(self, first_date: str | None, label_name: str, options: ParseOptions) -> None:
        self._date, self._label_name = first_date, label_name
        self._is_transposed = options.feed.time_axis == "columns"
        self._interval_parser = IntervalParser(options.shifts, options.plant_timezone)
        self._pending_rows: list[Sequence[str]] = []
        """The rows since the last data row."""

    def assign(self, cells: pl.DataFrame) -> pl.Series:
        """Return the date of each row of the next block."""
        text = cells.drop("Row", "Ragged", strict=False).cast(pl.String).fill_null("")
        dates = []
        for index, is_data_row in enumerate(self._flag_data_rows(text)):
            if not is_data_row:
                self._pending_rows.append(text.row(index))
            elif self._pending_rows:
                self._start_section(self._pending_rows)
                self._pending_rows = []
            dates.append(self._date)
        return pl.Series(dates, dtype=pl.String)

    def _flag_data_rows(self, text: pl.DataFrame) -> pl.Series:
        labels = text[self._label_name].str.strip_chars().str.replace(_SPREADSHEET_DAY_ZERO, "")
        if self._is_transposed:
            number_count = pl.sum_horizontal(pl.all().str.contains(_NUMBER))
            filled_count = pl.sum_horizontal(pl.all() != "")
            is_numeric = text.select((number_count > 0) & (2 * number_count + 1 >= filled_count))
            is_tag = (labels != "") & (labels.str.to_lowercase() != self._label_name)
            return is_numeric.to_series() & is_tag & ~labels.str.contains(_FULL_DATE)
        is_time = labels.str.contains(r"^(\D{0,2}\d\d?:\d\d|\d)") & ~labels.str.contains(_FULL_DATE)
        return is_time | labels.is_in(list(self._interval_parser.parse_shifts(labels)))

    def _start_section(self, rows: Rows) -> None:
        dates = titles.find_title_dates(rows)
        if not dates:
            return
        dated_text = " ".join(" ".join(row) for row in rows if titles.find_title_dates([row]))
        other_letters = _LETTER.findall(_DATE_LABEL.sub("", normalize_name(dated_text)))
        is_bare_date = len(other_letters) <= len(_LETTER.findall(dates[0]))
        has_header = any(self._label_name in map(normalize_name, row) for row in rows)
        # A date in other text may be a title or a remark, so the rows below it are rejected.
        is_title = has_header or is_bare_date
        if dates != [self._date]:
            self._date = dates[0] if is_title and len(dates) == 1 else None
