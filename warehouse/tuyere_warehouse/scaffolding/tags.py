"""Drafting of tags.csv, and confirmation of its proposed units."""

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import Any

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.config.tags import parse_tag_rows
from tuyere_warehouse.parsing.workbook import read_top_rows
from tuyere_warehouse.paths import write_atomically
from tuyere_warehouse.scaffolding.inference import ColumnProfile
from tuyere_warehouse.scaffolding.names import (
    extract_unit,
    propose_tag_settings,
    suggest_parameters,
)

_TAG_COLUMNS = ["feed", "column", "parameter", "unit", "min", "max", "group"]
_MIN_GROUP_SIZE = 5
_ASSAY_PARAMETER = re.compile(r"(hot_metal|slag|ore|coke)_(?!charged|ratio).*")


def is_assay(parameter: str) -> bool:
    return bool(_ASSAY_PARAMETER.fullmatch(parameter))


def read_legend(workbook_path: Path) -> dict[str, str]:
    """Map column symbols to their descriptions, from the workbook's two-column sheets."""
    sheets = (rows for rows in read_top_rows(workbook_path) if rows and len(rows[0]) == 2)
    return {symbol.strip(): text for rows in sheets for symbol, text in rows if text[:1].isalpha()}


def draft_tags(
    feed: str, columns: list[ColumnProfile], kind: str, legend: dict[str, str], questions: list[str]
) -> list[dict[str, Any]]:
    """Return one row of tags.csv per column. A parameter without a fitting unit adds a question."""
    unique_columns = {
        (normalize_name(c.name), normalize_name(c.material or "")): c for c in columns
    }
    descriptions = {
        # The suffix #2 distinguishes duplicate columns, and is no part of the description.
        column: extract_unit(
            re.sub(r" #\d+$", "", legend.get(column.name, column.name)), column.unit_cell
        )
        for column in unique_columns.values()
    }
    names = [name for name, _ in descriptions.values()]
    by_name = suggest_parameters(set(names), is_assay=kind != "sensor")
    by_symbol = suggest_parameters(legend, is_assay=kind != "sensor")
    group_sizes = Counter(map(_strip_sensor_number, names))
    rows = []
    for column, (name, unit) in descriptions.items():
        parameter = by_name.get(name) or by_symbol.get(column.name)
        if column.material:
            parameter = _select_material_parameter(column.material, name, parameter)
        settings = propose_tag_settings(parameter, unit, column.median)
        if parameter and not settings.parameter:
            questions.append(
                f"{column.name} may be {parameter}, but no known unit fits its values. "
                "If it is, give the parameter and the unit in tags.csv."
            )
        row = {
            "feed": feed,
            "column": column.name,
            **settings._asdict(),
            "material": column.material,
        }
        if settings.parameter == "ore_charged":  # the material links a weight to its assays
            row["material"] = column.material or name
        if group_sizes[_strip_sensor_number(name)] >= _MIN_GROUP_SIZE:
            row["group"] = _strip_sensor_number(name)
        rows.append(row | {"median": column.median})
    return rows


def _select_material_parameter(material: str, name: str, parameter: str | None) -> str | None:
    """A weight column is the material's charge. Other columns keep `parameter` only for an ore."""
    charge_parameter = suggest_parameters([material], is_assay=True).get(material)
    if re.search(r"weight|mass|amount|重|用量", normalize_name(name)):
        return charge_parameter
    return parameter if charge_parameter == "ore_charged" else None


def _strip_sensor_number(name: str) -> str:
    return re.sub(r"[\s_.#-]*\d+[#号点]?$", "", name)


def append_tags(path: Path, tags: list[dict[str, Any]]) -> None:
    separator, rows = (
        parse_tag_rows(path, path.read_text("utf-8-sig")) if path.exists() else (",", {})
    )
    _write_tags(path, separator, [*rows.values(), *(tag | {"median": None} for tag in tags)])


def confirm_units(root: Path) -> list[dict[str, str]]:
    """Accept every proposed unit, and return those rows of tags.csv."""
    path = load_plant(root).paths.root / "tags.csv"
    separator, rows = parse_tag_rows(path, path.read_text(encoding="utf-8-sig"))
    proposed_rows = [row for row in rows.values() if row.get("unit", "").endswith("?")]
    for row in proposed_rows:
        row["unit"] = row["unit"].rstrip("? ")
    if proposed_rows:
        _write_tags(path, separator, list(rows.values()))
    return proposed_rows


def _write_tags(path: Path, separator: str, rows: list[dict[str, Any]]) -> None:
    used_keys = [key for row in rows for key, value in row.items() if value is not None]
    columns = list(dict.fromkeys([*_TAG_COLUMNS, *used_keys]))
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator="\n")
    writer.writerows([columns, *([_format_cell(row.get(key)) for key in columns] for row in rows)])
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(buffer.getvalue(), encoding="utf-8-sig")  # Excel needs the BOM


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    # A leading space stops a spreadsheet from evaluating a name, and is stripped on reading.
    return re.sub(r"^(?=[=@]|[-+](?![\d.,]*$))", " ", str(value or ""))
