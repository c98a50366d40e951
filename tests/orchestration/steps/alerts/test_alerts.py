import json
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import duckdb
import polars as pl
import pytest

from tuyere.steps.alerts.step import (
    monitor_alerts,
    record_run_result,
    report_failures,
    update_alerts,
)
from tuyere.steps.options import RunOptions
from tuyere.steps.score.results import get_partition_name
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.storage import results

HOUR = timedelta(hours=1)
SETTINGS = """
timezone = "Asia/Shanghai"
furnaces.BF1 = {}
feeds.process = {furnace = "BF1", kind = "sensor", files = "p*", time = "t", period = "1h"}
feeds.metal = {furnace = "BF1", kind = "lab", files = "m*", time = "t"}
targets.hot_metal_si = {tolerance = 0.1, max = 0.6}
"""


class FakeFurnace:
    """Writes the step's inputs hour by hour, with timestamps ahead of the wall clock."""

    def __init__(self, root):
        (root / "plant.toml").write_text(SETTINGS)
        (root / "tags.csv").write_text("feed,column\nprocess,x\n")
        self.paths = load_plant(root).paths
        self.now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
        self.connection = duckdb.connect()
        self.connection.execute(
            """
            create table dwd_furnace_hourly (furnace text, hour_end timestamptz, stopped boolean);
            create table ods_files (feed text, file text, status text, message text)
            """
        )

    def add_hour(self, grade="A", si=0.4, alarm=None, missing=None, lag=0, stopped=False, run=True):
        self.now += HOUR
        self.connection.execute(
            "insert into dwd_furnace_hourly values ('BF1', ?, ?)", [self.now, stopped]
        )
        self.connection.execute(
            "create or replace table ads_feed_health as select 'BF1' as furnace, 'metal' as feed, "
            "? as silent, ? as last_sample_at, 1.0::double as usual_gap_h",
            [lag > 2, self.now - lag * HOUR],
        )
        if not stopped:
            key = {"furnace": "BF1", "hour_end": self.now}
            score = {"grade": grade, "score": 0.5, "alarm": alarm, "missing": missing}
            cause = {"parameter": "blast_volume", "value": 3000.0, "rank": 1}
            month = get_partition_name("BF1", self.now)
            for name, values in (("score_hourly", score), ("score_causes", cause)):
                frames = results.read_result(self.paths, name, month), pl.DataFrame([key | values])
                rows = pl.concat(frames, how="diagonal_relaxed")
                results.replace_partition(self.paths, name, month, rows)
            row = key | {"target": "hot_metal_si", "issued_at": self.now, "forecast": si}
            row |= {"max_limit": 0.6, "probability_above_max": max(2 * (si - 0.4), 0.01)}
            results.append_log(
                self.paths, "forecast", pl.DataFrame([row]), ["issued_at"], "issued_at"
            )
        return self.update() if run else None

    def update(self):
        """Run the step and return the state changes that it logged."""
        previous_count = len(self.read_log())
        update_alerts(load_plant(self.paths.root), self.connection, RunOptions())
        return [f"{row['kind']} {row['state']}" for row in self.read_log()[previous_count:]]

    def read_log(self):
        return results.read_result(self.paths, "alerts").to_dicts()


@pytest.fixture
def furnace(tmp_path, monkeypatch):
    monkeypatch.delenv("TUYERE_WEBHOOK", raising=False)
    return FakeFurnace(tmp_path)


