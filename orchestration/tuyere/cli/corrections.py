"""`tuyere withdraw`, `restore`, `withdrawals` and `rename`: corrections to the raw store."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from tuyere.cli import PlantOption
from tuyere_warehouse.errors import UsageError

if TYPE_CHECKING:
    from tuyere_warehouse.config.loader import Plant
    from tuyere_warehouse.ingestion.manifest import LoadManifest

app = typer.Typer()


class Subject(StrEnum):
    FEED = "feed"
    FURNACE = "furnace"


@app.command("withdraw")
def withdraw_rows(
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="A path under inbox/, as in ods_files.")
    ] = None,
    feed: Annotated[str | None, typer.Option(metavar="NAME", help="Only this feed.")] = None,
    furnace: Annotated[str | None, typer.Option(metavar="ID", help="Only this furnace.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Only this time or day.")] = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="The first time or day.")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="TIME", help="The last time or day.")
    ] = None,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this tag. May be repeated.")
    ] = None,
    damaged: Annotated[
        bool, typer.Option("--damaged", help="Withdraw the partitions that cannot be repaired.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what matches.")] = False,
    plant: PlantOption = None,
) -> None:
    """Withdraw a file or some of its rows, and publish. `tuyere restore` undoes it."""
    if damaged and (file or feed or furnace or at or first or last or tag or dry_run):
        raise UsageError("--damaged takes no other argument.")
    if not (file or feed or furnace or damaged):
        raise UsageError("Name what to withdraw: a FILE, --feed or --furnace.")
    if at and (first or last):
        raise UsageError("Give either --at, or --from and --to.")

    from tuyere_warehouse.ingestion import withdrawals

    with _open_store(plant, withdraw_damaged=damaged) as (loaded_plant, manifest):
        if not damaged:
            zone, first, last = ZoneInfo(loaded_plant.settings.timezone), at or first, at or last
            selection = withdrawals.Selection(
                file and _to_inbox_name(loaded_plant, manifest, file),
                feed,
                furnace,
                _parse_time_range(first, zone)[0] if first else None,
                _parse_time_range(last, zone)[1] if last else None,
                tag or (),
            )
            rows = withdrawals.withdraw_values(manifest, selection)
            for line in withdrawals.describe_withdrawals(loaded_plant, rows):
                description = line.partition(": ")[2]
                print(f"Would withdraw {description}" if dry_run else f"Withdrawal {line}")
        if not dry_run:
            _commit_and_publish(loaded_plant, manifest)


@app.command("restore")
def restore_rows(
    targets: Annotated[
        list[str],
        typer.Argument(metavar="ID|FILE...", help="A withdrawal's ID, or a withdrawn file."),
    ],
    plant: PlantOption = None,
) -> None:
    """Undo withdrawals, and publish."""
    from tuyere_warehouse.ingestion.withdrawals import describe_withdrawals, restore_values

    with _open_store(plant) as (loaded_plant, manifest):
        names = [_to_inbox_name(loaded_plant, manifest, target) for target in targets]
        for rows in [restore_values(manifest, name) for name in dict.fromkeys(names)]:
            for line in describe_withdrawals(loaded_plant, rows):
                print(f"Restored {line}")
        _commit_and_publish(loaded_plant, manifest)


@app.command("withdrawals")
def list_withdrawals(plant: PlantOption = None) -> None:
    """List the withdrawals in effect, oldest first."""
    from tuyere_warehouse.ingestion.withdrawals import describe_withdrawals

    with _open_store(plant) as (loaded_plant, manifest):
        rows = manifest.list_withdrawals().filter(is_restored=False)
        print("\n".join(describe_withdrawals(loaded_plant, rows)) or "Nothing is withdrawn.")


@app.command("rename")
def rename_subject(
    subject: Annotated[Subject, typer.Argument(metavar="feed|furnace")],
    old_name: Annotated[str, typer.Argument(metavar="OLD", help="The stored name.")],
    new_name: Annotated[str, typer.Argument(metavar="NEW", help="The name in plant.toml.")],
    plant: PlantOption = None,
) -> None:
    """Carry the history of a feed or a furnace over to its new name, and publish."""
    from tuyere_warehouse.ingestion.renames import rename_history

    with _open_store(plant) as (loaded_plant, manifest):
        names = getattr(loaded_plant.settings, f"{subject}s")
        if old_name in names or new_name not in names:
            raise UsageError(f"First rename the {subject} {old_name} to {new_name} in plant.toml.")
        if old_name not in manifest.partitions[subject.value]:
            raise UsageError(f"No values are stored for the {subject} {old_name!r}.")
        rename_history(loaded_plant, manifest, subject.value, old_name, new_name)
        print(f"The history of the {subject} {old_name} now belongs to {new_name}.")
        _commit_and_publish(loaded_plant, manifest)


@contextmanager
def _open_store(
    directory: Path | None, withdraw_damaged: bool = False
) -> Iterator[tuple[Plant, LoadManifest]]:
    from tuyere_warehouse.config.loader import load_plant
    from tuyere_warehouse.ingestion.loading import translate_os_errors
    from tuyere_warehouse.ingestion.recovery import open_manifest
    from tuyere_warehouse.ingestion.withdrawals import describe_withdrawals
    from tuyere_warehouse.storage.lock import lock_plant

    plant = load_plant(directory)
    log = partial(print, file=sys.stderr, flush=True)
    with translate_os_errors(plant), lock_plant(plant.paths, log):
        manifest = open_manifest(plant, withdraw_damaged=withdraw_damaged, follow_renames=False)
        manifest.delete_superseded_partitions()
        for warning in manifest.warnings:
            log(warning)
        for line in describe_withdrawals(plant, manifest.list_new_withdrawals()):
            print(f"Withdrawal {line}")  # by an upgrade, or of damaged partitions
        yield plant, manifest


def _commit_and_publish(plant: Plant, manifest: LoadManifest) -> None:
    from tuyere.runtime.run import run_pipeline

    manifest.commit()
    manifest.delete_superseded_partitions()
    raise typer.Exit(run_pipeline(plant))


def _to_inbox_name(plant: Plant, manifest: LoadManifest, text: str) -> str:
    """Also accepts a path from the working directory or from the plant directory."""
    if text not in manifest.partitions["file"]:
        for path in (Path(text).absolute(), Path(text).resolve(), plant.paths.root / text):
            if path.is_relative_to(plant.paths.inbox):
                return path.relative_to(plant.paths.inbox).as_posix()
    return text


def _parse_time_range(text: str, zone: ZoneInfo) -> tuple[int, int]:
    """The first and last millisecond of a day, or a timestamp twice."""
    try:
        first = last = datetime.fromisoformat(text)
        if len(text) <= len(date.min.isoformat()):
            last = datetime.combine(first + timedelta(days=1), time()) - timedelta(milliseconds=1)
        first_ms, last_ms = (
            round(end.replace(tzinfo=end.tzinfo or zone).timestamp() * 1000)
            for end in (first, last)
        )
    except ValueError, OverflowError:
        raise UsageError(
            f'{text!r} is not a time. Write "2025-03-01 14:00", or a day as 2025-03-01.'
        ) from None
    return first_ms, last_ms
