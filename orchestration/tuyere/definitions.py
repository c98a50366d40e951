"""The code location that Dagster loads: `dagster dev -m tuyere.definitions`.

TUYERE_PLANT names the plant directory, and TUYERE_CLUSTER an optional Dask scheduler.
"""

import os

from tuyere.runtime.interpreter import configure_interpreter
from tuyere_warehouse.paths import PlantPaths

configure_interpreter()

from tuyere.defs.location import build_definitions  # noqa: E402

defs = build_definitions(PlantPaths.find(), os.environ.get("TUYERE_CLUSTER") or None)
