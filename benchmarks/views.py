"""Time each view of the page on three years of 535 tags.

    python benchmarks/views.py [DEMO]

DEMO is a plant directory from `tuyere demo`, created if omitted. Its published warehouse is
repeated back in time to fill three years, and its latest forecasts for every hour. The alert log
and the operators' records get ten rows a day. Minutes come from DEMO's own raw store. Each time is
the median of five requests to the real server, which opens the warehouse for each request.
"""

import math
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import duckdb
import psutil

from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import published, results

TUYERE_COMMAND = [sys.executable, "-c", "from tuyere.cli.main import main; main()"]
TOTAL_HOURS = 3 * 365 * 24
VIEWS = "events history trends tag temperatures forecasts drift balances data"
PATHS = [
    "/",
    "/api/status",
    *(f"/{view}{period}" for view in VIEWS.split() for period in ("", "?days=1100")),
    "/?lang=zh",
    "/what-if?solve=coke&si_aim=0.3",
    "/report",
    "/report?month=latest",
    "/report.xlsx",
]
HISTORY_TABLES = (
    "dwd_furnace_hourly dwd_furnace_shift dwd_furnace_daily dwd_tag_hourly dwd_parameter_hourly "
    "dwd_repairs dwd_stoppages ads_score_hourly ads_score_causes ads_score_groups ads_backtest "
    "dwd_known_hourly dwd_assays dwd_instrument_faults ads_events ads_score_drift "
    "ads_balance_hourly ads_balance_daily"
)
LOGS = """
    create temp table times as
    select n as id, 'BF1' as furnace, last_hour_end - (11000 - n) * interval 144 minutes as "at"
    from range(1, 11001) as rows(n),
        (select max(hour_end) as last_hour_end from dwd_furnace_hourly);
    delete from ads_alerts;
    insert into ads_alerts by name select *, 'grade' as kind, '' as subject,
        if(id % 2 = 1, 'raised', 'cleared') as state, 'BF1: Grade C (score 0.50).' as message
    from times;
    insert into ads_operator_records by name select id::text as id, furnace, "at" as recorded_at,
        'Shift A' as author, if(times.id % 2 = 1, 'acknowledge', 'note') as action,
        if(action = 'note', null, times.id) as alert_id, if(action = 'note', 'Text', null) as note,
        if(action = 'note', date_trunc('hour', "at"), null) as hour_end
    from times;
"""
FORECAST_TABLES = "ads_forecast ads_forecast_drivers"


def build_tiled_warehouse(source: PlantPaths, target: PlantPaths) -> None:
    for name in ("plant.toml", "tags.csv"):
        shutil.copy(source.root / name, target.root)
    shutil.copytree(source.raw, target.raw)
    target.published.mkdir()
    (target.published / "current").write_text("tiled.duckdb")
    shutil.copyfile(published.get_current_path(source), target.published / "tiled.duckdb")
    with duckdb.connect(target.published / "tiled.duckdb") as db:

        def extend_table(table: str, row_filter: str, step_hours: int) -> None:
            db.execute(f"create or replace temp table original as from {table} {row_filter}")
            schema = zip(db.table(table).columns, map(str, db.table(table).types), strict=True)
            time_columns = [
                name for name, dtype in schema if dtype.startswith(("TIMESTAMP", "DATE"))
            ]
            shifted_columns = ", ".join(
                f"{t} - to_hours({step_hours} * copy_index) as {t}" for t in time_columns
            )
            db.execute(
                f"""insert into {table} select original.* replace ({shifted_columns})
                from original, range(1, {math.ceil(TOTAL_HOURS / step_hours)}) as copies(copy_index)
                order by copy_index desc, original.rowid"""
            )

        [(day_count,)] = db.sql("select count(distinct day) from dwd_furnace_hourly").fetchall()
        for table in HISTORY_TABLES.split():
            extend_table(table, "", 24 * day_count)
        for table in FORECAST_TABLES.split():
            extend_table(table, "qualify issued_at = max(issued_at) over ()", 1)
        db.execute(LOGS)
        db.sql("from ads_operator_records").pl().write_parquet(target.operator_log)
        alerts = db.sql("select *, false as held, true as sent from ads_alerts").pl()
        results.replace_partition(target, "alerts", "all", alerts)
        [size] = db.sql("select count(*), count(distinct tag_id) from dwd_tag_hourly").fetchall()
        print("{:,} tag-hours of {} tags".format(*size), flush=True)


def list_event_paths(paths: PlantPaths) -> list[str]:
    """Return the path of the latest hanging and of the latest cold hearth."""
    with published.connect_warehouse(paths) as db:
        events = db.sql(
            """select kind, strftime(max(started_at), '%Y-%m-%dT%H:%M') from ads_events
            where kind in ('hanging', 'cold_hearth') group by kind"""
        ).fetchall()
    return [f"/event?{urlencode({'kind': kind, 'at': at})}" for kind, at in events]


def time_views(paths: PlantPaths) -> None:
    command = [*TUYERE_COMMAND, "dashboard", "--plant", str(paths.root), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            connection = HTTPConnection(server.stdout.readline().split("/")[2])
            process = psutil.Process(server.pid)
            print(f"{'view':28}{'seconds':>8}{'CPU s':>8}{'kB':>8}")
            for path in [*PATHS, *list_event_paths(paths)]:
                seconds, cpu = [], []
                for _ in range(5):
                    wall_start, cpu_start = time.perf_counter(), sum(process.cpu_times()[:2])
                    connection.request("GET", path)
                    response = connection.getresponse()
                    size = len(response.read())
                    assert response.status == 200, (path, response.status)
                    seconds.append(time.perf_counter() - wall_start)
                    cpu.append(sum(process.cpu_times()[:2]) - cpu_start)
                wall_median, cpu_median = map(statistics.median, (seconds, cpu))
                print(
                    f"{path:28.27}{wall_median:8.2f}{cpu_median:8.2f}{size / 1000:8.0f}", flush=True
                )
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        demo = Path(sys.argv[1]) if sys.argv[1:] else Path(temporary_directory, "demo")
        if not sys.argv[1:]:
            subprocess.run(
                [*TUYERE_COMMAND, "demo", "--plant", demo], check=True, capture_output=True
            )
        build_tiled_warehouse(PlantPaths.find(demo), PlantPaths(Path(temporary_directory)))
        time_views(PlantPaths(Path(temporary_directory)))
