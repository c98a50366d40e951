"""The real `tuyere serve`. It is slow to start, so the tests share one, and leave it idle."""

import json
import re
import shutil
import socket
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import dropwhile
from zoneinfo import ZoneInfo

import duckdb
import psutil
import pytest
import requests
from playwright.sync_api import expect

from benchmarks import harness
from tests.support.programs import open_browser
from tuyere.simulator import Scenario
from tuyere.steps.alerts.step import record_run_result
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import published, results
from tuyere_warehouse.storage.lock import lock_plant

SCENARIO = Scenario(days=12, period_s=1800, furnaces=2)
HOUR_COUNT = 11 * 24
DIRECTORY_NAME = "1#高炉 [1] 5%20" + ("" if sys.platform == "win32" else "?")
"""Has the characters that are special in a URL or a glob pattern."""
FINISHED_STATUSES = {"SUCCESS", "FAILURE", "CANCELED"}
EXTERNAL_URL = re.compile(r"^https?://(?!127\.0\.0\.1:)")
LOCATION = 'repositoryLocationName: "tuyere", repositoryName: "__repository__"'
LAUNCH_MUTATION = f"""
mutation ($job: String!, $assets: [AssetKeyInput!], $config: RunConfigData) {{
    launchRun(executionParams: {{
        selector: {{{LOCATION}, jobName: $job, assetSelection: $assets}}
        runConfigData: $config
    }}) {{__typename ... on LaunchRunSuccess {{run {{id}}}}}}
}}
"""
SENSOR_QUERY = f"""
{{sensorOrError(sensorSelector: {{{LOCATION}, sensorName: "news"}}) {{
    ... on Sensor {{sensorState {{id status}}}}
}}}}
"""
LOG_QUERY = """
query ($run: ID!) {
    logsForRun(runId: $run) {... on EventConnection {events {... on MessageEvent {message}}}}
}
"""
FAILURES_QUERY = """
{assetCheckExecutions(assetKey: {path: ["ods_files"]}, checkName: "no_file_is_refused", limit: 1) {
    evaluation {success severity metadataEntries {... on MarkdownMetadataEntry {mdStr}}}
}}
"""
CROSS_SITE_SCRIPT = """
async ([dagsterUrl, pageUrl, query]) => {
    const load = (tag, src) => new Promise(resolve => document.body.append(
        Object.assign(document.createElement(tag), {src, onload: resolve, onerror: resolve})
    ));
    const url = `${dagsterUrl}graphql`;
    await load("img", `${url}?query=${encodeURIComponent(query)}`);
    await load("iframe", dagsterUrl);
    await load("iframe", pageUrl);
    await fetch(url, {method: "POST", mode: "no-cors", body: JSON.stringify({query}),
        headers: {"Content-Type": "text/plain; application/json"}}).catch(() => {});
    return new Promise(resolve => Object.assign(new WebSocket(url.replace("http", "ws"),
        "graphql-ws"), {onopen: () => resolve("open"), onerror: () => resolve("rejected")}));
}
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    directory = tmp_path_factory.mktemp("serve")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_CACHE_HOME", str(directory / "cache"))
        root = harness.write_small_plant(SCENARIO, directory / DIRECTORY_NAME, HOUR_COUNT, [])
        (root / "inbox/bf1_metal/notes.csv").write_text("Remark,Author\nNew spectrometer,Lab\n")
        yield root


@pytest.fixture(scope="module")
def server(root):
    with harness.start_server(root, TUYERE_PASSWORD="", TUYERE_WEBHOOK="") as server:
        assert wait_for_runs(server, 1) == ["SUCCESS"], harness.read_log(root)
        yield server
        descendants = server.process.children(recursive=True)
    assert server.process.returncode == 0
    harness.wait_until(lambda: all(map(harness.has_exited, descendants)), 60)
    assert "Traceback" not in harness.read_log(root)


@pytest.fixture
def page():
    with open_browser() as browser:
        page = browser.new_page(reduced_motion="reduce")
        page.set_default_timeout(300_000)
        yield page


def wait_for_runs(server, run_count):
    """Return the statuses, latest first, once `run_count` runs exist and all have finished."""

    def get_statuses_if_finished():
        statuses = server.list_run_statuses()
        return len(statuses) >= run_count and set(statuses) <= FINISHED_STATUSES and statuses

    return harness.wait_until(get_statuses_if_finished, timeout=600, interval=2)


@contextmanager
def expect_one_run(server, expected_status="SUCCESS"):
    previous_statuses = server.list_run_statuses()
    yield
    statuses = wait_for_runs(server, len(previous_statuses) + 1)
    assert statuses == [expected_status, *previous_statuses]


def launch_job(server, job, assets=None, **config):
    response = server.query_graphql(LAUNCH_MUTATION, job=job, assets=assets, config=config)
    return response["launchRun"]["run"]["id"]


def read_run_log(server, run_id):
    events = server.query_graphql(LOG_QUERY, run=run_id)["logsForRun"]["events"]
    return "\n".join(event["message"] for event in events)


def list_alert_states(root):
    log = results.read_result(PlantPaths(root), "alerts")
    return log.filter(kind="run")["state"].to_list() if log.height else []


def find_listeners(server):
    """Map each listening address to its process."""
    return {
        connection.laddr: process
        for process in server.process.children()
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }


def test_new_file_reaches_page_after_reload_definitions(root, server):
    def get_last_hours():
        return {state["hour_end"] for state in requests.get(f"{server.page_url}api/status").json()}

    server.query_graphql("mutation {reloadWorkspace {__typename}}")
    harness.deliver_hours(SCENARIO, root, HOUR_COUNT, HOUR_COUNT + 1, {"process"})
    expected = SCENARIO.at(HOUR_COUNT + 1).astimezone(ZoneInfo(SCENARIO.timezone)).isoformat()
    assert set(wait_for_runs(server, 2)) == {"SUCCESS"}
    harness.wait_until(lambda: get_last_hours() == {expected}, interval=2)
    assert set(wait_for_runs(server, 2)) == {"SUCCESS"}
    harness.wait_until(lambda: "Published (new files)" in harness.read_log(root), 60)


def test_refused_file_fails_a_warning_check_and_prints_one_line_per_run(root, server):
    (execution,) = server.query_graphql(FAILURES_QUERY)["assetCheckExecutions"]
    evaluation = execution["evaluation"]
    assert (evaluation["success"], evaluation["severity"]) == (False, "WARN")
    with harness.connect_reader(root) as connection:
        [(cause,)] = connection.sql(
            "select message from ods_files where status = 'refused'"
        ).fetchall()
    failures = "".join(entry.get("mdStr", "") for entry in evaluation["metadataEntries"])
    assert all(text in failures.replace("\\", "") for text in ("bf1_metal/notes.csv", cause))

    def get_lines_if_complete():
        lines = harness.read_log(root).splitlines()
        lines = list(dropwhile(lambda line: "Published" not in line, lines))
        return len(lines) >= run_count and lines

    run_count = len(server.list_run_statuses())
    lines = harness.wait_until(get_lines_if_complete, 60)
    assert len(lines) == run_count
    assert all(
        re.search(r"Published \(.*\)\. Failed checks: .*no_file_is_refused", x) for x in lines
    )


def test_materialize_all_succeeds_without_external_requests(server, page):
    external_urls = []
    page.route(EXTERNAL_URL, lambda route: external_urls.append(route.request.url) or route.abort())
    page.goto(f"{server.dagster_url}asset-groups")
    with expect_one_run(server):
        with page.expect_response(lambda response: "LaunchPipelineExecution" in response.url):
            page.get_by_role("button", name=re.compile("Materialize all")).click()
        page.goto("about:blank")  # The UI's animations would compete with the run for CPU.
    page.goto(f"{server.dagster_url}assets/udm_furnaces")
    row_count = page.get_by_text("Row count").first.locator("../..")
    expect(row_count).to_contain_text("2", timeout=300_000)
    assert external_urls == []


def test_other_site_cannot_stop_sensor_or_frame_either_server(server, page, tmp_path):
    def get_sensor_state():
        return server.query_graphql(SENSOR_QUERY)["sensorOrError"]["sensorState"]

    mutation = f"mutation {{stopSensor(id: {json.dumps(get_sensor_state()['id'])}) {{__typename}}}}"
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other_site:
        threading.Thread(target=other_site.serve_forever, daemon=True).start()
        for host in ("localhost", "127.0.0.1"):  # Cross-site, then same-site on another port.
            page.goto(f"http://{host}:{other_site.server_port}/")
            arguments = [server.dagster_url, server.page_url, mutation]
            assert page.evaluate(CROSS_SITE_SCRIPT, arguments) == "rejected"
            assert [frame.url for frame in page.frames[1:]] == ["chrome-error://chromewebdata/"] * 2
        with page.expect_response(server.page_url) as link:
            page.evaluate("url => location.assign(url)", server.page_url)
        assert link.value.status == 200
        other_site.shutdown()
    assert get_sensor_state()["status"] == "RUNNING"

    # The same mutation does stop the sensor when it does not come from another site.
    server.query_graphql(mutation)
    assert get_sensor_state()["status"] == "STOPPED"
    selector = f'sensorSelector: {{{LOCATION}, sensorName: "news"}}'
    server.query_graphql(f"mutation {{startSensor({selector}) {{__typename}}}}")


def test_partial_materialization_reports_that_it_published_nothing(root, server):
    published_path = published.get_current_path(PlantPaths(root))
    with expect_one_run(server):
        run_id = launch_job(server, "__ASSET_JOB", assets=[{"path": ["udm_furnaces"]}])
    assert published.get_current_path(PlantPaths(root)) == published_path
    assert "This run published nothing" in read_run_log(server, run_id)
    harness.wait_until(lambda: "and published nothing" in harness.read_log(root), 60)


def test_killed_run_raises_alert_and_terminated_run_does_not(root, server):
    def launch_blocked_run():
        run_id = launch_job(server, "update")
        harness.wait_until(lambda: server.list_run_statuses()[0] == "STARTED", interval=1)
        web_servers = find_listeners(server).values()
        (runner,) = (
            process
            for process in server.process.children()
            if "spawn_main" in " ".join(process.cmdline()) and process not in web_servers
        )
        return run_id, runner

    with lock_plant(PlantPaths(root), print):
        with expect_one_run(server, "CANCELED"):
            run_id, runner = launch_blocked_run()
            mutation = "mutation ($run: String!) {terminateRun(runId: $run) {__typename}}"
            server.query_graphql(mutation, run=run_id)
            harness.wait_until(lambda: harness.has_exited(runner))
        assert list_alert_states(root) == []
        with expect_one_run(server, "FAILURE"):
            launch_blocked_run()[1].kill()
    assert harness.wait_until(lambda: list_alert_states(root)) == ["raised"]


def test_rebuild_changes_only_selected_furnace_and_days_and_clears_run_alert(root, server):
    record_run_result(PlantPaths(root), "The previous run failed.")
    assert list_alert_states(root) == ["raised"]
    with lock_plant(PlantPaths(root), print), duckdb.connect(PlantPaths(root).build) as connection:
        connection.execute("update dwd_tag_hourly set value = -1")
    day = SCENARIO.at(9 * 24 + 12).date()
    with expect_one_run(server):
        run_id = launch_job(server, "rebuild", furnace="BF2", first_day=str(day), last_day=str(day))
    assert "Rebuilt 1 day." in read_run_log(server, run_id)
    with harness.connect_reader(root) as connection:
        query = """
            select furnace, list(distinct hour_end::date) filter (value is distinct from -1)
            from dwd_tag_hourly group by furnace
        """
        rebuilt_days = dict(connection.sql(query).fetchall())
    assert not rebuilt_days["BF1"]
    assert day in rebuilt_days["BF2"]
    assert all(abs(day - rebuilt_day).days < 5 for rebuilt_day in rebuilt_days["BF2"])
    harness.wait_until(lambda: list_alert_states(root) == ["raised", "cleared"], 60, 1)


def test_dagster_accepts_only_loopback_and_has_telemetry_off(server):
    assert [address.ip for address in find_listeners(server)] == ["127.0.0.1"] * 2
    for headers in ({"Host": "plant.example"}, {"Origin": "http://plant.example"}):
        assert requests.post(f"{server.dagster_url}graphql", headers=headers).status_code == 403
    assert re.search(r'"telemetryEnabled":\s*false', requests.get(server.dagster_url).text)


def test_second_server_is_rejected(root, server, tuyere):
    status, _, errors = tuyere("serve", "--plant", root)
    assert (status, "Another" in errors) == (2, True)


@pytest.fixture
def unserved_root(root, tmp_path, monkeypatch):
    monkeypatch.delenv("TUYERE_PASSWORD", raising=False)
    for name in ("plant.toml", "tags.csv"):
        shutil.copyfile(root / name, tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("option", ["--host", "--dagster-host"])
def test_non_loopback_address_requires_password(unserved_root, tuyere, option):
    status, _, errors = tuyere("serve", "--plant", unserved_root, option, "0.0.0.0")
    assert (status, "TUYERE_PASSWORD" in errors) == (2, True)


def test_occupied_port_is_rejected_before_startup(unserved_root, tuyere):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        options = "--plant", unserved_root, "--port=0", "--dagster-port", port
        status, _, errors = tuyere("serve", *options)
    assert (status, f"port {port}" in errors) == (2, True)
