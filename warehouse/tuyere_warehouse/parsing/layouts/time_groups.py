"""Wide tables in which each tag, or each group of tags, has its own time column."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.parsing.layouts.columns import (
    DATE,
    QUALITY,
    TAG,
    TIME,
    VALUE,
    cast_to_text,
    is_filled,
    is_numeric_sample,
    list_key_names,
    replace_rows,
    sample_columns,
)
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.parsing.table import Table, build_column_names

_SAMPLE_ROW_COUNT = 10
_MIN_ROWS_FOR_UNEQUAL_GROUPS = 3
_DATE = r"\d{1,4}[-/.年 ](?:\d\d?|[^\W\d]{3,9})[-/.月 ]\d{1,4}"
_TIME_PATTERNS = {
    "time of day": re.compile(r"((1899-12-3\d|190[04]-01-0\d) )?\d\d?:\d\d[\d:. apmAPM]*$"),
    "date": re.compile(rf"{_DATE}|.{{0,20}}\d[ T,]+\d\d?:\d\d"),
    "serial": re.compile(r"([3-5]\d{4}|[12]\d{9,18})([.,]\d+)?$"),
}
# A time column with such a name describes the row, and does not date the columns next to it.
_AUDIT_NAME = re.compile(
    r"report|analy|result|receiv|approv|releas|modif|updat|export|creat|\b(last|next|end|to)\b"
    r"|报出|报告|分析|化验|审核|结束|更新"
)


class TimeGroup(NamedTuple):
    time_names: tuple[str, ...]
    """The group's counterpart of the feed's `time`."""
    names: list[str]
    """The other columns of the group."""


def find_time_groups(table: Table, options: ParseOptions) -> list[TimeGroup]:
    """Partition the columns by their time column. An ordinary table is a single group."""
    feed, samples = options.feed, sample_columns(table, _SAMPLE_ROW_COUNT)
    time_names = tuple(_resolve_name(normalize_name(name), samples) for name in feed.time)
    key_names = {*list_key_names(feed), *time_names} - {time_names[-1]}
    names = [name for name in samples if name not in key_names]
    single_group = [TimeGroup(time_names, [name for name in names if name != time_names[-1]])]
    kind = _classify_times(samples[time_names[-1]])
    anchors = [name for name in names if kind and _classify_times(samples[name]) == kind]
    if len(anchors) < 2:
        return single_group

    indexes = [names.index(anchor) for anchor in anchors]
    is_time_last = not any(is_numeric_sample(samples[name]) for name in names[indexes[-1] + 1 :])
    bounds = [0, *(i + 1 for i in indexes[:-1])] if is_time_last else [0, *indexes[1:]]
    groups = []
    for anchor, (start, end) in zip(anchors, pairwise([*bounds, len(names)]), strict=True):
        left_name = names[max(0, names.index(anchor) - 1)]
        has_own_date = anchor != time_names[-1] and _classify_times(samples[left_name]) == "date"
        date_names = (left_name,) if len(time_names) > 1 and has_own_date else time_names[:-1]
        groups.append(TimeGroup((*date_names, anchor), names[start:end]))
    used_names = {name for group in groups for name in group.time_names}
    groups = [g._replace(names=[n for n in g.names if n not in used_names]) for g in groups]
    widths = {sum(is_numeric_sample(samples[name]) for name in group.names) for group in groups}
    if 0 in widths:
        return single_group
    if _has_parallel_names(groups):
        return groups
    if is_time_last or kind == "serial" or any(map(_AUDIT_NAME.search, anchors[1:])):
        return single_group
    # A column such as "Tap time" repeats its value, and a sampling time does not.
    is_varying = all(len(set(samples[name])) > 0.8 * len(samples[name]) for name in anchors)
    has_enough_rows = len(samples[time_names[-1]]) >= _MIN_ROWS_FOR_UNEQUAL_GROUPS
    is_regular = len(widths) == 1 or (feed.kind == "sensor" and kind == "date" and has_enough_rows)
    return groups if is_varying and is_regular else single_group


def stack_time_groups(
    table: Table, groups: Sequence[TimeGroup], options: ParseOptions
) -> tuple[Table, Feed]:
    """Return a long table with one row per filled cell, at the time of the cell's group."""
    feed, samples = options.feed, sample_columns(table)
    group_time_names = {name for group in groups for name in group.time_names}
    settings_names = {*map(normalize_name, [*feed.time, feed.quality_column or ""])}
    key_names = [name for name in list_key_names(feed) if name not in settings_names]
    time = (DATE, TIME)[-len(feed.time) :]
    column = pl.selectors.by_name
    selections = []
    for group in groups:
        quality_names = {name: _find_quality(name, group, samples, feed) for name in group.names}
        for name, quality_name in quality_names.items():
            tag = _resolve_tag_name(name, group, table, options)
            is_text = samples[name] and not is_numeric_sample(samples[name])
            is_listed = tag in options.listed_tags.values()
            if name in quality_names.values() or (is_text and not is_listed):
                continue
            selection: dict[str, pl.Expr] = dict(
                zip(time, map(column, group.time_names), strict=True)
            )
            selection |= {TAG: pl.lit(tag), VALUE: column(name)}
            if feed.quality_column:
                selection[QUALITY] = (
                    column(quality_name) if quality_name else pl.lit(feed.good_quality[0])
                )
            selections.append(selection)

    def iter_rows(decimal: str | None) -> Iterator[pl.DataFrame]:
        for block in (
            table.iter_blocks({*key_names, *group_time_names}, decimal) if selections else ()
        ):
            cells = cast_to_text(block)
            if len(time) > 1:  # a blank date must repeat its own column's, not another group's
                date_names = list({group.time_names[0] for group in groups})
                cells = cells.with_columns(column(date_names).replace("", None).forward_fill())
            tags = [cells.select("Row", "Ragged", column(key_names), **s) for s in selections]
            yield pl.concat(tags).filter(is_filled(VALUE))

    quality = QUALITY if feed.quality_column else None
    update = {"time": time, "tag_column": TAG, "value_column": VALUE, "quality_column": quality}
    output_names = [*key_names, *time, TAG, VALUE, *filter(None, [quality])]
    return replace_rows(table, output_names, iter_rows), feed.model_copy(update=update)


