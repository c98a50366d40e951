"""Interpreter settings for processes that import dbt and Dagster."""

import atexit
import gc
import os
from functools import cache

GC_ALLOCATION_THRESHOLD = 200_000


@cache
def configure_interpreter() -> None:
    """Call this before importing dbt or Dagster."""
    # dbt would load any .env file in or above the working directory, such as Docker Compose's.
    os.environ["PYTHON_DOTENV_DISABLED"] = "1"
    # Both libraries allocate millions of objects that live until exit. Collect less often, and
    # skip the collection at exit.
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)
