"""Display formats for numbers, units, labels and durations."""

import math
import re
from contextvars import ContextVar
from datetime import timedelta
from decimal import Decimal

from tuyere.dashboard.terms import QUANTITY_LABELS
from tuyere.dashboard.translation import gettext as _
from tuyere_ml.scoring.grades import round_score
from tuyere_warehouse.config.vocabulary import PARAMETERS, Catalog

MISSING_VALUE = "–"
CATALOG = ContextVar[Catalog]("catalog", default=PARAMETERS)
"""The parameters of the warehouse that the current request reads. `open_reader` sets it."""
_SIGNIFICANT_DIGITS = 3
_MAX_DECIMALS = 6
_THOUSANDS_SEPARATOR = "\N{NARROW NO-BREAK SPACE}"
_DAYS_PER_YEAR = 365.25


def count_decimals(value: float | Decimal) -> int:
    """Return the decimals that show a float to three significant digits, and others exactly."""
    if isinstance(value, Decimal):
        return len(str(value).partition(".")[2])
    if not value or isinstance(value, int):
        return 0
    exponent = math.floor(math.log10(abs(value)))
    return min(_MAX_DECIMALS, max(0, _SIGNIFICANT_DIGITS - 1 - exponent))


def format_number(
    value: float | Decimal | None, decimals: int | None = None, signed: bool = False
) -> str:
    if value is None or not math.isfinite(value):
        return MISSING_VALUE
    if decimals is None:
        decimals = count_decimals(value)
    sign = "+" if signed and round(value, decimals) else ""
    text = f"{value:{sign}z,.{decimals}f}"
    return text.replace(",", _THOUSANDS_SEPARATOR).replace("-", "\N{MINUS SIGN}")


def format_score(score: float | None) -> str:
    return format_number(score and round_score(score), 2)


def format_percent(fraction: float | None) -> str:
    return MISSING_VALUE if fraction is None else f"{fraction:.0%}"


def format_chance(probability: float | None) -> str:
    """Format as a percentage that never claims certainty."""
    if probability is None or 0.01 <= probability <= 0.99:
        return format_percent(probability)
    return "<1%" if probability < 0.01 else ">99%"


def format_unit(unit: str | None) -> str:
    if not unit or unit == "1":
        return ""
    return re.sub(r"(delta_)?degC", "°C", unit).replace("m3", "m³").replace("m2", "m²")


def get_label(name: str) -> str:
    """Return the label of a parameter, the score or an event. Other names are returned as is."""
    catalog = CATALOG.get()
    return _(catalog[name].label if name in catalog else QUANTITY_LABELS.get(name, "")) or name


def get_unit(name: str) -> str | None:
    catalog = CATALOG.get()
    return catalog[name].unit if name in catalog else None


def format_labels(comma_separated_names: str) -> str:
    return _(", ").join(get_label(name.strip()) for name in comma_separated_names.split(","))


def format_duration(duration: timedelta) -> str:
    hours, days = duration / timedelta(hours=1), duration / timedelta(days=1)
    if hours < 1:
        return _("under 1 h")
    if days < 2:
        return _("{hours:.0f} h").format(hours=hours)
    if days < 2 * 365:
        return _("{days:.0f} days").format(days=days)
    return _("{years:.1f} years").format(years=days / _DAYS_PER_YEAR)
