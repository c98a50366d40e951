"""`tuyere score`: explain an hour's score, and manage the score's versions."""

from contextlib import suppress
from datetime import date, datetime
from typing import Annotated

import typer

from tuyere.cli import PlantOption
from tuyere_warehouse.errors import UsageError

app = typer.Typer()
score = typer.Typer(
    help="Explain, preview, adopt and roll back the score.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.add_typer(score, name="score")

FurnaceOption = Annotated[
    str | None, typer.Option("--furnace", metavar="ID", help="One furnace. Default: all.")
]


@score.command("explain")
def explain_hour(
    when: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DAY [TIME]",
            help="On the plant's clock, as 2025-03-01 14:00. A day alone gives its worst hour. "
            "Default: the last hour.",
        ),
    ] = None,
    furnace: FurnaceOption = None,
    plant: PlantOption = None,
) -> None:
    """Show one hour's score, its causes and its sub-scores."""
    from tuyere.steps.score.views import show_hour
    from tuyere_warehouse.config.loader import load_plant

    show_hour(load_plant(plant), furnace, _parse_timestamp(" ".join(when)) if when else None)


def _parse_timestamp(text: str) -> date | datetime:
    for kind in (date, datetime):
        with suppress(ValueError):
            if 1950 <= (timestamp := kind.fromisoformat(text)).year <= 2200:
                return timestamp
    raise UsageError(f"{text!r} is not a time. Write 2025-03-01 14:00, or the day alone.")


@score.command("preview")
def preview_settings(furnace: FurnaceOption = None, plant: PlantOption = None) -> None:
    """Show what [score] in plant.toml would do to history. Changes nothing."""
    from tuyere.steps.score.preview import show_preview
    from tuyere_warehouse.config.loader import load_plant

    show_preview(load_plant(plant), furnace)


@score.command("adopt")
def adopt_settings(furnace: FurnaceOption = None, plant: PlantOption = None) -> None:
    """Fit [score] in plant.toml as a new version, score history with it and publish."""
    from tuyere.runtime.run import run_pipeline
    from tuyere.steps.options import RunOptions
    from tuyere.steps.score.reference import get_validated_rules, select_furnaces
    from tuyere_warehouse.config.loader import load_plant

    loaded = load_plant(plant)
    for name in select_furnaces(loaded, furnace):
        get_validated_rules(loaded, name)
    raise typer.Exit(run_pipeline(loaded, RunOptions(adopt_score=True, furnace=furnace)))


@score.command("rollback")
def rollback_version(
    version: Annotated[
        int | None, typer.Argument(help="Default: the one that was live before.")
    ] = None,
    furnace: FurnaceOption = None,
    plant: PlantOption = None,
) -> None:
    """Make another version live, score history with it and publish."""
    from tuyere.runtime.run import run_pipeline
    from tuyere.steps.options import RunOptions
    from tuyere.steps.score.reference import select_furnaces_to_refit
    from tuyere.steps.score.versions import load_previous_version, load_versions
    from tuyere_warehouse.config.loader import load_plant

    loaded = load_plant(plant)
    name, *others = select_furnaces_to_refit(loaded, furnace)
    if others:
        raise UsageError("Each furnace has its own versions. Name one with --furnace.")
    if version is None and (previous := load_previous_version(loaded.paths, name)):
        version = previous.number
    if version not in [fitted.number for fitted in load_versions(loaded.paths, name)]:
        raise UsageError(
            f"{name} has no such version to go back to. `tuyere score versions` lists them."
        )
    raise typer.Exit(run_pipeline(loaded, RunOptions(score_version=version, furnace=name)))


@score.command("versions")
def list_versions(furnace: FurnaceOption = None, plant: PlantOption = None) -> None:
    """List the fitted versions, and the live one's weights and bounds."""
    from tuyere.steps.score.views import show_versions
    from tuyere_warehouse.config.loader import load_plant

    show_versions(load_plant(plant), furnace)
