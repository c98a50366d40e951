"""dbt's models and seeds as assets, and its data tests as asset checks.

dagster-dbt does the same, but has no release for this version of Python.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from graphlib import TopologicalSorter
from typing import Any

import dagster as dg
from dbt.contracts.graph.manifest import Manifest
from dbt.contracts.graph.nodes import GenericTestNode, ModelNode, SeedNode, SingularTestNode
from duckdb import DuckDBPyConnection

from tuyere.defs.dbt_checks import DataTestNode, build_check_result, describe_test, is_blocking
from tuyere.defs.session import SessionParam
from tuyere.runtime.session import Session
from tuyere_warehouse.dbt_support.graph import (
    SKIPPED_TEST_TAG,
    get_parent_ids,
    select_result_nodes,
)
from tuyere_warehouse.dbt_support.reuse import BuildOutcome
from tuyere_warehouse.storage import build

type RelationNode = ModelNode | SeedNode
type Event = dg.MaterializeResult | dg.AssetCheckResult


def build_dbt_assets(manifest: Manifest) -> list[dg.AssetsDefinition]:
    """Return two multi-assets: the nodes upstream of the Python steps, and those downstream."""
    result_ids = select_result_nodes(manifest)
    upstream = DbtStep(manifest, manifest.nodes.keys() - result_ids)
    downstream = DbtStep(manifest, result_ids)

    @dg.multi_asset(specs=upstream.specs, check_specs=upstream.check_specs, can_subset=True)
    def warehouse(context: dg.AssetExecutionContext, session: SessionParam):  # type: ignore[no-untyped-def]
        yield from upstream.build(context, session, session.build_warehouse)

    @dg.multi_asset(specs=downstream.specs, check_specs=downstream.check_specs, can_subset=True)
    def results(context: dg.AssetExecutionContext, session: SessionParam):  # type: ignore[no-untyped-def]
        yield from downstream.build(context, session, session.build_results)

    return [warehouse, results]


class DbtStep:
    """The nodes in `node_ids`, as Dagster specs and as one `dbt build`."""

    def __init__(self, manifest: Manifest, node_ids: set[str]) -> None:
        self._manifest = manifest
        nodes = [manifest.nodes[node_id] for node_id in sorted(node_ids)]
        self._relations = {
            node.unique_id: node
            for node in nodes
            if isinstance(node, ModelNode | SeedNode) and not node.is_ephemeral
        }
        self._checks: dict[str, dg.AssetCheckSpec] = {}
        # These read only sources, so there is no asset in this step to report them on.
        self._source_test_names: list[str] = []
        for node in nodes:
            if isinstance(node, GenericTestNode | SingularTestNode):
                self._add_test(node)
        self.specs = [self._build_asset_spec(node) for node in self._relations.values()]
        self.check_specs = list(self._checks.values())

    def build(
        self,
        context: dg.AssetExecutionContext,
        session: Session,
        build_nodes: Callable[[list[str]], BuildOutcome],
    ) -> Iterator[Event]:
        """Build the selected assets, and run the selected checks."""
        names = [key.path[0] for key in context.selected_asset_keys] + self._source_test_names
        names += [
            self._manifest.nodes[node_id].name
            for node_id, check in self._checks.items()
            if check.key in context.selected_asset_check_keys
        ]
        outcome = build_nodes(names)
        yield from self.build_events(session, *outcome)
        outcome.raise_failures()

    def build_events(
        self, session: Session, results: list[Any], reused_names: Iterable[str] = ()
    ) -> list[Event]:
        """Convert dbt's `results` for this step's nodes."""
        # The next dbt invocation cannot open the database while this connection is open.
        with build.connect_plant(session.plant) as connection:
            events = [self._build_event(result, connection) for result in results]
            events += [
                _build_materialization(node, connection, reused=True)
                for node in self._relations.values()
                if node.name in reused_names
            ]
        # Dagster expects each asset's event after those of its parents, and before its checks.
        parents = {spec.key: [dep.asset_key for dep in spec.deps] for spec in self.specs}
        order: list[dg.AssetKey | None] = list(TopologicalSorter(parents).static_order())
        return sorted(
            filter(None, events),
            key=lambda event: (type(event) is dg.AssetCheckResult, order.index(event.asset_key)),
        )

    def _build_event(self, result: Any, connection: DuckDBPyConnection) -> Event | None:
        node = result.node
        if node.unique_id in self._checks and result.status != "skipped":
            return build_check_result(self._checks[node.unique_id], result, connection)
        if node.unique_id not in self._relations or result.status != "success":
            return None
        return _build_materialization(node, connection, seconds=round(result.execution_time, 2))

    def _build_asset_spec(self, node: RelationNode) -> dg.AssetSpec:
        columns = [
            dg.TableColumn(column.name, column.data_type or "?", column.description)
            for column in node.columns.values()
        ]
        code = f"\n\n```sql\n{node.raw_code}\n```" if isinstance(node, ModelNode) else ""
        # A fully qualified name is the project, any directories, and the node's name.
        group = node.fqn[1] if len(node.fqn) > 2 else f"{node.resource_type}s"
        return dg.AssetSpec(
            node.name,
            deps=self._get_asset_names(get_parent_ids(self._manifest, node)),
            description=node.description + code,
            metadata={"dagster/column_schema": dg.TableSchema(columns)} if columns else None,
            group_name=_sanitize_name(group),
            kinds={"dbt", "duckdb"},
            code_version=node.checksum.checksum,
            skippable=True,
        )

    def _add_test(self, test: DataTestNode) -> None:
        if SKIPPED_TEST_TAG in test.tags:
            return
        parent_ids = get_parent_ids(self._manifest, test)
        candidate_ids = [getattr(test, "attached_node", None), *sorted(parent_ids)]
        asset_id = next((key for key in candidate_ids if key in self._relations), None)
        if asset_id is None:
            self._source_test_names.append(test.name)
            return
        self._checks[test.unique_id] = dg.AssetCheckSpec(
            _sanitize_name(test.name),
            asset=self._relations[asset_id].name,
            description=describe_test(test),
            additional_deps=self._get_asset_names(parent_ids - {asset_id}),
            blocking=is_blocking(test),
        )

    def _get_asset_names(self, node_ids: set[str]) -> set[str]:
        """A model or seed is its own asset. A source is named after the asset that writes it."""
        nodes, sources = self._manifest.nodes, self._manifest.sources
        return {sources[key].source_name if key in sources else nodes[key].name for key in node_ids}


def _build_materialization(
    node: RelationNode, connection: DuckDBPyConnection, **metadata: float
) -> dg.MaterializeResult:
    # Counting a view's rows would execute it.
    if node.config.materialized != "view":
        [(row_count,)] = connection.sql(f"select count(*) from {node.relation_name}").fetchall()
        metadata["dagster/row_count"] = row_count
    return dg.MaterializeResult(asset_key=node.name, metadata=metadata)


def _sanitize_name(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)
