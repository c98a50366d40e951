"""The settings from plant.toml and tags.csv that control how one feed is parsed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import time
from typing import NamedTuple

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.config.tags import Tag
from tuyere_warehouse.config.vocabulary import PARAMETERS
from tuyere_warehouse.parsing.errors import MissingHeaderError
from tuyere_warehouse.parsing.table import HeaderFinder, Rows, build_header_finder

PARSER_VERSION = 2
"""Increment this when equal files and settings give different records."""
_KEYS_WITHOUT_EFFECT_ON_RECORDS = {"files", "delay", "carry", "url_env", "look_back", "timeout"}


class ParseOptions(NamedTuple):
    """All tag, column and alias names are normalized by `normalize_name`."""

    feed: Feed
    plant_timezone: str
    furnace_aliases: dict[str, str]
    """Maps each accepted spelling in `furnace_column` to its furnace ID."""
    listed_tags: dict[str, str]
    """Maps the name of each of the feed's tags in tags.csv to its column."""
    grade_columns: frozenset[str]
    """The columns of the `operator_grade` parameter."""
    tag_units: Mapping[str, str] = {}
    """Maps a listed column to its unit in tags.csv."""
    shifts: Mapping[str, time] = {}
    """Maps the name of each of the plant's shifts to its start."""

    @classmethod
    def from_plant(cls, plant: Plant, feed_name: str) -> ParseOptions:
        feed = plant.settings.feeds[feed_name]
        tags = plant.tags_by_feed[feed_name]
        furnaces = plant.settings.furnaces if feed.furnace_column else {}
        aliases = {
            normalize_name(alias): furnace_id
            for furnace_id, furnace in furnaces.items()
            for alias in (furnace.label or furnace_id, *furnace.aliases)
        }
        return cls(
            feed=feed,
            plant_timezone=plant.settings.timezone,
            furnace_aliases=aliases | {normalize_name(name): name for name in furnaces},
            listed_tags={
                normalize_name(tag.get_name(feed)): normalize_name(tag.column) for tag in tags
            },
            grade_columns=frozenset(
                normalize_name(tag.column) for tag in tags if tag.parameter == "operator_grade"
            ),
            tag_units={
                normalize_name(tag.column): unit for tag in tags if (unit := _get_unit(tag))
            },
            shifts=plant.settings.shifts if feed.kind != "sensor" else {},
        )

    def get_fingerprint_fields(self) -> object:
        """Return the settings that determine a file's records.

        The raw store persists a hash of this value's `repr`. Any change to it, including the name
        or the default of a `Feed` field, makes stored plants parse their inbox again.
        """
        keys = self.feed.model_dump(exclude=_KEYS_WITHOUT_EFFECT_ON_RECORDS, exclude_defaults=True)
        fields = (
            sorted(keys.items()),
            self.plant_timezone,
            sorted(self.furnace_aliases.items()),
            sorted(self.grade_columns),
        )
        # A SQL feed keeps its fingerprint, because a new one pulls the whole history again.
        return (*fields, [*self.shifts.items()], PARSER_VERSION) if self.feed.files else fields

    def build_header_finder(self) -> HeaderFinder:
        feed, key_columns = self.feed, self.feed.get_key_columns()
        if feed.time_axis == "rows":
            listed_columns = set() if feed.is_long else set(self.listed_tags.values())
            return build_header_finder(key_columns, listed_columns)
        # In a transposed table, `time` may name a row instead of a column.
        row_labels = feed.time if feed.tag_column else feed.time[:-1]
        key_columns = {
            name: key
            for name, key in key_columns.items()
            if key != "time" or name not in row_labels
        }
        find_header = build_header_finder(key_columns, set())

        def find_first_header(rows: Rows) -> tuple[int, Sequence[str]]:
            for index, row in enumerate(rows):
                if sum(map(bool, row)) > len(key_columns) + 1:
                    with suppress(MissingHeaderError):
                        return index, find_header([row])[1]
            return find_header(rows)

        return find_first_header


def _get_unit(tag: Tag) -> str | None:
    """Return the unit for `get_conversion`, which marks a temperature difference as `delta_`."""
    if not tag.parameter:
        return tag.unit
    parameter = PARAMETERS.get(tag.parameter)  # None for one of the plant's own
    is_difference = parameter is not None and parameter.unit.startswith("delta_")
    return ("delta_" if is_difference else "") + (tag.unit or "1").removeprefix("delta_")
