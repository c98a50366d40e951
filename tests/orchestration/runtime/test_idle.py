import time
from datetime import timedelta
from types import SimpleNamespace

import pytest

from tuyere.runtime import idle, run
from tuyere.runtime.fingerprint import hash_inputs, record_fingerprint
from tuyere.simulator import Scenario
from tuyere.steps.alerts.step import monitor_alerts
from tuyere_warehouse.storage.publishing import publish_warehouse


@pytest.fixture
def plant(demo_copy):
    """The copy, recorded as published and up to date."""
    publish_warehouse(demo_copy.paths)
    monitor_alerts(demo_copy.paths)
    record_fingerprint(demo_copy.paths, hash_inputs(demo_copy))
    return demo_copy


def is_cached(paths):
    return idle.read_idle_summary(paths, idle.hash_state(paths)) is not None


def test_cached_summary_is_identical_and_expires(plant, tuyere, monkeypatch):
    paths = plant.paths
    expected = tuyere("run", "--plant", paths.root)[:2]
    assert "up to date" in expected[1]
    monkeypatch.delattr(run, "run_pipeline")
    assert tuyere("run", "--plant", paths.root)[:2] == expected

    for offset_seconds in (-60, run.MAX_IDLE_SECONDS):
        with monkeypatch.context() as patch:
            now = time.time() + offset_seconds
            patch.setattr(idle, "time", SimpleNamespace(time=lambda now=now: now))
            assert not is_cached(paths)
    with monkeypatch.context() as patch:
        patch.setenv("TUYERE_WEBHOOK", "set")
        assert not is_cached(paths)
    assert is_cached(paths)
    (paths.inbox / "new.csv").touch()
    assert not is_cached(paths)


def test_cache_expires_when_silent_furnace_is_due(plant):
    due_at = (Scenario(days=36).end + timedelta(hours=3)).timestamp()
    assert run._find_next_deadline(plant, due_at - 60) == due_at


def test_nothing_is_cached_while_an_alert_or_future_row_is_pending(plant, monkeypatch):
    before_last_row = Scenario(days=35).end.timestamp()
    assert run._find_next_deadline(plant, before_last_row) == before_last_row
    monkeypatch.setenv("TUYERE_WEBHOOK", "set")
    assert run._find_next_deadline(plant, now := time.time()) == now
