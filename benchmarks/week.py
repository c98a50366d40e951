"""Feed a simulated week to `tuyere serve`, an hour at a time: `python -m benchmarks.week`.

The week has a stoppage, a server that is killed in mid-run, and assays that come later than their
settings say. Up to those assays, the live forecasts must equal the backtest's.
"""

import argparse
import shutil
import time
from collections import Counter
from collections.abc import Set
from datetime import timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from benchmarks import harness
from tuyere.simulator import Scenario, simulate

SCENARIO = Scenario(days=70, period_s=1800)
TARGETS = ["score", "hot_metal_v"]
OVERDUE_HOURS = 3
"""The hot-metal assays of the last hours are held back until the end."""


def find_start_hour() -> int:
    """Return the midnight before the first stoppage with enough history for a fit."""
    stoppages = simulate(SCENARIO, "BF1").stoppages
    start = next(s.start for s in stoppages if s.start > SCENARIO.at(34 * 24))
    return (start - SCENARIO.start - timedelta(hours=3)).days * 24


def query_row(root: Path, query: str, *values: object) -> tuple:
    with harness.connect_reader(root) as connection:
        return connection.sql(query, params=values).fetchall()[0]


def read_forecast_log(root: Path) -> set[str]:
    return set(query_row(root, "select list(issued::text) from ads_forecast as issued")[0])


def wait_for_hour(root: Path, hour: int) -> None:
    @cache  # a published file never changes, and opening it at each poll would slow the run
    def has_hour(inode: int, modified: float) -> bool:
        return query_row(
            root, "select max(hour_end) = ? from dwd_furnace_hourly", SCENARIO.at(hour)
        )[0]

    def is_published() -> bool:
        assert "A run failed" not in harness.read_log(root), harness.read_log(root)
        file = (root / "data/warehouse.duckdb").stat()
        return has_hour(file.st_ino, file.st_mtime)

    harness.wait_until(is_published, 900)


def publish_hours(root: Path, hours: range, feeds: Set[str] = harness.FEEDS) -> None:
    for hour in hours:
        started_at = time.monotonic()
        harness.deliver_hours(SCENARIO, root, hour, hour + 1, feeds)
        wait_for_hour(root, hour + 1)
        print(f"Hour {hour + 1} published in {time.monotonic() - started_at:.0f} s", flush=True)


def run_live_week(root: Path, start_hour: int, end_hour: int, downtime_hours: int) -> None:
    overdue_hour = end_hour - OVERDUE_HOURS
    kill_hour = start_hour + (overdue_hour - start_hour - downtime_hours) * 3 // 4
    with harness.start_server(root) as server:
        publish_hours(root, range(start_hour, kill_hour))
        harness.wait_until(lambda: server.list_run_statuses()[:1] == ["SUCCESS"], interval=1)
        harness.deliver_hours(SCENARIO, root, kill_hour, kill_hour + 1)
        harness.wait_until(lambda: server.list_run_statuses()[0] == "STARTED", interval=0.5)
        server.process.kill()
    for hour in range(kill_hour + 1, kill_hour + downtime_hours):
        harness.deliver_hours(SCENARIO, root, hour, hour + 1)
    with harness.start_server(root) as server:
        wait_for_hour(root, kill_hour + downtime_hours)
        publish_hours(root, range(kill_hour + downtime_hours, overdue_hour))
        publish_hours(root, range(overdue_hour, end_hour), harness.FEEDS - {"metal"})
        harness.wait_until(lambda: server.list_run_statuses()[0] == "SUCCESS", interval=1)
        issued, runs = read_forecast_log(root), len(server.list_run_statuses())
        harness.deliver_hours(SCENARIO, root, overdue_hour, end_hour, feeds={"metal"})
        harness.wait_until(
            lambda: server.list_run_statuses()[:-runs][:1] == ["SUCCESS"], interval=1
        )
        statuses = server.list_run_statuses()
    assert issued <= read_forecast_log(root), "Late assays rewrote a forecast"
    assert "FAILURE" not in statuses and "Traceback" not in harness.read_log(root), (
        harness.read_log(root)
    )
    print(f"Runs: {dict(Counter(statuses))}")


def compare_with_backtest(root: Path, start_hour: int, end_hour: int) -> None:
    issued = read_forecast_log(root)
    clean = root.with_name("clean") / root.name
    shutil.copytree(root, clean, ignore=shutil.ignore_patterns("data"))
    logs = ("ads_forecast", "ads_alerts", "ods_")
    differing_tables = [
        name
        for name in harness.list_differing_tables(root, harness.run_command(clean))
        if not name.startswith(logs)
    ]
    print(f"Tables that differ from one run on all the files, excluding logs: {differing_tables}")

    day = SCENARIO.at(start_hour).astimezone(ZoneInfo(SCENARIO.timezone)).date()
    harness.run_command(root, "backtest", f"--from={day}", "--model=default")
    row_count, model_count, late, mismatch_count, max_difference = query_row(
        root,
        """
        select
            count(*), count(*) filter (live.model = 'default'), count(*) filter (live.late),
            count(*) filter (live.version is distinct from replayed.version),
            max(greatest(
                abs(live.forecast - replayed.forecast),
                abs(live.low - replayed.low), abs(live.high - replayed.high)
            ))
        from ads_forecast as live
        full join ads_backtest as replayed using (furnace, target, issued_at, horizon_h)
        where issued_at <= ?
        """,
        SCENARIO.at(end_hour - OVERDUE_HOURS),
    )
    stopped, hours = query_row(
        root,
        "select count(*) filter (stopped), count(*) from dwd_furnace_hourly where hour_end > ?",
        SCENARIO.at(start_hour),
    )
    print(f"{hours} hours, {stopped} of them stopped.")
    print(f"{row_count} forecasts, {model_count} of them a model's own and {late} marked late.")
    print(f"{mismatch_count} lack a backtest row; max difference {max_difference:.1e}.")
    alerts = "select string_agg(kind || ' ' || state, ', ' order by id) from ads_alerts"
    print("Alerts:", *query_row(root, alerts))
    assert hours == end_hour - start_hour and read_forecast_log(root) == issued
    assert not differing_tables and not mismatch_count and max_difference < 1e-9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=168)
    parser.add_argument("--down", type=int, default=6, help="Hours that pass during the restart.")
    parser.add_argument("--keep", type=Path, help="Work in this new directory, and keep it.")
    arguments = parser.parse_args()
    start_hour = find_start_hour()
    with TemporaryDirectory() as directory:
        root = harness.write_small_plant(
            SCENARIO, Path(arguments.keep or directory, "plant"), start_hour, TARGETS
        )
        harness.run_command(root)
        run_live_week(root, start_hour, start_hour + arguments.hours, arguments.down)
        compare_with_backtest(root, start_hour, start_hour + arguments.hours)


if __name__ == "__main__":
    main()
