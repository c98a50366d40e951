"""Drafting of plant.toml and tags.csv for a set of exports."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tzlocal import get_localzone_name

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.config.loader import Plant, load_plant
from tuyere_warehouse.config.plant import PlantSettings
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.formats import open_export
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.scaffolding.exports import ExportGroup, describe_skipped, group_exports
from tuyere_warehouse.scaffolding.header import detect_header
from tuyere_warehouse.scaffolding.inbox import InboxPlan, get_export_title, make_unique_name
from tuyere_warehouse.scaffolding.inference import ColumnProfile, FeedProfile, infer_feed
from tuyere_warehouse.scaffolding.roles import find_furnace_label
from tuyere_warehouse.scaffolding.sample_load import load_sample
from tuyere_warehouse.scaffolding.tags import append_tags, draft_tags, is_assay, read_legend

_MAX_PROFILED_FILES = 1000
_GEOMETRY_COMMENT = "# For the derived indexes: hearth_diameter_m, tuyeres, tuyere_diameter_m\n"
_TARGETS_SECTION = """
[targets.score]
tolerance = 0.05

# To forecast a parameter too, name it with the error that counts as a hit:
# [targets.hot_metal_si]
# tolerance = 0.1
"""
_DELAY_QUESTION = (
    "How long after sampling does the laboratory report a result? Set it as `delay`, such as "
    '"40min". Without it, backtests use results before they existed and look too good.'
)


class DraftOptions(NamedTuple):
    timezone: str | None = None
    furnace: str | None = None
    encoding: str | None = None
    time_format: str | None = None
    add: bool = False


@dataclass
class Draft:
    feed_summaries: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """One message for each feed whose sample does not load with the drafted settings."""
    tags: list[dict[str, Any]] = field(default_factory=list)
    """The new rows of tags.csv, each with its column's `median`."""


def draft_plant(export_paths: Sequence[Path], root: Path, options: DraftOptions) -> Draft:
    """Write or extend plant.toml and tags.csv, copy the exports to the inbox, and load a sample."""
    _check_no_settings(root, options)
    draft = Draft()
    groups = group_exports(export_paths, options.encoding, draft.questions)
    has_several_feeds = options.add or len({*map(tuple, groups.values())}) > 1
    inbox = InboxPlan(root / "inbox", has_several_feeds=has_several_feeds)
    builder = _SettingsBuilder(load_plant(root) if options.add else None, options, inbox, draft)
    for group, paths in groups.items():
        paths_by_size = sorted(paths, key=lambda path: path.stat().st_size, reverse=True)
        try:
            builder.add_feeds(group, paths_by_size)
        except (FileRejectedError, UnicodeError) as error:
            draft.questions.append(describe_skipped(paths_by_size[0], group.sheet, error))
    if not builder.feed_paths:
        raise UsageError("\n".join(["No feed could be drafted.", *draft.questions]))

    inbox.copy_files()
    builder.write_settings(root)

    plant = load_plant(root)
    for name, paths in builder.feed_paths.items():
        try:
            for warning in load_sample(plant, name, paths):
                builder.feeds_by_question[warning].append(name)
        except FileRejectedError as error:
            draft.errors.append(f"Feed {name}: {error}")
    for question, names in builder.feeds_by_question.items():
        draft.questions.append(f"Feed {', '.join(names)}: {question}")
    return draft


def draft_server_feed(
    root: Path,
    options: DraftOptions,
    keys: dict[str, Any],
    columns_by_node: dict[str, ColumnProfile],
    questions: list[str],
) -> Draft:
    """Write or extend plant.toml and tags.csv with an OPC UA feed that has `keys`."""
    _check_no_settings(root, options)
    draft, inbox = Draft(questions=questions), InboxPlan(root / "inbox", has_several_feeds=False)
    builder = _SettingsBuilder(load_plant(root) if options.add else None, options, inbox, draft)
    builder.add_server_feed(keys, columns_by_node)
    builder.write_settings(root)
    return draft


def _check_no_settings(root: Path, options: DraftOptions) -> None:
    if not options.add and ((root / "plant.toml").exists() or (root / "tags.csv").exists()):
        raise UsageError(
            f"{root} already has a plant's settings. Name another directory with --plant, "
            "or pass --add to add new feeds to it."
        )


