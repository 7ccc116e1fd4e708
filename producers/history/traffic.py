"""A batch of connections in the light of the site's history. This is what a detection examines."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from producers.arrays import Array, Flags, Floats, Hashes, Ints
from producers.core.connections import TCP
from producers.core.schemas.flow import ANSWERED, PARTIAL, REFUSED, UNANSWERED
from producers.history.networks import address_keys
from producers.history.table import key_of

_TCP_HEADERS, _IPV6_EXTRA, _OPENING_OPTIONS = 52, 20, 12


class Connections:
    """What an array of `CONNECTION` says by itself. The keys stand for addresses and services in tables."""

    def __init__(self, table: Array, from_inside: Flags, to_inside: Flags) -> None:
        self.table, self.from_inside, self.to_inside = table, from_inside, to_inside
        self.start: Floats = table["start"].copy()
        self.duration: Floats = table["duration"].copy()
        self.sent: Floats = table["source_bytes"].copy()
        self.received: Floats = table["destination_bytes"].copy()
        self.protocol: Ints = table["protocol"].copy()
        self.port: Ints = table["destination_port"].copy()
        self.source, self.destination = address_keys(table["source"]), address_keys(table["destination"])
        self.service = key_of(self.destination, self.protocol_and_port)
        self.pair = key_of(self.source, self.service)
        outcome = table["outcome"].copy()
        self.tcp: Flags = self.protocol == TCP
        self.answered: Flags = outcome == ANSWERED
        self.failed: Flags = (outcome == UNANSWERED) | (outcome == REFUSED)
        self.partial: Flags = outcome == PARTIAL

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def protocol_and_port(self) -> Ints:
        return self.protocol.astype(np.int64) << 16 | self.port

    @cached_property
    def ipv6(self) -> Flags:
        ipv6: Flags = self.table["destination"]["high"] != 0
        return ipv6

    @cached_property
    def payload_sent(self) -> Floats:
        """Roughly what is left of a TCP connection's bytes without their headers. It may be negative."""
        return self._payload(self.sent, self.table["source_packets"])

    @cached_property
    def payload_received(self) -> Floats:
        return self._payload(self.received, self.table["destination_packets"])

    @cached_property
    def served(self) -> Flags:
        """Whether the other side answered with more than a handshake."""
        return self.answered & (~self.tcp | (self.payload_received > 0) | (self.payload_sent > 0))

    @cached_property
    def stray(self) -> Flags:
        """An empty TCP packet or two of no connection, as an ACK, FIN or NULL scan sends."""
        few = self.table["source_packets"] + self.table["destination_packets"] <= 4
        stray: Flags = self.partial & self.tcp & few & (self.payload_sent <= 0) & (self.payload_received <= 0)
        return stray

    def _payload(self, size: Floats, packets: Floats) -> Floats:
        payload: Floats = size - packets * (_TCP_HEADERS + _IPV6_EXTRA * self.ipv6) - _OPENING_OPTIONS
        return payload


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
        return np.flatnonzero(wanted & self.unclaimed)
