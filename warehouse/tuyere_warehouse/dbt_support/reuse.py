"""Build dbt nodes, and reuse the relations whose inputs have not changed.

dbt spends about 0.1 s on each table or view that it creates, which is more than an hour of data
costs. Views, and tables that depend only on the settings or on stored results, seldom change.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import duckdb
from dbt.contracts.graph.manifest import Manifest

from tuyere_warehouse.config import tables
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.dbt_support.graph import STEP_RESULTS_TAG
from tuyere_warehouse.dbt_support.runner import invoke_build, load_manifest
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.storage import build

_REUSABLE = ("replaced_table", "from_month", "table", "seed")


class BuildOutcome(NamedTuple):
    results: list[Any]
    """dbt's result for each node that it ran."""
    reused_names: set[str]

    def raise_failures(self) -> None:
        if failures := [result for result in self.results if result.status in ("error", "fail")]:
            raise TuyereError(
                "\n".join(f"{failure.node.name}: {failure.message}" for failure in failures)
            )


def build_nodes(
    plant: Plant, names: Iterable[str], variables: dict[str, Any] | None = None
) -> BuildOutcome:
    """Run `dbt build` on the nodes in `names` that are out of date. The caller holds the lock."""
    names = set(names)
    project_version, built_hashes = tables.get_project_version(plant), _read_built_hashes(plant)
    input_hashes = _hash_inputs(plant, load_manifest(plant.paths), project_version)
    reused_names = names & {name for name, _ in input_hashes.items() & built_hashes}
    if names == reused_names:
        return BuildOutcome([], reused_names)
    selection = "--indirect-selection", "empty", "--select", *(names - reused_names)
    # The `finish_build` macro stores the hash of each relation that this invocation builds.
    variables = (variables or {}) | {
        "project_version": project_version,
        "input_hashes": input_hashes,
        "unchanged_definitions": [
            name for name, input_hash in built_hashes if input_hash.startswith(project_version)
        ],
    }
    return BuildOutcome(invoke_build(plant, selection, variables), reused_names)


def _hash_inputs(plant: Plant, manifest: Manifest, project_version: str) -> dict[str, str]:
    """Return a hash of everything that decides each reusable relation, by its name.

    Each starts with `project_version`, which alone is stored for a relation that is not reusable.
    """
    settings_hash = tables.hash_settings(plant)

    @cache
    def hash_rows(node_id: str) -> str | None:
        if source := manifest.sources.get(node_id):
            if STEP_RESULTS_TAG not in source.tags:
                return settings_hash if source.source_name == "settings" else None
            paths = sorted((plant.paths.results / source.name).glob("*.parquet"))
            return _hash_repr([(p.name, (s := p.stat()).st_size, s.st_mtime_ns) for p in paths])
        node = manifest.nodes[node_id]
        hashes = [hash_rows(parent_id) for parent_id in node.depends_on_nodes]
        # A model with no parents reads something that dbt does not track.
        is_tracked = node.resource_type == "seed" or (hashes and None not in hashes)
        return _hash_repr(hashes) if is_tracked else None

    input_hashes = {}
    for node_id, node in manifest.nodes.items():
        materialization = node.config.get("materialized")
        if node.resource_type == "model" and materialization == "view":
            input_hashes[node.name] = project_version
        elif materialization in _REUSABLE and (rows_hash := hash_rows(node_id)):
            input_hashes[node.name] = project_version + rows_hash
    return input_hashes


def _read_built_hashes(plant: Plant) -> set[tuple[str, str]]:
    # Neither the database nor the table exists before this release's first build.
    with (
        suppress(duckdb.IOException, duckdb.CatalogException),
        build.open_database(plant.paths) as db,
    ):
        rows = db.sql(
            "from private.build_state.input_hashes "
            "where name in (select table_name from information_schema.tables)"
        )
        return set(rows.fetchall())
    return set()


def _hash_repr(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]
