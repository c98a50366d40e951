"""The result store: model results and logs as Parquet, which no warehouse rebuild modifies.

A result is a directory of partitions, which a dbt model reads as a source.
"""

from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

import polars as pl

from tuyere_warehouse.paths import PlantPaths, write_atomically


def _get_partition_path(paths: PlantPaths, name: str, partition: str) -> Path:
    return paths.results / name / f"{quote(partition, safe='')}.parquet"


def read_result(
    paths: PlantPaths, name: str, partitions: str | Iterable[str] | None = None
) -> pl.DataFrame:
    """Read some partitions, or all. If none exists, the frame has no columns."""
    if partitions is None:
        files = list((paths.results / name).glob("*.parquet"))
    else:
        names = [partitions] if isinstance(partitions, str) else partitions
        files = [_get_partition_path(paths, name, partition) for partition in names]
    frames = [pl.scan_parquet(path, glob=False) for path in sorted(files) if path.exists()]
    return pl.concat(frames, how="diagonal_relaxed").collect() if frames else pl.DataFrame()


def replace_partition(paths: PlantPaths, name: str, partition: str, rows: pl.DataFrame) -> None:
    """Overwrite a partition with `rows`, or delete it if `rows` is empty.

    An identical file is not touched, so that the run can reuse the dbt model that publishes it.
    """
    path = _get_partition_path(paths, name, partition)
    if rows.is_empty():
        path.unlink(missing_ok=True)
        return
    buffer = BytesIO()
    rows.write_parquet(buffer)
    if not path.exists() or path.read_bytes() != buffer.getvalue():
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(buffer.getbuffer())


def replace_by_year(paths: PlantPaths, name: str, rows: pl.DataFrame, time_column: str) -> None:
    """Replace the result with a partition for each year, so that a run rewrites only the last."""
    stale_partitions = {path.stem for path in (paths.results / name).glob("*.parquet")}
    for (year,), year_rows in rows.group_by(pl.col(time_column).dt.year()) if len(rows) else ():
        replace_partition(paths, name, str(year), year_rows)
        stale_partitions.discard(str(year))
    for partition in stale_partitions:
        replace_partition(paths, name, partition, pl.DataFrame())


def append_log(
    paths: PlantPaths, name: str, rows: pl.DataFrame, key: Sequence[str], time_column: str
) -> None:
    """Append `rows`, partitioned by month of `time_column`. Stored keys are not overwritten."""
    if rows.is_empty():
        return
    month = pl.col(time_column).dt.convert_time_zone("UTC").dt.strftime("%Y-%m")
    for (partition,), new_rows in rows.group_by(month.alias("month")):
        combined = pl.concat(
            [read_result(paths, name, partition), new_rows], how="diagonal_relaxed"
        )
        replace_partition(
            paths, name, partition, combined.unique(key, keep="first", maintain_order=True)
        )
