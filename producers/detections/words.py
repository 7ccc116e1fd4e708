"""Quantities as a reason says them."""

from producers.history.table import DAY, HOUR, MINUTE


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """The number with its noun.

    >>> counted(1, "host"), counted(1200.4, "query", "queries")
    ('1 host', '1,200 queries')
    """
    return f"{round(number):,} {noun if round(number) == 1 else plural or noun + 's'}"


def span(seconds: float) -> str:
    """A length of time in the largest unit of which it has at least two.

    >>> span(45), span(6.2 * HOUR)
    ('45 s', '6 hours')
    """
    for unit, name in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")):
        if seconds >= 2 * unit:
            return counted(seconds / unit, name)
    return f"{max(1, round(seconds))} s"


def size(count: float) -> str:
    """A number of bytes.

    >>> size(920), size(5.2e9)
    ('920 bytes', '5.2 GB')
    """
    for unit, name in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if count >= unit:
            return f"{count / unit:.{int(count < 10 * unit)}f} {name}"
    return counted(count, "byte")
