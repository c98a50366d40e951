"""Time from a sample's arrival to its alert: `python -m benchmarks.event_latency WORK_DIRECTORY`.

`tuyere serve` runs with default settings on a simulated plant of 535 tags. Exports arrive once a
minute in real time. Each trial begins with a catch-up delivery that closes at least one hour, so
the event arrives while that hour's late feeds are awaited, or while it is scored and forecast.
"""

import argparse
import json
import shutil
import time
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from benchmarks.harness import read_log, start_server, wait_until
from benchmarks.timing import measure_run, print_measurements
from tuyere.simulator import Scenario, deliver, simulate, write_plant

MINUTE = timedelta(minutes=1)
TRIAL_MINUTES = 8
KINDS = ("hanging", "slip", "channelling")


def start_receiver(arrivals: list[tuple[float, dict]]) -> ThreadingHTTPServer:
    """Start a loopback webhook that appends (monotonic time, alert) to `arrivals`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            arrivals.extend((time.monotonic(), alert) for alert in body["alerts"])
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    return server


def run_trial(
    kind: str, staged: dict[datetime, Path], root: Path, arrivals: list[tuple[float, dict]]
) -> None:
    """Deliver a staged directory each minute until `kind` is critical. Print each alert's delay."""
    delivered_at, is_critical = {}, False
    for minute, directory in staged.items():
        shutil.copytree(directory, root, dirs_exist_ok=True, copy_function=shutil.copy)
        delivered_at[minute] = time.monotonic()
        if is_critical:
            continue
        time.sleep(MINUTE.total_seconds())
        while arrivals:
            arrived_at, alert = arrivals.pop(0)
            if (alert["subject"], alert["state"]) == (kind, "raised"):
                seconds = arrived_at - delivered_at[datetime.fromisoformat(alert["at"])]
                print(f"{kind}, {alert['severity']}: {seconds:.0f} s", flush=True)
                is_critical |= alert["severity"] == "critical"
    if not is_critical:
        print(f"{kind}: no critical alert in {len(staged)} minutes", flush=True)


def prepare_trials(directory: Path, days: int, period_seconds: int) -> None:
    """Write and run `directory`/history, and stage each trial's deliveries under trials/."""
    scenario = Scenario(days + 20, period_seconds, transients=True)
    events = [
        event
        for event in simulate(scenario).transients
        if event.kind in KINDS and event.start > scenario.at(24 * days)
    ][: len(KINDS)]
    since = events[0].start - 120 * MINUTE
    root = write_plant(scenario, directory / "history", since)
    for event in events:
        for index in range(TRIAL_MINUTES):
            until = event.start + index * MINUTE
            deliver(scenario, directory / f"trials/{event.kind}/{until:%Y%m%dT%H%MZ}", since, until)
            since = until
    print_measurements("The first run", [measure_run(root)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--days", type=int, default=36, help="the least history before the trials")
    parser.add_argument("--period", type=int, default=60, help="the sensors' period in seconds")
    parser.add_argument("--prepare-only", action="store_true")
    arguments = parser.parse_args()
    directory = arguments.work_directory.resolve()
    if not (directory / "history").exists():
        prepare_trials(directory, arguments.days, arguments.period)
    if arguments.prepare_only:
        return
    arrivals: list[tuple[float, dict]] = []
    receiver = start_receiver(arrivals)
    with TemporaryDirectory(dir=directory) as scratch:
        root = shutil.copytree(directory / "history", Path(scratch, "plant"))
        with start_server(root, TUYERE_WEBHOOK=f"http://127.0.0.1:{receiver.server_port}"):
            wait_until(lambda: "Published" in read_log(root))
            for kind in KINDS:
                paths = sorted((directory / "trials" / kind).iterdir())
                staged = {datetime.fromisoformat(path.name): path for path in paths}
                run_trial(kind, staged, root, arrivals)
        print(read_log(root))


if __name__ == "__main__":
    main()
