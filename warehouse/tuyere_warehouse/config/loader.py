"""Loading and validating a plant's plant.toml and tags.csv."""

import tomllib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from tuyere_warehouse.config.base import normalize_name, suggest_name
from tuyere_warehouse.config.plant import PlantSettings
from tuyere_warehouse.config.tags import Tag, parse_tag_rows
from tuyere_warehouse.config.validation import validate_model
from tuyere_warehouse.config.vocabulary import PARAMETERS
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.paths import PlantPaths

_UNICODE_SPACES = str.maketrans("\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}", "  ")
"""Web pages and Chinese input methods produce these spaces, which TOML rejects."""


@dataclass(frozen=True)
class Plant:
    paths: PlantPaths
    settings: PlantSettings
    tags: tuple[Tag, ...]

    def __hash__(self) -> int:
        return hash(self.paths)  # The settings contain dictionaries, which have no hash.

    @property
    def name(self) -> str:
        return self.settings.name or self.paths.root.name

    @cached_property
    def tags_by_feed(self) -> dict[str, list[Tag]]:
        groups: dict[str, list[Tag]] = {feed: [] for feed in self.settings.feeds}
        for tag in self.tags:
            groups[tag.feed].append(tag)
        return groups


def load_plant(path: Path | str | None = None) -> Plant:
    """Load the plant at `path`, else in TUYERE_PLANT, else in the working directory."""
    paths = PlantPaths.find(path)
    toml_text = _read_text(paths.root / "plant.toml")
    _parse_settings(paths, toml_text)  # Its errors take precedence over a missing tags.csv.
    return _parse_plant(paths, toml_text, _read_text(paths.root / "tags.csv"))


def load_settings(paths: PlantPaths) -> PlantSettings:
    return _parse_settings(paths, _read_text(paths.root / "plant.toml"))


def read_plant_name(paths: PlantPaths) -> str:
    """Return `Plant.name`, or the directory's name while the settings cannot be loaded."""
    try:
        return load_plant(paths.root).name
    except Exception:  # The alert about this very failure must still be sent.
        return paths.root.name


@lru_cache(maxsize=1)
def _parse_plant(paths: PlantPaths, toml_text: str, tags_text: str) -> Plant:
    """Cached, because each dbt invocation and each tick of the sensor loads the plant."""
    settings = _parse_settings(paths, toml_text)
    return Plant(paths, settings, _parse_tags(paths.root / "tags.csv", tags_text, settings))


@lru_cache(maxsize=1)
def _parse_settings(paths: PlantPaths, text: str) -> PlantSettings:
    toml_path = paths.root / "plant.toml"
    try:
        values = tomllib.loads(text.translate(_UNICODE_SPACES))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f'{toml_path}: {error}. Text needs plain "quotes", as does a name such as '
            '[feeds."高炉"]. Paths use /, numbers use a decimal point, and keys must be unique.'
        ) from None
    definitions = values.get("parameters")
    names = [*PARAMETERS, *(definitions if isinstance(definitions, dict) else ())]
    return validate_model(PlantSettings, values, str(toml_path), {"parameters": names})


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise UsageError(f"{path} is missing. `tuyere init FILE...` drafts one.") from None
    except UnicodeDecodeError:
        raise UsageError(f'{path} is not UTF-8. Save it as UTF-8 ("CSV UTF-8" in Excel).') from None
    except OSError as error:
        raise UsageError(f"{path} cannot be opened: {error.strerror}.") from None


def _parse_tags(path: Path, text: str, settings: PlantSettings) -> tuple[Tag, ...]:
    separator, rows = parse_tag_rows(path, text)
    feed_names = {normalize_name(name): name for name in settings.feeds}
    group_names: dict[str, str] = {}
    first_lines: dict[tuple[str, str], int] = {}
    context = {"separator": separator, "parameters": settings.catalog}
    tags = []
    for line, row in rows.items():
        location = f"{path} row {line}"
        if "feed" in row and row["feed"] not in settings.feeds:
            row["feed"] = feed_names.get(normalize_name(row["feed"]), row["feed"])
        if "group" in row:
            row["group"] = group_names.setdefault(normalize_name(row["group"]), row["group"])
        tag = validate_model(Tag, row, location, context)
        feed = settings.feeds.get(tag.feed)
        if feed is None:
            hint = suggest_name(tag.feed, settings.feeds) or f" It has {', '.join(settings.feeds)}."
            raise UsageError(f"{location}: plant.toml has no [feeds.{tag.feed}].{hint}")
        if feed.material_column and not tag.material:
            raise UsageError(
                f"{location}: feed {tag.feed} has `material_column`, so give a material."
            )
        first_line = first_lines.setdefault((tag.feed, normalize_name(tag.get_name(feed))), line)
        if first_line != line:
            raise UsageError(
                f"{location}: {tag.column} is already in row {first_line}. Remove one."
            )
        tags.append(tag)
    return tuple(tags)
