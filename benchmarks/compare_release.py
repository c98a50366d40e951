"""Compare every published table between a released commit and this checkout.

    python -m benchmarks.compare_release WORK_DIRECTORY [PLANT_DIRECTORY...] [--commit 48eeb1e]

Both versions run the demo and each plant from the same settings and inbox. The release's
environment and results are cached in WORK_DIRECTORY. The exit status is 1 if a table, a column or
a value of the release differs in the checkout.
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import duckdb
import polars as pl
import polars.selectors as cs
from polars.testing import assert_series_equal

REPOSITORY = Path(__file__).parents[1]
TOLERANCE = 1e-9
WALL_CLOCK_COLUMNS = {"loaded_at"}
PROSE_COLUMNS = {"message", "verdict", "detail", "reason", "description"}
"""Reworded sentences in these columns are listed, but are not differences."""


def install_release(commit: str, directory: Path) -> Path:
    """Install `commit` with its own pinned libraries, and return its `tuyere` executable."""
    executable = directory / ".venv/bin/tuyere"
    if not executable.exists():
        subprocess.run(["git", "clone", "--quiet", REPOSITORY, directory], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=directory, check=True)
        subprocess.run(["make", ".venv/product"], cwd=directory, check=True)
    return executable


def run_plant(executable: Path, source: Path, destination: Path) -> None:
    """Copy the settings and the inbox of `source` to `destination`, and run it."""
    shutil.rmtree(destination, ignore_errors=True)
    shutil.copytree(source, destination, ignore=shutil.ignore_patterns("data"))
    destination.chmod(0o755)
    result = subprocess.run([executable, "run", "--plant", destination], capture_output=True)
    if result.returncode not in (0, 3):  # 3: published, with a refused file
        sys.exit(result.stderr.decode())


def read_tables(root: Path) -> dict[str, pl.DataFrame]:
    with duckdb.connect(root / "data/warehouse.duckdb", read_only=True) as db:
        return {name: db.table(name).pl() for (name,) in db.sql("show tables").fetchall()}


def sort_rows(table: str, rows: pl.DataFrame) -> pl.DataFrame:
    if table == "ads_score_causes":  # causes that cost no points have no defined order
        rows = rows.with_columns(pl.col("rank") * (pl.col("points_lost") > TOLERANCE))
    prose = cs.by_name(PROSE_COLUMNS, require_all=False)
    return rows.sort(~cs.float() & ~cs.nested() & ~prose, cs.float().round(6))


def find_changed_columns(table: str, expected: pl.DataFrame, actual: pl.DataFrame) -> Iterator[str]:
    columns = [name for name in expected.columns if name not in WALL_CLOCK_COLUMNS]
    if missing := [name for name in columns if name not in actual.columns]:
        yield from missing
        return
    expected, actual = (sort_rows(table, rows.select(columns)) for rows in (expected, actual))
    for name in columns:
        try:
            assert_series_equal(expected[name], actual[name], rel_tol=TOLERANCE, abs_tol=TOLERANCE)
        except AssertionError:
            yield name


def compare_plants(released: Path, current: Path) -> int:
    """Print what differs, and return the number of tables with a difference."""
    expected_tables, actual_tables = read_tables(released), read_tables(current)
    difference_count = 0
    for table, expected in expected_tables.items():
        actual = actual_tables.get(table, pl.DataFrame())
        changed = set(find_changed_columns(table, expected, actual))
        if changed - PROSE_COLUMNS:
            difference_count += 1
            print(f"  {table}: {expected.height} -> {actual.height} rows; {sorted(changed)} differ")
        elif changed:
            print(f"  {table}: {sorted(changed)} reworded")
    print(f"{released.name}: {difference_count} of {len(expected_tables)} tables differ")
    return difference_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("plants", nargs="*", type=Path)
    parser.add_argument("--commit", default="48eeb1e")
    arguments = parser.parse_args()
    release_directory = arguments.work_directory.resolve() / arguments.commit
    released_tuyere = install_release(arguments.commit, release_directory / "source")
    demo = release_directory / "plants/demo"
    if not demo.exists():
        subprocess.run([released_tuyere, "demo", "--plant", demo], check=True)
    difference_count = 0
    for source in [demo, *arguments.plants]:
        released = release_directory / "plants" / source.name
        current = arguments.work_directory / "checkout" / source.name
        if not (released / "data/warehouse.duckdb").exists():
            run_plant(released_tuyere, source, released)
        run_plant(Path(sys.executable).with_name("tuyere"), released, current)
        difference_count += compare_plants(released, current)
    sys.exit(bool(difference_count))


if __name__ == "__main__":
    main()
