"""`tuyere serve`."""

import logging
from typing import Annotated

import typer

from tuyere import terminal
from tuyere.cli import ClusterOption, PlantOption

app = typer.Typer()

_PASSWORD_HELP = "Any address but loopback needs a password in TUYERE_PASSWORD."


@app.command("serve")
def start_server(
    plant: PlantOption = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The page's port. 0 takes any free one.")
    ] = 8050,
    host: Annotated[str, typer.Option(help=f"The page's address. {_PASSWORD_HELP}")] = "127.0.0.1",
    dagster_port: Annotated[int, typer.Option(min=0, max=65535, help="Dagster's port.")] = 3000,
    dagster_host: Annotated[
        str, typer.Option(help=f"Dagster's address. {_PASSWORD_HELP}")
    ] = "127.0.0.1",
    cluster: ClusterOption = None,
) -> None:
    """Keep the plant up to date, and serve the operators' page and Dagster's UI."""
    from tuyere_warehouse.config.loader import load_plant

    paths = load_plant(plant).paths

    from tuyere.runtime.supervisor import serve_plant

    terminal.configure_server_logging(logging.INFO)
    serve_plant(paths, (host, port), (dagster_host, dagster_port), cluster)
