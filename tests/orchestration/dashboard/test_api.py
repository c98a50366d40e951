import json
import re
import socket
import subprocess
import sys
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from urllib.parse import urlencode

import polars as pl
import pytest

from tuyere.dashboard.app import VIEW_QUERIES
from tuyere.dashboard.downsampling import downsample_min_max
from tuyere.dashboard.formatting import format_score
from tuyere.dashboard.reader import open_reader
from tuyere.dashboard.rendering import get_view_path
from tuyere.dashboard.server import check_address, open_listener
from tuyere.simulator import Scenario, simulate
from tuyere_ml.scoring.grades import assign_grades
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.storage import published


def send_get(base_url, path, headers=None, **query):
    connection = HTTPConnection(base_url.removeprefix("http://"), timeout=60)
    connection.request("GET", f"{path}?{urlencode(query)}", headers=headers or {})
    response = connection.getresponse()
    text = response.read().decode(errors="replace")
    connection.close()
    is_json = response.getheader("content-type") == "application/json"
    return response.status, json.loads(text) if is_json else text


def test_status_returns_score_without_grade_when_stale(demo, start_server):
    status, [state] = send_get(start_server(demo.paths), "/api/status")
    assert status == 200
    assert (state["furnace"], state["stale"], state["grade"]) == ("BF1", True, None)
    assert state["simulated"]
    assert 0 < state["score"] <= 1
    assert state["hour_end"].endswith(":00:00+08:00")


def test_status_is_stale_when_last_hour_is_in_future(publish_copy, start_server):
    assignment = "set hour_end = getvariable('text') where hour_end = getvariable('now')"
    future_time = (datetime.now(UTC) + timedelta(hours=8)).isoformat()
    paths = publish_copy(
        f"update dwd_furnace_hourly {assignment}; update ads_score_hourly {assignment}", future_time
    )
    _, [state] = send_get(start_server(paths), "/api/status")
    assert (state["stale"], state["grade"]) == (True, None)
    assert state["score"]


def test_now_causes_sum_to_points_lost(demo, start_server, disable_staleness):
    _, [now] = send_get(start_server(demo.paths), "/api/now")
    assert now["condition"] == "graded"
    assert len(now["causes"]) == 33
    assert sum(c["points_lost"] for c in now["causes"]) == pytest.approx(1 - now["score"], abs=1e-4)
    assert [row["horizon_h"] for row in now["hot_metal"][0]["forecasts"]] == [1, 2, 3, 4]


def test_server_reads_newly_published_copy(paths, publish_copy, start_server, disable_staleness):
    base_url = start_server(paths)
    status, body = send_get(base_url, "/api/status")
    assert status == 503
    assert "tuyere run" in body["error"]
    assert "tuyere run" in send_get(base_url, "/")[1]
    for score in (0.25, 0.75):
        publish_copy(f"update ads_score_hourly set score = {score}")
        assert send_get(base_url, "/api/status")[1][0]["score"] == score


@pytest.mark.parametrize(
    ("table_prefixes", "condition"),
    [
        (("dwd", "pds", "ads"), "no_data"),
        (("ads_score",), "no_score_yet"),
        (("ads_forecast",), "graded"),
        (("ads_forecast", "udm_targets", "udm_tags"), "graded"),
    ],
)
def test_views_succeed_with_empty_tables(
    demo, publish_copy, start_server, disable_staleness, table_prefixes, condition
):
    with published.connect_warehouse(demo.paths) as db:
        tables = [name for (name,) in db.sql("select table_name from duckdb_tables()").fetchall()]
    base_url = start_server(
        publish_copy("".join(f"delete from {t};" for t in tables if t.startswith(table_prefixes)))
    )
    for view in VIEW_QUERIES.keys() - {"event"}:
        assert send_get(base_url, f"/api/{view}")[0] == 200
        assert send_get(base_url, "/" + get_view_path(view))[0] == 200
    for query in ({}, {"month": "latest"}):
        assert send_get(base_url, "/report", **query)[0] == (400 if condition == "no_data" else 200)
    assert send_get(base_url, "/api/now")[1][0]["condition"] == condition


def test_now_reports_no_score_yet_for_unfitted_score_rows(
    publish_copy, start_server, disable_staleness
):
    paths = publish_copy("update ads_score_hourly set score = null, grade = null, version = null")
    assert send_get(start_server(paths), "/api/now")[1][0]["condition"] == "no_score_yet"


def test_data_counts_feeds_as_silent_only_once_all_have_stopped(demo, start_server, monkeypatch):
    base_url = start_server(demo.paths)
    feeds = send_get(base_url, "/api/data")[1]["feeds"]
    assert all(feed["silent"] == (feed["kind"] != "stoppages") for feed in feeds)
    monkeypatch.setattr(published, "STALE_AFTER", timedelta(days=100_000))
    assert not any(feed["silent"] for feed in send_get(base_url, "/api/data")[1]["feeds"])


def test_displayed_score_determines_grade():
    scores = [step / 1000 for step in range(1001)]
    displayed = [float(format_score(score)) for score in scores]
    assert assign_grades(displayed) == assign_grades(scores)
    assert displayed == pytest.approx(scores, abs=0.01)


def test_format_time_disambiguates_repeated_dst_hour(publish_copy):
    with open_reader(publish_copy("update udm_plant set timezone = 'Europe/Berlin'")) as reader:
        formatted = [
            reader.format_time(datetime(2025, 10, 26, h, tzinfo=UTC), "%H:%M") for h in range(3)
        ]
    assert formatted == ["02:00 CEST", "02:00 CET", "03:00"]


