"""`tag_from = "file"`: one file per tag, named after it."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePath

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.layouts.columns import (
    TAG,
    VALUE,
    append_columns,
    is_filled,
    is_numeric_sample,
    list_key_names,
    sample_columns,
)
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.table import Table
from tuyere_warehouse.parsing.titles import list_path_names

_YEAR = r"(?:19[89]\d|20\d\d)"
_DATE = rf"(?:{_YEAR}[-_.]?[01]\d|\d\d[-_.]\d\d[-_.]{_YEAR})(?:[-_.t ]*(?:to)?[-_ ]*\d)*"
_DATE_OR_COPY_NUMBER = re.compile(rf"^{_DATE}(?:[-_. ]+|$)|[-_. ]+{_DATE}$| \(\d+\)$")
_VALUE_NAMES = {"value", "val", "wert", "значение", "值", "数值"}


def add_tag_column(table: Table, options: ParseOptions) -> tuple[Table, Feed]:
    feed = options.feed
    tag = extract_tag_name(table.path, options.listed_tags.values())
    is_timed = is_filled(normalize_name(feed.time[-1]))
    columns = {TAG: pl.when(is_timed).then(pl.lit(tag))}
    update = {"tag_column": TAG}
    if feed.time_axis == "rows" and not feed.value_column:
        columns[VALUE] = pl.selectors.by_name(_select_value_column(table, feed, tag))  # type: ignore[assignment]
        update["value_column"] = VALUE

    def add_tags(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        return (cells.with_columns(**columns) for cells in blocks)

    return append_columns(table, list(columns), add_tags), feed.model_copy(update=update)


def extract_tag_name(path: PurePath, listed_names: Collection[str] = ()) -> str:
    """Return the normalized tag of `Flow.csv`, `Flow_2024-03.csv` or `Flow/2024-03.csv`."""
    by_file_name = {re.sub(r'[<>:"/\\|?*]', "_", name): name for name in listed_names}
    *directories, stem = map(normalize_name, list_path_names(path))
    undated_stem = _DATE_OR_COPY_NUMBER.sub("", _DATE_OR_COPY_NUMBER.sub("", stem))
    for name in (stem, undated_stem):
        if name in by_file_name:
            return by_file_name[name]
    name = undated_stem or next((d for d in directories[::-1] if not d[:1].isdigit()), stem)
    return by_file_name.get(name, name)


def _select_value_column(table: Table, feed: Feed, tag: str) -> str:
    key_names = list_key_names(feed)
    samples = {
        name: cells for name, cells in sample_columns(table).items() if name not in key_names
    }
    for candidates in (
        [name for name in samples if name == tag or name in _VALUE_NAMES],
        [name for name, cells in samples.items() if is_numeric_sample(cells)],
        [name for name in samples if not name.startswith("#")],
    ):
        if len(candidates) == 1:
            return candidates[0]
    raise FileRejectedError(
        '`tag_from` is "file", but the file does not have exactly one numeric column. '
        "Name the column with `value_column`."
    )
