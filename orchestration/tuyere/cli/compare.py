"""`tuyere compare`."""

import typer

from tuyere.cli import ClusterOption, PlantOption
from tuyere.cli.forecast import run_targets
from tuyere.cli.score import FurnaceOption
from tuyere.steps.options import RunOptions

app = typer.Typer()


@app.command("compare")
def compare_models(
    furnace: FurnaceOption = None, plant: PlantOption = None, cluster: ClusterOption = None
) -> None:
    """Rebuild the papers' comparison of models, beside persistence, and publish it."""
    run_targets(plant, RunOptions(compare=True, furnace=furnace, cluster=cluster))
