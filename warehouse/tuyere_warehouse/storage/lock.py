"""The plant's writer lock. The operating system releases it when the holder exits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import BaseFileLock, FileLock, Timeout

from tuyere_warehouse.paths import FORMAT_VERSION, PlantPaths, write_atomically


def get_plant_lock(paths: PlantPaths) -> BaseFileLock:
    return FileLock(paths.data / "lock", is_singleton=True, thread_local=False)


def acquire_lock(paths: PlantPaths, log: Callable[[str], object]) -> BaseFileLock:
    """Block on the plant lock and initialise data/. Keep a reference to hold the lock."""
    paths.check_format()
    paths.work.mkdir(parents=True, exist_ok=True)
    paths.build.parent.mkdir(parents=True, exist_ok=True)
    lock = get_plant_lock(paths)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log(f"Waiting for another run in {paths.root} to finish")
        lock.acquire()
    paths.check_format()  # the previous holder may have been a newer release
    if paths.read_format() != FORMAT_VERSION:  # before any migration, to lock older releases out
        with write_atomically(paths.format) as temporary_path:
            temporary_path.write_text(f"{FORMAT_VERSION}\n")
    return lock


@contextmanager
def lock_plant(paths: PlantPaths, log: Callable[[str], object]) -> Iterator[None]:
    lock = acquire_lock(paths, log)
    try:
        yield
    finally:
        lock.release()
