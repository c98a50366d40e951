"""Describe events, and the kinds that a furnace's tags support, for operators."""

from typing import Any

import polars as pl

from tuyere_warehouse.config.vocabulary import PARAMETERS

_DERIVED_SIGNALS = {
    "resistance_index": ("Resistance index", "%"),
    "water_loss": ("Cooling water loss", "%"),
}
"""Label and unit of each signal that only the event rules compute."""


def format_kind(kind: str) -> str:
    return kind.replace("_", " ").capitalize()


def get_label_and_unit(parameter: str) -> tuple[str, str]:
    if parameter in _DERIVED_SIGNALS:
        return _DERIVED_SIGNALS[parameter]
    return PARAMETERS[parameter].label, PARAMETERS[parameter].unit.removeprefix("delta_")


def format_summary(note: str | None, evidence: list[dict[str, Any]]) -> str:
    """Return, for example, "Pressure drop 167 kPa (usual 149); Blast volume ...."."""
    readings = []
    for item in evidence:
        label, unit = get_label_and_unit(item["parameter"])
        tag = f" [{item['tag']}]" if item["tag"] else ""
        readings.append(f"{label}{tag} {item['value']:g} {unit} (usual {item['usual']:g})")
    return " ".join(filter(None, [note, readings and "; ".join(readings) + "."]))  # type: ignore[list-item]


def format_coverage(furnace: str, coverage: pl.DataFrame) -> str:
    """Return the run summary's line on which kinds are monitored, and what would add the rest."""
    monitored = ", ".join(coverage.filter(status="monitored")["kind"]) or "none"
    unsupported = coverage.filter(status="unsupported")
    hints = [
        f"{kind} needs {requires}" for kind, requires in unsupported["kind", "requires"].rows()
    ]
    return "; ".join([f"{furnace} events monitored: {monitored}", *hints]) + "."
