import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import duckdb
import polars as pl
import requests

from tuyere.runtime.run import run_pipeline
from tuyere.steps.alerts.log import AlertEvaluation, AlertKey, open_alert_log
from tuyere_warehouse.storage.lock import lock_plant
from tuyere_warehouse.storage.relabeling import relabel_furnace

NOTE = {"action": "note", "author": "Shift A", "hour": "2025-01-10T08:00", "note": "Wet coke"}


def post_record(base_url, record, **headers):
    return requests.post(f"{base_url}/api/records", json=record, headers=headers, timeout=60)


def get_json(base_url, path, **query):
    return requests.get(f"{base_url}/api/{path}", query, timeout=60).json()


def test_invalid_or_cross_origin_record_is_refused_and_not_stored(publish_copy, start_server):
    paths = publish_copy()
    base_url = start_server(paths)
    for change, hint in [
        ({"author": "  "}, "Type your name"),
        ({"note": ""}, "Write a note"),
        ({"note": "x" * 2001}, "at most 2000"),
        ({"note": "\ud800"}, "body: "),
        ({"grade": "E"}, "Choose from A+"),
        ({"hour": "2025-01-10T08:30"}, "no closed hour"),
        ({"furnace": "BF9"}, "Choose from BF1"),
        ({"action": "acknowledge", "alert_id": 10**6}, "no alert"),
        ({"action": "confirm", "kind": "slip"}, "no such event"),
        ({"action": "delete"}, "action: "),
    ]:
        response = post_record(base_url, NOTE | change)
        assert (response.status_code, hint in response.json()["error"]) == (400, True), change
    for headers in ({"Origin": "http://other.example"}, {"Sec-Fetch-Site": "same-site"}):
        assert post_record(base_url, NOTE, **headers).status_code == 403
    assert post_record(base_url, NOTE, **{"Content-Type": "text/plain"}).status_code == 415
    assert post_record(base_url, NOTE | {"note": "x" * 40_000}).status_code == 413
    assert not paths.operator_log.exists()


def test_concurrent_records_during_a_run_are_stored_once_and_readable_at_once(
    publish_copy, start_server, tuyere
):
    paths = publish_copy()
    base_url = start_server(paths)
    with lock_plant(paths, print), ThreadPoolExecutor(4) as pool:
        records = 2 * [NOTE | {"id": f"{n:016}", "note": f"Note {n}"} for n in range(8)]
        assert {r.status_code for r in pool.map(post_record, [base_url] * 16, records)} == {201}
        assert len(get_json(base_url, "history", hour=NOTE["hour"])["hour"]["notes"]) == 8
        query = "select count(distinct note) as n from ads_operator_records"
        output = tuyere("sql", "--plant", paths.root, "--format", "csv", query)[1]
        assert output.split() == ["n", "8"]
        relabel_furnace(paths, "BF1", "BF7")
    assert pl.read_parquet(paths.operator_log)["furnace"].to_list() == ["BF7"] * 8


def test_latest_review_gives_precision_and_follows_event_whose_times_move(
    publish_copy, start_server
):
    base_url = start_server(publish_copy())
    events = get_json(base_url, "events", days=365)["events"]
    first, second = (event for event in events if event["kind"] == "hanging")
    for event, action in ((first, "dismiss"), (first, "confirm"), (second, "dismiss")):
        record = {"action": action, "author": "B", "kind": "hanging", "at": event["started_at"]}
        assert post_record(base_url, record).status_code == 201
    publish_copy("update ads_events set started_at = started_at + interval 30 minutes")
    precision = {row["kind"]: row for row in get_json(base_url, "events")["precision"]}
    assert (precision["hanging"]["reviewed"], precision["hanging"]["confirmed_share"]) == (2, 0.5)
    assert precision["stoppage"]["confirmed_share"] is None


def test_dismissed_warning_stands_again_once_critical(
    publish_copy, start_server, disable_staleness
):
    sql = """insert into ads_events by name select 'BF1' as furnace, 'slip' as kind, '' as subject,
        getvariable('now') as started_at, started_at as detected_at,
        getvariable('text') as severity,
        if(severity = 'critical', started_at + interval 5 minutes, null) as critical_at"""
    base_url = start_server(publish_copy(sql, "warning"))
    record = {"action": "dismiss", "author": "B", "kind": "slip", "at": "2025-02-06T00:00"}
    assert post_record(base_url, record).ok
    publish_copy(sql, "critical")
    [now] = get_json(base_url, "now")
    assert (now["standing"][0]["event"]["kind"], now["standing"][0]["is_critical"]) == (
        "slip",
        True,
    )
    assert post_record(base_url, record | {"action": "confirm"}).ok
    assert get_json(base_url, "now")[0]["later_events"] == [{"kind": "slip", "subject": ""}]


def test_failed_run_stands_on_now_although_nothing_was_published(publish_copy, start_server):
    paths = publish_copy("delete from ads_alerts")
    with open_alert_log(paths) as log:
        failure = AlertEvaluation(True, datetime.now(UTC), "A run failed: the disk is full")
        log.append(AlertKey(None, "run", ""), failure)
    [item] = get_json(start_server(paths), "now")[0]["standing"]
    assert (item["is_critical"], item["alert"]["message"]) == (True, failure.message)


def test_records_survive_restore_and_latest_grade_feeds_matching(small_copy, start_server):
    paths = small_copy.paths
    base_url = start_server(paths)
    for grade in ("D", "A"):
        assert post_record(base_url, NOTE | {"grade": grade, "hour": "2025-02-05T08:00"}).ok
    for directory in (paths.work, paths.published, paths.inbox):
        shutil.rmtree(directory)
    assert run_pipeline(small_copy) == 0
    with duckdb.connect(paths.data / "warehouse.duckdb", read_only=True) as db:
        stored = db.sql("select grade from ads_operator_records order by recorded_at").fetchall()
        matching = db.sql("select sum(hours), min(commonest_grade) from ads_score_matching")
        assert (stored, matching.fetchall()) == ([("D",), ("A",)], [(1, "A")])
