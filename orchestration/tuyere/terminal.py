"""Terminal output: the encoding of the standard streams, and the handlers of Tuyere's log."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("tuyere")


def configure_standard_streams() -> None:
    """Write UTF-8 to files and pipes, where Windows defaults to a code page such as cp1252."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def configure_server_logging(level: int) -> None:
    """Write records of at least `level` to stderr, with a timestamp."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    handler.setLevel(level)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False


@contextmanager
def show_progress() -> Iterator[None]:
    """Show a spinner labelled with the latest record, and print records of level INFO and above.

    A record with the attribute `fraction` also gets a progress bar.
    """
    from rich.columns import Columns
    from rich.console import Console
    from rich.progress_bar import ProgressBar
    from rich.text import Text

    console = Console(file=sys.stderr, markup=False, highlight=False, soft_wrap=True)

    class SpinnerHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            label = Text(record.getMessage())
            if (fraction := getattr(record, "fraction", None)) is None:
                spinner.update(label)
            else:
                spinner.update(Columns([ProgressBar(1, fraction, width=20), label]))
            if record.levelno >= logging.INFO:
                console.print(record.getMessage(), style="dim")

    handler = SpinnerHandler()
    log.setLevel(logging.DEBUG)
    log.propagate = False
    log.addHandler(handler)
    try:
        with console.status("Starting") as spinner:
            yield
    finally:
        log.removeHandler(handler)
        log.propagate = True
