"""Failures that a user can act on. The command line prints their message without a traceback."""

from collections.abc import Sequence

UNREAD_LOG = "producers.unread"
"""The logger of each input that could not be read to its end while others were. A command that logs one fails."""


class DetectorError(Exception):
    """Names a cause that lies outside the program: its input, settings or surroundings."""


class InputError(DetectorError):
    """The input will never be valid; trying again cannot help."""


class UnknownFormatError(InputError):
    """The file is not of the kind that is being read. In a folder, such a file is passed over."""


class UnexpectedTableError(UnknownFormatError):
    """The file is a table of the user's own, and no model or option says what its columns are."""


class BrokerError(DetectorError):
    """Kafka refused or did not answer. Nothing undelivered was committed, so it is safe to run again."""


def listing(names: Sequence[str], most: int = 5) -> str:
    """Some names, for a message.

    >>> listing(["a", "b", "c"], 2)
    'a, b and 1 more'
    """
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
