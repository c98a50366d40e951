"""Build small plants for tests. A dbt build is slow, so one plant has a furnace for each case."""

import json
import os
from datetime import UTC, datetime, timedelta

import polars as pl

from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.dbt_support.graph import select_result_nodes
from tuyere_warehouse.dbt_support.reuse import build_nodes
from tuyere_warehouse.dbt_support.runner import load_manifest
from tuyere_warehouse.ingestion.loading import load_feeds
from tuyere_warehouse.storage import build
from tuyere_warehouse.storage.lock import lock_plant

START = datetime(2024, 3, 1)
TAG_COLUMNS = ["feed", "column", "parameter", "unit", "min", "max", "material", "circuit"]


def to_local_time(hours):
    return START + timedelta(hours=hours)


def to_utc_time(hours):
    return to_local_time(hours).replace(tzinfo=UTC)


def make_sensor_frame(period_seconds, **columns):
    """Return `columns` with regular timestamps. The first is at the end of the first period."""
    frame = pl.DataFrame(columns, strict=False)
    times = [START + timedelta(seconds=period_seconds * (n + 1)) for n in range(frame.height)]
    return frame.with_columns(Time=pl.Series(times))


def make_record_frame(hours, **columns):
    return pl.DataFrame({"Time": [to_local_time(hour) for hour in hours], **columns}, strict=False)


class PlantBuilder:
    def __init__(self, root, header='timezone = "UTC"'):
        self.root, self.header = root, header
        self.furnaces, self.feeds, self.tags = {}, {}, []

    def add_feed(self, furnace, rows, tags=None, name=None, **settings):
        """Add a feed. Without `tags`, every column except `Time` is listed with no parameter."""
        name = name or furnace
        self.furnaces.setdefault(furnace, {})
        kind = "sensor" if "period" in settings else "lab"
        defaults = {"furnace": furnace, "kind": kind, "files": f"{name}/*", "time": "Time"}
        self.feeds[name] = defaults | settings
        if tags is None:
            tags = {column: {} for column in rows.columns if column != "Time"}
        self.tags += [{"feed": name, "column": column} | tag for column, tag in tags.items()]
        if rows is not None:
            self.write_file(name, "export.csv", rows)

    def write_file(self, feed, file, rows, modified=None):
        path = self.root / "inbox" / feed / file
        path.parent.mkdir(parents=True, exist_ok=True)
        rows.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
        if modified:
            os.utime(path, (modified, modified))

    def write_plant(self):
        """Write plant.toml and tags.csv, and return the loaded plant."""
        lines = [self.header]
        for section in ("furnaces", "feeds"):
            for name, settings in getattr(self, section).items():
                lines.append(f"[{section}.{name}]")
                lines += [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        (self.root / "plant.toml").write_text("\n".join(lines))
        rows = [[str(tag.get(column, "")) for column in TAG_COLUMNS] for tag in self.tags]
        (self.root / "tags.csv").write_text("\n".join(map(",".join, [TAG_COLUMNS, *rows])) + "\n")
        return load_plant(self.root)

    def build(self, **variables):
        return build_warehouse(self.write_plant(), **variables)


def build_warehouse(plant, **variables):
    """Load the inbox, and build the models that precede the Python steps, as `tuyere run` does.

    Returns a function that runs a query on the build database.
    """
    with lock_plant(plant.paths, print):
        assert not load_feeds(plant).refused
        manifest = load_manifest(plant.paths)
        nodes = [
            manifest.nodes[key] for key in manifest.nodes.keys() - select_result_nodes(manifest)
        ]
        names = [
            node.name
            for node in nodes
            if node.resource_type != "operation" and "thorough" not in node.tags
        ]
        results, _ = build_nodes(plant, names, variables)
    failures = [result.message for result in results if result.status in ("error", "fail")]
    assert not failures, failures

    def run_query(sql):
        with build.connect_plant(plant) as db:
            return db.sql(sql).pl()

    return run_query
