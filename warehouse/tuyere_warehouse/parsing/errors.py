"""Exceptions that reject a whole file."""


class FileRejectedError(Exception):
    """No record of the file is stored. The message is published, so it must quote no free text."""


class FutureTimestampsError(FileRejectedError):
    """Most timestamps are in the future. The file is retried: the system clock may be wrong."""


class AmbiguousFormatError(FileRejectedError):
    """A cell has two valid interpretations. A later block of the file may disambiguate it."""


class UndeclaredDayStartError(FileRejectedError):
    """The dates are production days, and the feed has no `day_start`."""

    def __init__(self, message: str, likely_day_start: str) -> None:
        super().__init__(message)
        self.likely_day_start = likely_day_start


class MissingHeaderError(FileRejectedError):
    """No row has the feed's key columns. Such a sheet or archive member is not the feed's."""
