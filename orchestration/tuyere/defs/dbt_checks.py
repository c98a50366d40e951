"""The description and the result of an asset check, from a dbt data test."""

import re
from typing import Any

import dagster as dg
from dbt.contracts.graph.nodes import GenericTestNode, SingularTestNode
from duckdb import DuckDBPyConnection

MAX_LISTED_ROWS = 50
MAX_CELL_LENGTH = 500

type DataTestNode = GenericTestNode | SingularTestNode


def is_blocking(test: DataTestNode) -> bool:
    return test.config.severity.lower() == "error"


def describe_test(test: DataTestNode) -> str:
    """Return the test's dbt description or, if it has none, its definition."""
    if test.description:
        return test.description
    if isinstance(test, SingularTestNode):
        return f"This query returns no rows:\n\n```sql\n{test.raw_code}\n```"
    arguments = ", ".join(
        f"{name} `{value}`" for name, value in test.test_metadata.kwargs.items() if name != "model"
    )
    return f"The dbt test `{test.test_metadata.name}`" + (f" with {arguments}." * bool(arguments))


def build_check_result(
    spec: dg.AssetCheckSpec, result: Any, connection: DuckDBPyConnection
) -> dg.AssetCheckResult:
    """Convert dbt's `result`. If the test failed, query it again to list the failing rows."""
    metadata: dict[str, Any] = {"failing rows": result.failures or 0}
    if result.status == "error":
        metadata["error"] = result.message
    elif result.status != "pass":
        failing_rows = connection.sql(result.node.compiled_code).limit(MAX_LISTED_ROWS)
        rows = failing_rows.project("columns(*)::varchar").fetchall()
        metadata["failures"] = dg.MetadataValue.md(_format_table(failing_rows.columns, rows))
    is_error = result.status == "fail" or (result.status != "warn" and is_blocking(result.node))
    return dg.AssetCheckResult(
        asset_key=spec.asset_key,
        check_name=spec.name,
        passed=result.status == "pass",
        severity=dg.AssetCheckSeverity.ERROR if is_error else dg.AssetCheckSeverity.WARN,
        metadata=metadata,
    )


def _format_table(columns: list[str], rows: list[tuple[str | None, ...]]) -> str:
    lines = [map(_escape_markdown, row) for row in (columns, *rows)]
    table = [f"| {' | '.join(cells)} |" for cells in lines]
    table.insert(1, "|" + " --- |" * len(columns))
    return "\n".join(table)


def _escape_markdown(cell: str | None) -> str:
    """File and tag names come from the plant, and must not render as links or images."""
    text = " ".join((cell or "").split())[:MAX_CELL_LENGTH]
    return re.sub(r"[\\`*_\[\]<>|~&!:@]", r"\\\g<0>", text)
