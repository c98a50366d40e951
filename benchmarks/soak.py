"""Kill runs at random points, or fill their disk: `python -m benchmarks.soak`.

After each injected fault, readers must see either the complete old warehouse or the complete new
one, and the next run must publish the same tables as an uninterrupted run.
"""

import argparse
import math
import random
import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from benchmarks import harness
from tuyere.simulator import Scenario

SCENARIO = Scenario(days=36, period_s=1800)
HOUR_COUNT = 34 * 24
MAX_DISK_BYTES = 1e9


class Case(NamedTuple):
    """A plant with files to load, and the result of an uninterrupted run on it."""

    root: Path
    initial_hashes: harness.TableHashes
    expected_root: Path
    cpu_seconds: float


def build_case(root: Path, expected_root: Path) -> Case:
    shutil.copytree(root, expected_root)
    process = harness.start_run(expected_root)
    cpu_seconds = wait_for_cpu_time(process, math.inf)
    assert harness.wait_for_exit(process) == 0, harness.read_log(expected_root)
    return Case(root, harness.hash_published_tables(root), expected_root, cpu_seconds)


def wait_for_cpu_time(process: BaseProcess, seconds: float) -> float:
    """Wait until `process` exits or has used `seconds` of CPU, and return the CPU time used.

    Unlike wall time, CPU time identifies a point in a run whatever the machine's load.
    """
    used_seconds = 0.0
    with suppress(psutil.NoSuchProcess):
        while (used_seconds := sum(psutil.Process(process.pid).cpu_times()[:2])) < seconds:
            time.sleep(0.01)
    return used_seconds


def build_cases(directory: Path, targets: list[str]) -> dict[str, Case]:
    """Return a first run, and a later one that has five new hours and a corrected file."""
    root = harness.write_small_plant(SCENARIO, directory / "a/plant", HOUR_COUNT, targets)
    first = build_case(root, directory / "b/plant")
    root = shutil.copytree(first.expected_root, directory / "c/plant")
    harness.deliver_hours(SCENARIO, root, HOUR_COUNT, HOUR_COUNT + 5)
    corrected_file = sorted((root / "inbox/bf1_process").iterdir())[31]
    lines = corrected_file.read_text().splitlines(keepends=True)
    corrected_file.write_text("".join(lines[:10] + lines[20:]))
    return {"first": first, "later": build_case(root, directory / "d/plant")}


def check_recovery(case: Case, root: Path, inject_fault: Callable[[Path], bool]) -> bool:
    """Inject a fault into a copy of `case` at `root`. Return whether it interrupted the run."""
    shutil.copytree(case.root, root)
    with ExitStack() as stack:
        reader = stack.enter_context(harness.connect_reader(root)) if case.initial_hashes else None
        was_interrupted = inject_fault(root)
        if harness.hash_published_tables(root) != case.initial_hashes:
            tables = harness.list_differing_tables(root, case.expected_root)
            assert not tables, f"The interrupted run published incomplete tables: {tables}"
        tables = harness.list_differing_tables(harness.run_command(root), case.expected_root)
        assert not tables, f"The next run differs in {tables}"
        assert not reader or harness.hash_tables(reader) == case.initial_hashes
    return was_interrupted


def kill_run(cpu_seconds: float, root: Path) -> bool:
    process = harness.start_run(root)
    wait_for_cpu_time(process, cpu_seconds)
    process.kill()
    return harness.wait_for_exit(process) != 0


def fill_disk(free_fraction: float, root: Path) -> bool:
    """Run with free disk space of `free_fraction` times the plant's size."""
    plant_bytes = sum(path.stat().st_size for path in root.rglob("*"))
    filler = root.with_name("filler")
    filler.write_bytes(bytes(shutil.disk_usage(root).free - int(free_fraction * plant_bytes)))
    status = harness.wait_for_exit(harness.start_run(root))
    filler.unlink()
    output = harness.read_log(root)
    assert status in (0, 1) and "Traceback" not in output, output
    return status == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--disk", type=Path, help="Fill this file system instead of killing runs.")
    arguments = parser.parse_args()
    if arguments.disk and shutil.disk_usage(arguments.disk).total > MAX_DISK_BYTES:
        parser.error("--disk will be filled, so it must be on a file system of under 1 GB.")
    generator, fault_counts = random.Random(arguments.seed), Counter[str]()
    with TemporaryDirectory() as case_directory:
        cases = build_cases(Path(case_directory), ["hot_metal_v"])
        for name, case in cases.items():
            print(f"A {name} run takes {case.cpu_seconds:.0f} s of CPU time.")
        while fault_counts.total() < arguments.points:
            name = "first" if fault_counts.total() % 10 == 2 else "later"
            fraction = generator.random()
            with TemporaryDirectory(dir=arguments.disk) as run_directory:
                root = Path(run_directory, "plant")
                if arguments.disk:
                    # Keep the log off the full disk.
                    harness.get_log_path(root).symlink_to(Path(case_directory, "log"))
                    inject_fault = partial(fill_disk, fraction)
                else:
                    inject_fault = partial(kill_run, fraction * cases[name].cpu_seconds)
                was_interrupted = check_recovery(cases[name], root, inject_fault)
            fault_counts[name] += was_interrupted
            outcome = "recovered" if was_interrupted else "finished before the fault"
            print(f"{fault_counts.total()}: {name} run at {fraction:.0%}, {outcome}", flush=True)
    print(f"Recovered {fault_counts['first']} first runs and {fault_counts['later']} later runs.")


if __name__ == "__main__":
    main()
