"""`[parameters.NAME]`: a plant's own parameters, and the catalog that includes them."""

import re
from collections.abc import Mapping
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import Literal

import duckdb
from pydantic import Field

from tuyere_warehouse.config.base import Section
from tuyere_warehouse.config.vocabulary import PARAMETERS, Parameter
from tuyere_warehouse.dbt_support.project import read_project_files


class PlantParameter(Section):
    unit: str = Field(min_length=1, max_length=40)
    formula: str | None = Field(default=None, max_length=2000)
    label: str | None = None
    description: str | None = None
    theme: Literal["burden", "blast", "top", "body", "hearth", "cooling", "tapping"] = "body"
    combine: Literal["mean", "sum"] = "mean"


def build_catalog(definitions: Mapping[str, PlantParameter]) -> dict[str, Parameter]:
    """Return the built-in parameters, then the plant's, each after the inputs of its formula.

    Raises ValueError, with the key in plant.toml, for an invalid name or formula or a cycle.
    """
    catalog, dependencies = {}, {}
    for name, definition in definitions.items():
        _validate_name(name)
        formula_sql, dependencies[name] = None, frozenset[str]()
        if definition.formula is not None:
            from tuyere_warehouse.config.formulas import parse_formula  # imports sqlglot

            try:
                formula_sql, dependencies[name] = parse_formula(
                    definition.formula, [*PARAMETERS, *definitions]
                )
            except ValueError as error:
                raise ValueError(f"parameters.{name}.formula: {error}") from None
        label = definition.label or name.replace("_", " ").capitalize()
        description = definition.description or definition.formula or label
        catalog[name] = Parameter(
            name,
            definition.unit,
            definition.theme,
            definition.combine,
            label,
            description,
            formula_sql,
        )
    try:
        sorter = TopologicalSorter({name: sorted(inputs) for name, inputs in dependencies.items()})
        order = list(sorter.static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise ValueError(
            f"parameters.{cycle[0]}.formula: it depends on itself: {' -> '.join(cycle)}"
        ) from None
    return PARAMETERS | {name: catalog[name] for name in order if name in catalog}


def _validate_name(name: str) -> None:
    if name in PARAMETERS:
        raise ValueError(
            f"parameters.{name}: this is a built-in parameter. Map a tag to it instead"
        )
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,62}", name):
        raise ValueError(
            f"parameters.{name}: a name has lower-case letters a-z, digits and _. "
            "`label` can be any text"
        )
    with duckdb.connect() as db:
        query = "from duckdb_keywords() where keyword_name = ? and keyword_category <> 'unreserved'"
        is_keyword = db.execute(query, [name]).fetchall()
    if is_keyword or name in _list_reserved_names():
        raise ValueError(f"parameters.{name}: SQL or the warehouse uses this name. Choose another")


@cache
def _list_reserved_names() -> set[str]:
    """Return the identifiers of the models in which each parameter is a column."""
    sql = b"\n".join(
        content
        for name, content in read_project_files().items()
        if name.endswith(".sql") and (b"get_parameter_names" in content or "/parameters/" in name)
    )
    return {"score", *re.findall(r"\w+", re.sub(r"--.*", "", sql.decode()))}
