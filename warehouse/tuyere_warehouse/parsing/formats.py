"""Selection of the reader for an export file."""

import re
from pathlib import Path

from tuyere_warehouse.parsing.errors import FileRejectedError, MissingHeaderError
from tuyere_warehouse.parsing.html_table import open_html
from tuyere_warehouse.parsing.parquet import open_parquet
from tuyere_warehouse.parsing.sources import Source, list_sources
from tuyere_warehouse.parsing.table import HeaderFinder, Table, concatenate_tables
from tuyere_warehouse.parsing.text import open_text
from tuyere_warehouse.parsing.workbook import open_sheets

_WORKBOOK_SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MARKUP = re.compile(r"(?i)\s*<(\?xml|!doctype|!--|html|head|body|table|meta|style|div|h\d)")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() != ".zip" and _has_workbook_signature(Source.from_file(path))


def is_text(source: Source) -> bool:
    return not _is_parquet(source) and not _has_workbook_signature(source)


def open_export(path: Path, sheet: str | None, encoding: str, find_header: HeaderFinder) -> Table:
    """Open a file as one table. Sheets and archive members without the header are skipped."""
    tables: list[Table] = []
    errors: list[MissingHeaderError] = []
    sources = list_sources(path)
    for source in sources:
        try:
            source_tables = _open_source(source, sheet, encoding, find_header)
        except MissingHeaderError as error:
            errors.append(error)
        except FileRejectedError as error:
            if len(sources) == 1:
                raise
            raise FileRejectedError(f"{source.path.name}: {error}") from None
        else:
            tables += [table._replace(path=source.path) for table in source_tables]
    if not tables:
        raise errors[0]
    return concatenate_tables(tables)


def build_encoding_error(encoding: str) -> str:
    return (
        f'The file is not {encoding} text. Set the feed\'s `encoding`: "gb18030" for Chinese '
        'Windows, "cp1251" for Russian, "cp1252" for Western European, "utf-16" for Excel\'s '
        '"Unicode Text".'
    )


def _open_source(
    source: Source, sheet: str | None, encoding: str, find_header: HeaderFinder
) -> list[Table]:
    """Select the reader by content: historians save delimited text and HTML as .xls."""
    if _is_parquet(source):
        return [open_parquet(source, find_header)]
    if _has_workbook_signature(source):
        return open_sheets(source, sheet, find_header)
    with source.open_text(encoding) as file:
        is_markup = _MARKUP.match(file.read(1024))
    return [(open_html if is_markup else open_text)(source, encoding, find_header)]


def _is_parquet(source: Source) -> bool:
    return source.path.suffix.lower() in (".parquet", ".pq")


def _has_workbook_signature(source: Source) -> bool:
    with source.open_binary() as file:
        return file.read(4) in _WORKBOOK_SIGNATURES
