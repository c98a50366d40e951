"""test_serve.py exercises this module's functions against the real server."""

import re
from pathlib import Path

import dagster as dg
from dagster._annotations import is_public

import tuyere
from benchmarks import harness
from tuyere.runtime.instance import open_instance
from tuyere_warehouse.paths import PlantPaths

PACKAGE_DIRECTORY = Path(tuyere.__file__).parent


def uses_private_api(source):
    if re.search(r"^\s*(from|import) dagster(\._|_)", source, re.MULTILINE):
        return True
    names = set(re.findall(r"(?:instance|DagsterInstance)\.(\w+)\(", source))
    return not all(is_public(getattr(dg.DagsterInstance, name)) for name in names)


def test_only_dagster_internals_uses_private_api():
    paths = PACKAGE_DIRECTORY.rglob("*.py")
    names = [path.name for path in paths if uses_private_api(path.read_text("utf-8"))]
    assert names == ["dagster_internals.py"]


def test_event_log_notifies_subscribers_of_new_events(tmp_path):
    messages = []

    def record_message(event, cursor):
        messages.append(event.message)

    with open_instance(PlantPaths(tmp_path)) as instance:
        run = instance.add_run(dg.DagsterRun("update"))
        instance.watch_event_logs(run.run_id, None, record_message)
        instance.report_engine_event("Building", run)
        assert harness.wait_until(lambda: messages, 60) == ["Building"]
