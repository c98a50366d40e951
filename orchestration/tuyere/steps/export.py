"""The export step: copy the tables named in `[export]` out of the published warehouse."""

import duckdb

from tuyere.steps.options import StepResult
from tuyere_warehouse.config.base import suggest_name
from tuyere_warehouse.config.export import ExportSettings
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.export.checksums import Checksums, compute_checksums
from tuyere_warehouse.export.files import write_parquet
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.storage.published import connect_warehouse


def export_tables(plant: Plant) -> tuple[StepResult, list[str]]:
    """Return the summary and the errors. One destination's failure does not stop the other."""
    settings, result, errors = plant.settings.export, StepResult(), []
    if settings is None:
        return result, []
    with connect_warehouse(plant.paths) as db:
        published_names = [name for (name,) in db.sql("show tables").fetchall()]
        checksums = {}
        for name in dict.fromkeys(settings.tables):
            if name not in published_names:
                hint = suggest_name(name, published_names)
                errors.append(f"export.tables: {name!r} is not published.{hint}")
                continue
            try:  # A view can fail on its rows, although dbt has created it.
                checksums[name] = compute_checksums(db, name)
            except duckdb.Error as error:
                errors.append(f"export.tables: {name!r} cannot be read: {error}")
        if settings.directory:
            directory = plant.paths.root / settings.directory
            try:
                for name in checksums:
                    write_parquet(db.sql(f'from "{name}"'), directory / f"{name}.parquet")
                result.lines.append(f"Exported {len(checksums)} tables to {directory}")
            except (OSError, duckdb.Error) as error:
                errors.append(f"Export to {directory} failed: {error}")
        if settings.url_env:
            try:
                result.lines.append(_export_to_database(db, checksums, settings, plant.name))
            except (TuyereError, FileRejectedError) as error:
                errors.append(f"Export to {settings.url_env} failed: {error}")
    return result, errors


def _export_to_database(
    db: duckdb.DuckDBPyConnection,
    checksums: dict[str, Checksums],
    settings: ExportSettings,
    plant_name: str,
) -> str:
    # SQLAlchemy imports slowly.
    from tuyere_warehouse.export.database import describe_rejection, export_to_database
    from tuyere_warehouse.parsing.sql_session import SqlSession

    with SqlSession(settings.url_env, settings.timeout, describe_rejection) as session:
        changed_names = session.call(
            lambda: export_to_database(
                db, checksums, session.connection, settings.database_schema, plant_name
            )
        )
    return f"Exported {len(changed_names)} changed tables to {settings.url_env}."
