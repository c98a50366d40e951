"""Errors that a user can fix. Each message names the cause and the remedy."""


class TuyereError(Exception):
    """The command failed, and nothing was published."""

    exit_status = 1


class UsageError(TuyereError):
    """An argument or a setting is invalid."""

    exit_status = 2
