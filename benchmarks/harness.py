"""Helpers for the soak and week benchmarks and the tests: small plants, commands and a server."""

import json
import logging
import multiprocessing
import os
import re
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb
import polars as pl
import polars.selectors as cs
import psutil
import requests
import tomlkit
from polars.testing import assert_frame_equal

from tuyere.cli.main import main
from tuyere.simulator import Scenario, deliver, write_plant
from tuyere_warehouse.storage.build import quote_literal

type TableHashes = dict[str, tuple[int, int]]
"""The row count and the hash of each table."""

TUYERE_COMMAND = [sys.executable, "-c", "from tuyere.cli.main import main; main()"]
FEEDS = frozenset({"process", "ores", "coke", "metal", "runner", "taps", "charges", "stoppages"})
"""The feeds of a small plant, without their furnace prefix."""

_PRELOADED_MODULES = [
    "tuyere.runtime.session",
    "tuyere.steps.score.update",
    "tuyere.steps.forecast.update",
    __name__,
]
# These omit what depends on the wall clock, and the rank of causes that lose no points.
_COMPARISON_QUERIES = {
    "ods_files": "select * exclude (loaded_at) from ods_files",
    "ods_withdrawals": "select * exclude (withdrawn_at) from ods_withdrawals",
    "ads_alerts": "select * exclude (id) from ads_alerts where kind <> 'run'",
    "ads_score_causes": "select * replace (rank * (points_lost > 1e-9)::int as rank) "
    "from ads_score_causes",
}


def write_small_plant(scenario: Scenario, root: Path, hour_count: int, targets: list[str]) -> Path:
    """Write the first `hour_count` hours of a simulated plant, with only FEEDS and mapped tags."""
    write_plant(scenario, root, scenario.start, targets)
    settings_path, tags_path = root / "plant.toml", root / "tags.csv"
    settings = tomllib.loads(settings_path.read_text())
    settings["serve"] = {"settle": "0.1s", "wait": "0.1s"}
    settings["feeds"] = {
        name: feed for name, feed in settings["feeds"].items() if _strip_furnace(name) in FEEDS
    }
    settings_path.write_text(tomlkit.dumps(settings))
    header, *lines = tags_path.read_text().splitlines(keepends=True)
    mapped_lines = []
    for line in lines:
        feed, _, parameter, *_ = line.split(",")
        if parameter and _strip_furnace(feed) in FEEDS:
            mapped_lines.append(line)
    tags_path.write_text("".join([header, *mapped_lines]))
    deliver_hours(scenario, root, 0, hour_count)
    return root


def deliver_hours(
    scenario: Scenario, root: Path, start_hour: int, end_hour: int, feeds: Set[str] = FEEDS
) -> None:
    """Move these hours' files into the inbox. The sensor files close the hours, so they go last."""
    with TemporaryDirectory(dir=root.parent) as directory:
        deliver(scenario, Path(directory), scenario.at(start_hour), scenario.at(end_hour))
        files = [(_strip_furnace(path.parent.name), path) for path in Path(directory).glob("*/*/*")]
        for feed, path in sorted(files, key=lambda file: file[0] == "process"):
            if feed in feeds:
                os.renames(path, root / path.relative_to(directory))


def _strip_furnace(feed_name: str) -> str:
    return feed_name.partition("_")[2]


def connect_reader(root: Path) -> duckdb.DuckDBPyConnection:
    """Open data/warehouse.duckdb as an analyst would, bypassing DuckDB's instance cache."""
    connection = duckdb.connect()
    path = quote_literal(root / "data/warehouse.duckdb")
    connection.execute(f"attach {path} as plant (read_only); use plant")
    return connection


def hash_tables(connection: duckdb.DuckDBPyConnection) -> TableHashes:
    query = "select count(*), sum(hash(t)) from ({}) as t"
    return {
        name: connection.sql(query.format(_get_comparison_query(name))).fetchall()[0]
        for (name,) in connection.sql("show tables").fetchall()
    }


def hash_published_tables(root: Path) -> TableHashes:
    if not (root / "data/warehouse.duckdb").exists():
        return {}
    with connect_reader(root) as connection:
        return hash_tables(connection)


def list_differing_tables(left: Path, right: Path) -> list[str]:
    """Compare two plants to 1e-9, because the order of a sum changes its last bits."""
    left_hashes, right_hashes = hash_published_tables(left), hash_published_tables(right)
    names = left_hashes.keys() ^ right_hashes.keys()
    for name in left_hashes.keys() & right_hashes.keys():
        if left_hashes[name] != right_hashes[name]:
            frames = _read_sorted_table(left, name), _read_sorted_table(right, name)
            try:
                assert_frame_equal(*frames, rel_tol=1e-9, abs_tol=1e-9)
            except AssertionError:
                names.add(name)
    return sorted(names)


