"""Parses large or many files in a subprocess while the main process imports dbt.

Like a cluster worker, the subprocess writes only partitions. `load_feeds` commits its results.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import accumulate
from operator import attrgetter

import psutil

from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.ingestion.manifest import to_file_entries
from tuyere_warehouse.ingestion.partitions import get_staging_directory
from tuyere_warehouse.ingestion.plan import LoadPlan
from tuyere_warehouse.ingestion.schema import FILE_SCHEMA
from tuyere_warehouse.ingestion.tables import get_table_path, read_table
from tuyere_warehouse.ingestion.tasks import (
    LoadResult,
    LoadTask,
    TaskMapper,
    load_file,
    map_in_threads,
)

MIN_PREFETCH_BYTES, MIN_PREFETCH_FILES = 2**20, 40
MAX_PREFETCH_BYTES = 2 * 2**30
_NICENESS = 5
"""Yields a core to the main process, without starving on a busy host."""


def prefetch_files(plant: Plant) -> Future[TaskMapper] | None:
    """Start to parse the first pending files. The caller holds the plant's lock.

    Returns a future `map_tasks` argument for `load_feeds`, or None if too little is pending.
    """
    files = read_table(get_table_path(plant.paths, "files"), FILE_SCHEMA)
    tasks = LoadPlan(plant).list_tasks({} if files is None else to_file_entries(files))
    cumulative_sizes = accumulate(task.file.size for task in tasks)
    sizes = [size for size in cumulative_sizes if size <= MAX_PREFETCH_BYTES]
    if not sizes or (sizes[-1] < MIN_PREFETCH_BYTES and len(sizes) < MIN_PREFETCH_FILES):
        return None
    get_staging_directory(plant.paths).mkdir(parents=True, exist_ok=True)
    return ThreadPoolExecutor(1).submit(_run_subprocess, tasks[: len(sizes)])


def _run_subprocess(prefetch_tasks: list[LoadTask]) -> TaskMapper:
    # A ProcessPoolExecutor's worker would wait forever on its queue if this process were killed.
    command = [sys.executable, "-Pm", __name__]
    process = subprocess.run(command, input=pickle.dumps(prefetch_tasks), capture_output=True)
    if process.returncode:
        last_line = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise TuyereError(
            f"Failed to load {prefetch_tasks[0].paths.inbox}: "
            f"{last_line or f'the parsing process exited with status {process.returncode}'}. "
            "Committed partitions are unchanged. Fix the error and rerun `tuyere run`."
        )
    results = zip(prefetch_tasks, pickle.loads(process.stdout), strict=True)
    get_key = attrgetter("feed", "file", "stored_digest")
    cache = {get_key(task): result for task, result in results}

    def map_with_cache(
        function: Callable[[LoadTask], LoadResult], tasks: list[LoadTask]
    ) -> Iterable[LoadResult]:
        uncached_tasks = [task for task in tasks if get_key(task) not in cache]
        uncached_results = map_in_threads(function, uncached_tasks)
        return [cache.get(get_key(task)) or next(uncached_results) for task in tasks]

    return map_with_cache


if __name__ == "__main__":
    with suppress(psutil.AccessDenied):  # the parent's priority is already lower
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", _NICENESS))
    pickle.dump([*map_in_threads(load_file, pickle.load(sys.stdin.buffer))], sys.stdout.buffer)
