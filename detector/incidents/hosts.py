"""Hosts, ranked by the incidents against them, with what each sensor's history says of them.

A host is an address at a sensor: two sites' 10.0.0.5 are two hosts.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from detector.database import Database
from detector.incidents.addresses import address_key, key_range
from detector.incidents.incident import CLOSED, OPEN
from detector.incidents.tables import as_json, distinct, insert
from producers.core.notices import SEVERITIES, HostSummary, Severity, host_score

MAX_UNREMARKABLE_HOSTS = 100_000
"""Of hosts with no incident against them. The others are bounded as incidents are."""


@dataclass(frozen=True)
class Host:
    sensor: str
    address: str
    score: float = 0
    """From 0 to 1. Dismissed and silenced incidents count for nothing, here and below."""
    severity: Severity | None = None
    incidents: int = 0
    behaviours: list[str] = field(default_factory=list)
    """Worst first."""
    inside: bool | None = None
    last: float | None = None
    """When it was last active, in the flows' own time."""


class HostPage(NamedTuple):
    hosts: list[Host]
    total: int


class _Evidence(NamedTuple):
    """A host's incidents of one behaviour."""

    score: float
    behaviour: str
    rank: int
    incidents: int
    last: float


class HostStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, sensor: str | None = None, address: str | None = None, offset: int = 0, limit: int = 50) -> HostPage:
        """Worst first. Hosts with nothing against them are listed only when an `address` or a network is given."""
        condition, values = ("key BETWEEN ? AND ?", key_range(address)) if address else ("score > 0", ())
        matching = f"FROM hosts WHERE {condition} AND +sensor = coalesce(?, +sensor)"
        listed = self._database.value(
            f"""SELECT json_group_array((
                SELECT json_array(sensor, address, score, rank, incidents, json(behaviours), inside,
                nullif(max(last_found, last_seen), 0)) FROM hosts WHERE rowid = chosen
            )) FROM (SELECT rowid AS chosen {matching} ORDER BY score DESC, last_found DESC LIMIT ? OFFSET ?)""",
            *(*values, sensor or None, limit, offset),
        )
        hosts = [
            Host(name, host, score, SEVERITIES[rank] if count else None, count, behaviours, _truth(inside), last)
            for name, host, score, rank, count, behaviours, inside, last in msgspec.json.decode(listed)
        ]
        return HostPage(hosts, self._database.value(f"SELECT count(*) {matching}", *values, sensor or None))

    def sensors(self) -> list[str]:
        return distinct(self._database, "hosts", "sensor")

    def summary(self, sensor: str, address: str) -> HostSummary | None:
        stored = self._database.value(
            "SELECT summary FROM hosts WHERE key = ? AND sensor = ?", address_key(address), sensor
        )
        return msgspec.json.decode(stored, type=HostSummary) if stored else None

    def add_summaries(self, summaries: Iterable[HostSummary], now: float) -> None:
        rows = [
            _identity(each.sensor, each.address)
            | {"inside": each.inside, "last_seen": each.last, "heard_at": now, "summary": as_json(each)}
            for each in summaries
        ]
        insert(self._database, "hosts", rows, only_if="excluded.last_seen >= last_seen")

    def rank(self, hosts: Iterable[tuple[str, str | None]]) -> None:
        """Score each sensor's address again, from the incidents that are stored."""
        wanted = [(sensor, address) for sensor, address in hosts if address]
        listed = self._database.value(
            f"""SELECT json_group_array(json(evidence)) FROM (
                SELECT json_array(sensor, host, max(score), behaviour, max(rank), count(*), max(last)) AS evidence
                FROM json_each(?) CROSS JOIN incidents INDEXED BY incidents_by_host
                WHERE sensor = json_extract(value, '$[0]') AND host = json_extract(value, '$[1]')
                AND status IN ('{OPEN}', '{CLOSED}') GROUP BY sensor, host, behaviour
            )""",
            as_json(wanted),
        )
        against = defaultdict(list)
        for sensor, address, *evidence in msgspec.json.decode(listed):
            against[sensor, address].append(_Evidence(*evidence))
        insert(self._database, "hosts", [_identity(*host) | _standing(against[host]) for host in wanted])

    def prune(self) -> None:
        self._database.query(
            """DELETE FROM hosts WHERE rowid IN (SELECT rowid FROM hosts INDEXED BY hosts_by_age
            WHERE score = 0 ORDER BY heard_at DESC LIMIT -1 OFFSET ?)""",
            MAX_UNREMARKABLE_HOSTS,
        )


def _identity(sensor: str, address: str) -> dict[str, object]:
    return {"key": address_key(address) or address, "sensor": sensor, "address": address}


def _standing(evidence: list[_Evidence]) -> dict[str, object]:
    return {
        "score": round(host_score((each.behaviour, each.score) for each in evidence), 6),
        "rank": max((each.rank for each in evidence), default=None),
        "incidents": sum(each.incidents for each in evidence),
        "behaviours": as_json([each.behaviour for each in sorted(evidence, reverse=True)]),
        "last_found": max((each.last for each in evidence), default=0),
    }


def _truth(stored: int | None) -> bool | None:
    return None if stored is None else bool(stored)
