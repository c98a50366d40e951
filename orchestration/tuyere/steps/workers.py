"""Running independent tasks in this process or on a Dask cluster."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from functools import partial
from threading import Thread

from tuyere_warehouse.errors import TuyereError, UsageError

CONNECT_TIMEOUT_SECONDS = 10
WORKER_TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.2


def map_tasks[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], cluster: str | None = None
) -> list[Result]:
    """Return `function(task)` for each task, in order.

    `cluster` is the address of a Dask scheduler, which reruns a task whose worker dies. With None,
    the tasks run sequentially in this process.
    """
    tasks = list(tasks)
    if cluster is None or not tasks:
        return [function(task) for task in tasks]
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise UsageError('--cluster needs Dask: install Tuyere with ".[cluster]".') from None
    try:
        client = Client(cluster, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise TuyereError(
            f"Cannot connect to a Dask scheduler at {cluster}. Start one, or omit --cluster."
        ) from None
    with client:
        # `partial` hides the task from Dask, which would traverse a tuple or list argument.
        futures = [client.submit(partial(function, task), pure=False) for task in tasks]
        try:
            # Without workers, `gather` would block indefinitely while the run holds the lock.
            while not all(future.done() for future in futures):
                client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
                time.sleep(POLL_INTERVAL_SECONDS)
            return client.gather(futures)
        except TimeoutError:
            raise TuyereError(f"The Dask scheduler at {cluster} has no workers.") from None
        except (KilledWorker, CancelledError, CommClosedError) as error:
            raise TuyereError(f"A task failed on the cluster at {cluster}: {error}") from None


def exit_with_parent() -> None:
    """Make this child process exit when its parent does, so that a kill leaves no orphans."""

    def wait_and_exit() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    Thread(target=wait_and_exit, daemon=True).start()
