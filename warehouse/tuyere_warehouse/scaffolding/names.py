"""Inference of a column's parameter and unit from its name and its median."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.ranges import NAME_PATTERNS, RANGES, is_plausible_median
from tuyere_warehouse.config.units import UNIT_PATTERN, get_conversion, normalize_unit_text
from tuyere_warehouse.config.vocabulary import PARAMETERS

_CANDIDATE_UNITS = {
    "kPa": ["kPa", "MPa", "bar", "mbar", "psi"],
    "m3/min": ["m3/min", "m3/h", "1000 m3/h", "1e4 m3/h"],
    "m3/h": ["m3/h", "m3/min", "1000 m3/h"],
    "t/h": ["t/h", "kg/h"],
    "%": ["%", "1"],
    "degC": ["degC", "degF"],
    "GJ/h": ["GJ/h", "MJ/h"],
}
_UNIT_SUFFIX = re.compile(
    r"(?P<name>.+?)\s*(?:[(\[【](?P<bracketed>[^()\[\]]+)[)\]】]|[,/]\s*(?P<after>[^,]+)"
    r"|[_ ](?P<suffix>(?i:[km]pa|m?bar|psi|degc|°c|%|n?m3/\w+|t/h|tph)))"
)
_UNIT = re.compile(rf"(1e\d|[x×]?10\^\d|10+|万)?\s*{UNIT_PATTERN}")
_ABBREVIATIONS = {"temperature": "temp", "pressure": "press", "pres": "press", "flowrate": "flow"}
_FILLER = r"bf\d*|pv|actual|act|value|avg|average|mean|hourly|of|the|in|pct|percent"
_POSITION = r"\d+|[ns][ew]|north|south|east|west|no"
_CHINESE_FILLER = r"\d*[#号]?高炉|上小时|实际|平均|瞬时|当前|值$"
_CHINESE_POSITION = r"[东南西北]+侧?|(?<=[一-鿿])[a-h]$|(?<=[一-鿿])\d+[#号点]?$|^\d+[#号]"


class TagSettings(NamedTuple):
    parameter: str | None = None
    unit: str | None = None
    """As declared in the file, or with a trailing ? if it is a proposal."""
    min: float | None = None
    max: float | None = None


def extract_unit(header: str, unit_cell: str = "") -> tuple[str, str | None]:
    """Return the name without its unit, and the unit from `header` or else from `unit_cell`."""
    header, unit_cell = normalize_unit_text(header), normalize_unit_text(unit_cell)
    if match := _UNIT_SUFFIX.fullmatch(header):
        unit = (match["bracketed"] or match["after"] or match["suffix"]).strip()
        if _UNIT.fullmatch(unit):
            return match["name"], unit
    return header, unit_cell.strip("()[]") if is_unit(unit_cell) else None


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(normalize_unit_text(cell).strip("()[] ")))


def suggest_parameters(names: Iterable[str], *, is_assay: bool) -> dict[str, str]:
    """Map each recognized name to its parameter. The whole name must match a pattern."""
    matches: dict[str, dict[str, bool]] = defaultdict(dict)
    for name in names:
        stem, is_probe = _reduce_name(name)
        if not is_assay and (len(stem) < 2 or stem == "temp"):
            continue  # among sensors, a bare P or Temp is not the hot metal's
        for parameter, pattern in NAME_PATTERNS.items():
            if re.fullmatch(pattern, stem):
                matches[parameter][name] = is_probe
                break
    # The same oxides and elements are assayed in ore, slag and metal.
    excluded = ("slag_", "hot_metal_") if "ore_fe" in matches else ("ore_v2o5", "ore_moisture")
    suggestions: dict[str, str] = {}
    for parameter, columns in matches.items():
        probe_names = [name for name, is_probe in columns.items() if is_probe]
        other_names = [name for name, is_probe in columns.items() if not is_probe]
        # Next to several probes, the plain name is their mean. A single probe duplicates it.
        selected_names = probe_names if len(probe_names) > 1 else other_names or probe_names
        if not parameter.startswith(excluded):
            suggestions |= dict.fromkeys(selected_names, parameter)
    return suggestions


def _reduce_name(name: str) -> tuple[str, bool]:
    """Return `name` without filler words and probe positions, and whether it had a position."""
    text = normalize_name(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name))
    text = re.sub(r"(.+) (?:of|in) (.+)", r"\2 \1", text)
    text, position_count = re.subn(_CHINESE_POSITION, " ", re.sub(_CHINESE_FILLER, "", text))
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{4})(?=\d)", " ", text))
    words = [_ABBREVIATIONS.get(word, word) for word in words if not re.fullmatch(_FILLER, word)]
    stem = [word for word in words if not re.fullmatch(_POSITION, word)]
    if len(stem) > 1 and stem[-1] in "abcd" and stem[-2] not in ("hm", "metal"):  # HM C is carbon
        stem.pop()
    return "".join(stem), bool(position_count) or len(stem) < len(words)


def propose_tag_settings(
    parameter: str | None, unit: str | None, median: float | None
) -> TagSettings:
    """Keep a declared `unit`, or propose the first one in which `median` is a typical value."""
    if not parameter:
        return TagSettings(unit=unit)
    limits, target_unit = RANGES.get(parameter), PARAMETERS[parameter].unit
    if not limits:  # a charged weight can have any magnitude, per charge or per hour
        for weight_unit in ("t", target_unit):
            with suppress(ValueError):
                get_conversion(unit or "t", weight_unit)
                return TagSettings(parameter, unit or "t?")
        return TagSettings(unit=unit)
    for candidate in [unit] if unit else _CANDIDATE_UNITS.get(target_unit, [target_unit]):
        with suppress(ValueError):
            factor, offset = get_conversion(candidate, target_unit)
            converted_median = (median or 0) * factor + offset
            if unit or limits.typical_low <= converted_median <= limits.typical_high:
                low, high = (
                    float(f"{(x - offset) / factor:.3g}") for x in (limits.min, limits.max)
                )
                is_plausible = not median or is_plausible_median(parameter, converted_median)
                is_confirmed = (unit or target_unit == "1") and is_plausible
                return TagSettings(
                    parameter, candidate if is_confirmed else f"{candidate}?", low, high
                )
    return TagSettings(unit=unit)
