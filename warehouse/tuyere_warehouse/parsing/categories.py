"""Low-cardinality columns (tags, furnaces, quality codes), processed once per distinct value."""

import re
from collections.abc import Collection

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.parsing import limits
from tuyere_warehouse.parsing.errors import FileRejectedError


def encode_categories(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the distinct values of `cells`, and each row's index into them."""
    categories = pl.Categories.random()
    codes = cells.cast(pl.String).fill_null("").cast(pl.Categorical(categories))
    return categories.to_series(), codes.to_physical()


def normalize_categories(cells: pl.Series, mapping: dict[str, str] | None = None) -> pl.Series:
    """Normalize each cell and look it up in `mapping`. Blank and unmapped cells become null."""
    names, codes = _encode_names(cells)
    if mapping is not None:
        by_code = {_parse_numeric_code(name): value for name, value in mapping.items()}
        names = [mapping.get(name) or by_code.get(_parse_numeric_code(name), "") for name in names]
    return _decode_names(names, codes)


def normalize_tags(cells: pl.Series, listed_names: Collection[str]) -> pl.Series:
    """Normalize tag names. An integer ID such as 12.0 or 0012 matches the listed name 12."""
    names, codes = _encode_names(cells)
    by_id = {_strip_zeros(name): name for name in listed_names} | {n: n for n in listed_names}
    names = [by_id.get(name) or by_id.get(_strip_zeros(name), name) for name in names]
    return _decode_names(names, codes)


def _strip_zeros(name: str) -> str:
    return re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", name)


def _encode_names(cells: pl.Series) -> tuple[list[str], pl.Series]:
    categories, codes = encode_categories(cells)
    if len(categories) > limits.MAX_TAGS:
        raise FileRejectedError(
            f"Column {cells.name!r} has over {limits.MAX_TAGS:,} distinct names. "
            "Check the feed's `*_column` keys."
        )
    return [normalize_name(category or "") for category in categories], codes


def _decode_names(names: list[str], codes: pl.Series) -> pl.Series:
    return pl.Series([name or None for name in names], dtype=pl.Categorical).gather(codes)


def _parse_numeric_code(name: str) -> str | float:
    """Compare numeric codes by value: spreadsheets write the code 1 as 1.0 or 1,00."""
    try:
        return float(name.replace(",", "."))
    except ValueError:
        return name
