"""`tuyere sql`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tuyere.cli import PlantOption
from tuyere_warehouse.errors import TuyereError, UsageError
from tuyere_warehouse.paths import PlantPaths, write_atomically

app = typer.Typer()

MAX_TABLE_ROWS = 200
REDIRECTED_TABLE_WIDTH = 10_000


class OutputFormat(StrEnum):
    table = "table"
    csv = "csv"
    parquet = "parquet"
    xlsx = "xlsx"


@app.command("sql")
def run_query(
    query: Annotated[str, typer.Argument(help="DuckDB SQL. `show tables` lists the tables.")],
    plant: PlantOption = None,
    output_format: Annotated[
        OutputFormat | None,
        typer.Option("--format", help="All but table give every row. Default: FILE's suffix."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .csv, .parquet or .xlsx file."),
    ] = None,
) -> None:
    """Query the published warehouse."""
    import duckdb

    from tuyere_warehouse.export import files
    from tuyere_warehouse.storage import published

    output_format = _select_format(output_format, output)
    paths = PlantPaths.find(plant)
    with published.connect_warehouse(paths) as connection:
        try:
            published.overlay_operator_records(connection, paths)
            rows = connection.sql(query)
            if rows is None:
                return
            if output_format is OutputFormat.table:
                width = None if sys.stdout.isatty() else REDIRECTED_TABLE_WIDTH
                rows.show(max_rows=MAX_TABLE_ROWS, max_width=width)
            elif output is None:
                files.write_csv(rows, sys.stdout)
            elif output_format is OutputFormat.csv:
                # The byte order mark tells Excel that the file is UTF-8.
                with (
                    write_atomically(output) as temporary_path,
                    temporary_path.open("w", encoding="utf-8-sig", newline="") as file,
                ):
                    files.write_csv(rows, file)
            elif output_format is OutputFormat.parquet:
                files.write_parquet(rows, output)
            else:
                files.write_workbook(rows, output)
        except (duckdb.CatalogException, duckdb.BinderException) as error:
            raise UsageError(
                f"{error}\n`show tables` lists the tables, and `describe TABLE` its columns."
            ) from None
        except duckdb.Error as error:
            raise UsageError(str(error)) from None
        except OSError as error:
            if output is None:
                raise
            raise TuyereError(f"Failed to write {output}: {error.strerror}.") from None


def _select_format(requested: OutputFormat | None, output: Path | None) -> OutputFormat:
    if output is None:
        if requested in (OutputFormat.parquet, OutputFormat.xlsx):
            raise UsageError(f"--format {requested} needs --output FILE.")
        return requested or OutputFormat.table
    name = requested or output.suffix.lower().removeprefix(".")
    if name not in OutputFormat or name == OutputFormat.table:
        raise UsageError(f"--output {output}: name a .csv, .parquet or .xlsx file.")
    return OutputFormat(name)
