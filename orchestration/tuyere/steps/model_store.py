"""Versioned model files under data/kept/models, shared by the score and forecast steps.

Layout:
    score/furnace-ID/version-N.json, live.txt
    forecast/furnace-ID/TARGET/version-N.npz, versions.json
"""

from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.paths import PlantPaths, write_atomically


class ModelStore:
    """The directory that holds the numbered versions of one furnace's model.

    `kind` is "score" or "forecast", `suffix` is the extension of the version files, and `target`
    is the forecast target, if any.
    """

    def __init__(
        self, paths: PlantPaths, kind: str, furnace: str, suffix: str, target: str = ""
    ) -> None:
        self.kind, self.suffix = kind, suffix
        self.directory = paths.models / kind / f"furnace-{quote(furnace, safe='')}" / target

    def get_version_path(self, number: int) -> Path:
        return self.directory / f"version-{number}{self.suffix}"

    def list_version_paths(self) -> list[Path]:
        return sorted(self.directory.glob(f"version-*{self.suffix}"))

    def read_json[Document: BaseModel](self, path: Path, schema: type[Document]) -> Document:
        """Parse the JSON file at `path`. Raises TuyereError if it is missing or invalid."""
        try:
            return schema.model_validate_json(path.read_bytes())
        except OSError, ValidationError:
            raise TuyereError(
                f"{path} is missing or damaged. Restore it from a backup, or delete "
                f"{self.directory} to refit the {self.kind} on the next run."
            ) from None

    def write_json(self, path: Path, document: BaseModel) -> None:
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(document.model_dump_json(indent=1), encoding="utf-8")
