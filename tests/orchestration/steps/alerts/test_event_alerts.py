from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from tests.support.plant_builder import PlantBuilder
from tuyere.steps.alerts.step import raise_event_alerts
from tuyere_warehouse.storage import results

START = datetime(2025, 1, 1, tzinfo=UTC)
TIME_COLUMNS = ("started_at", "detected_at", "critical_at", "ended_at")


def to_time(hours):
    return None if hours is None else START + timedelta(hours=hours)


def make_event(start_h, end_h=None, critical_h=None, kind="hanging", **columns):
    times = map(to_time, (start_h, start_h + 0.05, critical_h, end_h))
    return (
        dict(zip(TIME_COLUMNS, times, strict=True))
        | {
            "kind": kind,
            "subject": "",
            "severity": "warning" if critical_h is None else "critical",
            "needs_confirmation": False,
            "summary": "Evidence.",
        }
        | columns
    )


@pytest.fixture
def plant(tmp_path, monkeypatch):
    monkeypatch.delenv("TUYERE_WEBHOOK", raising=False)
    builder = PlantBuilder(tmp_path, 'timezone = "Asia/Shanghai"')
    builder.add_feed("BF1", None, {"x": {}}, period="1min")
    return builder.write_plant()


def run_step(plant, now_h, *events):
    """Return the (subject, state, severity) of each alert that one run adds."""
    previous_count = results.read_result(plant.paths, "alerts").height
    types = dict.fromkeys(TIME_COLUMNS, pl.Datetime("us", "UTC"))
    frame = pl.DataFrame([make_event(-1000, -999), *events], schema_overrides=types)
    raise_event_alerts(plant, {"BF1": frame}, {"BF1": to_time(now_h)})
    rows = results.read_result(plant.paths, "alerts")[previous_count:].to_dicts()
    return [(row["subject"], row["state"], row["severity"]) for row in rows]


def test_first_load_raises_only_ongoing_events(plant):
    events = [make_event(90, 91), make_event(95, 96), make_event(99, kind="cold_hearth")]
    assert run_step(plant, 100, *events) == [("cold_hearth", "raised", "warning")]
    assert run_step(plant, 101, *events) == []
    message = results.read_result(plant.paths, "alerts")["message"].item()
    assert message == "BF1: Cold hearth since 2025-01-05 11:00 (warning). Evidence."


def test_event_alerts_when_detected_escalated_and_ended(plant):
    assert run_step(plant, 10.1, make_event(10)) == [("hanging", "raised", "warning")]
    assert run_step(plant, 10.2, make_event(9.98)) == []
    assert run_step(plant, 10.3, make_event(10, None, 10.3)) == [("hanging", "raised", "critical")]
    assert run_step(plant, 11, make_event(10, 10.5, 10.3)) == [("hanging", "cleared", None)]
    assert run_step(plant, 12, make_event(10, 10.5, 10.3)) == []


def test_each_recent_event_of_a_backlog_alerts_once(plant):
    run_step(plant, 0)
    events = [make_event(20, 21), make_event(90, 91), make_event(95, 96), make_event(99)]
    states = [state for _, state, _ in run_step(plant, 100, *events)]
    assert states == ["raised", "cleared", "raised", "cleared", "raised"]
    assert run_step(plant, 100, *events) == []


def test_withdrawn_event_clears_its_alert(plant):
    run_step(plant, 10.1, make_event(10))
    assert run_step(plant, 10.2) == [("hanging", "cleared", None)]


def test_stoppage_inferred_after_its_end_alerts_once(plant):
    run_step(plant, 50)
    event = make_event(30, 48, kind="stoppage", detected_at=to_time(52), needs_confirmation=True)
    assert run_step(plant, 53, event)[0] == ("stoppage: unconfirmed", "raised", "warning")
    assert run_step(plant, 54, event) == []
