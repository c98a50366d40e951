"""Starting, restarting and stopping the child processes of `tuyere serve`."""

import logging
import multiprocessing
import pkgutil
import sys
import time
from contextlib import suppress

from tuyere import terminal
from tuyere.runtime.interpreter import configure_interpreter
from tuyere.steps.workers import exit_with_parent
from tuyere_warehouse.errors import TuyereError

TERMINATE_TIMEOUT_SECONDS = 8
MAX_BACKOFF_SECONDS = 120


class ChildProcess:
    """Runs `target`, given as `module:function` so that only the child imports it."""

    def __init__(self, name: str, target: str, *arguments: object) -> None:
        self.name = name
        self._call = (target, *arguments)
        self._backoff_seconds = 0.0
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.process = context.Process(target=_run_child, args=self._call)
        self.process.start()
        self._started_at = time.monotonic()
        self.restart_at: float | None = None

    def detect_crash(self) -> bool:
        """If the process has exited, set `restart_at`. Return True once for each non-zero exit.

        Crashes soon after a start delay the restart, with exponential backoff.
        """
        if self.restart_at is not None or self.process.is_alive():
            return False
        now = time.monotonic()
        has_crashed = bool(self.process.exitcode)
        if has_crashed and now - self._started_at <= MAX_BACKOFF_SECONDS:
            self._backoff_seconds = min(2 * self._backoff_seconds + 1, MAX_BACKOFF_SECONDS)
        else:
            self._backoff_seconds = 0
        self.restart_at = now + self._backoff_seconds
        return has_crashed


def stop_processes(children: list[ChildProcess]) -> None:
    """Terminate the children, and kill any that time out. Killing a run loses no data."""
    for child in children:
        child.process.terminate()
    for child in children:
        child.process.join(TERMINATE_TIMEOUT_SECONDS)
        child.process.kill()


def _run_child(target: str, *arguments: object) -> None:
    exit_with_parent()
    configure_interpreter()
    terminal.configure_standard_streams()
    terminal.configure_server_logging(logging.WARNING)
    try:
        with suppress(KeyboardInterrupt):
            pkgutil.resolve_name(target)(*arguments)
    except TuyereError as error:
        sys.exit(str(error))
