"""Carries stored history over when a feed or a furnace is renamed in plant.toml."""

from collections.abc import Iterator
from typing import Literal

import polars as pl

from tuyere_warehouse.config.base import normalize_name
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.ingestion.diagnostics import format_names
from tuyere_warehouse.ingestion.inbox import compile_glob
from tuyere_warehouse.ingestion.manifest import PULL_FILE_NAME, LoadManifest
from tuyere_warehouse.ingestion.tables import compute_fingerprint
from tuyere_warehouse.parsing.options import ParseOptions
from tuyere_warehouse.storage.relabeling import relabel_furnace

type Subject = Literal["feed", "furnace"]


def rename_history(
    plant: Plant, manifest: LoadManifest, subject: Subject, old_name: str, new_name: str
) -> None:
    """Move what is stored under `old_name` to `new_name`, and commit. Safe to repeat."""
    is_old, is_new = pl.col(subject) == old_name, pl.col(subject) == new_name
    partitions = manifest.partitions
    if subject == "furnace" and partitions.filter(is_new).is_empty():
        relabel_furnace(plant.paths, old_name, new_name)
    if subject == "feed":
        for key in [key for key in manifest.files if key[0] == old_name]:
            entry = manifest.files.pop(key)
            manifest.files.setdefault((new_name, key[1]), entry._replace(feed=new_name))
    # Where the new name has already loaded a file, that save is the later one.
    file_key = "file", "furnace" if subject == "feed" else "feed"
    is_superseded = is_old & is_new.any().over(file_key) & (pl.col("state") == "current")
    is_duplicate = is_superseded & is_new.any().over(*file_key, "path")
    renamed = pl.col(subject).replace(old_name, new_name)
    manifest.partitions = (
        partitions.filter(~is_duplicate)
        .with_columns(state=pl.when(is_superseded).then(pl.lit("retained")).otherwise("state"))
        .with_columns(renamed)
    )
    manifest.manual_withdrawals = manifest.manual_withdrawals.with_columns(renamed)
    manifest.commit()


def apply_evident_renames(plant: Plant, manifest: LoadManifest) -> None:
    """Follow each rename that has one possible reading, and raise UsageError for any other.

    A name is a candidate if plant.toml has it and the raw store has nothing under it. Stored values
    that have no candidate belong to something that was removed, which gives a warning.
    """
    settings = plant.settings
    subjects: dict[Subject, set[str]] = {"feed": {*settings.feeds}, "furnace": {*settings.furnaces}}
    for subject, names in subjects.items():
        find_candidates = _find_feeds if subject == "feed" else _find_furnaces
        unused_names = names - set(manifest.partitions[subject].unique())
        orphans = manifest.catalog.filter(~pl.col(subject).is_in([*names]))
        candidates_by_name = {
            old_name: dict(find_candidates(plant, manifest, partitions, unused_names))
            for (old_name,), partitions in orphans.group_by(subject, maintain_order=True)
        }
        evident_pairs = [
            (old_name, new_name)
            for old_name, candidates in candidates_by_name.items()
            for new_name, is_evident in candidates.items()
            if is_evident
        ]
        for old_name, candidates in candidates_by_name.items():
            new_names = [new for old, new in evident_pairs if old == old_name]
            if sum(new in new_names for _, new in evident_pairs) == 1:
                rename_history(plant, manifest, subject, old_name, new_names[0])
                manifest.warnings.append(
                    f"The {subject} {old_name} is now named {new_names[0]}, and keeps its history."
                )
            elif open_names := [
                name
                for name, is_evident in candidates.items()
                if is_evident or all(name != new for _, new in evident_pairs)
            ]:
                raise UsageError(
                    f"The {subject} {old_name} has stored history but is no longer in plant.toml, "
                    f"where {format_names(open_names)} is new. Nothing was loaded. If it was "
                    f"renamed, run `tuyere rename {subject} {old_name} {min(open_names)}`. "
                    f"If it was removed, run `tuyere withdraw --{subject} {old_name}`."
                )
    manifest.warnings += _describe_unpublished_values(plant, manifest.catalog)


def _find_feeds(
    plant: Plant, manifest: LoadManifest, partitions: pl.DataFrame, unused_names: set[str]
) -> Iterator[tuple[str, bool]]:
    """Yield each feed that may be the new name for `partitions`, and whether it evidently is."""
    files = set(partitions["file"])
    old_fingerprints = set(
        manifest.partitions.filter(feed=partitions["feed"][0])["options_fingerprint"]
    )
    for name in unused_names:
        feed = plant.settings.feeds[name]
        if ("minutes" if feed.kind == "sensor" else "values") not in partitions["layout"]:
            continue
        if feed.files:
            matches_files = any(map(compile_glob(feed.files).match, files - {PULL_FILE_NAME}))
        else:
            matches_files = PULL_FILE_NAME in files
        options = ParseOptions.from_plant(plant, name)
        has_same_options = compute_fingerprint(options.get_fingerprint_fields()) in old_fingerprints
        is_other_furnace = (
            feed.furnace
            and feed.furnace not in partitions["furnace"]
            and set(partitions["furnace"]) <= plant.settings.furnaces.keys()
        )
        if not is_other_furnace:
            yield name, matches_files and (has_same_options or bool(feed.files))


def _find_furnaces(
    plant: Plant, manifest: LoadManifest, partitions: pl.DataFrame, unused_names: set[str]
) -> Iterator[tuple[str, bool]]:
    """Yield each furnace that may be the new name for `partitions`, and whether it evidently is."""
    old_name = normalize_name(partitions["furnace"][0])
    successors = set()
    for feed_name in plant.settings.feeds.keys() & set(partitions["feed"]):
        options = ParseOptions.from_plant(plant, feed_name)
        successors.add(options.feed.furnace or options.furnace_aliases.get(old_name))
    for name in unused_names:
        yield name, successors - {None} == {name}


def _describe_unpublished_values(plant: Plant, catalog: pl.DataFrame) -> Iterator[str]:
    groups = catalog.select("feed", "furnace", "layout").unique(maintain_order=True)
    for feed_name, furnace, layout in groups.iter_rows():
        feed = plant.settings.feeds.get(feed_name)
        if feed is None:
            cause = (
                f"{feed_name} is not in plant.toml. `tuyere rename feed {feed_name} NEW` moves them"
            )
        elif furnace not in plant.settings.furnaces:
            cause = (
                f"{furnace} is not in plant.toml. `tuyere rename furnace {furnace} NEW` moves them"
            )
        elif feed.furnace not in (None, furnace) or (layout == "minutes") != (
            feed.kind == "sensor"
        ):
            cause = "the feed now has another `furnace` or `kind`"
        else:
            continue
        yield (
            f"Stored values of feed {feed_name}, furnace {furnace} are not published: {cause}. "
            f"`tuyere withdraw --feed {feed_name} --furnace {furnace}` withdraws them."
        )
