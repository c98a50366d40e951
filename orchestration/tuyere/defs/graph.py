"""The asset graph: the Python assets, the dbt nodes and the published warehouse."""

import dagster as dg

from tuyere.defs import assets
from tuyere.defs.dbt_assets import build_dbt_assets
from tuyere.defs.plant_assets import SUMMARY_KEY, build_plant_assets
from tuyere.defs.session import SessionParam, to_materialization
from tuyere_warehouse.dbt_support.runner import load_manifest
from tuyere_warehouse.paths import PlantPaths


def build_asset_graph(paths: PlantPaths) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    definitions = [
        *(value for value in vars(assets).values() if isinstance(value, dg.AssetsDefinition)),
        *build_dbt_assets(load_manifest(paths)),
    ]
    specs = [spec for definition in definitions for spec in definition.specs]
    parent_keys = {dependency.asset_key for spec in specs for dependency in spec.deps}
    leaf_keys = {spec.key for spec in specs} - parent_keys
    builtin_keys = {assets.settings.key, *(spec.key for spec in specs)}

    @dg.asset(deps=[*leaf_keys, SUMMARY_KEY], group_name="published", kinds={"duckdb"})
    def published(session: SessionParam) -> dg.MaterializeResult:
        """A read-only copy of the warehouse. Analysts and the operators' page read only this."""
        return to_materialization(session.publish_warehouse())

    @dg.asset(deps=[published], group_name="published", kinds={"python"})
    def export(context: dg.AssetExecutionContext, session: SessionParam) -> dg.MaterializeResult:
        """Copies of the tables in `[export]`, as Parquet files or in a SQL database."""
        result = session.export_tables()
        for error in session.errors:
            context.log.warning(error)
        return to_materialization(result)

    plant_assets = build_plant_assets(paths, builtin_keys, leaf_keys)
    return [assets.settings, *definitions, plant_assets, published, export]
