"""One new hour after a month and after ten years: `python -m benchmarks.history WORK_DIRECTORY`.

The plant has one furnace, with hourly rows of its process feed and its hot metal assays. Its 36
simulated days are repeated backwards in time. WORK_DIRECTORY keeps the plants for the next call.
"""

import argparse
from datetime import timedelta
from pathlib import Path

import polars as pl

from benchmarks.harness import deliver_hours, write_small_plant
from benchmarks.timing import measure_run, print_measurements
from tuyere.simulator import Scenario

SIMULATED_DAYS = 36
REPEAT_COUNTS = {"month": 1, "ten_years": 102}
FEEDS = {"process", "metal"}
SCENARIO = Scenario(SIMULATED_DAYS + 5, period_s=3600, faults=False)


def write_long_plant(root: Path, repeat_count: int) -> None:
    write_small_plant(SCENARIO, root, 0, ["hot_metal_si"])
    deliver_hours(SCENARIO, root, 0, 24 * SIMULATED_DAYS, FEEDS)
    for directory in (root / "inbox").iterdir():
        rows = pl.read_csv(directory / "*.csv", infer_schema=False)
        times = rows["Time"].str.to_datetime()
        for index in range(1, repeat_count):
            earlier_times = times - timedelta(days=index * SIMULATED_DAYS)
            rows.with_columns(earlier_times).write_csv(
                directory / f"history_{index}.csv", datetime_format="%Y-%m-%d %H:%M:%S"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    roots = [arguments.work_directory.resolve() / name for name in REPEAT_COUNTS]
    for root in roots:
        if not root.exists():
            write_long_plant(root, REPEAT_COUNTS[root.name])
        print_measurements(f"{root.name}, the run before the trials", [measure_run(root)])
    measurements = {root: [] for root in roots}
    for root in roots * arguments.repeats:
        delivery_count = len(list(root.glob("inbox/bf1_process/2*.csv"))) - SIMULATED_DAYS
        hour = 24 * SIMULATED_DAYS + delivery_count
        deliver_hours(SCENARIO, root, hour, hour + 1, FEEDS)
        measurements[root].append(measure_run(root))
    for root in roots:
        print_measurements(f"{root.name}, one new hour", measurements[root])


if __name__ == "__main__":
    main()
