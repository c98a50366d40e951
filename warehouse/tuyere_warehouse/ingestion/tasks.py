"""Loads one file or query result. A task writes only partitions, so any worker can run it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from hashlib import file_digest
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl
from xxhash import xxh3_128

from tuyere_warehouse.ingestion.inbox import InboxFile
from tuyere_warehouse.ingestion.partitions import has_row_per_tag, write_partitions
from tuyere_warehouse.ingestion.schema import Partition
from tuyere_warehouse.parsing.errors import FileRejectedError, FutureTimestampsError
from tuyere_warehouse.parsing.formats import build_encoding_error, open_export
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.records import RecordParser
from tuyere_warehouse.parsing.table import Table
from tuyere_warehouse.paths import PlantPaths

_THREAD_COUNT = 3
_WORKBOOK_SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_LARGE_WORKBOOK_BYTES = 8 * 2**20


class LoadTask(NamedTuple):
    paths: PlantPaths
    feed: str
    options: ParseOptions
    file: InboxFile
    stored_digest: str | None
    """A file that still has this digest was only touched or copied, and is not parsed."""


class LoadResult(NamedTuple):
    status: Literal["loaded", "refused", "unchanged"]
    message: str = ""
    digest: str | None = None
    """None after a transient refusal, so that the next run retries."""
    rows_read: int = 0
    rows_rejected: int = 0
    partitions: tuple[Partition, ...] = ()
    tags: frozenset[str] = frozenset()
    ambiguous_columns: frozenset[str] = frozenset()
    lacks_listed_values: bool = False
    """Whether the table has rows, but no number for any tag in tags.csv."""
    has_row_per_tag: bool = False
    is_transient: bool = False


type TaskMapper = Callable[[Callable[[LoadTask], LoadResult], list[LoadTask]], Iterable[LoadResult]]


def map_in_threads(
    function: Callable[[LoadTask], LoadResult], tasks: list[LoadTask]
) -> Iterator[LoadResult]:
    """Overlap one file's I/O and single-threaded stages with the parsing of others."""
    has_large_workbook = any(  # a workbook is read into memory whole
        task.file.name.lower().endswith(_WORKBOOK_SUFFIXES)
        and task.file.size > _LARGE_WORKBOOK_BYTES
        for task in tasks
    )
    pool = ThreadPoolExecutor(1 if has_large_workbook else _THREAD_COUNT)
    try:
        yield from pool.map(function, tasks)
    finally:
        pool.shutdown(cancel_futures=True)


def load_file(task: LoadTask) -> LoadResult:
    path, feed = Path(task.file.path), task.options.feed
    try:
        with path.open("rb") as stream:
            digest = file_digest(stream, xxh3_128).hexdigest()
        if digest == task.stored_digest:
            return LoadResult("unchanged", digest=digest)
        find_header = task.options.build_header_finder()
        result = load_table(
            lambda: open_export(path, feed.sheet, feed.encoding, find_header),
            task.options,
            task.paths,
        )
        stat = path.stat()
    except (PermissionError, FileNotFoundError) as error:
        if error.filename != str(path):
            raise
        return LoadResult("refused", f"Cannot open the file: {error.strerror}. Each run retries.")
    if (stat.st_size, stat.st_mtime_ns) != (task.file.size, task.file.modified_ns):
        return LoadResult("refused", "The file was still being written. The next run retries.")
    return result if result.is_transient else result._replace(digest=digest)


def load_table(
    open_table: Callable[[], Table], options: ParseOptions, paths: PlantPaths
) -> LoadResult:
    """Parse a table and write its partitions. Bad input gives a refusal, not an exception."""
    try:
        parser = RecordParser(open_table(), options)
        partitions, tags, has_listed_values = write_partitions(parser, paths)
    except FileRejectedError as error:
        is_transient = isinstance(error, FutureTimestampsError)
        return LoadResult("refused", str(error), is_transient=is_transient)
    except UnicodeError:
        return LoadResult("refused", build_encoding_error(options.feed.encoding))
    except OSError, MemoryError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        # One malformed file must not fail the run. str(error) may quote a cell, so it is omitted.
        message = f"Cannot parse the file ({type(error).__name__}). Export it again."
        return LoadResult("refused", message)
    statistics = parser.statistics
    expects_listed_values = bool(statistics.row_count and options.listed_tags)
    return LoadResult(
        status="loaded",
        message=str(statistics),
        rows_read=statistics.row_count,
        rows_rejected=statistics.rejected_row_count,
        partitions=tuple(partitions),
        tags=frozenset(tags.union(() if parser.feed.tag_column else parser.value_columns)),
        ambiguous_columns=frozenset(parser.ambiguous_columns),
        lacks_listed_values=expects_listed_values and not has_listed_values,
        has_row_per_tag=has_row_per_tag(parser.feed),
    )
