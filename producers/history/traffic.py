"""A batch of connections in the light of the site's history. This is what a detection examines."""

from dataclasses import dataclass

import numpy as np

from producers.arrays import Array, Flags, Floats, Hashes, Ints
from producers.core.connections import TCP
from producers.core.schemas.flow import ANSWERED, PARTIAL, REFUSED, UNANSWERED
from producers.jit import kernel, widen
from producers.text.cells import mix

_TCP_HEADERS, _IPV6_EXTRA, _OPENING_OPTIONS = 52, 20, 12


class Connections:
    """What an array of `CONNECTION` says by itself, in columns. The keys stand for addresses and services in tables."""

    def __init__(self, table: Array, from_inside: Flags, to_inside: Flags) -> None:
        self.table, self.from_inside, self.to_inside = table, from_inside, to_inside
        numbers, keys, codes, flags = _columns(table)
        self.start, self.duration, self.sent, self.received = numbers[:4]
        self.payload_sent, self.payload_received = numbers[4:]
        """Roughly what is left of a TCP connection's bytes without their headers. It may be negative."""
        self.source, self.destination, self.service, self.pair = keys
        self.protocol, self.port, self.source_port, self.recognised = codes
        """`recognised` is an index into `SERVICES`."""
        self.tcp, self.ipv6, self.answered, self.failed, self.partial = flags[:5]
        self.served = flags[5]
        """Whether the other side answered, and there was more than a handshake."""
        self.stray = flags[6]
        """An empty TCP packet or two of no connection, as an ACK, FIN or NULL scan sends."""

    def __len__(self) -> int:
        return len(self.table)


@kernel
def _columns(table: Array) -> tuple[Floats, Hashes, Ints, Flags]:
    numbers, keys = np.empty((6, len(table))), np.empty((4, len(table)), np.uint64)
    codes, flags = np.empty((4, len(table)), np.int64), np.empty((7, len(table)), np.bool_)
    for at in range(len(table)):
        each = table[at]
        protocol, port, outcome = widen(each["protocol"]), widen(each["destination_port"]), widen(each["outcome"])
        tcp, ipv6 = protocol == TCP, each["destination"]["high"] != 0
        headers, packets = _TCP_HEADERS + _IPV6_EXTRA * ipv6, each["source_packets"] + each["destination_packets"]
        sent = each["source_bytes"] - headers * each["source_packets"] - _OPENING_OPTIONS
        received = each["destination_bytes"] - headers * each["destination_packets"] - _OPENING_OPTIONS
        numbers[0, at], numbers[1, at], numbers[2, at] = each["start"], each["duration"], each["source_bytes"]
        numbers[3, at], numbers[4, at], numbers[5, at] = each["destination_bytes"], sent, received

        source = mix(mix(np.uint64(0), each["source"]["high"]), each["source"]["low"])  # as `address_keys` has it
        destination = mix(mix(np.uint64(0), each["destination"]["high"]), each["destination"]["low"])
        service = mix(mix(destination, np.uint64(protocol)), np.uint64(port))
        keys[0, at], keys[1, at], keys[2, at] = source, destination, service
        keys[3, at] = mix(mix(np.uint64(0), source), service)
        codes[0, at], codes[1, at], codes[2, at], codes[3, at] = protocol, port, each["source_port"], each["service"]

        empty = tcp & (sent <= 0) & (received <= 0)
        flags[0, at], flags[1, at], flags[2, at] = tcp, ipv6, outcome == ANSWERED
        flags[3, at], flags[4, at] = (outcome == UNANSWERED) | (outcome == REFUSED), outcome == PARTIAL
        flags[5, at], flags[6, at] = (outcome == ANSWERED) & ~empty, (outcome == PARTIAL) & empty & (packets <= 4)
    return numbers, keys, codes, flags


@dataclass(frozen=True)
class Past:
    """For each connection, what the history held just after it. A service is a port of one host."""

    site_hosts: Floats
    """The inside hosts that have been served outside."""
    site_began: float
    baseline_ended: float
    """The time up to which the history came with a model; 0 if none did."""
    pair_sessions: Floats
    pair_first: Floats
    first_served: Flags
    """Whether this is the first time that this service has served this source."""
    service_served: Floats
    """The sessions that the service has served, to anyone."""
    service_clients: Floats
    """The inside hosts that have called the service."""
    name: Hashes
    """The key of the name that led to the connection, or 0."""
    unnamed: Flags
    """Whether DNS answers are logged, and none led here."""
    target: Hashes
    """The key of the registered domain where there is a name, and otherwise of the service."""
    target_clients: Floats
    target_first: Floats
    target_joined: Floats
    """When the latest of its clients first called it."""
    to_gateway: Flags
    """Whether the destination is an inside host that itself calls outside, as a proxy does."""


@dataclass(frozen=True)
class Traffic:
    now: Connections
    past: Past
    unclaimed: Flags
    """Which connections are part of no finding so far. A detection looks only at these."""

    def rows(self, wanted: Flags) -> Ints:
        return (wanted & self.unclaimed).nonzero()[0]
