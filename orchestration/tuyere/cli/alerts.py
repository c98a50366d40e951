"""`tuyere test-alert`."""

from datetime import UTC, datetime

import typer

from tuyere.cli import PlantOption
from tuyere_warehouse.errors import TuyereError, UsageError
from tuyere_warehouse.paths import PlantPaths

app = typer.Typer()


@app.command("test-alert")
def send_test_alert(plant: PlantOption = None) -> None:
    """Send a test alert to each destination in TUYERE_NOTIFY and TUYERE_WEBHOOK."""
    from tuyere.steps.alerts.delivery import list_destinations

    paths = PlantPaths.find(plant)
    if not (destinations := list_destinations()):
        raise UsageError("No destination is set. Put its URL in TUYERE_NOTIFY or TUYERE_WEBHOOK.")
    now = datetime.now(UTC)
    row = {
        "id": -int(now.timestamp()),  # Receivers drop a repeated id, and real ones are positive.
        "furnace": None,
        "kind": "test",
        "subject": "",
        "state": "raised",
        "severity": None,
        "at": now,
        "message": "This is a test alert. No action is needed.",
    }
    failure_count = 0
    for destination in destinations:
        failure = destination.send(paths, [row])
        print(f"{destination.name}: {f'failed: {failure}' if failure else 'accepted'}.")
        failure_count += bool(failure)
    if failure_count:
        raise TuyereError(f"{failure_count} of {len(destinations)} destinations failed.")
