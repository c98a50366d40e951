"""Moves a furnace's model versions and results to its new name."""

from urllib.parse import quote, unquote

import polars as pl

from tuyere_warehouse.paths import PlantPaths, write_atomically
from tuyere_warehouse.storage.operator_records import relabel_records


def relabel_furnace(paths: PlantPaths, old_name: str, new_name: str) -> None:
    """Each step is atomic and idempotent, so an interrupted call can be repeated."""
    for directory in list(paths.models.glob("*/furnace-*")):
        target = directory.with_name(f"furnace-{quote(new_name, safe='')}")
        if unquote(directory.name) == f"furnace-{old_name}" and not target.exists():
            directory.rename(target)
    relabel_records(paths, old_name, new_name)
    for path in list(paths.results.glob("*/*.parquet")):
        rows = pl.read_parquet(path, glob=False)
        if "furnace" not in rows or not (rows["furnace"] == old_name).any():
            continue
        # A partition of one furnace is named "FURNACE" or "FURNACE SUFFIX".
        name, target = unquote(path.stem), path
        if f"{name} ".startswith(f"{old_name} "):
            target = path.with_stem(quote(new_name + name.removeprefix(old_name), safe=""))
        with write_atomically(target) as temporary_path:
            rows.with_columns(pl.col("furnace").replace(old_name, new_name)).write_parquet(
                temporary_path
            )
        if not target.samefile(path):
            path.unlink()
