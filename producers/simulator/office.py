"""A small office, day by day: people browse and share files in working hours, and every desk has its clockwork."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from producers.arrays import Array, Floats
from producers.simulator.dice import Dice
from producers.simulator.ordinary import RESOLVER, connections
from producers.simulator.traffic import Traffic

HOUR, DAY = 3600.0, 86400.0
FIRST_DAY = 19_675 * DAY
FILE_SERVER = "10.0.1.10"

_SITES = 2000
_PAGES_OF_A_DESK = 250


@dataclass
class Office:
    """Each call makes new traffic, so the same calls in the same order give the same log.

    >>> len(Office(desks=2).day(FIRST_DAY)) > 1000
    True
    """

    desks: int = 30
    seed: int = 0

    @cached_property
    def dice(self) -> Dice:
        return Dice(np.random.default_rng(self.seed))

    @cached_property
    def sites(self) -> Array:
        """The most popular first."""
        return self.dice.strangers(_SITES)

    def desk(self, number: int) -> str:
        return f"10.{1 + number // 62_500}.{number // 250 % 250}.{number % 250 + 1}"

    def day(self, midnight: float) -> Traffic:
        desks = map(self.desk, range(self.desks))
        return Traffic.join(part for desk in desks for part in self._desk_day(desk, midnight))

    def every(self, seconds: float, start: float, span: float, jitter: float = 0.01) -> Floats:
        first = start + self.dice.random.uniform(0, min(seconds, HOUR))
        times = self.dice.arrivals(first, int(span / seconds) + 1, seconds, jitter)
        return times[times < start + span]

    def calls(
        self, times: Floats, source: Any, destination: Any, port: Any, sent: Any = 900, received: Any = 3000,
        duration: Any = 0.3, protocol: str = "tcp", label: str = "Benign",
    ) -> Traffic:  # fmt: skip
        """Answered connections. Any of the values may be one for each time."""
        figures = (np.broadcast_to(each, len(times)) for each in (sent, received, duration))
        shape = self.dice.exchange(protocol, port if isinstance(port, int) else 0, *figures)
        return connections(self.dice, label, times, source, destination, port, shape)

    def knocks(
        self, times: Floats, source: Any, destination: Any, port: Any, protocol: str = "tcp", label: str = "Benign"
    ) -> Traffic:
        """Connections that nothing answers."""
        shape, source_port = self.dice.unanswered(protocol, len(times)), 8 if protocol == "icmp" else None
        return connections(self.dice, label, times, source, destination, port, shape, source_port)

    def _desk_day(self, desk: str, midnight: float) -> list[Traffic]:
        random, around, count = self.dice.random, self.dice.around, _PAGES_OF_A_DESK
        visits = midnight + random.uniform(8, 18, count // 5).repeat(5) * HOUR + random.exponential(3, count)
        sites, dead = self.sites[(_SITES ** random.random(count)).astype(int) - 1], random.random(count) < 0.01
        pages = around(1500, count, 0.8), around(12_000, count, 1.5), np.minimum(around(3, count, 1.4), 600)
        shares, arrival = midnight + random.uniform(8, 18, 15) * HOUR, midnight + random.uniform(7, 9, 1) * HOUR
        return [
            self.calls(visits - 0.05, desk, RESOLVER, 53, around(40, count, 0.2), around(120, count, 0.5), 0.02, "udp"),
            self.calls(visits, desk, sites, 443, *pages).take(~dead),
            self.knocks(visits[dead], desk, sites[dead], 443),
            self.calls(shares, desk, FILE_SERVER, 445, around(4000, 15, 1), around(40_000, 15, 1.5), around(20, 15, 1)),
            self.calls(self.every(1024, midnight, DAY), desk, self.sites[-1], 123, 48, 48, 0.02, "udp"),
            self.calls(self.every(600, midnight, DAY), desk, self.sites[-2], 443, 1700, 4100, 0.4),
            self.calls(arrival, desk, self.sites[-3], 443, 50_000, 70_000, 9 * HOUR),
        ]
