"""Parsing of a plant's formulas. Only arithmetic on parameters reaches the warehouse's SQL."""

from collections.abc import Collection
from typing import NamedTuple

import duckdb
import sqlglot
from sqlglot import exp

from tuyere_warehouse.config.base import suggest_name

_FUNCTIONS = {
    "abs": exp.Abs,
    "sqrt": exp.Sqrt,
    "pow": exp.Pow,
    "exp": exp.Exp,
    "ln": exp.Ln,
    "log": exp.Log,
    "round": exp.Round,
    "floor": exp.Floor,
    "ceil": exp.Ceil,
    "pi": exp.Pi,
    "least": exp.Least,
    "greatest": exp.Greatest,
    "coalesce": exp.Coalesce,
    "nullif": exp.Nullif,
    "if": exp.If,
    "case": exp.Case,
}
_ALLOWED_NODES = {
    *_FUNCTIONS.values(),
    *(exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Paren, exp.Neg),
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.And, exp.Or, exp.Not),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Is, exp.Between),
}


class Formula(NamedTuple):
    sql: str
    """Generated from the syntax tree, so it contains none of the original text."""
    inputs: frozenset[str]


def parse_formula(text: str, parameter_names: Collection[str]) -> Formula:
    """Parse `text` as one SQL expression over `parameter_names`, or raise ValueError."""
    try:
        statements = sqlglot.parse(text, read="duckdb")
    except sqlglot.errors.SqlglotError, RecursionError:
        statements = []
    if len(statements) != 1 or statements[0] is None:
        raise ValueError(f"{text!r} is not one expression, such as oxygen_flow / coal_injection")
    tree = statements[0]
    for node in tree.walk():
        is_qualified = isinstance(node, exp.Column) and node.table
        if type(node) not in _ALLOWED_NODES or node.is_string or is_qualified:
            raise ValueError(
                f"{node.sql('duckdb')!r} is not allowed. Use parameters, numbers, operators "
                f"and {', '.join(_FUNCTIONS)}"
            )
        if isinstance(node, exp.Identifier):
            node.set("this", node.name.lower())
    inputs = frozenset(column.name for column in tree.find_all(exp.Column))
    if unknown_names := sorted(inputs.difference(parameter_names)):
        hint = suggest_name(unknown_names[0], parameter_names)
        raise ValueError(f"{unknown_names[0]!r} is not a parameter.{hint}")
    if not inputs:
        raise ValueError("a formula needs at least one parameter")
    formula = Formula(_generate_sql(tree), inputs)
    _check_types(formula)
    return formula


def _generate_sql(tree: exp.Expr) -> str:
    """Return SQL that is NULL when an input is, unless `coalesce` or `is null` handles that input.

    `if`, `case`, `least` and `greatest` would otherwise turn a missing input into a number.
    """
    sql = tree.sql("duckdb", identify=True, comments=False)
    columns = list(tree.find_all(exp.Column))
    handled = {column.name for column in columns if column.find_ancestor(exp.Coalesce, exp.Is)}
    required = sorted({column.name for column in columns} - handled)
    condition = " or ".join(f'"{name}" is null' for name in required)
    return f"if({condition}, null, {sql})" if required else sql


def _check_types(formula: Formula) -> None:
    """Bind the formula, so that a type error is reported here and cannot fail a build."""
    columns = ", ".join(f'1.0::double as "{name}"' for name in formula.inputs)
    try:
        with duckdb.connect() as db:
            db.execute(f"describe select ({formula.sql})::double from (select {columns})")
    except duckdb.Error as error:
        raise ValueError(str(error).partition("\n")[0]) from None
