"""An idle run, and the commands that only read: `python -m benchmarks.commands PLANT`."""

import argparse
import shlex
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.timing import TUYERE, measure_command, measure_run

BASELINE = "Python with duckdb"
COMMANDS = [
    "run",
    "status",
    "sql 'select max(score) from ads_score_hourly'",
    "sql 'from dwd_furnace_shift' -o shifts.xlsx",
    "sql 'from dwd_tag_hourly' -o tags.parquet",
    "sql 'from pds_parameter_hourly' -o hours.csv",
    "score explain",
    "score versions",
    "score preview",
    "report -o .",
    "report --month latest -o .",
    "what-if --coal 2",
    "parameters",
    "withdrawals",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plant_directory", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    root, samples = arguments.plant_directory.resolve(), defaultdict(list)
    measure_run(root)
    with TemporaryDirectory() as directory:
        for _ in range(arguments.repeats):
            samples[BASELINE].append(measure_command(sys.executable, "-c", "import duckdb"))
            (root / "data/work/idle.json").unlink(missing_ok=True)
            samples["run, with no cached summary"].append(measure_run(root))
            for command in COMMANDS:
                words = TUYERE, *shlex.split(command), "--plant", root
                samples[command].append(measure_command(*words, cwd=directory))
    times = {name: median(sample.seconds for sample in samples[name]) for name in samples}
    for name, seconds in times.items():
        peak_mb = max(sample.peak_mb for sample in samples[name])
        print(f"{name}: {seconds:.2f} s, {seconds / times[BASELINE]:.1f}x, peak {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
