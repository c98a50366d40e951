"""Placement of a new feed's files in the inbox, and the glob that matches later ones."""

import re
import shutil
from collections.abc import Collection
from pathlib import Path

from tuyere_warehouse.config.base import normalize_name


class InboxPlan:
    def __init__(self, inbox_directory: Path, *, has_several_feeds: bool) -> None:
        """Each feed gets a subdirectory, unless it is the only feed of an empty inbox."""
        self._inbox_directory = inbox_directory
        self._used_names = {entry.name for entry in inbox_directory.glob("*")}
        self._needs_subdirectories = has_several_feeds or bool(self._used_names)
        self._globs: dict[tuple[Path, ...], str] = {}
        self._sources: dict[Path, Path] = {}
        """Maps each planned copy to its source file."""

    def add_files(self, paths: list[Path]) -> str:
        """Plan the copies of one feed's files, and return its `files` glob."""
        if all(path.is_relative_to(self._inbox_directory) for path in paths):
            return _build_glob([path.relative_to(self._inbox_directory) for path in paths])
        if tuple(paths) not in self._globs:
            name = make_unique_name(get_export_title(paths[0]), self._used_names)
            subdirectory = name if self._needs_subdirectories else ""
            self._used_names.add(subdirectory)
            for number, path in enumerate(paths):
                destination = self._inbox_directory / subdirectory / path.name
                if destination in self._sources:
                    destination = destination.with_stem(f"{path.stem} ({number})")
                self._sources[destination] = path
            suffix, *other_suffixes = {path.suffix.lower() for path in paths}
            glob = "*" if other_suffixes else f"*{suffix}"
            self._globs[tuple(paths)] = Path(subdirectory, glob).as_posix()
        return self._globs[tuple(paths)]

    def copy_files(self) -> None:
        for destination, source in self._sources.items():
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, destination)


def get_export_title(path: Path) -> str:
    """Return the file's stem or, if that is only a date, its directory's name."""
    return path.stem if re.search(r"[^\W\d_]{2}", path.stem) else path.parent.name


def make_unique_name(title: str, used_names: Collection[str]) -> str:
    """Return a feed or directory name for `title`, without any date in it."""
    words = re.findall(r"[^\W_]+", re.sub(r"\d{4}[\d_. -]*", " ", normalize_name(title)))
    name = base_name = "_".join(words) or "export"
    number = 1
    while name in used_names:
        number += 1
        name = f"{base_name}_{number}"
    return name


def _build_glob(paths: list[Path]) -> str:
    """Return the narrowest glob that matches `paths`, and later files with other dates."""
    any_date = {re.sub(r"\d{4}[\d_-]*|[][?]", "*", path.as_posix()) for path in paths}
    any_number = {re.sub(r"[\d*]+", "*", glob) for glob in any_date}
    any_stem = {path.with_stem("*").as_posix() for path in paths}
    return next(
        (globs.pop() for globs in (any_date, any_number, any_stem) if len(globs) == 1), "**/*"
    )
