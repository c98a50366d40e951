"""A plant's first run and its backtest, in this checkout and in a release.

    python -m benchmarks.backtest PLANT_DIRECTORY FIRST_DAY RELEASE_DIRECTORY [--commit 48eeb1e]

Each version runs its own copy of the plant. The release is installed in RELEASE_DIRECTORY, unless
it is already there.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.compare_release import install_release
from benchmarks.timing import TUYERE, measure_command, print_measurements


def compare_command(arguments: list[str], executables: dict[Path, Path]) -> None:
    """Time `arguments` on each plant directory, with the `tuyere` executable that it maps to."""
    times = []
    for root, executable in executables.items():
        result = measure_command(executable, *arguments, "--plant", root)
        times.append(result.seconds)
        print_measurements(f"{root.name} {arguments[0]}", [result])
        ratio_lines = (line for line in result.output.splitlines() if "over persistence" in line)
        print(*ratio_lines, sep="\n", flush=True)
    print(f"{arguments[0]}: {times[1] / times[0]:.2f}x as fast as the release\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plant_directory", type=Path)
    parser.add_argument("first_day")
    parser.add_argument("release_directory", type=Path)
    parser.add_argument("--commit", default="48eeb1e")
    arguments = parser.parse_args()
    released_tuyere = install_release(arguments.commit, arguments.release_directory.resolve())
    with TemporaryDirectory() as directory:
        executables = {
            Path(directory, "checkout"): TUYERE,
            Path(directory, "release"): released_tuyere,
        }
        for root in executables:
            shutil.copytree(arguments.plant_directory, root, ignore=shutil.ignore_patterns("data"))
        compare_command(["run"], executables)
        compare_command(["backtest", "--from", arguments.first_day], executables)


if __name__ == "__main__":
    main()
