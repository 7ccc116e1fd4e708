"""What is kept of one finding while it is open: its signs, counted in bounded memory."""

from collections import Counter
from functools import lru_cache
from operator import itemgetter

import numpy as np
from msgspec import Struct, field

from producers.arrays import Array
from producers.core.connections import ADDRESS, address_of, address_text
from producers.core.notices import COUNTED_VALUES, Tally
from producers.history.networks import address_keys

SIGN = np.dtype(
    [
        ("subject", "<u8"),
        ("case", "<u8"),
        ("start", "<f8"),
        ("end", "<f8"),
        ("source", ADDRESS),
        ("destination", ADDRESS),
        ("name", "<u8"),
        ("port", "<i8"),  # -1 where there is none
    ]
)

_SHOWN_VALUES = 100
_BARS, _LATEST = 120, 60

_address_text = lru_cache(maxsize=1 << 14)(address_text)


class Counts(Struct):
    """Of one kind of value. Once the rarest have been dropped, the counts are lower bounds."""

    sessions: dict[str, int] = {}
    distinct: int = 0
    ends: tuple[str, ...] = ()

    def add_addresses(self, addresses: Array) -> None:
        _, firsts, counts = np.unique(address_keys(addresses), return_index=True, return_counts=True)
        values, busiest = addresses[firsts], np.argsort(-counts, kind="stable")[:COUNTED_VALUES]
        self._add([_address_text(*each) for each in values[busiest].tolist()], counts[busiest], len(values))
        ends = values[np.lexsort((values["low"], values["high"]))[[0, -1]]].tolist()
        ordered = sorted([*ends, *map(address_of, self.ends)])
        self.ends = _address_text(*ordered[0]), _address_text(*ordered[-1])

    def add_numbers(self, numbers: Array) -> None:
        if len(numbers):
            values, counts = np.unique(numbers, return_counts=True)
            busiest = np.argsort(-counts, kind="stable")[:COUNTED_VALUES]
            self._add(list(map(str, values[busiest].tolist())), counts[busiest], len(values))
            ordered = sorted(map(int, [values[0], values[-1], *self.ends]))
            self.ends = str(ordered[0]), str(ordered[-1])

    def tally(self) -> Tally:
        return Tally(self._busiest(_SHOWN_VALUES), self.distinct, *self.ends)

    def _add(self, values: list[str], counts: Array, distinct: int) -> None:
        sessions = self.sessions
        for value, count in zip(values, counts.tolist(), strict=True):
            sessions[value] = sessions.get(value, 0) + count
        self.distinct = max(self.distinct, distinct, len(sessions))
        if len(sessions) > 2 * COUNTED_VALUES:
            self.sessions = self._busiest(COUNTED_VALUES)

    def _busiest(self, count: int) -> dict[str, int]:
        return dict(sorted(sorted(self.sessions.items()), key=itemgetter(1), reverse=True)[:count])


class Case(Struct):
    subject: int
    first: float
    last: float
    score: float = 0.0
    facts: dict[str, float] = {}
    sessions: int = 0
    sources: Counts = field(default_factory=Counts)
    destinations: Counts = field(default_factory=Counts)
    ports: Counts = field(default_factory=Counts)
    names: Counts = field(default_factory=Counts)
    """By the names' keys."""
    bar_seconds: int = 1
    bars: dict[int, int] = {}
    latest: list[float] = []

    def add(self, signs: Array) -> None:
        """Count an array of `SIGN`."""
        starts = signs["start"]
        self.first, self.last = min(self.first, float(starts.min())), max(self.last, float(signs["end"].max()))
        self.sessions += len(signs)
        self.sources.add_addresses(signs["source"])
        self.destinations.add_addresses(signs["destination"])
        self.ports.add_numbers(signs["port"][signs["port"] >= 0])
        self.names.add_numbers(signs["name"][signs["name"] != 0])
        self.latest = sorted(self.latest + np.sort(starts)[-_LATEST:].tolist())[-_LATEST:]
        self._add_bars(starts)

    @property
    def timeline(self) -> tuple[tuple[float, int], ...]:
        bars = range(min(self.bars), max(self.bars) + 1)
        return tuple((float(bar * self.bar_seconds), self.bars.get(bar, 0)) for bar in bars)

    def _add_bars(self, starts: Array) -> None:
        widening = 1
        while self.latest[-1] - self.first > (_BARS - 2) * self.bar_seconds * widening:
            widening *= 2
        self.bar_seconds *= widening
        new = np.unique((starts // self.bar_seconds).astype(np.int64), return_counts=True)
        bars = Counter(dict(zip(*(each.tolist() for each in new), strict=True)))
        for bar, sessions in self.bars.items():
            bars[bar // widening] += sessions
        self.bars = dict(bars)
