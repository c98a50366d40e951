"""Every use of dbt's private API. tests/warehouse/dbt_support/test_private_api.py covers each."""

from pathlib import Path

from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.contracts.graph.manifest import Manifest
from dbt.parser.manifest import extended_mashumuro_decoder


def read_manifest(target_directory: Path) -> Manifest:
    """Deserialize the manifest that `dbt parse` left in `target_directory`.

    The public alternative is to run `dbt parse` in every process. Even with partial parsing, that
    takes several times as long, and writes to a directory that concurrent processes share.
    """
    packed = (target_directory / "partial_parse.msgpack").read_bytes()
    manifest = Manifest.from_msgpack(packed, decoder=extended_mashumuro_decoder)
    manifest.build_flat_graph()
    return manifest


def close_connections() -> None:
    """Close dbt-duckdb's connection, and discard its plugins.

    It otherwise keeps both until the process exits. Python steps and cluster workers could then
    not open the database, and the next invocation would reuse the previous settings.
    """
    DuckDBConnectionManager.close_all_connections()
