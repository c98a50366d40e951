import requests

from tests.conftest import SCENARIO
from tuyere.simulator import simulate


def test_events_lists_period_with_evidence_in_plant_time(demo, start_server):
    hanging = simulate(SCENARIO).upsets[0]
    query = {"from": hanging.start.isoformat(), "to": hanging.end.isoformat()}
    body = requests.get(f"{start_server(demo.paths)}/api/events", query, timeout=60).json()
    [event] = [event for event in body["events"] if event["kind"] == "hanging"]
    assert event["detected_at"].endswith("+08:00")
    assert event["evidence"][0].keys() == {"parameter", "tag", "value", "usual", "unit"}
    assert {"kind": "hanging", "status": "monitored", "requires": None} in body["coverage"]


def test_default_period_includes_open_hour(publish_copy, start_server):
    paths = publish_copy(
        """
        set variable soon = getvariable('now') + interval 12 minutes;
        insert into ads_events by name select 'BF1' as furnace, 'slip' as kind,
            getvariable('soon') as started_at, getvariable('soon') as detected_at;
        insert into ads_alerts by name select 1000 as id, 'BF1' as furnace, 'event' as kind,
            'slip' as subject, 'raised' as state, getvariable('soon') as "at"
        """
    )
    base_url = start_server(paths)
    assert requests.get(f"{base_url}/api/events", timeout=60).json()["events"][0]["kind"] == "slip"
    body = requests.get(f"{base_url}/api/alerts", timeout=60).json()
    assert body["alerts"][0]["id"] == body["firing"][0]["id"] == 1000
    assert requests.get(f"{base_url}/api/alerts?furnace=BF9", timeout=60).status_code == 400