def _get_comparison_query(table: str) -> str:
    return _COMPARISON_QUERIES.get(table, f"from {table}")


def _read_sorted_table(root: Path, table: str) -> pl.DataFrame:
    with connect_reader(root) as connection:
        rows = connection.sql(_get_comparison_query(table)).pl()
    return rows.sort(~cs.float() & ~cs.nested(), cs.float())


def start_run(root: Path, suspend_at: str = "", max_file_bytes: int = 0) -> BaseProcess:
    """Start `tuyere run`, forked if possible from a process that has imported its modules.

    With `suspend_at`, return once the process has suspended itself. It does so before it logs a
    message, or renames a file to a path, that ends with `suspend_at`.
    """
    context = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    context.set_forkserver_preload(_PRELOADED_MODULES)
    process = context.Process(target=_run_in_child, args=(root, suspend_at, max_file_bytes))
    process.start()
    if suspend_at:
        child = psutil.Process(process.pid)
        wait_until(lambda: not process.is_alive() or child.status() == psutil.STATUS_STOPPED)
        assert process.is_alive(), read_log(root)
    return process


def _run_in_child(root: Path, suspend_at: str, max_file_bytes: int) -> None:
    def suspend_on_match(text: str) -> bool:
        if text.endswith(suspend_at):
            psutil.Process().suspend()
        return True

    if suspend_at:
        logging.getLogger("tuyere").addFilter(lambda record: suspend_on_match(record.getMessage()))
        sys.addaudithook(
            lambda event, paths: event == "os.rename" and suspend_on_match(str(paths[1]))
        )
    if max_file_bytes:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    _call_main(root, "run")


def _call_main(root: Path, *arguments: str) -> None:
    sys.argv = ["tuyere", *arguments, "--plant", str(root)]
    with (
        get_log_path(root).open("a", buffering=1) as log,
        redirect_stdout(log),
        redirect_stderr(log),
    ):
        main()


def run_command(root: Path, *arguments: str) -> Path:
    """Run a command, by default `run`, in this process. Assert that it succeeds; return `root`."""
    try:
        _call_main(root, *(arguments or ["run"]))
    except SystemExit as exit:
        assert not exit.code, read_log(root)
    return root


def get_log_path(root: Path) -> Path:
    return root.with_name(f"{root.name}.log")


def read_log(root: Path) -> str:
    """Return the output of all commands on this plant."""
    return get_log_path(root).read_text("utf-8")


def wait_for_exit(process: BaseProcess) -> int | None:
    process.join()
    return process.exitcode


def wait_until(condition: Callable[[], Any], timeout: float = 300, interval: float = 0.2) -> Any:
    """Return the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timed out after {timeout} s"
        time.sleep(interval)
    return value


def has_exited(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Server(NamedTuple):
    process: psutil.Popen
    page_url: str
    dagster_url: str

    def query_graphql(self, query: str, **variables: Any) -> Any:
        body = {"query": query, "variables": variables}
        response = requests.post(f"{self.dagster_url}graphql", json=body, timeout=120).json()
        assert "errors" not in response, json.dumps(response)
        return response["data"]

    def list_run_statuses(self) -> list[str]:
        """Return the status of every run, latest first."""
        runs = self.query_graphql("{runsOrError {... on Runs {results {status}}}}")["runsOrError"]
        return [run["status"] for run in runs["results"]]


@contextmanager
def start_server(root: Path, **environment: str) -> Iterator[Server]:
    """Run `tuyere serve` on free loopback ports until the context exits."""
    with get_log_path(root).open("a") as log:
        log_offset = len(read_log(root))
        process = psutil.Popen(
            [*TUYERE_COMMAND, "serve", "--plant", root, "--port=0", "--dagster-port=0"],
            env=os.environ | environment,
            stdout=log,
            stderr=subprocess.STDOUT,
        )

    def find_urls() -> list[str] | None:
        output = read_log(root)[log_offset:]
        assert process.poll() is None and "Traceback" not in output, output
        urls = dict(re.findall(r"(The page|Dagster) is at (\S+)", output))
        return [urls["The page"], urls["Dagster"]] if len(urls) == 2 else None

    try:
        yield Server(process, *wait_until(find_urls))
    finally:
        if process.poll() is None:
            process.terminate()
            process.wait(60)
