"""Per-furnace timestamps that tell new data from the history of a first load."""

from datetime import datetime, timedelta

import polars as pl

from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import results

MAX_ALERT_AGE = timedelta(hours=24)
"""An episode that ended this long before the furnace's newest data raises no alert."""


def read_cursors(paths: PlantPaths, name: str) -> dict[str, datetime]:
    return dict(results.read_result(paths, "alert_cursors", name).rows())


def write_cursors(paths: PlantPaths, name: str, cursors: dict[str, datetime]) -> None:
    schema = pl.Schema({"furnace": pl.String(), "at": pl.Datetime("us", "UTC")})
    frame = pl.DataFrame(list(cursors.items()), schema, orient="row")
    results.replace_partition(paths, "alert_cursors", name, frame)
