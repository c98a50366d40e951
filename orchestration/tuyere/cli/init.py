"""`tuyere init`: draft a plant directory from exports."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuyere.cli import PlantOption
from tuyere_warehouse.errors import TuyereError, UsageError

if TYPE_CHECKING:
    from tuyere_warehouse.scaffolding.draft import Draft

app = typer.Typer()

_EXIT_REFUSED = 3
"""The exit status of `tuyere run` when it refuses a file."""


@app.command()
def init(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE...",
            help="Exports, or directories of them; or one server, as opc.tcp://HOST:PORT.",
            show_default=False,
        ),
    ] = None,
    plant: PlantOption = None,
    timezone: Annotated[
        str | None,
        typer.Option(
            metavar="ZONE",
            help="The plant's time zone, such as Asia/Shanghai. Default: this computer's.",
        ),
    ] = None,
    furnace: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="The furnace of these files. Default: the plant's only one, or BF1."
        ),
    ] = None,
    encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Of text files, such as gb18030. Default: detected."),
    ] = None,
    time_format: Annotated[
        str | None, typer.Option(metavar="PATTERN", help='Such as "%d/%m/%Y %H:%M".')
    ] = None,
    add: Annotated[bool, typer.Option("--add", help="Add feeds to an existing plant.")] = False,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Accept the units that end in ? in tags.csv.")
    ] = False,
    node: Annotated[
        str, typer.Option(metavar="ID", help="The OPC UA node to browse. Default: all objects.")
    ] = "i=85",
    no_encryption: Annotated[
        bool, typer.Option("--no-encryption", help="Connect to OPC UA without any security.")
    ] = False,
) -> None:
    """Draft a plant directory from your exports, and list what you must confirm."""
    from tuyere_warehouse.config.opcua import build_opcua_feed, require_opcua_extra
    from tuyere_warehouse.scaffolding.draft import DraftOptions, draft_plant
    from tuyere_warehouse.scaffolding.tags import confirm_units

    root = Path(plant or os.environ.get("TUYERE_PLANT") or ".").expanduser().resolve()
    plant_option = f' --plant "{plant}"' if plant else ""
    if bool(files) == confirm:
        raise UsageError(
            "Name your exports: `tuyere init FILE...`. "
            "Then check the units it proposes, and accept them with `tuyere init --confirm` alone."
        )
    if not files:
        rows = confirm_units(root)
        for row in rows:
            print(f"  {row['column']}: {row.get('parameter', 'no parameter')} in {row['unit']}")
        print(f"Confirmed {len(rows)} units. Next: tuyere run{plant_option}")
        return
    _validate_feed_options(
        timezone=timezone, furnace=furnace, encoding=encoding, time_format=time_format
    )
    options = DraftOptions(timezone, furnace, encoding, time_format, add)
    is_server = len(files) == 1 and files[0].startswith("opc.tcp://")
    try:
        if is_server:
            require_opcua_extra()
            from tuyere_warehouse.scaffolding.opcua import draft_opcua_plant

            feed = build_opcua_feed(files[0], security="none" if no_encryption else "encrypt")
            draft = draft_opcua_plant(feed, node, root, options)
        else:
            draft = draft_plant([Path(name) for name in files], root, options)
    except OSError as error:
        raise TuyereError(f"Failed to draft the plant in {root}: {error}.") from None
    _print_draft(draft, root, plant_option)
    if draft.errors:
        print("\nThese feeds do not load until you edit plant.toml:", *draft.errors, sep="\n  - ")
        raise typer.Exit(_EXIT_REFUSED)
    print(f"\n{'' if is_server else 'A sample of each feed loads. '}Next: tuyere run{plant_option}")


def _validate_feed_options(**options: str | None) -> None:
    """Check the options that become feed keys, by validating a feed that has them."""
    from pydantic import ValidationError

    from tuyere_warehouse.config.feeds import Feed

    keys = {"kind": "lab", "furnace": "BF1", "files": "*", "time": ["Date", "Time"]}
    try:
        Feed.model_validate(keys | {k: value for k, value in options.items() if value is not None})
    except ValidationError as failure:
        error = failure.errors()[0]
        option = str(next(iter(error["loc"]), "time_format")).replace("_", "-")
        raise UsageError(f"--{option}: {error['msg'].removeprefix('Value error, ')}.") from None


def _print_draft(draft: Draft, root: Path, plant_option: str) -> None:
    print(f"Drafted plant.toml and tags.csv in {root}", *draft.feed_summaries, sep="\n  ")
    print("\nTo confirm:", *draft.questions, sep="\n  - ")
    print(
        "  - Each `parameter`, `min` and `max` in tags.csv. `tuyere parameters` lists the others."
    )
    if proposed_tags := [tag for tag in draft.tags if (tag["unit"] or "").endswith("?")]:
        print(
            "  - The files do not declare these units, so they are proposed from the medians.\n"
            "    A tag is not scored while its unit ends in ? in tags.csv.\n"
        )
        for tag in proposed_tags:
            median = tag["median"] or 0
            print(f"      {tag['parameter']:<24} {median:>10.6g} {tag['unit']:<11} {tag['column']}")
        print(f"\nCorrect any wrong unit, min and max. Then: tuyere init --confirm{plant_option}")
