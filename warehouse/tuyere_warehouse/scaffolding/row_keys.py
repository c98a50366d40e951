"""Inference of the columns that describe a row: its furnace, tag, material, tap and quality."""

import re
import statistics
from typing import Any

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.scaffolding.roles import (
    has_role,
    is_furnace_label,
    is_number,
    is_time,
    matches_majority,
)

_MAX_FURNACES = 50
_MAX_DISTINCT_TIME_SHARE = 0.75
_GOOD_CODES = {"good", "ok", "valid", "192", "好", "正常"}
_QUALITY_SUFFIX = re.compile(r"(?i)(.+?)([ ._:]*(?:quality|status|q|质量|状态))")


def infer_row_keys(cells: pl.DataFrame, times: pl.Series) -> dict[str, Any]:
    """Return feed keys for the text columns of `cells`, which excludes the time columns."""
    keys: dict[str, Any] = {}
    for name in (name for name in cells.columns if cells[name].count()):
        distinct_cells = cells[name].drop_nulls().unique()
        is_few = len(distinct_cells) <= _MAX_FURNACES
        is_labelled = is_few and all(map(is_furnace_label, distinct_cells))
        if has_role(name, "furnace_column") or is_labelled:
            keys.setdefault("furnace_column" if is_few else "tap_column", name)
        elif has_role(name, "key_columns"):
            keys.setdefault("key_columns", []).append(name)
        for role in ("tap_column", "material_column"):
            if has_role(name, role):
                keys.setdefault(role, name)
    used_names = {*keys.get("key_columns", ()), *(v for v in keys.values() if isinstance(v, str))}
    # A time that repeats once per furnace or ladle is no evidence of a long file.
    row_ids = pl.DataFrame([times, *(cells[name] for name in used_names)]).hash_rows()
    value_names = [name for name in cells.columns if name not in used_names and cells[name].count()]
    cells = cells.select(pl.selectors.by_name(value_names))
    if long_keys := _infer_long_keys(cells, row_ids):
        names = [name for name in cells.columns if name not in long_keys.values()]
        if quality_name := next((name for name in names if has_role(name, "quality_column")), None):
            long_keys |= {
                "quality_column": quality_name,
                "good_quality": _select_good_codes(cells[quality_name]),
            }
        return keys | long_keys
    return keys | _infer_wide_quality_keys(cells)


def _infer_long_keys(cells: pl.DataFrame, row_ids: pl.Series) -> dict[str, Any]:
    """Return `tag_column` and `value_column` if rows with equal `row_ids` are several series."""
    heads = {name: cells[name].drop_nulls().head(200).to_list() for name in cells.columns}
    names = [
        name
        for name, head in heads.items()
        if not matches_majority(head, is_time)
        and not any(has_role(name, role) for role in ("quality_column", "unit", "shift", "time"))
    ]
    numeric_names = [name for name in names if matches_majority(heads[name], is_number)]
    named_values = [
        name
        for name in numeric_names
        if has_role(name, "value_column") and not has_role(name, "tag_column")
    ]
    has_repeated_times = row_ids.n_unique() < _MAX_DISTINCT_TIME_SHARE * len(row_ids)

    def is_tag_candidate(name: str) -> bool:
        if has_role(name, "tag_column"):
            return True
        is_repeated = 1 < cells[name].n_unique() <= cells.height / 2
        if name not in numeric_names:
            return is_repeated and not cells[name].has_nulls()
        is_key = pl.DataFrame({"id": row_ids, "tag": cells[name]}).n_unique() == cells.height
        is_integer = all(cell.isdecimal() for cell in heads[name])
        return is_repeated and has_repeated_times and is_key and is_integer

    def rank_tag_column(name: str) -> tuple[int, ...]:
        distinct_count = cells[name].n_unique()
        is_text = name not in numeric_names
        return distinct_count > 1, has_role(name, "tag_column"), is_text, distinct_count

    tag_names = [name for name in names if name not in named_values and is_tag_candidate(name)]
    if not tag_names:
        return {}
    tag_name = max(tag_names, key=rank_tag_column)
    measurements = [
        name
        for name in numeric_names
        if name not in tag_names and not has_role(name, "counter") and cells[name].n_unique() > 1
    ]
    is_named = bool(named_values) and has_role(tag_name, "tag_column")
    if not is_named and len(measurements) != 1:
        return {}
    value_name = max(named_values or measurements, key=lambda name: cells[name].count())
    if (
        is_named
        or named_values
        or has_repeated_times
        or _has_disjoint_ranges(cells, tag_name, value_name)
    ):
        return {"tag_column": tag_name, "value_column": value_name}
    return {}


def _has_disjoint_ranges(cells: pl.DataFrame, tag_name: str, value_name: str) -> bool:
    """Distinguish tag names from a column such as the operator, which is unrelated to values."""
    values = cells[value_name].str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    frame = pl.DataFrame({"tag": cells[tag_name], "value": values})
    value = pl.col("value")
    residual = (value - value.median().over("tag")).abs().mean()
    return bool(frame.select(10 * residual < (value - value.median()).abs().mean()).item())


def _infer_wide_quality_keys(cells: pl.DataFrame) -> dict[str, Any]:
    """Detect columns such as `Flow quality` next to `Flow`."""
    normalized_names = set(map(normalize_name, cells.columns))
    suffixes = {
        name: match[2]
        for name in cells.columns
        if (match := _QUALITY_SUFFIX.fullmatch(name))
        and normalize_name(match[1]) in normalized_names
    }
    if not suffixes:
        return {}
    return {
        "quality_column": "{}" + statistics.mode(suffixes.values()),
        "good_quality": _select_good_codes(pl.concat([cells[name] for name in suffixes])),
    }


def _select_good_codes(codes: pl.Series) -> list[str]:
    """Return the codes that conventionally mean good, or else the most frequent code."""
    codes = codes.drop_nulls()
    known_codes = [code for code in codes.unique().sort() if normalize_name(code) in _GOOD_CODES]
    return known_codes or [codes.mode().sort()[0]]
