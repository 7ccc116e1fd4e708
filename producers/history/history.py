"""Who has called whom at this site, and which side of its edge each host is on."""

import logging
from ipaddress import ip_network

import numpy as np

from producers.arrays import Array, Flags, Floats, Hashes
from producers.core.connections import ADDRESS, INSIDE, UNSAID, Events
from producers.errors import InputError
from producers.history.memory import LASTING, Distinct, Memory
from producers.history.names import Lookups, Names
from producers.history.networks import PRIVATE, Networks, address_keys
from producers.history.table import DAY, HOUR, as_bytes, key_of
from producers.history.traffic import Connections, Past
from producers.jit import kernel

log = logging.getLogger(__name__)

PAIR = np.dtype([("source", ADDRESS), ("destination", ADDRESS), ("service", "<u8"), ("port", "<u2"), ("sides", "u1")])
FROM_INSIDE, TO_INSIDE = 1, 2

_NOW, _BEGAN, _BASELINE_ENDED, _AGREED, _DISSENTED = range(5)
_AHEAD, _BEHIND, _QUORUM = 3 * DAY, 30 * DAY, 20
_ENOUGH_TO_TELL = 100


class History:
    def __init__(self, memory: Memory, internal: tuple[str, ...]) -> None:
        try:
            self._internal = Networks(ip_network(each.strip(), strict=False) for each in internal) if internal else None
        except ValueError as error:
            raise InputError(f"--internal takes a network such as 192.0.2.0/24: {error}") from None
        self.names = Names(memory)
        self.pairs = memory.table("pairs", "served", "sent", "received", quiet=LASTING, limit=1_300_000, details=PAIR)
        self.services = memory.table("services", "served", "clients", "joined", quiet=LASTING, limit=600_000)
        self.hours = memory.table("hours of hosts", quiet=DAY, limit=600_000)
        self._hosts = memory.table("hosts", quiet=LASTING, limit=1 << 19)
        self._domains = Distinct(memory, "clients of domains", "joined", quiet=LASTING, limit=1 << 19)
        self._clock = memory.values("clock", 5)
        self._seen, self._any_inside = 0, False

    @property
    def now(self) -> float:
        """The sensor's time."""
        return float(self._clock[_NOW])

    @property
    def began(self) -> float:
        return float(self._clock[_BEGAN])

    def end_baseline(self) -> None:
        """Mark all that is known so far as a baseline, which later logs of any date may follow."""
        self._clock[[_BASELINE_ENDED, _AGREED, _NOW]] = self.now, _QUORUM, 0

    def timely(self, times: Floats) -> Flags:
        """Which times can be believed. The clock follows them, and leaps only when many in a row disagree with it."""
        return _follow(self._clock, np.ascontiguousarray(times))

    def hear(self, events: Events) -> Lookups:
        sides = (self._is_known_inside(events.table[end]) for end in ("source", "destination"))
        return self.names.hear(events, *sides)

    def observe(self, table: Array) -> tuple[Connections, Past]:
        """Add an array of `CONNECTION`."""
        now = Connections(table, self._is_inside(table, "source"), self._is_inside(table, "destination"))
        self._seen += len(now)
        self._any_inside = self._any_inside or bool((now.from_inside | now.to_inside).any())
        pair, service = self.pairs.visit(now.pair, now.start), self.services.visit(now.service, now.start)
        new = pair.count == 1
        self._describe_pairs(now, np.flatnonzero(new), pair.rows[new])
        pair.total("sent", now.sent)
        pair.total("received", now.received)
        joins = new & now.from_inside
        clients, joined = service.total("clients", joins), service.peak("joined", joins * now.start)
        target, target_clients, first = now.service.copy(), clients.copy(), service.first.copy()

        name, domain = self.names.of(table, now.destination)
        if len(named := np.flatnonzero((domain != 0) & now.from_inside)):
            users = self._domains.count(domain[named], now.source[named], now.start[named])
            target[named], target_clients[named], first[named] = domain[named], users.distinct, users.group.first
            joined[named] = users.group.peak("joined", users.new * now.start[named])

        first_served = now.served & (pair.total("served", now.served) == 1)
        return now, Past(
            self._count_hosts(now, first_served), self.began, float(self._clock[_BASELINE_ENDED]),
            pair.count, pair.first, first_served, service.total("served", now.served), clients,
            name, (name == 0) & self.names.are_logged(now.start), target, target_clients, first, joined,
            now.to_inside & self._calls_outside(now.destination, now.start),
        )  # fmt: skip

    def warn_if_none_inside(self, at_the_end: bool) -> None:
        if not self._any_inside and self._seen >= (1 if at_the_end else _ENOUGH_TO_TELL):
            known_by = "--internal" if self._internal else "the log's own word and the private ranges"
            log.warning(
                "by %s, no host so far is inside this site, so what its hosts do is taken for the Internet's noise; "
                "name the site's own networks with --internal CIDR", known_by,
            )  # fmt: skip
            self._any_inside = True

    def _is_inside(self, table: Array, end: str) -> Flags:
        if self._internal:
            return self._internal.hold(table[end])
        said = table[f"{end}_side"]
        inside: Flags = said == INSIDE
        return inside if said.all() else inside | ((said == UNSAID) & PRIVATE.hold(table[end]))

    def _is_known_inside(self, addresses: Array) -> Flags:
        if self._internal:
            return self._internal.hold(addresses)
        return PRIVATE.hold(addresses) | (self._hosts.find(address_keys(addresses)) >= 0)

    def _describe_pairs(self, now: Connections, new: Array, rows: Array) -> None:
        details = np.empty(len(new), PAIR)
        for end in ("source", "destination"):
            as_bytes(details[end])[:] = as_bytes(now.table[end])[new]
        details["service"], details["port"] = now.service[new], now.port[new]
        details["sides"] = FROM_INSIDE * now.from_inside[new] + TO_INSIDE * now.to_inside[new]
        as_bytes(self.pairs.details)[rows] = as_bytes(details)

    def _count_hosts(self, now: Connections, first_served: Flags) -> Floats:
        own = np.flatnonzero(now.from_inside | now.to_inside)
        hosts = np.where(now.from_inside, now.source, now.destination)[own]
        self.hours.visit(key_of(hosts, now.start[own] / HOUR), now.start[own])
        rows, arrivals = np.flatnonzero(first_served & now.from_inside & ~now.to_inside), np.zeros(len(now))
        arrivals[rows] = self._hosts.visit(now.source[rows], now.start[rows]).count == 1
        counts: Floats = np.cumsum(arrivals) + len(self._hosts) - arrivals.sum()
        return counts

    def _calls_outside(self, hosts: Hashes, times: Floats) -> Flags:
        rows = self._hosts.find(hosts)
        calls: Flags = (rows >= 0) & (self._hosts.cells[rows, 0] <= times)
        return calls


@kernel
def _follow(clock: Floats, times: Floats) -> Flags:
    timely = np.empty(len(times), np.bool_)
    for at in range(len(times)):
        time = times[at]
        near = clock[_NOW] > 0 and clock[_NOW] - _BEHIND <= time <= clock[_NOW] + _AHEAD
        timely[at] = near or clock[_NOW] == 0 or clock[_DISSENTED] >= min(clock[_AGREED], _QUORUM)
        if not timely[at]:
            clock[_DISSENTED] += 1
            continue
        if not near and clock[_AGREED] < _QUORUM:  # the few times so far were the wrong ones
            clock[_BEGAN], clock[_AGREED] = time, 0
        clock[_NOW] = max(clock[_NOW], time) if near else time
        clock[_AGREED], clock[_DISSENTED] = clock[_AGREED] + 1, 0
    return timely
