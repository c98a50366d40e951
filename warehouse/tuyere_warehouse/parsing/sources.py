"""Byte sources: a file, the content of a compressed file, or a member of a ZIP archive."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from tuyere_warehouse.parsing import limits
from tuyere_warehouse.parsing.errors import FileRejectedError

_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_UNSUPPORTED_ARCHIVES = {".7z", ".rar", ".tar", ".tgz"}
_TABLE_SUFFIXES = {"", ".csv", ".tsv", ".txt", ".dat", ".log", ".prn", ".htm", ".html", ".ods"}
_TABLE_SUFFIXES |= {".xls", ".xlsx", ".xlsm", ".xlsb", ".parquet", ".pq"}
# `zipfile` raises RuntimeError for an encrypted member or an unknown compression method.
_DECOMPRESSION_ERRORS = (
    EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError
)  # fmt: skip


class Source(NamedTuple):
    path: PurePath
    """The path without a compression suffix. An archive member's path is below the archive's."""
    size: int
    """A lower bound of the content's length in bytes."""
    open_binary: Callable[[], AbstractContextManager[IO[bytes]]]

    @classmethod
    def from_file(cls, path: Path) -> Source:
        return cls(path, path.stat().st_size, partial(_open_file, path))

    @contextmanager
    def open_text(self, encoding: str) -> Iterator[IO[str]]:
        with self.open_binary() as file:
            yield io.TextIOWrapper(file, "utf-8-sig" if encoding == "utf-8" else encoding)

    def read_bytes(self) -> bytes:
        """Return the whole content, for the formats that cannot be streamed."""
        with self.open_binary() as file:
            is_oversized = self.size > limits.MAX_WORKBOOK_BYTES
            content = b"" if is_oversized else file.read(limits.MAX_WORKBOOK_BYTES + 1)
        if is_oversized or len(content) > limits.MAX_WORKBOOK_BYTES:
            raise FileRejectedError(
                f"The file is over {limits.MAX_WORKBOOK_BYTES >> 20} MiB. Export it as CSV."
            )
        return content


def list_sources(path: Path) -> list[Source]:
    """Return the file itself, its decompressed content, or the tabular members of a ZIP archive."""
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED_ARCHIVES or path.stem.lower().endswith(".tar"):
        raise FileRejectedError("This archive format is not supported. Unpack it, or use ZIP.")
    if suffix in _DECOMPRESSORS:
        return [Source(path.with_suffix(""), 0, partial(_decompress_file, path))]
    if suffix != ".zip":
        return [Source.from_file(path)]
    with _translate_decompression_errors():
        # The sources share it, and it closes with them: each opening parses the whole directory.
        archive = zipfile.ZipFile(path)
    members = sorted(filter(_is_table, archive.infolist()), key=lambda info: info.filename)
    if not members:
        raise FileRejectedError("The archive contains no text file, workbook or Parquet file.")
    if len(members) > limits.MAX_ARCHIVE_MEMBERS:
        raise FileRejectedError(
            f"The archive has over {limits.MAX_ARCHIVE_MEMBERS:,} files. Unpack it into the inbox."
        )
    return [
        Source(
            path / info.filename.lstrip("/"), info.file_size, partial(_open_member, archive, info)
        )
        for info in members
    ]


def _is_table(member: zipfile.ZipInfo) -> bool:
    path = PurePath(member.filename)
    is_hidden = any(part.startswith((".", "~", "__MACOSX")) for part in path.parts)
    return member.file_size > 0 and not is_hidden and path.suffix.lower() in _TABLE_SUFFIXES


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


@contextmanager
def _decompress_file(path: Path) -> Iterator[IO[bytes]]:
    with _translate_decompression_errors(), _DECOMPRESSORS[path.suffix.lower()](path) as file:
        yield file


@contextmanager
def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with _translate_decompression_errors(), archive.open(member) as file:
        yield file


@contextmanager
def _translate_decompression_errors() -> Iterator[None]:
    try:
        yield
    except _DECOMPRESSION_ERRORS as error:
        if isinstance(error, OSError) and error.errno:  # an I/O failure, not corrupt content
            raise
        raise FileRejectedError(
            "The archive is truncated, corrupt or encrypted. Copy or create it again."
        ) from None