class _SettingsBuilder:
    """Accumulates the new sections of plant.toml, and the tags and summaries of `draft`."""

    def __init__(
        self, plant: Plant | None, options: DraftOptions, inbox: InboxPlan, draft: Draft
    ) -> None:
        self._plant, self._options, self._inbox, self._draft = plant, options, inbox, draft
        settings = plant.settings if plant else None
        self.timezone = options.timezone or (
            settings.timezone if settings else _get_local_timezone()
        )
        self._shifts = settings.shifts if settings else PlantSettings.model_fields["shifts"].default
        self._existing_furnaces = settings.furnaces if settings else {}
        self._furnace_ids = {
            normalize_name(alias): furnace_id
            for furnace_id, furnace in self._existing_furnaces.items()
            for alias in (furnace_id, furnace.label or furnace_id, *furnace.aliases)
        }
        self.toml_text = ""
        self.feed_paths: dict[str, list[Path]] = {}
        self.feeds_by_question: dict[str, list[str]] = defaultdict(list)

    def add_feeds(self, group: ExportGroup, paths: list[Path]) -> None:
        """Add one feed for `paths`, or one per furnace if their columns name several."""
        tables = [
            open_export(path, group.sheet, group.encoding, detect_header)
            for path in paths[:_MAX_PROFILED_FILES]
        ]
        feed = Feed.model_construct(time_format=self._options.time_format)
        profile = infer_feed(
            tables, ParseOptions(feed, self.timezone, {}, {}, frozenset(), {}, self._shifts)
        )
        if not profile.columns and "end" not in profile.keys:
            raise FileRejectedError("The table has no column of numbers.")
        if group.encoding != "utf-8" and not self._options.encoding:
            profile.questions.append(
                f"`encoding` is detected as {group.encoding}. If the names in tags.csv are "
                "garbled, draft the plant again with --encoding."
            )
        title = group.sheet if group.sheet and group.sheet != "*" else get_export_title(paths[0])
        title = paths[0].parent.name if "tag_from" in profile.keys else title
        labels = sorted({column.furnace for column in profile.columns if column.furnace})
        if len(labels) < 2 or profile.furnaces:
            self._add_feed(title, group.furnace, group, paths, profile, profile.columns)
            return
        for label in labels:
            columns = [column for column in profile.columns if column.furnace in (label, None)]
            self._add_feed(f"{title} {label}", label, group, paths, profile, columns)

    def add_server_feed(self, keys: dict[str, Any], columns: dict[str, ColumnProfile]) -> None:
        name = make_unique_name("opcua", self._plant.settings.feeds if self._plant else ())
        tags = draft_tags(name, [*columns.values()], "sensor", {}, self._draft.questions)
        self._draft.tags += [tag | {"node": node} for tag, node in zip(tags, columns, strict=True)]
        furnace = self._add_furnace(self._get_default_furnace())
        self.toml_text += _format_section("feeds", name, {"furnace": furnace} | keys)
        self._draft.feed_summaries.append(
            f"{name}: sensor every {keys['period']}, {sum(bool(t['parameter']) for t in tags)} of "
            f"{len(tags)} tags with a parameter, from {keys['opcua']}"
        )

    def write_settings(self, root: Path) -> None:
        text = self.toml_text
        if not self._options.add:
            text = tomlkit.dumps({"timezone": self.timezone}) + text + _TARGETS_SECTION
            if not self._options.timezone:
                question = f"`timezone` is {self.timezone}, this computer's. Is it the plant's?"
                self._draft.questions.insert(0, question)
        append_tags(root / "tags.csv", self._draft.tags)
        with (root / "plant.toml").open("a", encoding="utf-8") as file:
            file.write(text)

    def _add_furnace(self, furnace: str) -> str:
        """Return the furnace's ID, and add its section if it is new."""
        if normalize_name(furnace) not in self._furnace_ids:
            self._furnace_ids[normalize_name(furnace)] = furnace
            self.toml_text += _format_section("furnaces", furnace, {}) + _GEOMETRY_COMMENT
        return self._furnace_ids[normalize_name(furnace)]

    def _add_feed(
        self,
        title: str,
        furnace: str | None,
        group: ExportGroup,
        paths: list[Path],
        profile: FeedProfile,
        columns: list[ColumnProfile],
    ) -> None:
        plant, draft, questions = self._plant, self._draft, list(profile.questions)
        name = make_unique_name(title, [*self.feed_paths, *(plant.settings.feeds if plant else ())])
        legend = read_legend(paths[0]) if group.sheet else {}
        tags = draft_tags(name, columns, profile.keys["kind"], legend, questions)
        furnaces = profile.furnaces or [
            self._match_label(furnace) if furnace else self._get_default_furnace()
        ]
        furnace_ids = [self._furnace_ids.get(normalize_name(furnace)) for furnace in furnaces]
        if plant and (duplicate := _find_duplicate_feed(plant, group.sheet, furnace_ids, tags)):
            draft.questions.append(
                f"Skipped {paths[0]}: feed {duplicate} already reads these columns. Copy later "
                f"exports to inbox/{plant.settings.feeds[duplicate].files}, "
                "or name another --furnace."
            )
            return
        for furnace in furnaces:
            self._add_furnace(furnace)
        has_own_timezone = plant and self.timezone != plant.settings.timezone
        keys = {
            "furnace": None if profile.furnaces else self._furnace_ids[normalize_name(furnaces[0])],
            "files": self._inbox.add_files(sorted(paths)),
            "sheet": group.sheet,
            "encoding": None if group.encoding == "utf-8" else group.encoding,
            "timezone": self.timezone if has_own_timezone else None,
            **profile.keys,
        }
        parameters = [tag["parameter"] for tag in tags if tag["parameter"]]
        has_assays = any(map(is_assay, parameters))
        if keys["kind"] != "sensor" and parameters and "end" not in keys:
            keys["kind"] = "lab" if has_assays else "manual"
        if (has_assays or keys["kind"] == "lab") and "available_column" not in keys:
            questions.append(_DELAY_QUESTION)
        self.toml_text += _format_section("feeds", name, keys)
        self.feed_paths[name] = paths
        draft.tags += tags
        kind = " every ".join(keys[key] for key in ("kind", "period") if key in keys)
        draft.feed_summaries.append(
            f"{name}: {kind}, {len(parameters)} of {len(tags)} tags with a parameter, "
            f"from inbox/{keys['files']}"
        )
        for question in questions:
            self.feeds_by_question[question].append(name)

    def _match_label(self, label: str) -> str:
        """Return the plant's ID for a label such as BF2, which it may spell `BF 2` or `2`."""
        for alias, furnace_id in self._furnace_ids.items():
            if label in (find_furnace_label(alias), f"BF{alias}"):
                return furnace_id
        return label

    def _get_default_furnace(self) -> str:
        if not self._options.furnace and len(self._existing_furnaces) > 1:
            raise UsageError(
                "Pass --furnace to select the furnace of these files: "
                f"{', '.join(self._existing_furnaces)} or a new ID."
            )
        return self._options.furnace or next(iter(self._existing_furnaces), "BF1")


def _find_duplicate_feed(
    plant: Plant, sheet: str | None, furnace_ids: list[str | None], tags: list[dict[str, Any]]
) -> str | None:
    """Return a feed that already has these tags. A second one would count its weights twice."""
    drafted_columns = {normalize_name(tag["column"]) for tag in tags}
    for name, feed in plant.settings.feeds.items():
        columns = {normalize_name(tag.column) for tag in plant.tags if tag.feed == name}
        is_same_furnace = all(furnace_ids) if feed.furnace_column else furnace_ids == [feed.furnace]
        if (
            feed.files
            and is_same_furnace
            and feed.sheet == sheet
            and columns == drafted_columns != set()
        ):
            return name
    return None


def _get_local_timezone() -> str:
    with suppress(LookupError):
        if timezone := get_localzone_name():
            return timezone
    raise UsageError("Pass the plant's time zone, as in --timezone Asia/Shanghai.")


def _format_section(table: str, name: str, keys: dict[str, Any]) -> str:
    values = {
        key: value[0] if key in ("time", "end") and len(value) == 1 else value
        for key, value in keys.items()
        if value is not None
    }
    return "\n" + tomlkit.dumps({table: {name: values}})
