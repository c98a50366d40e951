"""The `tuyere` command."""

import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from tuyere import cli, terminal
from tuyere_warehouse.errors import TuyereError

app = typer.Typer(
    help="Blast furnace records to a clean hourly warehouse, a score and forecasts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(cli.__path__, "tuyere.cli."):
    if module.name != __name__:
        app.add_typer(import_module(module.name).app)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print("Tuyere", version("tuyere"))
        raise typer.Exit


@app.callback()
def parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    terminal.configure_standard_streams()
    try:
        app()
    except TuyereError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
