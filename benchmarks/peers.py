"""What a user could write instead: read, despike by a rolling median, interpolate, hourly mean.

python -m benchmarks.peers polars|pandas FILE...
"""

import sys
import time

import polars as pl

WINDOW = 121


def read_with_polars(path: str) -> pl.DataFrame:
    if path.endswith(".parquet"):
        return pl.read_parquet(path)
    names = pl.scan_csv(path, infer_schema=False).collect_schema()
    rows = pl.read_csv(path, schema=dict.fromkeys(names, pl.Float64) | {"Time": pl.String})
    return rows.with_columns(pl.col("Time").str.to_datetime("%Y-%m-%d %H:%M:%S"))


def clean_with_polars(path: str) -> int:
    frame, tags = read_with_polars(path), pl.exclude("Time")
    deviation = frame.select((tags - tags.rolling_median(WINDOW, min_samples=1, center=True)).abs())
    despiked = [
        pl.when(deviation[name] <= 6 * (deviation[name].std() or 0)).then(name).interpolate()
        for name in deviation.columns
    ]
    hours = frame.with_columns(despiked).group_by_dynamic("Time", every="1h", closed="right")
    return hours.agg(pl.all().mean()).height


def clean_with_pandas(path: str) -> int:
    import pandas as pd

    frame = pd.read_csv(path, engine="pyarrow", parse_dates=["Time"]).set_index("Time")
    frame = frame.astype(float)
    deviation = (frame - frame.rolling(WINDOW, min_periods=1, center=True).median()).abs()
    despiked = frame.where(deviation <= 6 * deviation.std()).interpolate()
    return len(despiked.resample("1h", closed="right").mean())


if __name__ == "__main__":
    library, *paths = sys.argv[1:]
    __import__(library)
    clean, start = (
        {"polars": clean_with_polars, "pandas": clean_with_pandas}[library],
        time.perf_counter(),
    )
    assert all(clean(path) for path in paths)
    print(time.perf_counter() - start)
