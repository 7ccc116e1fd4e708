"""What a format tells the reader once it has recognised a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from producers.core.connections import Events
from producers.core.places import Origin
from producers.records.chunk import Piece


@dataclass(frozen=True)
class Decoding:
    header_lines: int
    """How many lines precede the records."""
    decode: Callable[[bytes, Origin, int], Piece]
    """From whole lines, their origin and the first one's number. Bad records never make it raise."""
    other_log: bool = False
    """Whether it begins as a sensor's log of something else than connections."""
    names: Callable[[bytes], Events] | None = None
    """From whole lines to their events, if it begins as a dns, ssl or http log. This tells the site nothing.

    JSON has no header to say that no connections follow, so there `other_log` is False, and `decode` reads both.
    """


class Format(Protocol):
    @property
    def name(self) -> str: ...

    def recognise(self, head: Sequence[bytes]) -> Decoding | None:
        """How to read a file that begins with these lines, or None if they do not show that it is ours.

        Raises `InputError` if it is ours but cannot be used.
        """
