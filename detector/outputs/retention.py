"""How much of its output a run keeps. Imports nothing heavy, for the command line's sake."""

import re
from dataclasses import dataclass
from math import inf
from typing import Self

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_SECONDS |= {
    word + plural: _SECONDS[word[0]]
    for word in ("second", "minute", "hour", "day", "week", "year")
    for plural in ("", "s")
}
_BYTES = {"b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("b", 1000), ("ib", 1024), ("", 1024))
}


def _amount(text: str, units: dict[str, int]) -> float | None:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", text.strip().lower())
    return float(match[1]) * units[match[2]] if match and match[2] in units else None


def seconds_of(age: str) -> float | None:
    """
    >>> seconds_of("90m"), seconds_of("2 days"), seconds_of("soon")
    (5400.0, 172800.0, None)
    """
    return _amount(age, _SECONDS)


@dataclass(frozen=True)
class Retention:
    """Archived output is deleted, oldest first, once it is past either limit."""

    size: float = inf
    seconds: float = inf

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises `ValueError`, with a message for the user.

        >>> Retention.parse("50GB"), Retention.parse("30d")
        (Retention(size=50000000000.0, seconds=inf), Retention(size=inf, seconds=2592000.0))
        """
        text = str(text)  # a TOML file may give a number
        if re.fullmatch(r"[\d. ]+m", text.strip()):
            raise ValueError(f"{text} could be megabytes, minutes or months; write MB, min, or a number of days")
        if size := _amount(text, _BYTES):
            return cls(size=size)
        if seconds := seconds_of(text):
            return cls(seconds=seconds)
        raise ValueError(f"{text} is not a size such as 50GB or an age such as 90d")
