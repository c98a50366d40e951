"""Timing whole commands."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

TUYERE = Path(sys.executable).with_name("tuyere")


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str


def measure_command(*command: object, **options: object) -> Measurement:
    os.sync()  # exclude the previous command's pending writes
    start = time.perf_counter()
    arguments = [str(word) for word in command]
    with (
        ThreadPoolExecutor(1) as executor,
        subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
        ) as process,
    ):
        peak_bytes = executor.submit(_sample_peak_memory, psutil.Process(process.pid))
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    assert status == 0, output
    peak_mb = max(usage.ru_maxrss / 2**10, peak_bytes.result() / 2**20)
    return Measurement(seconds, usage.ru_utime + usage.ru_stime, peak_mb, output)


def _sample_peak_memory(process: psutil.Process) -> int:
    """Return the peak summed RSS of a process and its children, in bytes."""
    peak = 0
    while process.is_running():
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))
        time.sleep(0.25)
    return peak


def measure_run(root: Path, executable: Path = TUYERE) -> Measurement:
    return measure_command(executable, "run", "--plant", root)


def print_measurements(name: str, measurements: list[Measurement]) -> None:
    seconds, cpu_seconds, peaks_mb, _ = zip(*measurements, strict=True)
    print(
        f"{name}: {median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f}), "
        f"CPU {median(cpu_seconds):.2f} s, peak {max(peaks_mb):.0f} MB, n = {len(seconds)}",
        flush=True,
    )
