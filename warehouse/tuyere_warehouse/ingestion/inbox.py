"""Lists the files in the inbox and matches them against a feed's `files` glob."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# Hidden files, lock files, directory metadata, and the temporary names of copies and downloads.
_IGNORED_NAME = re.compile(
    r"[.~].*|thumbs\.db|desktop\.ini|__macosx|.*(\.(tmp|part|partial|filepart|crdownload)|~)",
    re.IGNORECASE,
)


class InboxFile(NamedTuple):
    name: str
    """The path relative to the inbox, with forward slashes."""
    path: str
    size: int
    modified_ns: int

    @property
    def modified_ms(self) -> int:
        return self.modified_ns // 1_000_000

    @property
    def stat_signature(self) -> str:
        """Changes whenever the file is written."""
        return f"{self.size} {self.modified_ns}"


def scan_inbox(
    directory: Path | str, prefix: str = "", ancestors: tuple[str, ...] = ()
) -> Iterator[InboxFile]:
    """Yield every file under `directory`, following symbolic links but not their cycles."""
    real_path = os.path.realpath(directory)
    if real_path in ancestors or not os.access(directory, os.R_OK):
        return
    with os.scandir(directory) as listing:
        entries = [entry for entry in listing if not _IGNORED_NAME.fullmatch(entry.name)]
    for entry in entries:
        name = prefix + entry.name.encode(errors="backslashreplace").decode()
        try:
            if entry.is_dir():
                yield from scan_inbox(entry.path, f"{name}/", (*ancestors, real_path))
            elif entry.is_file():
                stat = Path(entry.path).stat()  # on Windows, entry.stat() is stale for open files
                yield InboxFile(name, entry.path, stat.st_size, stat.st_mtime_ns)
        except FileNotFoundError:
            continue


def compile_glob(pattern: str) -> re.Pattern[str]:
    """Case-insensitive, so that a plant loads the same files on every operating system."""
    pattern = re.sub(r"(^|/)\*\*(?=[^/])", r"\1**/*", pattern)  # "**.csv" is recursive too
    regex = glob.translate(pattern, recursive=True, include_hidden=True, seps="/")
    return re.compile(regex, re.IGNORECASE)
