"""Input size limits. Keep them equal to the table in docs/files.md."""

from datetime import UTC, datetime, timedelta

MAX_TEXT_BYTES = 100 * 2**30
MAX_LINE_LENGTH = 2**20
MAX_WORKBOOK_BYTES = 200 * 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_SHEET_CELLS = 20_000_000
MAX_COLUMNS = 10_000
MAX_TAGS = 100_000
MAX_ARCHIVE_MEMBERS = 1000
MAX_TITLE_ROWS = 1000
EARLIEST_TIMESTAMP = datetime(1980, 1, 1, tzinfo=UTC)
MAX_FUTURE_OFFSET = timedelta(days=2)
