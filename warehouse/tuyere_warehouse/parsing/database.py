"""Reads the result of a feed's SQL query as a table."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.parsing import limits
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.sql_query import FeedQuery
from tuyere_warehouse.parsing.sql_session import MYSQL_DIALECTS, SqlSession
from tuyere_warehouse.parsing.table import Table, build_column_names

BLOCK_CELLS = 500_000
_AFTER_ALL_ROWS = datetime(2200, 1, 1)
_MYSQL_BIT_TYPE_CODE = 16
_ORACLE_ZONED_TYPES = ("DB_TYPE_TIMESTAMP_TZ", "DB_TYPE_TIMESTAMP_LTZ")


class SqlSource:
    """Reads the rows since `watermark` minus `look_back`, and advances `watermark`.

    `watermark` is the newest timestamp pulled. It has a UTC offset only if its column has one, so
    the database converts no time zone when it compares them.
    """

    def __init__(self, options: ParseOptions, watermark: datetime | None) -> None:
        self.options, self.feed, self.watermark = options, options.feed, watermark
        self._since = watermark and _compute_since(self.feed, watermark)

    def read_table(self) -> Table:
        with self._open_session() as session:
            dialect = session.connection.dialect
            query = FeedQuery(self.feed.query or "", dialect)
            header, type_codes = session.call(lambda: _fetch_columns(session, query))
        self.options.build_header_finder()([header])
        check_time_types(self.feed, header, type_codes)
        names = build_column_names(header)
        time_index = names.index(normalize_name(self.feed.time[0]))
        is_bit = [
            dialect.name in MYSQL_DIALECTS and code == _MYSQL_BIT_TYPE_CODE for code in type_codes
        ]
        if query.has_since_parameter:
            earliest = limits.EARLIEST_TIMESTAMP.replace(tzinfo=None)
            statement = query.bind_since(self._since or earliest)
        else:
            since: datetime | str | None = self._since
            # SQLite reports no types, and stores timestamps as text.
            text_type = getattr(dialect.loaded_dbapi, "STRING", None)
            if self._since and text_type == type_codes[time_index]:
                # A date sorts before all ISO text of that day, with any separator or collation.
                since = self._since.date().isoformat()
            statement = query.select_rows(header[time_index], since)
        block_rows = max(1, BLOCK_CELLS // len(names))
        statement = statement.execution_options(yield_per=block_rows)

        def iter_blocks(
            text_columns: Collection[str], decimal_mark: str | None
        ) -> Iterator[pl.DataFrame]:
            with self._open_session() as session:
                result = session.call(lambda: session.connection.execute(statement))
                row_number = 1
                while rows := session.call(lambda: result.fetchmany(block_rows)):
                    columns = list(zip(*rows, strict=True))
                    self._advance_watermark(set(columns[time_index]))
                    cells = list(map(_format_cells, columns, is_bit, strict=True))
                    block = pl.DataFrame(cells, dict.fromkeys(names, pl.String), orient="col")
                    yield block.with_row_index("Row", row_number)
                    row_number += len(rows)

        return Table([header], iter_blocks, ".", is_typed=True)

    def _open_session(self) -> SqlSession:
        return SqlSession(self.feed.url_env, self.feed.timeout, self._describe_rejection)

    def _describe_rejection(self, error: Exception) -> str:
        """Of the driver's message, only words that the query also has are repeated."""
        message_words = set(re.findall(r"\w+", str(error).partition("\n")[0]))
        words = sorted(message_words.intersection(re.findall(r"\w{3,}", self.feed.query or "")))
        location = f" at {', '.join(words)}" if words else ""
        return (
            f"The database rejects `query` ({type(error).__name__}{location}). "
            "Try it in a SQL client."
        )

    def _advance_watermark(self, cells: set[Any]) -> None:
        """Ignore future timestamps, which would make later pulls skip rows."""
        now = datetime.now(ZoneInfo(self.feed.timezone or self.options.plant_timezone))
        for text in map(str, cells):
            with suppress(ValueError, TypeError):
                timestamp = datetime.fromisoformat(text)
                is_past = timestamp <= (now if timestamp.tzinfo else now.replace(tzinfo=None))
                if is_past and text.startswith(timestamp.date().isoformat()):
                    self.watermark = max(timestamp, self.watermark or timestamp)


def check_time_types(feed: Feed, header: Sequence[str], type_codes: Sequence[Any]) -> None:
    """Reject Oracle's zoned timestamps: python-oracledb drops their offset in both directions."""
    time_names = set(map(normalize_name, (*feed.time, *feed.end, *feed.available_columns)))
    for name, type_code in zip(header, type_codes, strict=True):
        is_zoned = getattr(type_code, "name", None) in _ORACLE_ZONED_TYPES
        if is_zoned and normalize_name(name) in time_names:
            raise FileRejectedError(
                f"Oracle's driver drops the time zone of column {name!r}. In `query`, select "
                f'sys_extract_utc({name}) as {name}, and set the feed\'s `timezone` to "UTC".'
            )


def _fetch_columns(session: SqlSession, query: FeedQuery) -> tuple[list[str], list[Any]]:
    """Return the column names and their DB-API type codes, without fetching a row."""
    has_since = query.has_since_parameter
    statement = query.bind_since(_AFTER_ALL_ROWS) if has_since else query.select_no_rows()
    with session.connection.execute(statement) as result:
        return list(result.keys()), [column[1] for column in result.cursor.description]


def _format_cells(cells: Sequence[Any], is_bit: bool) -> list[str | None]:
    if is_bit:
        cells = [int.from_bytes(cell) if isinstance(cell, bytes) else cell for cell in cells]
    return [None if cell is None else str(cell) for cell in cells]


def _compute_since(feed: Feed, watermark: datetime) -> datetime:
    """Start on a whole hour or day, so that unchanged rows give identical partitions."""
    look_back = feed.look_back or _get_default_look_back(feed)
    since = (watermark - look_back).replace(minute=0, second=0, microsecond=0)
    return since if look_back < timedelta(days=1) else since.replace(hour=0)


def _get_default_look_back(feed: Feed) -> timedelta:
    """Return a span that is cheap to read again in every run."""
    if feed.kind != "sensor" or not feed.period:
        return timedelta(days=30)
    return min(max(3600 * feed.period, timedelta(hours=3)), timedelta(days=7))
