"""`tuyere run`."""

import sys
from functools import partial

import typer

from tuyere.cli import ClusterOption, PlantOption
from tuyere.runtime.interpreter import configure_interpreter
from tuyere_warehouse.paths import PlantPaths

app = typer.Typer()


@app.command("run")
def update_plant(plant: PlantOption = None, cluster: ClusterOption = None) -> None:
    """Load new files, build, score, forecast and publish."""
    paths = PlantPaths.find(plant)
    configure_interpreter()

    from tuyere.runtime.idle import hash_state, read_idle_summary
    from tuyere.summary import print_run_summary

    state_hash = hash_state(paths)
    if lines := read_idle_summary(paths, state_hash):
        raise typer.Exit(print_run_summary(paths, lines, []))

    from tuyere.runtime.run import run_pipeline
    from tuyere.steps.alerts.step import report_failures
    from tuyere.steps.options import RunOptions
    from tuyere_warehouse.config.loader import load_plant
    from tuyere_warehouse.ingestion.prefetch import prefetch_files
    from tuyere_warehouse.storage.lock import lock_plant

    with report_failures(paths):
        loaded_plant = load_plant(paths.root)
        with lock_plant(paths, partial(print, file=sys.stderr, flush=True)):
            prefetch = None if cluster else prefetch_files(loaded_plant)
            options = RunOptions(cluster=cluster, prefetch=prefetch)
            status = run_pipeline(loaded_plant, options, None if prefetch else state_hash)
    raise typer.Exit(status)
