"""Peak memory of a first run on 1 and on 30 days at 1 Hz: `python -m benchmarks.memory`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import TUYERE, measure_command, measure_run

if __name__ == "__main__":
    for days in (1, 30):
        with TemporaryDirectory() as directory:
            root = Path(directory)
            # A child starts with its parent's peak, so the simulator gets a process of its own.
            measure_command(
                TUYERE.with_name("python"),
                "-c",
                "import sys, pathlib; from tuyere.simulator import *; "
                f"write_plant(Scenario({days}, period_s=1), pathlib.Path(sys.argv[1]))",
                root,
            )
            result = measure_run(root)
            raw_mb, warehouse_mb = (
                sum(path.stat().st_size for path in root.glob(pattern)) / 1e6
                for pattern in ("data/kept/**/*.parquet", "data/warehouse.duckdb")
            )
        print(
            f"{days} days: {result.seconds:.0f} s, peak {result.peak_mb:.0f} MB, "
            f"raw store {raw_mb:.0f} MB, warehouse {warehouse_mb:.0f} MB"
        )
