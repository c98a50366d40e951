"""Conversion of cells that carry their own unit, such as `0.35 MPa`, to the unit in tags.csv."""

from collections.abc import Collection, Mapping

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.units import UNIT_PATTERN, get_conversion, is_known_unit
from tuyere_warehouse.parsing.errors import FileRejectedError

_NOT_CONVERTIBLE = float("nan"), 0.0


def extract_units(cells: pl.Series) -> pl.Series:
    """Return the unit that follows the number in each cell, or null."""
    return cells.str.normalize("NFKC").str.extract(rf"""\d\s*({UNIT_PATTERN})[\s"']*$""")


class CellUnitConverter:
    def __init__(self, tag_units: Mapping[str, str], listed_tags: Collection[str]) -> None:
        self._tag_units, self._listed_tags = tag_units, listed_tags
        self._first_units: dict[str, str] = {}

    def convert(self, numbers: pl.Series, units: pl.Series, tags: pl.Series) -> pl.Series:
        """Return `numbers` in their tags' units, and NaN where a unit has another dimension."""
        rows = pl.DataFrame({"Tag": tags, "Unit": units})
        pairs = rows.drop_nulls().unique(maintain_order=True)
        conversions = pl.DataFrame(
            [(tag, unit, *self._get_conversion(tag, unit)) for tag, unit in pairs.iter_rows()],
            {"Tag": pl.String, "Unit": pl.String, "Factor": pl.Float64, "Offset": pl.Float64},
            orient="row",
        )
        rows = rows.join(conversions, on=["Tag", "Unit"], how="left", maintain_order="left")
        factor, offset = rows["Factor"].fill_null(1), rows["Offset"].fill_null(0)
        return (numbers * factor + offset).alias(numbers.name)

    def _get_conversion(self, tag: str, unit: str) -> tuple[float, float]:
        target_unit = self._tag_units.get(tag)
        if target_unit and (unit == target_unit or is_known_unit(target_unit)):
            return _try_conversion(unit, target_unit)
        first_unit = self._first_units.setdefault(tag, unit)
        if normalize_name(unit) == normalize_name(first_unit):
            return 1.0, 0.0
        if tag not in self._listed_tags:
            return _NOT_CONVERTIBLE
        if _try_conversion(unit, first_unit) == (1.0, 0.0):
            return 1.0, 0.0
        raise FileRejectedError(
            f"The cells of {tag!r} mix the units {first_unit!r} and {unit!r}. "
            "Give the tag a `unit` in tags.csv, to which they are then converted."
        )


def _try_conversion(unit: str, target_unit: str) -> tuple[float, float]:
    try:
        return get_conversion(unit, target_unit)
    except ValueError:
        return _NOT_CONVERTIBLE
