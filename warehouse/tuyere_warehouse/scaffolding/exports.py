"""Discovery of export files, and their grouping into one feed per header."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.ingestion.inbox import scan_inbox
from tuyere_warehouse.parsing import titles
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.formats import is_text, is_workbook, open_export
from tuyere_warehouse.parsing.sources import list_sources
from tuyere_warehouse.parsing.table import Table, build_column_names
from tuyere_warehouse.parsing.workbook import list_sheet_names
from tuyere_warehouse.scaffolding.header import detect_header, list_axis_indexes
from tuyere_warehouse.scaffolding.roles import find_furnace_label, is_date

_ENCODING_SAMPLE_BYTES = 2**18
_CANDIDATE_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "gb18030", "cp1252", "cp1251"]


class ExportGroup(NamedTuple):
    """The properties that the files of one feed share."""

    sheet: str | None
    encoding: str
    column_names: frozenset[str]
    furnace: str | None
    """The furnace in the file or sheet name, if the exports name several."""


def group_exports(
    export_paths: Sequence[Path], encoding: str | None, questions: list[str]
) -> dict[ExportGroup, list[Path]]:
    """Group the files by feed, adding a message to `questions` for each unusable one."""
    exports: list[tuple[ExportGroup, Path]] = []
    for path in _iter_files(export_paths):
        try:
            groups = _inspect_file(path, encoding or _detect_encoding(path), questions)
            exports += [(group, path) for group in groups]
        except (FileRejectedError, UnicodeError) as error:
            questions.append(describe_skipped(path, None, error))
    has_several_furnaces = len({group.furnace for group, _ in exports} - {None}) > 1
    paths_by_group = defaultdict(list)
    for group, path in exports:
        paths_by_group[group if has_several_furnaces else group._replace(furnace=None)].append(path)
    return paths_by_group


def describe_skipped(path: Path, sheet: str | None, error: Exception) -> str:
    reason = str(error)
    if isinstance(error, UnicodeError):
        reason = "Its text cannot be decoded. Pass --encoding: gb18030, cp1251, cp1252 or utf-16."
    return f"Skipped {f'sheet {sheet} of ' if sheet else ''}{path}. {reason}"


def _iter_files(export_paths: Sequence[Path]) -> Iterator[Path]:
    for path in dict.fromkeys(path.resolve() for path in export_paths):
        if not path.exists():
            raise UsageError(f"There is no file {path}.")
        yield from sorted(Path(file.path) for file in scan_inbox(path)) if path.is_dir() else [path]


def _detect_encoding(path: Path) -> str:
    source = next(filter(is_text, list_sources(path)), None)
    if source is None:
        return "utf-8"
    with source.open_binary() as file:
        sample = file.read(_ENCODING_SAMPLE_BYTES)
    if len(sample) == _ENCODING_SAMPLE_BYTES:  # do not end within a character
        sample = sample[: sample.rfind(b"\n")]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_CANDIDATE_ENCODINGS)
    # °C is often a header's only non-ASCII text, and its two bytes are valid GB18030 too.
    match = next((match for match in matches if "°C" in str(match)), matches.best())
    equivalents = match.could_be_from_charset if match else ["utf_8"]
    return min(equivalents, key=_CANDIDATE_ENCODINGS.index).replace("_", "-")


def _inspect_file(path: Path, encoding: str, questions: list[str]) -> list[ExportGroup]:
    """Return one group per sheet, or a single group for sheets that continue one table."""
    sheet_names = list_sheet_names(path) if is_workbook(path) else []
    if len(sheet_names) < 2:
        return [_build_group(open_export(path, None, encoding, detect_header), None, encoding)]
    tables = open_export(path, "*", encoding, detect_header)
    parts = tables.parts or [tables]
    groups = [_build_group(part, part.sheet_name, encoding) for part in parts]
    if skipped_names := sorted(set(sheet_names) - {part.sheet_name for part in parts}):
        questions.append(f"Skipped the sheets {skipped_names} of {path}: they have no timed rows.")
    has_one_layout = len({group._replace(sheet=None) for group in groups}) == 1
    if has_one_layout and len(set(map(_list_first_dates, parts))) == len(parts) > 1:
        return [groups[0]._replace(sheet="*")]
    return groups


def _build_group(table: Table, sheet: str | None, encoding: str) -> ExportGroup:
    header = table.head_rows[0]
    if axis_indexes := list_axis_indexes(header):  # the times differ between files
        header = header[: axis_indexes[0]]
    furnace = find_furnace_label(sheet or "") or find_furnace_label(table.path.stem)
    return ExportGroup(sheet, encoding, frozenset(build_column_names(header)), furnace)


def _list_first_dates(table: Table) -> tuple[str | None, ...]:
    """Return a value that is equal for sheets that cover the same period."""
    return (
        *(cell for row in table.head_rows[:4] for cell in row if is_date(cell)),
        *titles.find_title_dates(table.title_rows),
        titles.find_sheet_date(table.sheet_name, titles.list_contexts(table)),
    )