@pytest.fixture
def receiver(furnace, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.status is None:
                return
            if server.status == 200:
                server.bodies.append(body)
            self.send_response(server.status)
            self.send_header("Location", "/moved")
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.status, server.bodies = 200, []
    server.list_transitions = lambda: [
        f"{a['kind']} {a['state']}" for b in server.bodies for a in b["alerts"]
    ]
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("TUYERE_WEBHOOK", f"http://127.0.0.1:{server.server_port}/s3cret")
    yield server
    server.shutdown()
    server.server_close()


def index_by_hour(transitions):
    return {
        hour: hour_transitions
        for hour, hour_transitions in enumerate(transitions)
        if hour_transitions
    }


def test_grade_oscillating_at_threshold_raises_once(furnace):
    transitions = [
        furnace.add_hour(grade) for grade in ["A", "C", "B", "D", "B", "B", "C", "B", "B", "B"]
    ]
    assert index_by_hour(transitions) == {1: ["grade raised"], 9: ["grade cleared"]}
    assert "Grade C" in furnace.read_log()[0]["message"]
    assert "Blast volume" in furnace.read_log()[0]["message"]
    assert furnace.update() == []


def test_ungraded_hours_do_not_clear_grade_alert(furnace):
    furnace.add_hour("D")
    assert not any(furnace.add_hour(None) for _ in range(4))
    assert not any(furnace.add_hour(stopped=True) for _ in range(4))


def test_first_load_raises_only_current_conditions(furnace):
    for grade in ["D", "A", "A", "A"] * 5:
        furnace.add_hour(grade, run=False)
    assert furnace.add_hour(si=0.9) == ["forecast raised"]


def test_bad_grade_in_an_earlier_hour_of_one_delivery_raises(furnace):
    furnace.add_hour()
    furnace.add_hour("D", run=False)
    assert furnace.add_hour() == ["grade raised"]
    for grade in ["A", "A", "D", "A", "A"]:
        furnace.add_hour(grade, run=False)
    assert furnace.add_hour() == ["grade cleared", "grade raised", "grade cleared"]
    assert furnace.update() == []


def test_probability_of_passing_limit_raises_once(furnace):
    transitions = [furnace.add_hour(si=si) for si in [0.54, 0.56, 0.53, 0.7, 0.5, 0.5, 0.5]]
    assert index_by_hour(transitions) == {1: ["forecast raised"], 6: ["forecast cleared"]}
    assert "a 32% chance of being above 0.6 %" in furnace.read_log()[0]["message"]


def test_missing_sensor_does_not_clear_alarm(furnace):
    assert furnace.add_hour(None, alarm="heat_load") == ["alarm raised"]
    assert not any(furnace.add_hour(missing="heat_load") for _ in range(4))
    assert index_by_hour(furnace.add_hour() for _ in range(3)) == {2: ["alarm cleared"]}


def test_silent_feed_clears_after_catching_up(furnace):
    transitions = [furnace.add_hour(lag=lag) for lag in [0, 1, 2, 3, 2, 3, 2, 1]]
    assert index_by_hour(transitions) == {3: ["silent_feed raised"], 7: ["silent_feed cleared"]}


def test_rejected_files_raise_one_alert_per_feed(furnace):
    furnace.connection.execute(
        "insert into ods_files select 'metal', range, 'refused', '' from range(9)"
    )
    assert furnace.add_hour() == ["refused raised"]
    furnace.connection.execute("delete from ods_files")
    assert furnace.add_hour() == ["refused cleared"]


def test_alert_clears_when_limit_is_removed_from_settings(furnace):
    furnace.add_hour(si=0.9)
    (furnace.paths.root / "plant.toml").write_text(SETTINGS.replace(", max = 0.6", ""))
    assert furnace.update() == ["forecast cleared"]


def test_silent_furnace_clears_when_last_hour_is_recent(furnace):
    furnace.now -= 7 * HOUR
    transitions = [furnace.add_hour() for _ in range(7)]
    assert index_by_hour(transitions) == {
        0: ["silent_furnace raised"],
        5: ["silent_furnace cleared"],
    }


def test_failed_run_also_evaluates_silent_furnace(demo_copy, receiver):
    results.replace_partition(demo_copy.paths, "alerts", "all", pl.DataFrame())
    with pytest.raises(TuyereError), report_failures(demo_copy.paths):
        raise TuyereError("No.")
    assert receiver.list_transitions() == ["run raised", "silent_furnace raised"]


def test_repeated_failures_after_alerts_step_raise_once(furnace, receiver):
    for _ in range(3):
        furnace.add_hour()
        record_run_result(furnace.paths, "Publishing failed.")
    assert furnace.add_hour() == ["run cleared"]
    assert receiver.list_transitions() == ["run raised"]
    record_run_result(furnace.paths, None)
    assert receiver.list_transitions() == ["run raised", "run cleared"]
    assert [row["id"] for row in furnace.read_log()] == [1, 2]


def test_invalid_settings_raise_run_alert_from_cli(furnace, receiver, tuyere):
    (furnace.paths.root / "plant.toml").write_text('"<!channel>" = 1\n' + SETTINGS)
    assert [tuyere("run", "--plant", furnace.paths.root)[0] for _ in range(2)] == [2, 2]
    (body,) = receiver.bodies
    assert "&lt;!channel&gt;: unknown key" in body["text"]


@pytest.mark.parametrize("status", [None, 302, 500])
def test_failed_delivery_is_retried_without_logging_url(furnace, receiver, caplog, status):
    receiver.status = status
    for grade in ["D", "A", "A", "A"]:
        furnace.add_hour(grade)
    receiver.status = 200
    monitor_alerts(furnace.paths)
    monitor_alerts(furnace.paths)
    assert receiver.list_transitions() == ["grade raised", "grade cleared"]
    assert "TUYERE_WEBHOOK" in caplog.text
    assert "s3cret" not in caplog.text + str(furnace.read_log())


def test_new_webhook_receives_only_firing_alerts(furnace, receiver, monkeypatch):
    with monkeypatch.context() as unset:
        unset.delenv("TUYERE_WEBHOOK")
        for grade in ["D", "A", "A", "A"]:
            furnace.add_hour(grade, si=0.9)
    monitor_alerts(furnace.paths)
    assert receiver.list_transitions() == ["forecast raised"]


def test_unwritable_log_delivers_alert_once(furnace, receiver, caplog):
    furnace.paths.kept.mkdir(parents=True)
    furnace.paths.results.touch()
    for _ in range(3):
        record_run_result(furnace.paths, "No space left on device")
    furnace.paths.results.unlink()
    record_run_result(furnace.paths, None)
    assert receiver.list_transitions() == ["run raised", "run cleared"]
    assert len(furnace.read_log()) == 2
    assert "Failed to write the alert log" in caplog.text


def test_log_of_newer_format_is_rejected(furnace, receiver):
    furnace.paths.kept.mkdir(parents=True)
    furnace.paths.format.write_text("999")
    with pytest.raises(TuyereError, match="format 999"):
        record_run_result(furnace.paths, "Failed.")
    assert furnace.read_log() == receiver.bodies == []
