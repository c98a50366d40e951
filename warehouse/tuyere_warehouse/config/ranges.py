"""Each parameter's typical and physically possible range, from names.csv."""

import csv
from importlib.resources import files
from typing import NamedTuple

from tuyere_warehouse.config.tags import Tag
from tuyere_warehouse.config.vocabulary import PARAMETERS


class ParameterRange(NamedTuple):
    """In the parameter's unit. The typical range covers furnaces of any size."""

    typical_low: float
    typical_high: float
    min: float
    max: float


_ROWS = list(csv.DictReader((files(__package__) / "names.csv").read_text("utf-8").splitlines()))
NAME_PATTERNS = {row["parameter"]: row["names"] for row in _ROWS}
"""A regular expression for the column names of each parameter."""
RANGES = {
    row["parameter"]: ParameterRange(
        *(float(row[key]) for key in ("usual_low", "usual_high", "min", "max"))
    )
    for row in _ROWS
    if row["max"]
}


def get_tag_limits(tag: Tag) -> dict[str, float | None]:
    """Return `min` and `max` in the file's unit. The defaults exclude only error codes."""
    limits = {"min": tag.min, "max": tag.max}
    if not (bounds := RANGES.get(tag.parameter or "")):
        return limits
    factor, offset = tag.get_conversion()
    defaults = {"min": -0.05 * bounds.max, "max": 2 * bounds.max}
    return {
        key: (defaults[key] - offset) / factor if limit is None else limit
        for key, limit in limits.items()
    }


def is_plausible_tag_median(tag: Tag, median: float) -> bool:
    """Whether the tag's limits and its parameter's range allow `median`, in the file's unit."""
    if (tag.min is not None and median < tag.min) or (tag.max is not None and median > tag.max):
        return False
    factor, offset = tag.get_conversion()
    return is_plausible_median(tag.parameter or "", median * factor + offset)


def is_plausible_median(parameter: str, median: float) -> bool:
    """Whether a running furnace can have `median`. `min` is often 0, which admits MPa as kPa."""
    if not (bounds := RANGES.get(parameter)):
        return True
    is_summand = PARAMETERS[parameter].combine == "sum"
    return max(bounds.min, 0 if is_summand else bounds.typical_low / 5) <= median <= bounds.max


def is_in_another_unit(parameter: str, value: float) -> bool:
    """Whether a target or alarm `value` is so far out of range that its unit must be wrong."""
    if not (bounds := RANGES.get(parameter)):
        return False
    return 0 < value < bounds.typical_low / 20 or value > 2 * bounds.max
