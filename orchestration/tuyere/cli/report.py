"""`tuyere report`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tuyere.cli import PlantOption
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.paths import PlantPaths, write_atomically

app = typer.Typer()


class Language(StrEnum):
    en = "en"
    zh = "zh"


@app.command("report")
def write_report(
    plant: PlantOption = None,
    day: Annotated[
        str | None,
        typer.Option(metavar="YYYY-MM-DD", help="That whole day, or with --shift its shift."),
    ] = None,
    shift: Annotated[
        str | None, typer.Option(help="A shift's name. Without --day, its latest occurrence.")
    ] = None,
    whole_day: Annotated[bool, typer.Option("--whole-day", help="The latest day.")] = False,
    month: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="The monthly report. Or `latest`.")
    ] = None,
    lang: Annotated[Language, typer.Option(help="English or Chinese.")] = Language.en,
    furnace: Annotated[str | None, typer.Option(help="Default: every furnace.")] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A .html or .xlsx file, or a directory for both. Default: data/reports.",
        ),
    ] = None,
) -> None:
    """Write a report as HTML and Excel, by default the handover of the latest shift."""
    from tuyere.dashboard.query_params import QueryParams
    from tuyere.dashboard.reader import open_reader
    from tuyere.dashboard.rendering import render_report
    from tuyere.dashboard.report.selection import build_report
    from tuyere.dashboard.report.workbook import render_workbook
    from tuyere.dashboard.translation import LANGUAGE

    paths = PlantPaths.find(plant)
    output = output or paths.data / "reports"
    output_suffix = output.suffix.lower()
    if output_suffix not in ("", ".html", ".xlsx") and not output.is_dir():
        raise UsageError(f"Cannot write {output.name}: --output must end with .html or .xlsx.")
    params = QueryParams.from_mapping(
        {"day": day, "shift": shift, "whole_day": whole_day, "month": month, "furnace": furnace}
    )
    with LANGUAGE.set(lang.value), open_reader(paths) as reader:
        report = build_report(reader, params)
        stem = report.file_stem
        contents = {
            ".html": render_report(report, reader).encode(),
            ".xlsx": render_workbook(report, reader),
        }
    if output_suffix in contents:
        files = {output: contents[output_suffix]}
    else:
        files = {output / f"{stem}{suffix}": content for suffix, content in contents.items()}
    for path, content in files.items():
        try:
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(content)
        except OSError as error:
            raise UsageError(
                f"Cannot write {path}: {error.strerror}. Close the file, or give another --output."
            ) from None
        print(path)
