"""`tuyere status` and `parameters`: read-only commands."""

import os
from pathlib import Path

import typer

from tuyere.cli import PlantOption
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.paths import PlantPaths

app = typer.Typer()


@app.command("status")
def show_status(plant: PlantOption = None) -> None:
    """Show each furnace's score, its causes and the forecasts."""
    import duckdb

    from tuyere import summary
    from tuyere_warehouse.storage import published

    with published.connect_warehouse(PlantPaths.find(plant)) as connection:
        try:
            lines = summary.describe_furnaces(connection)
        except duckdb.CatalogException, duckdb.BinderException:
            raise TuyereError(
                "The warehouse was published by another release. `tuyere run` updates it."
            ) from None
        print(*lines, *summary.describe_refused_files(connection), sep="\n")


@app.command("parameters")
def list_parameters(plant: PlantOption = None) -> None:
    """List the parameters that a column can be mapped to in tags.csv."""
    from tuyere_warehouse.config.vocabulary import PARAMETERS

    catalog = PARAMETERS
    if plant or os.environ.get("TUYERE_PLANT") or Path("plant.toml").exists():
        from tuyere_warehouse.config.loader import load_settings

        catalog = load_settings(PlantPaths.find(plant)).catalog
    for parameter in catalog.values():
        print(f"{parameter.parameter:32} {parameter.unit:11} {parameter.description}")
