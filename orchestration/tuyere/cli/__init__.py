"""The commands, one module for each group. They import lazily, to keep `--help` fast."""

from pathlib import Path
from typing import Annotated

import typer

PlantOption = Annotated[
    Path | None,
    typer.Option(
        "--plant",
        metavar="DIR",
        show_default=False,
        help="The plant directory. Default: TUYERE_PLANT, else the current directory.",
    ),
]
ClusterOption = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="A Dask scheduler whose workers share the plant directory."
    ),
]
