"""One more furnace-day of 441 tags at 1 Hz: `python -m benchmarks.day WORK_DIRECTORY`.

Each trial times one day through `tuyere run`, the next through the Dagster job `update` in a warm
process, as under `tuyere serve`, and the peer's script on the first one's files.
"""

import argparse
import shutil
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.timing import measure_command, measure_run, print_measurements

SIMULATION_SCRIPT = """
import sys
from pathlib import Path
from tuyere.simulator import Scenario, deliver, write_plant
directory, day_count = Path(sys.argv[1]), int(sys.argv[2])
scenario = Scenario(day_count + 1, period_s=1, layout=sys.argv[3])
write_plant(scenario, directory / "plant", scenario.at(24))
for day in range(1, day_count + 1):
    since, until = scenario.at(24 * day), scenario.at(24 * day + 24)
    deliver(scenario, directory / f"day_{day:03}", since, until)
"""
WARM_RUN_SCRIPT = """
import os, shutil, sys, time
root = os.environ["TUYERE_PLANT"] = sys.argv[1]
from tuyere.definitions import defs
from tuyere.runtime.instance import open_instance
from tuyere_warehouse.paths import PlantPaths
with open_instance(PlantPaths.find()) as instance:
    job = defs.resolve_job_def("update")
    job.execute_in_process(instance=instance)
    shutil.copytree(sys.argv[2], root, dirs_exist_ok=True, copy_function=os.link)
    start, cpu_start = time.perf_counter(), time.process_time()
    job.execute_in_process(instance=instance)
    print(time.perf_counter() - start, time.process_time() - cpu_start)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--layout", choices=["wide", "long"], default="wide")
    parser.add_argument("--peer", choices=["polars", "pandas"], default="polars")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--prepare-only", action="store_true")
    arguments = parser.parse_args()
    directory = arguments.work_directory.resolve()
    root = directory / "plant"
    if not root.exists():
        script_arguments = directory, 2 * arguments.repeats, arguments.layout
        measure_command(sys.executable, "-c", SIMULATION_SCRIPT, *script_arguments)
        print_measurements("The first run, on one day", [measure_run(root)])
    if arguments.prepare_only:
        return
    days, measurements = sorted(directory.glob("day_*")), defaultdict(list)
    for cold_day, warm_day in zip(days[::2], days[1::2], strict=True):
        shutil.copytree(cold_day, root, dirs_exist_ok=True)
        measurements["tuyere run"].append(measure_run(root))
        if arguments.layout == "wide":
            feeds = "process", "hearth", "cooling"
            files = [path for feed in feeds for path in cold_day.glob(f"inbox/bf1_{feed}/*")]
            command = sys.executable, "-m", "benchmarks.peers", arguments.peer, *files
            measurements[arguments.peer].append(measure_command(*command))
        warm = measure_command(sys.executable, "-c", WARM_RUN_SCRIPT, root, warm_day)
        seconds, cpu_seconds = map(float, warm.output.split()[-2:])
        measurements["warm run"].append(warm._replace(seconds=seconds, cpu_seconds=cpu_seconds))
        shutil.rmtree(cold_day)
        shutil.rmtree(warm_day)
    for name, samples in measurements.items():
        print_measurements(name, samples)


if __name__ == "__main__":
    main()
