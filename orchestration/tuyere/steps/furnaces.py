"""Running a step's work for each furnace in parallel."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from duckdb import DuckDBPyConnection

from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.storage.build import set_variables

MAX_THREAD_COUNT = 4
"""DuckDB and polars release the GIL for about half of a furnace's work, so more would only wait."""


def map_furnaces[Result](
    function: Callable[[DuckDBPyConnection, str], Result], plant: Plant, db: DuckDBPyConnection
) -> dict[str, Result]:
    """Return `function(connection, furnace)` by furnace. Concurrent calls share no connection."""
    furnaces = list(plant.settings.furnaces)
    if len(furnaces) == 1:
        return {furnaces[0]: function(db, furnaces[0])}

    def call_with_cursor(furnace: str) -> Result:
        with db.cursor() as cursor:
            set_variables(cursor, plant.paths, plant.settings.timezone)
            return function(cursor, furnace)

    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, MAX_THREAD_COUNT)) as pool:
        return dict(zip(furnaces, pool.map(call_with_cursor, furnaces), strict=True))
