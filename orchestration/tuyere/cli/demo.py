"""`tuyere demo`."""

import hashlib
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuyere_warehouse.errors import TuyereError, UsageError
from tuyere_warehouse.paths import PlantPaths

if TYPE_CHECKING:
    from tuyere.simulator import Scenario

app = typer.Typer()

_MARKER_FILE = ".tuyere-demo"
_LOOPBACK = "127.0.0.1"
_LIVE_DAYS = 30
_MAX_SAMPLE_COUNT = 2_000_000_000
_GB_PER_SAMPLE = 6e-9


@app.command("demo")
def create_demo(
    plant: Annotated[
        Path,
        typer.Option(metavar="DIR", help="The directory to create. An earlier demo is replaced."),
    ] = Path("demo"),
    days: Annotated[
        int, typer.Option(min=1, max=3660, help="Days, ending at the current hour.")
    ] = 45,
    period: Annotated[str, typer.Option(help="Sensor sampling period, from 1s to 1h.")] = "10min",
    furnaces: Annotated[int, typer.Option(min=1, max=100, help="Number of furnaces.")] = 1,
    seed: Annotated[int, typer.Option(min=0, help="Random seed.")] = 0,
    live: Annotated[
        bool, typer.Option("--live", help="Serve the sensors over OPC UA, and keep running.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The page's port, if --live.")] = 8050,
) -> None:
    """Create a simulated plant and run it."""
    from pydantic import TypeAdapter, ValidationError

    from tuyere.runtime.run import run_pipeline
    from tuyere.simulator import SENSORS, Scenario, write_plant
    from tuyere_warehouse.config.base import Duration
    from tuyere_warehouse.config.loader import load_plant

    try:
        seconds = TypeAdapter(Duration).validate_python(period).total_seconds()
    except ValidationError:
        raise UsageError(f"--period {period} is not a duration. Use 1s or 10min.") from None
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    whole_seconds = int(seconds) if seconds.is_integer() else 0
    start = now - timedelta(days=days)
    scenario = Scenario(days, whole_seconds, furnaces, seed, start, transients=True)
    sample_count = len(SENSORS) * furnaces * days * 86_400 // scenario.period_s
    if sample_count > _MAX_SAMPLE_COUNT:
        raise UsageError(
            f"The demo would have {sample_count:,} samples (about "
            f"{sample_count * _GB_PER_SAMPLE:.0f} GB); the limit is {_MAX_SAMPLE_COUNT:,}. "
            "Reduce --days or increase --period."
        )

    paths = PlantPaths(plant.expanduser().resolve())
    if live:
        _serve_live_demo(scenario, paths, port)
        return
    with _create_demo_directory(paths):
        write_plant(scenario, paths.root)
    status = run_pipeline(load_plant(paths.root))
    if status == 0:
        plant_argument = f'"{plant}"' if " " in str(plant) else plant
        print("\nAll of this plant's data is simulated. Next:")
        print(f"  tuyere dashboard --plant {plant_argument}    the operators' page")
        print(f"  tuyere status --plant {plant_argument}       the current state")
        print(f"  tuyere report --plant {plant_argument}       the last shift's handover")
    raise typer.Exit(status)


def _serve_live_demo(scenario: Scenario, paths: PlantPaths, page_port: int) -> None:
    """Start the simulator's OPC UA server on a free loopback port, then act as `tuyere serve`."""
    import multiprocessing

    from tuyere import terminal
    from tuyere.dashboard.server import open_listener
    from tuyere.runtime.processes import ChildProcess, stop_processes
    from tuyere.runtime.supervisor import serve_plant
    from tuyere.simulator import write_plant
    from tuyere_warehouse.config.opcua import require_opcua_extra

    require_opcua_extra()
    with open_listener(_LOOPBACK, page_port), open_listener(_LOOPBACK, 0) as listener:
        endpoint = f"opc.tcp://{_LOOPBACK}:{listener.getsockname()[1]}"
    scenario, now = replace(scenario, days=scenario.days + _LIVE_DAYS), datetime.now(UTC)
    with _create_demo_directory(paths):
        write_plant(scenario, paths.root, now, opcua_endpoint=endpoint)
    started = multiprocessing.get_context("spawn").Event()
    arguments = scenario, endpoint, now, partial(_deliver_records, scenario, paths), started
    simulator = ChildProcess("simulator", "tuyere.simulator.live:run_live_plant", *arguments)
    try:
        while not started.wait(timeout=1):
            if not simulator.process.is_alive():
                raise TuyereError(f"The simulator's OPC UA server failed to start at {endpoint}.")
        print(f"The simulated sensors are at {endpoint}. The first run reads their history.")
        terminal.configure_server_logging(logging.INFO)
        serve_plant(paths, (_LOOPBACK, page_port), (_LOOPBACK, 0), None)
    finally:
        stop_processes([simulator])


def _deliver_records(
    scenario: Scenario, paths: PlantPaths, since: datetime, until: datetime
) -> None:
    """Write the live demo's new files. They do not count as the user's edits."""
    from tuyere.simulator import deliver

    marker = paths.root / _MARKER_FILE
    is_unmodified = marker.read_text(encoding="utf-8") == _compute_fingerprint(paths)
    deliver(scenario, paths.root, since, until, with_sensors=False)
    if is_unmodified:
        marker.write_text(_compute_fingerprint(paths), encoding="utf-8")


@contextmanager
def _create_demo_directory(paths: PlantPaths) -> Iterator[None]:
    try:
        _reset_directory(paths)
        print(f"Simulating the plant in {paths.root}", flush=True)
        yield
        (paths.root / _MARKER_FILE).write_text(_compute_fingerprint(paths), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot create the demo: {error}. Use another --plant.") from None


def _compute_fingerprint(paths: PlantPaths) -> str:
    """Hash the settings and the inbox's file names and sizes, to detect user edits."""
    digest = hashlib.sha256()
    for path in (paths.root / "plant.toml", paths.root / "tags.csv"):
        digest.update(path.read_bytes() if path.is_file() else b"")
    for path in sorted(filter(Path.is_file, paths.inbox.rglob("*"))):
        digest.update(f"{path.name} {path.stat().st_size}".encode())
    return digest.hexdigest()


def _reset_directory(paths: PlantPaths) -> None:
    """Delete an unmodified earlier demo, and write an empty marker file, which means incomplete."""
    marker = paths.root / _MARKER_FILE
    if marker.is_file():
        if marker.read_text(encoding="utf-8") not in ("", _compute_fingerprint(paths)):
            raise UsageError(
                f"The demo in {paths.root} has settings or exports that you changed. Run it with "
                "`tuyere run`, delete it, or use another --plant directory."
            )
    elif paths.root.exists() and any(paths.root.iterdir()):
        raise UsageError(f"{paths.root} is not empty and not a demo. Use another --plant.")
    paths.root.mkdir(parents=True, exist_ok=True)
    marker.write_text("", encoding="utf-8")
    for database in paths.data.rglob("*.duckdb"):
        database.chmod(0o644)  # Windows cannot delete a read-only file.
    for directory in (paths.inbox, paths.data):
        if directory.exists():
            shutil.rmtree(directory)