def _strip_suffix(name: str) -> str:
    return re.sub(r" ?#\d+$", "", name)


def _resolve_name(name: str, samples: dict[str, list[str]]) -> str:
    """Return `name`, or the first of the columns that share it."""
    return name if name in samples else next(n for n in samples if _strip_suffix(n) == name)


def _classify_times(cells: Sequence[str]) -> str | None:
    """Return the key of the `_TIME_PATTERNS` entry that matches most `cells`, if one does."""
    for kind, pattern in _TIME_PATTERNS.items():
        if cells and 2 * sum(bool(pattern.match(cell)) for cell in cells) >= len(cells):
            return kind
    return None


def _has_parallel_names(groups: Sequence[TimeGroup]) -> bool:
    """Return whether the time columns are named alike, as `Flow Time` and `Temp Time` are."""

    def split_words(name: str) -> frozenset[str]:
        return frozenset(re.findall(r"[^\W\d_]+", re.sub("时间|时刻", " time ", name)))

    remainders = {
        split_words(group.time_names[-1]) - split_words(" ".join(group.names)) for group in groups
    }
    return len(remainders) == 1


def _find_quality(
    name: str, group: TimeGroup, samples: dict[str, list[str]], feed: Feed
) -> str | None:
    quality_name = normalize_name((feed.quality_column or "").replace("{}", name))
    if quality_name in samples:
        return quality_name
    return next((n for n in group.names if quality_name and _strip_suffix(n) == quality_name), None)


def _resolve_tag_name(name: str, group: TimeGroup, table: Table, options: ParseOptions) -> str:
    """Name a column with a blank or repeated header after the listed tag above its group."""
    listed_names = options.listed_tags.values()
    if name in listed_names or _strip_suffix(name) == name or name != group.names[0]:
        return name
    index = build_column_names(table.head_rows[0]).index(group.time_names[-1])
    cells = [group.time_names[-1]]
    for row in table.title_rows[-1:]:
        cells += map(normalize_name, row[index : index + 2])
    return next((cell for cell in cells if cell in listed_names), name)
