"""The plant's own dbt models and seeds as assets. Their failures never fail the run."""

import re
from collections.abc import Iterator
from contextlib import suppress

import dagster as dg
import duckdb

from tuyere.defs.dbt_assets import DbtStep, Event
from tuyere.defs.session import SessionParam, to_materialization
from tuyere.runtime.session import Session
from tuyere_warehouse.dbt_support.plant_project import PACKAGE_NAME, list_plant_files
from tuyere_warehouse.dbt_support.runner import load_manifest
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.paths import PlantPaths

SUMMARY_KEY = dg.AssetKey("plant_models")
"""Always materialized, so publishing depends on this asset and not on the plant's nodes."""


def build_plant_assets(
    paths: PlantPaths, builtin_keys: set[dg.AssetKey], upstream_keys: set[dg.AssetKey]
) -> dg.AssetsDefinition:
    """Return one multi-asset that runs after `upstream_keys`.

    Its specs are the plant's nodes as of now. It builds them as of the run, so under a running
    server a new model is built at once, and joins the lineage at the next start.
    """
    step = _load_step(paths, builtin_keys)
    own_keys = {spec.key for spec in step.specs} if step else set()
    known_keys = builtin_keys | own_keys
    specs = [
        spec.replace_attributes(
            group_name="plant", deps=[dep for dep in spec.deps if dep.asset_key in known_keys]
        )
        for spec in (step.specs if step else ())
    ]
    check_specs = [
        dg.AssetCheckSpec(check.name, asset=check.asset_key, description=check.description)
        for check in (step.check_specs if step else ())
    ]
    summary_spec = dg.AssetSpec(
        SUMMARY_KEY,
        deps=upstream_keys | own_keys,
        description="The outcome of `dbt build` on models/ and seeds/ in the plant directory.",
        group_name="plant",
        kinds={"dbt"},
    )

    @dg.multi_asset(specs=[*specs, summary_spec], check_specs=check_specs, can_subset=True)
    def plant_models(context: dg.AssetExecutionContext, session: SessionParam):  # type: ignore[no-untyped-def]
        for event in _build_plant_nodes(session, step):
            if isinstance(event, dg.AssetCheckResult):
                key = dg.AssetCheckKey(event.asset_key or SUMMARY_KEY, event.check_name or "")
                is_selected = key in context.selected_asset_check_keys
            else:
                is_selected = event.asset_key in context.selected_asset_keys
            if is_selected:
                yield event

    return plant_models


def _load_step(paths: PlantPaths, builtin_keys: set[dg.AssetKey]) -> DbtStep | None:
    """Return None if the plant has no nodes, or none that Dagster could show."""
    if not list_plant_files(paths):
        return None
    reserved_names = {key.path[0] for key in (*builtin_keys, SUMMARY_KEY)} | {"published", "export"}
    with suppress(TuyereError, OSError):  # The run reports the error.
        manifest = load_manifest(paths, include_plant_files=True)
        nodes = {k: node for k, node in manifest.nodes.items() if node.package_name == PACKAGE_NAME}
        names = [node.name for node in nodes.values() if node.resource_type in ("model", "seed")]
        names += [
            s.source_name for s in manifest.sources.values() if s.package_name == PACKAGE_NAME
        ]
        is_valid = all(re.fullmatch(r"\w+", name, re.ASCII) for name in names)
        if is_valid and reserved_names.isdisjoint(names) and len({*names}) == len(names):
            step = DbtStep(manifest, set(nodes))
            if len({check.key for check in step.check_specs}) == len(step.check_specs):
                return step
    return None


def _build_plant_nodes(session: Session, step: DbtStep | None) -> Iterator[Event]:
    result, node_results = session.build_plant_models()
    try:
        events = step.build_events(session, node_results) if step else []
    except duckdb.Error as error:  # Listing a test's failing rows evaluates its query.
        events = []
        session.errors.append(f"Plant model: {error}")
    yield from events
    yield to_materialization(result, SUMMARY_KEY)
