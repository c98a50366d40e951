"""`tuyere dbt`."""

import os

import typer

from tuyere.cli import PlantOption
from tuyere_warehouse.paths import PlantPaths

app = typer.Typer()


@app.command(
    "dbt",
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)
def run_dbt(context: typer.Context, plant: PlantOption = None) -> None:
    """Run any dbt command on the plant, with its own models and seeds."""
    from tuyere.runtime.interpreter import configure_interpreter
    from tuyere_warehouse.dbt_support.plant_project import write_combined_project

    paths = PlantPaths.find(plant)
    paths.check_format()
    project_directory = paths.work / "project"
    write_combined_project(paths, project_directory)
    os.environ["TUYERE_PLANT"] = str(paths.root)
    # dbt finds dbt_project.yml and profiles.yml in the working directory, and writes only there.
    os.chdir(project_directory)
    configure_interpreter()

    from dbt.cli.main import dbtRunner

    outcome = dbtRunner().invoke(context.args or ["--help"])
    if outcome.exception and not outcome.result:
        typer.echo(outcome.exception, err=True)
    raise typer.Exit(2 if outcome.exception else int(not outcome.success))
