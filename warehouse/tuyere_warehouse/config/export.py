"""`[export]`: tables that are copied out after each run."""

from datetime import timedelta
from typing import Self

from pydantic import Field, model_validator

from tuyere_warehouse.config.base import Duration, Names, Section


class ExportSettings(Section):
    tables: Names = Field(min_length=1)
    directory: str | None = None
    """For Parquet files. A relative path starts at the plant directory."""
    url_env: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$")
    """The environment variable that holds the SQLAlchemy URL of a database."""
    database_schema: str | None = None
    timeout: Duration = timedelta(minutes=10)
    """For the whole export to the database, during which the plant is locked."""

    @model_validator(mode="after")
    def _validate_destination(self) -> Self:
        if not (self.directory or self.url_env):
            raise ValueError(
                "give `directory` for Parquet files, `url_env` for a database, or both"
            )
        return self
