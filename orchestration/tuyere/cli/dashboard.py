"""`tuyere dashboard`."""

from typing import Annotated

import typer

from tuyere.cli import PlantOption
from tuyere_warehouse.paths import PlantPaths

app = typer.Typer()


@app.command("dashboard")
def start_dashboard(
    plant: PlantOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects a free port.")] = 8050,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs a password in TUYERE_PASSWORD.")
    ] = "127.0.0.1",
) -> None:
    """Serve the operators' page."""
    from tuyere.dashboard.server import serve_dashboard

    serve_dashboard(PlantPaths.find(plant), host, port)
