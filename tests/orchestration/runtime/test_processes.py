import subprocess
import sys
from types import SimpleNamespace

import psutil

from benchmarks import harness
from tuyere.runtime.processes import ChildProcess

PARENT_SCRIPT = """
import time
from tuyere.runtime.processes import ChildProcess

print(ChildProcess("sleeper", "time:sleep", 600).process.pid, flush=True)
time.sleep(600)
"""


def test_child_exits_when_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT_SCRIPT], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    assert harness.wait_until(lambda: harness.has_exited(child), 60)


def test_repeated_crashes_back_off_exponentially(monkeypatch):
    monkeypatch.setattr("tuyere.runtime.processes.time", SimpleNamespace(monotonic=lambda: 0))
    child, delays = ChildProcess("crasher", "os:_exit", 1), []
    for _ in range(3):
        child.process.join()
        assert [child.detect_crash(), child.detect_crash()] == [True, False]
        delays.append(child.restart_at)
        child.start()
    assert delays == [1, 3, 7]
