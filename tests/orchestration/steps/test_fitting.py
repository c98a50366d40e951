import os

import pytest
from polars.exceptions import PanicException
from threadpoolctl import threadpool_info

from tuyere.steps.fitting import map_fits


def test_map_fits_raises_after_polars_panic():
    def raise_panic(task):
        raise PanicException(task)

    with pytest.raises((RuntimeError, PanicException), match="index out of bounds"):
        map_fits(raise_panic, ["index out of bounds"] * 2, None)


def inspect_process(task):
    import sklearn.ensemble  # noqa: F401 (loads OpenMP)

    return os.getpid(), {pool["num_threads"] for pool in threadpool_info()}


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="One core runs every task in this process")
def test_subprocess_runs_one_task_with_one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    results = map_fits(inspect_process, range(3), None, needs_process=lambda task: True)
    pids, thread_counts = zip(*results, strict=True)
    assert len({*pids, os.getpid()}) == 4
    assert thread_counts == ({1},) * 3
