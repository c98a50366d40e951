"""Logging the progress of tasks that run in other threads or processes."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import numpy as np

logger = logging.getLogger("tuyere")

POLL_INTERVAL_SECONDS = 1.0
_INFO_STEP_PERCENT = 20


@contextmanager
def log_progress(label: str, costs: Sequence[float]) -> Iterator[list[Callable[[float], None]]]:
    """Log the cost-weighted progress of concurrent tasks, and an estimate of the time left.

    Yields a picklable callback for each of `costs`, which takes that task's completed fraction.
    Each record has the attribute `fraction`, from which the terminal draws a bar. Its level is
    INFO once every `_INFO_STEP_PERCENT`, and otherwise DEBUG.
    """
    with TemporaryDirectory() as directory:
        path, is_finished = Path(directory) / "percentages", Event()
        path.write_bytes(bytes(len(costs)))
        thread = Thread(target=_poll_progress, args=(label, costs, path, is_finished), daemon=True)
        thread.start()
        try:
            yield [partial(_write_percentage, path, index) for index in range(len(costs))]
        finally:
            is_finished.set()
            thread.join()


def _write_percentage(path: Path, task_index: int, fraction: float) -> None:
    with path.open("r+b") as file:
        file.seek(task_index)
        file.write(bytes([round(100 * fraction)]))


def _poll_progress(label: str, costs: Sequence[float], path: Path, is_finished: Event) -> None:
    started_at, previous_percent = time.monotonic(), 0.0
    while not is_finished.wait(POLL_INTERVAL_SECONDS):
        percent = float(np.average(list(path.read_bytes()), weights=costs))
        if not previous_percent < percent < 100:
            continue
        seconds_left = round((time.monotonic() - started_at) * (100 / percent - 1))
        is_new_step = percent // _INFO_STEP_PERCENT > previous_percent // _INFO_STEP_PERCENT
        previous_percent = percent
        logger.log(
            logging.INFO if is_new_step else logging.DEBUG,
            "%s: %d%%, about %d min %02d s left",
            label,
            percent,
            *divmod(seconds_left, 60),
            extra={"fraction": percent / 100},
        )
