"""`tuyere what-if`."""

import math
from enum import StrEnum
from typing import Annotated, Any

import typer

from tuyere.cli import PlantOption
from tuyere_warehouse.errors import UsageError

app = typer.Typer()


class Fuel(StrEnum):
    coal = "coal"
    coke = "coke"


def _define_increment(description: str) -> Any:
    return typer.Option(metavar="CHANGE", show_default=False, help=f"Change of {description}.")


@app.command("what-if")
def show_what_if(
    plant: PlantOption = None,
    furnace: Annotated[str | None, typer.Option(metavar="ID", help="Needed with several.")] = None,
    coal: Annotated[float, _define_increment("coal injection, in t/h")] = 0,
    coke: Annotated[float, _define_increment("the coke ratio, in kg/t")] = 0,
    blast: Annotated[float, _define_increment("blast volume, in m3/min")] = 0,
    oxygen: Annotated[float, _define_increment("oxygen flow, in m3/h")] = 0,
    moisture: Annotated[float, _define_increment("blast humidity, in g/m3")] = 0,
    blast_temperature: Annotated[float, _define_increment("blast temperature, in degC")] = 0,
    flux: Annotated[float, _define_increment("flux, in kg/t")] = 0,
    ore: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=POINTS", help="An ore's gain in the mix, as in pellets=5."),
    ] = None,
    solve: Annotated[Fuel | None, typer.Option(help="Find the change that restores Si.")] = None,
    si_aim: Annotated[
        float | None,
        typer.Option(min=0.05, max=3, help="In %. Default: the middle of Si's `min` and `max`."),
    ] = None,
) -> None:
    """Calculate the effect of a change of fuel, blast or burden."""
    from tuyere.steps.what_if import DISCLAIMER, STATE_HOURS, run_what_if
    from tuyere_ml.balance.what_if import Change
    from tuyere_warehouse.config.loader import load_plant
    from tuyere_warehouse.storage.published import connect_warehouse

    ores = dict(map(_parse_ore, ore or ()))
    increments = (coal, coke, blast, oxygen, moisture, blast_temperature, flux)
    if not all(map(math.isfinite, [*increments, *ores.values()])):
        raise UsageError("Each change must be a finite number.")
    if not (any(increments) or ores or solve):
        raise UsageError("Give a change, such as --coal 2, or --solve coal.")
    loaded = load_plant(plant)
    furnaces = list(loaded.settings.furnaces)
    furnace = furnace or (furnaces[0] if len(furnaces) == 1 else "")
    if furnace not in furnaces:
        raise UsageError(f"Give --furnace: one of {', '.join(furnaces)}.")
    with connect_warehouse(loaded.paths) as db:
        change = Change(*increments, ores)
        result = run_what_if(loaded, db, furnace, change, solve.value if solve else None, si_aim)

    if loaded.settings.simulated:
        print("Simulated data.")
    print(f"{furnace}, from its {STATE_HOURS} running hours to {result.hour_end:%Y-%m-%d %H:%M}")
    if solve:
        unit = "t/h" if solve is Fuel.coal else "kg/t"
        print(f"Change the {solve} by {getattr(result.change, solve):+.2f} {unit}")
    print(f"\n{'':20}{'now':>10}{'new':>10}{'change':>10}  {'unit':6}takes effect")
    for effect in result.effects:
        delay = f"in {effect.begins_h:g} to {effect.complete_h:g} h"
        print(
            f"{effect.quantity:20}{effect.current:10.4g}{effect.new:10.4g}"
            f"{effect.new - effect.current:+10.3g}  {effect.unit.replace('1', ''):6}"
            + (delay if effect.complete_h else "at once")
            + " (the level is assumed)" * (effect.quantity in result.assumed_outputs)
        )
    print(f"\n{DISCLAIMER}")


def _parse_ore(text: str) -> tuple[str, float]:
    name, _, points = text.rpartition("=")
    try:
        return name.strip(), float(points)
    except ValueError:
        raise UsageError(f"--ore {text}: write NAME=POINTS, as in pellets=5.") from None
