"""Inference of a feed's keys and tags from a sample of its files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.parsing.cell_units import extract_units
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.layouts.file_tags import extract_tag_name
from tuyere_warehouse.parsing.layouts.normalize import normalize_layout
from tuyere_warehouse.parsing.numbers import NumberParser
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.table import Table, concatenate_tables
from tuyere_warehouse.parsing.values import ValueParser
from tuyere_warehouse.scaffolding.names import is_unit
from tuyere_warehouse.scaffolding.roles import (
    find_furnace_label,
    has_role,
    is_number,
    matches_majority,
)
from tuyere_warehouse.scaffolding.row_keys import infer_row_keys
from tuyere_warehouse.scaffolding.sampling import infer_kind, infer_time_format
from tuyere_warehouse.scaffolding.time_keys import (
    Samples,
    infer_time_keys,
    list_setting_names,
    sample_cells,
)

_SAMPLE_CELL_COUNT = 1_000_000
_ROWS_PER_LATER_SERIES = 50
_MIN_NUMERIC_SHARE = 0.25


class ColumnProfile(NamedTuple):
    name: str
    material: str | None
    unit_cell: str
    """A cell in which the file may declare the unit."""
    median: float | None
    furnace: str | None
    """The furnace that the column's name or the cell above it mentions."""


@dataclass
class FeedProfile:
    keys: dict[str, Any] = field(default_factory=dict)
    """The feed's keys for plant.toml."""
    columns: list[ColumnProfile] = field(default_factory=list)
    furnaces: list[str] = field(default_factory=list)
    """The values of `furnace_column`."""
    questions: list[str] = field(default_factory=list)


def infer_feed(tables: Sequence[Table], options: ParseOptions) -> FeedProfile:
    """Infer a feed from `tables`, which share a header, starting with the largest.

    `options` supplies the time zone, the shifts and any `time_format` that the user gave.
    """
    table, setting_names = tables[0], list_setting_names(tables[0])
    cells = _read_sample(table)
    samples = sample_cells(cells, setting_names)
    profile = FeedProfile(infer_time_keys(table, samples))
    keys = profile.keys
    if _is_file_per_tag(tables, samples, keys):
        keys["tag_from"] = "file"
        profile.questions.append("Each file is read as one tag, named after the file. Is it?")
    if keys.keys() & {"tag_from", "date_from"}:
        table = concatenate_tables([part for one in tables for part in one.parts or [one]])
    source_table, source_cells = table, cells
    base_feed = options.feed
    table, options = normalize_layout(table, _apply_keys(options, keys))
    cells = cells if table is tables[0] else _read_sample(table)

    times = infer_time_format(cells, options, keys, profile.questions)
    if times.count():
        cells, times = cells.filter(times.is_not_null()), times.drop_nulls()
    if not options.feed.is_long:
        key_names = {*map(normalize_name, options.feed.get_key_columns())}
        other_names = {n: name for n, name in setting_names.items() if n not in key_names}
        row_keys = infer_row_keys(
            cells.select(pl.selectors.by_name(other_names)).rename(other_names), times
        )
        keys |= {k: v for k, v in row_keys.items() if "end" not in keys or k == "furnace_column"}
        options = options._replace(
            feed=options.feed.model_copy(update={k: keys[k] for k in row_keys if k in keys})
        )
    if "good_quality" in keys:
        profile.questions.append(
            f"`good_quality` is {keys['good_quality']}. Add any other good code."
        )
    feed = options.feed
    series_columns = feed.furnace_column, feed.tag_column, feed.material_column
    series_names = [normalize_name(name) for name in series_columns if name]
    profile.keys = (
        infer_kind([cells[name] for name in series_names], times, keys, profile.questions) | keys
    )
    # A format without a date applies only to the feeds that have a separate time of day.
    if base_feed.time_format and (base_feed.has_date_format or len(feed.time) > 1):
        profile.keys["time_format"] = base_feed.time_format

    if series_names:  # a tag or a furnace may first appear far down the file
        heads = (
            block[cells.columns]
            .cast(pl.String)
            .group_by(series_names, maintain_order=True)
            .head(_ROWS_PER_LATER_SERIES)[cells.columns]
            for block in table.iter_blocks(series_names, None)
        )
        cells = pl.concat([cells, *heads])
    if feed.furnace_column:
        profile.furnaces = sorted(set(cells[series_names[0]].str.strip_chars().drop_nulls()) - {""})
    value_parser = ValueParser(table, options)
    describer = _ColumnDescriber(source_table, source_cells, feed)
    for tag, material, values in _list_tag_cells(cells, feed, value_parser.columns):
        if column := describer.describe(tag, material, values, value_parser.number_parser):
            profile.columns.append(column)
    if (mark := value_parser.number_parser.decimal_mark) != table.default_decimal_mark:
        profile.keys["decimal"] = mark
    return profile


def _apply_keys(options: ParseOptions, keys: dict[str, Any]) -> ParseOptions:
    kind = "stoppages" if "end" in keys else "sensor"
    base_keys = {"kind": kind, "period": "1h", "furnace": "BF1", "files": "*"}
    feed = Feed.model_validate(base_keys | keys)
    return options._replace(feed=feed.model_copy(update={"time_format": options.feed.time_format}))


