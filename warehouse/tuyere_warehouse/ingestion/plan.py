"""Compares the inbox and the settings with the manifest, to find the files to load."""

from typing import NamedTuple

from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.ingestion.inbox import InboxFile, compile_glob, scan_inbox
from tuyere_warehouse.ingestion.manifest import FileKey
from tuyere_warehouse.ingestion.schema import FileEntry
from tuyere_warehouse.ingestion.tables import compute_fingerprint
from tuyere_warehouse.ingestion.tasks import LoadTask
from tuyere_warehouse.parsing.options import ParseOptions


class ConfigFingerprints(NamedTuple):
    options: str
    """Of the feed's keys in plant.toml."""
    tags: str
    """Of the feed's rows in tags.csv."""

    @classmethod
    def from_plant(cls, plant: Plant, feed: str, options: ParseOptions) -> ConfigFingerprints:
        limits = [(tag.parameter, tag.unit, tag.min, tag.max) for tag in plant.tags_by_feed[feed]]
        return cls(
            compute_fingerprint(options.get_fingerprint_fields()),
            compute_fingerprint(options.listed_tags, limits),
        )


class LoadPlan:
    def __init__(self, plant: Plant) -> None:
        self.paths = plant.paths
        self.inbox = {file.name: file for file in scan_inbox(plant.paths.inbox)}
        self.options = {feed: ParseOptions.from_plant(plant, feed) for feed in plant.settings.feeds}
        self.fingerprints = {
            feed: ConfigFingerprints.from_plant(plant, feed, options)
            for feed, options in self.options.items()
        }
        self.matched_files: dict[FileKey, InboxFile] = {}
        for feed, settings in plant.settings.feeds.items():
            if settings.files:
                for name in filter(compile_glob(settings.files).match, self.inbox):
                    self.matched_files[feed, name] = self.inbox[name]

    def list_tasks(self, entries: dict[FileKey, FileEntry]) -> list[LoadTask]:
        """A task for each new or modified file, and each whose settings changed. Oldest first."""
        tasks = []
        for (feed, name), file in self.matched_files.items():
            entry = entries.get((feed, name))
            if entry is None or not self._is_result_valid(entry):
                tasks.append(LoadTask(self.paths, feed, self.options[feed], file, None))
            elif entry.cursor != file.stat_signature:
                tasks.append(LoadTask(self.paths, feed, self.options[feed], file, entry.digest))
        return sorted(tasks, key=lambda task: (task.file.modified_ns, task.file.name))

    def _is_result_valid(self, entry: FileEntry) -> bool:
        """Whether the same bytes would give the same result under the current settings."""
        options, fingerprints = self.options[entry.feed], self.fingerprints[entry.feed]
        if entry.options_fingerprint != fingerprints.options or not entry.digest:
            return False
        if entry.tags_fingerprint == fingerprints.tags:
            return True
        # The listed tags help to locate the header, so a file with none of them is parsed again.
        has_listed_tag = not options.listed_tags.keys().isdisjoint(entry.tags.splitlines())
        ambiguous_columns = set(entry.ambiguous_columns.splitlines())
        return (
            entry.status == "loaded"
            and (has_listed_tag or bool(options.feed.tag_column))
            and ambiguous_columns.isdisjoint(options.listed_tags.values())
        )
