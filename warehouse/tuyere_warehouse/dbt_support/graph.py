"""Queries on dbt's dependency graph."""

from dbt.contracts.graph.manifest import Manifest
from dbt.contracts.graph.nodes import ManifestNode

STEP_RESULTS_TAG = "step_results"
"""The dbt tag of every source that a Python step writes."""
SKIPPED_TEST_TAG = "thorough"
"""Data tests with this dbt tag run only in a plain `dbt build` or `dbt test`."""


def list_run_nodes(manifest: Manifest, node_ids: set[str]) -> list[str]:
    """Return the names of the relations and data tests in `node_ids` that a run executes."""
    return [
        node.name
        for node in (manifest.nodes[node_id] for node_id in node_ids)
        if (node.resource_type in ("model", "seed") and not node.is_ephemeral)
        or (node.resource_type == "test" and SKIPPED_TEST_TAG not in node.tags)
    ]


def select_result_nodes(manifest: Manifest) -> set[str]:
    """Return the unique IDs of the nodes that run after the Python steps: `tag:step_results+`."""
    sources = {key for key, source in manifest.sources.items() if STEP_RESULTS_TAG in source.tags}
    selected: set[str] = set()
    parents = sources
    while parents:
        parents = {
            key
            for key, node in manifest.nodes.items()
            if parents.intersection(node.depends_on_nodes)
        } - selected
        selected |= parents
    return selected


def get_parent_ids(manifest: Manifest, node: ManifestNode) -> set[str]:
    """Return the unique IDs of `node`'s parents. An ephemeral model is replaced by its own."""
    parent_ids = set()
    for key in node.depends_on_nodes:
        parent = manifest.nodes.get(key)
        parent_ids |= get_parent_ids(manifest, parent) if parent and parent.is_ephemeral else {key}
    return parent_ids
