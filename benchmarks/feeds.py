"""The load step on a SQL feed and an OPC UA feed: `python -m benchmarks.feeds [DAYS...]`.

Each has the simulator's process tags, one sample a minute. The SQL feed is a long SQLite table. The
OPC UA server runs in this process, so its time counts too.
"""

import asyncio
import os
import socket
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import tomlkit

from tuyere.simulator import SENSORS, Scenario, write_plant
from tuyere.simulator.opcua_server import SimulatedHistorian, create_server
from tuyere.simulator.settings import format_node_id
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.ingestion.loading import load_feeds

PROCESS_SENSORS = [sensor for sensor in SENSORS if sensor.feed == "process"]


def time_pulls(root: Path, feed: dict, tags: pl.DataFrame, add_hour: Callable[[], object]) -> None:
    root.mkdir()
    feed = feed | {"furnace": "BF1", "kind": "sensor", "period": "1min", "stores_changes": False}
    settings = {"timezone": "Asia/Shanghai", "furnaces": {"BF1": {}}, "feeds": {"source": feed}}
    (root / "plant.toml").write_text(tomlkit.dumps(settings))
    tags.with_columns(feed=pl.lit("source")).write_csv(root / "tags.csv")
    for name in ("the first pull", "one more hour", "another hour"):
        start = time.perf_counter()
        summary = load_feeds(load_plant(root))
        assert not summary.refused, summary.refused
        seconds = time.perf_counter() - start
        print(f"{root.name}, {name}: {summary.row_count:,} rows in {seconds:.1f} s", flush=True)
        add_hour()


def time_sql_feed(scenario: Scenario, directory: Path) -> None:
    write_plant(scenario, directory / "files")
    wide = pl.read_csv(directory / "files/inbox/bf1_process/*.csv", infer_schema=False)
    rows = wide.unpivot(index="Time").sort("Time")
    hour_size = 60 * (wide.width - 1)
    later_hours = rows[-3 * hour_size :].iter_slices(hour_size)

    def insert_rows(frame: pl.DataFrame) -> None:
        with closing(sqlite3.connect(directory / "history.db")) as db, db:
            db.execute("create table if not exists samples (stamp text, tag text, value real)")
            db.executemany("insert into samples values (?, ?, ?)", frame.iter_rows())
            db.execute("create index if not exists by_time on samples (stamp)")

    insert_rows(rows[: -3 * hour_size])
    os.environ["HISTORIAN_URL"] = f"sqlite:///{directory / 'history.db'}"
    feed = {"url_env": "HISTORIAN_URL", "query": "select * from samples", "time": "stamp"}
    feed |= {"tag_column": "tag", "value_column": "value"}
    tags = pl.DataFrame({"column": wide.drop("Time").columns})
    time_pulls(directory / "sql", feed, tags, lambda: insert_rows(next(later_hours)))


async def time_opcua_feed(scenario: Scenario, directory: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        endpoint = f"opc.tcp://127.0.0.1:{listener.getsockname()[1]}"
    end_times = [scenario.end - timedelta(hours=count) for count in range(4)]
    historian = SimulatedHistorian(scenario, lambda: end_times[-1])
    tags = pl.read_csv(directory / "files/tags.csv", infer_schema=False)
    tags = tags.filter(feed="bf1_process").select("column")
    tags = tags.with_columns(node=pl.Series([format_node_id("BF1", tag) for tag in tags["column"]]))
    async with await create_server(endpoint, historian, PROCESS_SENSORS):
        feed = {"opcua": endpoint, "security": "none"}
        await asyncio.to_thread(time_pulls, directory / "opcua", feed, tags, end_times.pop)


if __name__ == "__main__":
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    for day_count in map(int, sys.argv[1:] or ["2", "20"]):
        scenario = Scenario(day_count, period_s=60, start=now - timedelta(days=day_count + 1))
        with TemporaryDirectory() as name:
            time_sql_feed(scenario, Path(name))
            asyncio.run(time_opcua_feed(scenario, Path(name)))
