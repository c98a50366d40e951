"""Reads the raw store as the models resolve it, without a dbt build."""

import polars as pl

from tests.support.single_feed_plant import build_csv, format_utc
from tuyere_warehouse.ingestion.cells import read_cells, split_minutes
from tuyere_warehouse.ingestion.schema import Partition
from tuyere_warehouse.paths import PlantPaths

START_MS, HOUR_MS = 1_710_288_000_000, 3_600_000


def parse_rows(text):
    """In "0 1=7 2", each row is an hour and a value. The default value is 100 plus the hour."""
    pairs = [word.partition("=")[::2] for word in text.split()]
    return [
        (START_MS + int(hour) * HOUR_MS, float(value or 100 + int(hour))) for hour, value in pairs
    ]


def write_rows(plant, text, name="a.csv"):
    lines = [f"{format_utc(time_ms)},{value}" for time_ms, value in parse_rows(text)]
    return plant.write_file(build_csv(*lines, header="Time,Flow"), name)


def save_rows(plant, text, name="a.csv"):
    return write_rows(plant, text, name).load()


def read_flows(plant):
    values = read_effective_values(plant.root)
    return sorted((time_ms, value) for (time_ms, tag), value in values.items() if tag == "flow")


def read_effective_values(root):
    """Map each (timestamp in ms, tag) to the value that was modified last."""
    paths = PlantPaths(root)
    catalog = pl.read_parquet(paths.raw / "catalog.parquet").drop("filter_key")
    if catalog.is_empty():
        return {}
    cells = read_cells(paths, [Partition(*row) for row in catalog.iter_rows()])
    if "minute_ms" in cells:
        cells = split_minutes(cells, pl.col("stamps") > 1)
    cells = cells.filter(~pl.col("is_blank")).sort("modified_ms", "source")
    return {(row[0], row[1]): row[2] for row in cells["time_ms", "tag", "value"].iter_rows()}


def count_stored_bytes(root):
    return sum(path.stat().st_size for path in PlantPaths(root).raw.rglob("*.*"))
