"""Running model fits in parallel."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.pool import ThreadPool

from polars.exceptions import PanicException
from threadpoolctl import threadpool_limits

from tuyere.steps.workers import exit_with_parent, map_tasks
from tuyere_ml.forecasting.training import configure_training

MAX_WORKER_COUNT = 2
"""Each fit holds its own feature matrices, so this bounds a run's memory."""


def map_fits[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    cluster: str | None,
    needs_process: Callable[[Task], bool] = lambda task: False,
) -> list[Result]:
    """As `map_tasks`, but also in parallel if there is no `cluster`.

    Threads suit the default model, whose learners release the GIL. A task for which
    `needs_process` is true runs in a subprocess.
    """
    worker_count = min(len(tasks), os.process_cpu_count() or 1, MAX_WORKER_COUNT)
    if cluster or worker_count < 2:
        return map_tasks(function, tasks, cluster)
    context = multiprocessing.get_context("spawn")
    # An idle subprocess would keep the memory of its last fit.
    processes = ProcessPoolExecutor(
        worker_count, context, _initialize_process, max_tasks_per_child=1
    )

    def run_task(task: Task) -> Result:
        try:
            if needs_process(task):
                return processes.submit(function, task).result()
            return function(task)
        except PanicException as error:  # ThreadPool hangs on anything that is not an Exception.
            raise RuntimeError(f"A fit failed: {error}") from error

    try:
        # Unlike ThreadPoolExecutor, ThreadPool does not wait for running tasks after an interrupt.
        with configure_training(), ThreadPool(worker_count) as threads:
            return threads.map(run_task, tasks, chunksize=1)
    finally:
        processes.terminate_workers()


def _initialize_process() -> None:
    """Use one core, leave interrupts to the parent process, and exit if it is killed."""
    threadpool_limits(1)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # For libraries loaded later.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent()
