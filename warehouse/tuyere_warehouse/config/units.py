"""Conversion of units, as plants write them, with pint."""

import re
import unicodedata
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pint

UNIT_PATTERN = (
    r"(?i:(?:(?:wt|vol|mass|mol)\.?\s?)?%|‰|ppm|(?:[°o]\s?|deg\.?\s?)?[cсf]|k|[hkm]?pag?|m?barg?"
    r"|psig?|atm|mm\s?(?:hg|h2o|wc|wg)|kgf?|m?g|lb|m?t|tons?|tonnes?|tp[hd]|(?:k|万)?n?m3|ft3|l"
    r"|[cm]?m|[kmg]?[jw]|[km]wh|[kmg]cal|s|min|h|rpm|hz|[km]?[av])"
    r"(?i:\s?/\s?[a-z]+[23]?)*(?:\s?\([gG]\))?"
)
"""Matches a unit of ironmaking in NFKC-normalized text, without loading pint."""

# Plants ignore case but pint does not: it reads mPa as millipascal and S as siemens.
_SYMBOLS = "Pa hPa kPa MPa bar mbar psi atm mmHg g kg kgf lb t d h min s ppm"
_SYMBOLS += " m mm cm ft kW MW kWh kJ MJ GJ kcal Mcal Gcal"
_ALIASES = {symbol.lower(): symbol for symbol in _SYMBOLS.split()}
_ALIASES |= dict.fromkeys(("mt", "ton", "tons", "tonne", "tonnes", "thm"), "t")
_ALIASES |= dict.fromkeys(("hr", "hrs", "hour", "hours"), "h")
_ALIASES |= {"gm": "g", "kgs": "kg", "day": "d", "sec": "s", "tph": "t/h", "tpd": "t/d"}
# Regex substitutions to pint's syntax, applied in order. All gas volumes are at normal conditions.
_SUBSTITUTIONS: dict[str, Any] = {
    r"万": "1e4 ",
    r"‰": "0.1 %",
    r"(?i)^([x×*]?\s*10)([2-6])(?=\s*[a-z])": r"\1^\2",  # 10⁴ that has lost its superscript
    r"^[x×*]?\s*10\^(-?\d)": r"1e\1 ",
    r"\^(?=\d)": "",
    r"(?i)(?<![a-z])k[ns]?m3": "1000 m3",
    r"(?i)(?<![a-z])[ns]?m3": "m3",
    r"(?i)(?<=bar|kpa|mpa|psi|cm2)\s*\(?g\)?$": "",
    r"(?i)^(?:wt|weight|mass|vol|volume|mol|v|w|m)\.?[-\s]*%$": "%",
    r"(?i)^%\s*\(?(?:wt|weight|mass|vol|volume|mol|v/v|w/w|m/m)\.?\)?$": "%",
    r"[A-Za-z]+": lambda word: _ALIASES.get(word[0].lower(), word[0]),
    r"(?i)^mm\s?(wc|wg|h2o)$": "mmH2O",
    r"(?i)\bkgf?/cm2": "kgf/cm2",
    r"(?i)^([°o]\s*|deg\.?\s*)?[cс]$": "degC",
    r"(?i)^([°o]\s*|deg\.?\s*)?f$": "degF",
    r"(?i)^(°\s*|deg\.?\s*)?k$": "K",
    r"^-$": "1",
    r"(?<=[mt])([23])\b": r"**\1",
}
_MILLION_OR_THOUSAND = re.compile(r"(?i)(?<![a-z])m{1,2}[ns]?m\^?3")
_PLAUSIBLE_FACTORS = 1e-10, 1e10
_RATIO_UNITS = {"percent", "ppm", "permille"}


@cache
def _load_registry() -> pint.UnitRegistry:
    import pint  # takes 0.4 s, which a plant that needs no conversion never pays

    return pint.UnitRegistry()


def normalize_unit_text(text: str) -> str:
    """Replace superscripts and full-width characters, keeping 10⁴ a power of ten."""
    return unicodedata.normalize("NFKC", re.sub("(?<=10)(?=[²³⁴⁶])", "^", text)).strip()


def _parse_quantity(magnitude: float, unit: str) -> pint.Quantity:
    unit = normalize_unit_text(unit)
    for pattern, replacement in _SUBSTITUTIONS.items():
        unit = re.sub(pattern, replacement, unit)
    if scaled_unit := re.match(r"(\d[\d.]*(?:e-?\d+)?)\s*\*?\s*([^\d/].*)", unit):
        magnitude, unit = magnitude * float(scaled_unit[1]), scaled_unit[2]
    return _load_registry().Quantity(magnitude, unit)


@cache
def get_conversion(source_unit: str, target_unit: str) -> tuple[float, float]:
    """Return `(factor, offset)` such that `target = source * factor + offset`."""
    if source_unit == target_unit:
        return 1.0, 0.0
    error = f"cannot convert {source_unit!r} to {target_unit}"
    if _MILLION_OR_THOUSAND.search(normalize_unit_text(source_unit)):
        raise ValueError(
            f"{error}: M means a thousand at some plants and a million at others. "
            "Write the factor, as in 1000 m3/h or 1e6 m3/h"
        )
    try:
        target = _parse_quantity(1, target_unit.removeprefix("delta_"))
        zero, one = (_parse_quantity(magnitude, source_unit) for magnitude in (0, 1))
        offset, unit_value = (
            float(q.to(target.units).magnitude) / target.magnitude for q in (zero, one)
        )
    except Exception:  # pint's parser raises many exception types
        raise ValueError(f"{error}. Correct the unit or the parameter") from None
    factor = unit_value - offset
    if _has_stray_unit(one) or not _PLAUSIBLE_FACTORS[0] <= factor <= _PLAUSIBLE_FACTORS[1]:
        raise ValueError(f"{error}: it would be read as {one.units}. Correct the unit")
    return factor, 0.0 if target_unit.startswith("delta_") else offset


def is_known_unit(unit: str) -> bool:
    try:
        _parse_quantity(1, unit.removeprefix("delta_"))
    except Exception:  # pint's parser raises many exception types
        return False
    return True


def _has_stray_unit(quantity: pint.Quantity) -> bool:
    """Detect a word that pint reads as an angle or a constant, which silently scales any unit."""
    registry = _load_registry()
    names = {name for name, _ in quantity.unit_items()} - _RATIO_UNITS
    return any(registry.Unit(name).dimensionless for name in names)
