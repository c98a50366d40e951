"""`tuyere train` and `tuyere backtest`."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tuyere.cli import ClusterOption, PlantOption
from tuyere.steps.options import RunOptions
from tuyere_warehouse.errors import UsageError

app = typer.Typer()


class ModelName(StrEnum):
    default = "default"
    paper = "paper"
    persistence = "persistence"


@app.command("train")
def train_models(plant: PlantOption = None, cluster: ClusterOption = None) -> None:
    """Fit a new version of each forecast now. It goes live if it beats the current one."""
    run_targets(plant, RunOptions(retrain=True, cluster=cluster))


@app.command("backtest")
def run_backtest(
    start: Annotated[
        datetime,
        typer.Option(
            "--from", formats=["%Y-%m-%d"], metavar="DATE", help="The first day, as 2025-03-01."
        ),
    ],
    model: Annotated[
        list[ModelName] | None, typer.Option(help="May be repeated. Default: all three.")
    ] = None,
    plant: PlantOption = None,
    cluster: ClusterOption = None,
) -> None:
    """Fit on what was known before DATE, replay from there into ads_backtest, and publish."""
    models = tuple(name.value for name in model or ())
    run_targets(
        plant, RunOptions(backtest_from=start.date(), backtest_models=models, cluster=cluster)
    )


def run_targets(path: Path | None, options: RunOptions) -> None:
    from tuyere_warehouse.config.loader import load_plant

    plant = load_plant(path)
    if not plant.settings.targets:
        raise UsageError(
            "plant.toml has no forecast targets. Add a section such as [targets.score], "
            "with tolerance = 0.05."
        )

    from tuyere.runtime.run import run_pipeline

    raise typer.Exit(run_pipeline(plant, options))