def test_history_finds_earlier_upset_of_same_kind_as_nearest_hour(demo, start_server):
    upsets = simulate(Scenario(days=36)).upsets
    first, second = (upset for upset in upsets if upset.kind == "hanging")
    hour = second.start + timedelta(hours=5)
    _, body = send_get(start_server(demo.paths), "/api/history", hour=hour.isoformat())
    similar = body["hour"]["similar"]
    times = sorted(datetime.fromisoformat(row["hour_end"]) for row in similar)
    assert first.start < datetime.fromisoformat(similar[0]["hour_end"]) < first.end
    assert similar[0]["after"]["8"]["score"] > similar[0]["then"]["score"]
    assert all(b - a >= timedelta(days=1) for a, b in zip(times, [*times[1:], hour], strict=True))


def test_downsample_min_max_preserves_minimum():
    start, end = datetime(2022, 1, 1), datetime(2025, 1, 1)
    hours = pl.DataFrame({"hour_end": pl.datetime_range(start, end, "1h", eager=True)})
    row_index = pl.int_range(pl.len())
    hours = hours.with_columns(
        score=pl.when(row_index == 12_345).then(0.1).otherwise(row_index % 7 + 1)
    )
    downsampled = downsample_min_max(hours, start, end, "score")
    assert len(downsampled) < 1010
    assert hours.row(12_345, named=True) in downsampled


def test_history_interprets_naive_timestamps_in_plant_timezone(demo, start_server):
    period = {"from": "2025-01-03T00:00", "to": "2025-01-03T12:00"}
    _, body = send_get(start_server(demo.paths), "/api/history", **period)
    assert body["scores"][0]["hour_end"] == "2025-01-03T01:00:00+08:00"
    assert body["stoppages"][0]["started_at"] == "2025-01-03T06:00:00+08:00"


def test_invalid_parameter_returns_400_with_remedy(demo, start_server):
    base_url = start_server(demo.paths)
    for view, query, hint in [
        ("now", {"furnace": "BF9"}, "Choose from BF1"),
        ("history", {"from": "yesterday"}, "from: "),
        ("history", {"from": "2025-01-09", "to": "2025-01-02"}, "earlier than"),
        ("history", {"to": "0001-01-01"}, "year"),
        ("history", {"form": "2025-01-01"}, "unknown parameter. Use furnace, from"),
        ("tag", {"tag": "x' or 1=1 --"}, "has no tag"),
        ("tag", {"parameter": "1 as value; --"}, "Unknown parameter"),
        ("trends", {"series": 'x" from udm_tags --'}, "has no parameter"),
        ("event", {"kind": "slip", "at": "2001-01-01"}, "no such event"),
        ("what-if", {"coal": "nan"}, "coal: "),
        ("what-if", {"coke": -200}, "would chill"),
        ("forecasts", {"horizon": 99}, "Unknown horizon"),
    ]:
        status, body = send_get(base_url, f"/api/{view}", **query)
        assert status == 400
        assert hint in body["error"]


def test_password_protects_all_paths_except_health(demo, start_server):
    base_url = start_server(demo.paths, "пароль:1")

    def build_auth_header(password):
        return {"Authorization": "Basic " + b64encode(f"anyone:{password}".encode()).decode()}

    for path in ("/", "/api/status", "/report.xlsx", "/static/page.js"):
        assert send_get(base_url, path)[0] == 401
        assert send_get(base_url, path, build_auth_header("wrong"))[0] == 401
        assert (
            send_get(base_url, path, build_auth_header("пароль:1") | {"Host": "furnace.example"})[0]
            == 200
        )
    assert send_get(base_url, "/", {"Authorization": "Basic ???é"})[0] == 401
    assert send_get(base_url, "/health") == (200, "ok")


def test_non_loopback_host_header_is_rejected_without_password(demo, start_server):
    base_url = start_server(demo.paths)
    for host, status in {"localhost:1": 200, "[::1]:1": 200, "localhost.example": 403}.items():
        assert send_get(base_url, "/api/status", {"Host": host})[0] == status


def test_check_address_requires_password_for_non_loopback_host(monkeypatch):
    monkeypatch.setenv("TUYERE_PASSWORD", "")
    assert check_address("127.0.0.1") is None
    for host in ("0.0.0.0", "", "::", "furnace.example"):
        with pytest.raises(UsageError, match="TUYERE_PASSWORD"):
            check_address(host)
    monkeypatch.setenv("TUYERE_PASSWORD", "secret")
    assert check_address("0.0.0.0") == "secret"


def test_open_listener_rejects_port_in_use():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.raises(UsageError, match="--port"),
    ):
        open_listener("127.0.0.1", listener.getsockname()[1])


def test_now_omits_forecasts_of_other_score_version(publish_copy, start_server, tuyere):
    paths = publish_copy("update ads_forecast set score_version = 7 where target = 'score'")
    base_url = start_server(paths)
    [state] = send_get(base_url, "/api/now")[1]
    assert state["forecasts"] == []
    assert state["hot_metal"][0]["forecasts"]
    assert "Score: No forecast yet" in tuyere("status", "--plant", paths.root)[1]


def test_dashboard_command_serves_plant_on_printed_url(demo):
    command = [sys.executable, "-c", "from tuyere.cli.main import main; main()", "dashboard"]
    command += ["--plant", demo.paths.root, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            [base_url] = re.findall(r"http://127\.0\.0\.1:\d+", process.stdout.readline())
            assert send_get(base_url, "/api/status")[1][0]["furnace"] == "BF1"
            assert "Simulated data" in send_get(base_url, "/")[1]
        finally:
            process.terminate()
