"""All definitions for one plant."""

import dagster as dg

from tuyere.defs.automation import build_retraining_schedule, build_update_sensor
from tuyere.defs.graph import build_asset_graph
from tuyere.defs.jobs import JOBS
from tuyere.defs.session import Deployment, PlantResource
from tuyere_warehouse.paths import PlantPaths


def build_definitions(paths: PlantPaths, cluster: str | None = None) -> dg.Definitions:
    assets = build_asset_graph(paths)
    checked_assets = {
        check.asset_key
        for asset in assets
        if isinstance(asset, dg.AssetsDefinition)
        for check in asset.check_specs
    }
    return dg.Definitions(
        assets=assets,
        jobs=JOBS,
        sensors=[build_update_sensor(paths, sorted(checked_assets))],
        schedules=[build_retraining_schedule(paths)],
        resources={
            "session": PlantResource(deployment=Deployment(paths, cluster)),
            # No asset returns a value. The default I/O manager takes a directory from run config.
            "io_manager": dg.mem_io_manager,
        },
        # One process holds the plant's lock from the first step to the last.
        executor=dg.in_process_executor,
    )