def _read_sample(table: Table) -> pl.DataFrame:
    """Return the first rows as text, with blank cells as null."""
    names = list(list_setting_names(table))
    blocks, cell_count = [], 0
    for block in table.iter_blocks(names, None):
        blocks.append(block[names].cast(pl.String))
        if (cell_count := cell_count + block.height * len(names)) >= _SAMPLE_CELL_COUNT:
            break
    if not cell_count:
        raise FileRejectedError("The table has no rows under its header.")
    return pl.concat(blocks).select(pl.all().str.strip_chars().replace("", None))


def _is_file_per_tag(tables: Sequence[Table], samples: Samples, keys: dict[str, Any]) -> bool:
    """Detect files with a single value column that is generic, or that share their first time."""
    if keys.keys() & {"end", "time_axis"}:
        return False
    names = [name for name, cells in samples.items() if cells and name not in keys["time"]]
    names = [
        name
        for name in names
        if not has_role(name, "quality_column") and not has_role(name, "unit")
    ]
    if len(names) != 1 or not matches_majority(samples[names[0]], is_number):
        return False
    parts = [part for table in tables for part in table.parts or [table]]
    time_index = list(samples).index(keys["time"][0])
    first_times = {
        tuple(row[time_index : time_index + 1]) for part in parts for row in part.head_rows[1:2]
    }
    tag_names = {extract_tag_name(part.path) for part in parts}
    is_generic = normalize_name(names[0]) in ("value", "val", "pv", "wert", "值", "数值")
    is_named = all(re.search(r"[^\W\d_]", name) for name in tag_names)
    return is_named and (
        is_generic or ("date_from" not in keys and len(first_times) == 1 < len(tag_names))
    )


def _list_tag_cells(
    cells: pl.DataFrame, feed: Feed, value_names: list[str]
) -> list[tuple[str, str | None, pl.Series]]:
    """Return the name, the material and the value cells of each tag."""
    tag_name, material_name = (
        normalize_name(n or "") for n in (feed.tag_column, feed.material_column)
    )
    names = [name for name in (tag_name, material_name) if name]
    groups = cells.drop_nulls(names).partition_by(names) if names else [cells]
    return [
        (
            rows[tag_name][0] if tag_name else name,
            " ".join(rows[material_name][0].split()) if material_name else None,
            rows[name],
        )
        for rows in groups
        for name in value_names
    ]


class _ColumnDescriber:
    """Looks up a tag's spelling, unit and furnace in the table as it was before reshaping."""

    def __init__(self, table: Table, cells: pl.DataFrame, feed: Feed) -> None:
        self._is_long = feed.is_long
        names = list_setting_names(table)
        self._spellings = dict(names)
        for part in table.parts or [table]:
            tag = extract_tag_name(part.path)
            if feed.tag_from and (match := re.search(re.escape(tag), part.path.stem, re.I)):
                self._spellings[tag] = match[0]
        self._units: dict[str, str] = {}
        for row in table.head_rows[3:0:-1]:
            self._units |= {n: cell for n, cell in zip(names, row, strict=False) if is_unit(cell)}
        tag_name = normalize_name(feed.tag_column or "")
        unit_names = [name for name, spelling in names.items() if has_role(spelling, "unit")]
        if unit_names and tag_name in cells:
            pairs = cells[[tag_name, unit_names[0]]].drop_nulls().unique(maintain_order=True)
            self._units = {normalize_name(tag): unit for tag, unit in pairs.rows()}
        # A furnace label above the header applies to the columns up to the next label.
        self._furnaces: dict[str, str | None] = {}
        for row in table.title_rows[-2:]:
            labels = pl.Series(
                [find_furnace_label(c) or "" if c.strip() else None for c in row], dtype=pl.String
            )
            labels = labels.extend_constant(None, len(names)).forward_fill().replace("", None)
            if labels.drop_nulls().n_unique() > 1:
                self._furnaces = dict(zip(names, labels, strict=False))

    def describe(
        self, tag: str, material: str | None, cells: pl.Series, number_parser: NumberParser
    ) -> ColumnProfile | None:
        """Return None for a column of text, an empty unnamed column or a historian's marker."""
        key = normalize_name(tag)
        numbers = number_parser.parse({cells.name: cells})[0][cells.name]
        finite = numbers.filter(numbers.is_finite())
        is_optional = self._is_long or material or key.startswith("#")
        if len(finite) < _MIN_NUMERIC_SHARE * numbers.count() or (
            finite.is_empty() and is_optional
        ):
            return None
        if not key or key.startswith("$"):  # WinCC logs $RT_OFF$ as a tag
            return None
        name = self._spellings.get(tag, " ".join(tag.split()))
        cell_units = extract_units(cells.head(_ROWS_PER_LATER_SERIES)).drop_nulls().mode().sort()
        unit_cell = self._units.get(key) or next(iter(cell_units), "")
        median: Any = finite.filter(finite != 0).median()
        furnace = find_furnace_label(name) or self._furnaces.get(key)
        return ColumnProfile(name, material, unit_cell, median, furnace)
