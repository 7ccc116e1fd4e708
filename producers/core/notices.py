"""What the detections beside a sensor tell the rest of the system: findings, and summaries of hosts.

A notice is a whole snapshot, never an increment, so one that is delivered twice or late changes nothing.
"""

from collections.abc import Iterable
from math import prod
from typing import Literal, get_args

from msgspec import Struct

Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
COUNTED_VALUES = 2000


class Tally(Struct, frozen=True):
    """The sources, destinations or ports of a finding."""

    top: dict[str, int] = {}
    """Sessions by value, busiest first, for up to 100 values."""
    distinct: int = 0
    """How many values there are. From `COUNTED_VALUES` on, it is a lower bound."""
    lowest: str = ""
    highest: str = ""
    """The ends of the range of all the values, so that one can tell whether a network holds every one."""

    @property
    def busiest(self) -> str | None:
        return next(iter(self.top), None)

    def one_or_count(self, plural: str) -> str:
        if self.distinct <= 1:
            return "an unknown address" if self.busiest == "" else self.busiest or ""
        return f"{self.distinct:,}{' or more' * (self.distinct >= COUNTED_VALUES)} {plural}"


class Finding(Struct, frozen=True, kw_only=True, tag="finding"):
    """One behaviour of one subject, with all that is known of it so far."""

    id: str
    """The same in every snapshot, and whenever the same log is read again."""
    sensor: str
    behaviour: str
    subject: str
    """What it is grouped by, such as a source, a pair of hosts or a domain. It recurs when the behaviour does."""
    host: str | None
    """The address that it counts against, if there is one."""
    score: float
    """From 0 to 1: how much it deserves a look. It orders findings, and is no probability."""
    severity: Severity
    reason: str
    technique: str | None = None
    """Its id in MITRE ATT&CK."""
    first: float
    last: float
    """The flows' own times, in epoch seconds."""
    quiet_seconds: float = 3600
    """A pause of this long in the sensor's time ends it."""
    sessions: int
    """Connections, or queries for a finding in DNS. Of two snapshots, the one with more is the later."""
    volume: int = 0
    """Bytes, for a behaviour that is measured in them."""
    sources: Tally = Tally()
    destinations: Tally = Tally()
    ports: Tally = Tally()
    name: str | None = None
    """The domain name that led to the destination."""
    alerts: tuple[str, ...] = ()
    """The signatures of the sensor's own alerts about these hosts."""
    timeline: tuple[tuple[float, int], ...] = ()
    """Up to about 120 evenly spaced times, each with the sessions that began from then until the next."""
    latest: tuple[float, ...] = ()
    """When each of its last 60 sessions began, which shows a beacon's rhythm."""

    @property
    def title(self) -> str:
        """As in `Scan from 10.0.0.7 to 18 hosts on 40 ports`."""
        destinations = self.destinations.one_or_count("hosts")
        if self.name:
            destinations = f"{self.name} ({destinations})" if destinations else self.name
        parts = {
            "from": self.sources.one_or_count("sources"),
            "to": destinations,
            "on port" if self.ports.distinct == 1 else "on": self.ports.one_or_count("ports"),
        }
        behaviour = self.behaviour[:1].upper() + self.behaviour[1:]
        return " ".join([behaviour, *(f"{word} {part}" for word, part in parts.items() if part)])


class Peer(Struct, frozen=True, kw_only=True):
    """What one host did with one service of another."""

    address: str
    name: str | None
    port: int
    outgoing: bool
    """Whether the summarised host opened the connections."""
    sessions: int
    bytes_sent: int
    bytes_received: int
    first: float
    last: float
    hosts: int
    """How many hosts at this site use that destination."""
    new: bool
    """Whether it was first seen in the last day, of a history that is longer than that."""


class HostSummary(Struct, frozen=True, kw_only=True, tag="host"):
    """What the history holds of one host. Of two summaries, the one with the later `last` is the later."""

    sensor: str
    address: str
    inside: bool
    first: float
    last: float
    sessions: int
    timeline: tuple[tuple[float, int], ...] = ()
    """The start of each of its last hours, with the sessions in it."""
    peers: tuple[Peer, ...] = ()


Notice = Finding | HostSummary


def host_score(findings: Iterable[tuple[str, float]]) -> float:
    """From the behaviour and score of each finding against a host. Repeats of one behaviour add nothing.

    >>> round(host_score([("scan", 0.6), ("scan", 0.5), ("beacon", 0.8)]), 2)
    0.86
    """
    worst = dict(sorted(findings))
    *others, highest = sorted([0.0, *worst.values()])
    return 1 - (1 - highest) * prod(1 - score / 2 for score in others)
