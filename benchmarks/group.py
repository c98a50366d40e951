"""One new hour for twenty furnaces of 535 tags: `python -m benchmarks.group WORK_DIRECTORY`.

With `--release`, that installation's simulator writes the plant, and both versions are timed in
turn. WORK_DIRECTORY keeps the plants for the next call.
"""

import argparse
import shutil
from pathlib import Path

from benchmarks.timing import TUYERE, measure_command, measure_run, print_measurements

HOUR_COUNT = 12
SIMULATION_SCRIPT = f"""
import sys
from pathlib import Path
from tuyere.simulator import Scenario, deliver, write_plant
directory, (furnaces, days), targets = Path(sys.argv[1]), map(int, sys.argv[2:4]), sys.argv[4:]
scenario, end = Scenario(days + 1, period_s=3600, furnaces=furnaces), 24 * days
write_plant(scenario, directory / "history", scenario.at(end), targets)
for hour in range(end, end + {HOUR_COUNT}):
    deliver(scenario, directory / f"hour_{{hour:06}}", scenario.at(hour), scenario.at(hour + 1))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--release", type=Path, help="another version's `tuyere` executable")
    parser.add_argument("--furnaces", type=int, default=20)
    parser.add_argument("--days", type=int, default=36)
    parser.add_argument("--targets", nargs="*", default=["score"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    directory = arguments.work_directory.resolve()
    executables = {directory / "checkout": TUYERE}
    if arguments.release:
        executables[directory / "release"] = arguments.release
    if not (directory / "history").exists():
        python = (arguments.release or TUYERE).with_name("python")
        script_arguments = directory, arguments.furnaces, arguments.days, *arguments.targets
        measure_command(python, "-Pc", SIMULATION_SCRIPT, *script_arguments)
    for root, executable in executables.items():
        if not root.exists():
            shutil.copytree(directory / "history", root)
        name = f"{root.name}, the run before the trials"
        print_measurements(name, [measure_run(root, executable)])
    measurements = {root: [] for root in executables}
    for hour_directory in sorted(directory.glob("hour_*"))[: arguments.repeats]:
        for root, executable in executables.items():
            shutil.copytree(hour_directory, root, dirs_exist_ok=True)
            measurements[root].append(measure_run(root, executable))
        shutil.rmtree(hour_directory)
    for root in executables if arguments.repeats else ():
        print_measurements(f"{root.name}, one new hour", measurements[root])


if __name__ == "__main__":
    main()
