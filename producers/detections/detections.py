"""Running every detection over a site's traffic, and saying what they have found."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from producers.arrays import Array, Floats, Hashes, Ints
from producers.core.connections import ADDRESS, ALERT, ICMP, address_of
from producers.core.notices import SEVERITIES, Finding, Tally
from producers.detections import DETECTIONS
from producers.detections.case import SIGN, Case
from producers.detections.detection import CRITICAL, HIGH, MEDIUM, Detection
from producers.detections.intel import Intel
from producers.detections.ledger import Ledger
from producers.detections.listed import ListedContact
from producers.detections.sensor_alert import SensorAlert
from producers.history.memory import Memory
from producers.history.names import Lookups, Names, registered_domain
from producers.history.networks import address_keys
from producers.history.table import DAY, as_bytes
from producers.history.traffic import Connections, Past, Traffic

_SIGNATURES = 4
_FEW_SOURCES = 3
"""What more sources do together counts against none of them."""
_DOUBT_LEFT_BY_AN_ALERT = 0.7


class Claims(NamedTuple):
    ids: list[str]
    finding_of: Ints
    """For each connection, the index in `ids` of the open finding that it is part of, or -1."""
    least_scores: Floats
    """For each connection, the least score that its finding allows its verdict; NaN where there is none."""

    @classmethod
    def none(cls, connections: int) -> "Claims":
        return cls([], np.full(connections, -1), np.full(connections, np.nan))


class Detections:
    def __init__(self, sensor: str, memory: Memory, names: Names, intel: Intel, least_score: float) -> None:
        self._sensor, self._names = sensor, names
        detections = [*(kind(memory) for kind in DETECTIONS), ListedContact(intel, names)]
        self._ledgers = [Ledger(detection, memory, least_score) for detection in detections]
        self._alerts = memory.table("alerts", quiet=DAY, details=[("signatures", "<u8", _SIGNATURES)])

    @property
    def has_opened(self) -> bool:
        """Whether a finding has opened since `take_findings`."""
        return any(ledger.has_opened for ledger in self._ledgers)

    def examine(self, now: Connections, past: Past) -> Claims:
        claims, traffic = Claims.none(len(now)), Traffic(now, past, np.ones(len(now), bool))
        for ledger in self._ledgers:
            if not (signs := ledger.detection.examine(traffic)) or not len(rows := signs.rows):
                continue
            ports = np.where(now.protocol[rows] == ICMP, -1, now.port[rows].astype(np.int64))
            details = _details(now.table, rows, now.start[rows], now.duration[rows], ports, past.name[rows])
            claimed, cases = ledger.add(signs, details)
            if not len(claimed):
                continue
            distinct, index = np.unique(cases, return_inverse=True)
            traffic.unclaimed[claimed], claims.finding_of[claimed] = False, index + len(claims.ids)
            claims.least_scores[claimed] = ledger.detection.least_verdict_score or np.nan
            claims.ids.extend(self._id(ledger.detection, case) for case in distinct.tolist())
        return claims

    def hear(self, lookups: Lookups) -> None:
        events, alerts = lookups.events, np.flatnonzero(lookups.events["kind"] == ALERT)
        rows = self._alerts.visit(
            _hosts_keys(events["source"][alerts], events["destination"][alerts]), lookups.time[alerts]
        ).rows
        self._alerts.details["signatures"][rows, lookups.name[alerts] % np.uint64(_SIGNATURES)] = lookups.name[alerts]
        for ledger in self._ledgers:
            if (signs := ledger.detection.hear(lookups)) and len(rows := signs.rows):
                names, ports = lookups.name[rows] * (events["kind"][rows] != ALERT), events["destination_port"][rows]
                ledger.add(signs, _details(events, rows, lookups.time[rows], np.zeros(len(rows)), ports, names))

    def take_findings(self, now: float) -> list[Finding]:
        """Those that have changed since the last call."""
        return [
            self._finding(ledger.detection, key, case)
            for ledger in self._ledgers
            for key, case in ledger.take_changed(now)
        ]

    def _id(self, detection: Detection, case: int) -> str:
        return blake2b(f"{self._sensor} {detection.behaviour} {case}".encode(), digest_size=7).hexdigest()

    def _finding(self, detection: Detection, key: int, case: Case) -> Finding:
        sources, destinations = case.sources.tally(), case.destinations.tally()
        alerts = self._alerts_between(sources, destinations)
        facts = {"sessions": case.sessions, "seconds": case.last - case.first, "destinations": destinations.distinct}
        clauses, score = detection.explain(facts | case.facts), case.score
        if alerts and detection.blames and not isinstance(detection, SensorAlert):
            clauses, score = [*clauses, "the sensor raised an alert too"], 1 - (1 - score) * _DOUBT_LEFT_BY_AN_ALERT
        reason, score = "; ".join(clauses), round(score, 3)
        return Finding(
            id=self._id(detection, key), sensor=self._sensor, behaviour=detection.behaviour,
            subject=f"{case.subject:016x}", score=score,
            host=sources.busiest if detection.blames and sources.distinct <= _FEW_SOURCES else None,
            severity=SEVERITIES[sum(score >= least for least in (MEDIUM, HIGH, CRITICAL))],
            reason=f"{reason[0].upper()}{reason[1:]}.", technique=detection.technique, first=case.first, last=case.last,
            quiet_seconds=detection.quiet_seconds, sessions=case.sessions, volume=int(case.facts.get("volume", 0)),
            sources=sources, destinations=destinations, ports=case.ports.tally(), name=self._name(case), alerts=alerts,
            timeline=case.timeline, latest=tuple(case.latest),
        )  # fmt: skip

    def _name(self, case: Case) -> str | None:
        """The busiest, or the domain of them all."""
        names = list(filter(None, (self._names.text(int(key)) for key in list(case.names.tally().top)[:5])))
        if len(names) > 1 and len(domains := set(map(registered_domain, names))) == 1:
            return domains.pop()
        return next(iter(names), None)

    def _alerts_between(self, sources: Tally, destinations: Tally) -> tuple[str, ...]:
        if not len(self._alerts):
            return ()
        ones, others = (np.array([*map(address_of, list(each.top)[:5])], ADDRESS) for each in (sources, destinations))
        rows = self._alerts.find(_hosts_keys(ones.repeat(len(others)), np.tile(others, len(ones))))
        keys = np.unique(self._alerts.details["signatures"][rows[rows >= 0]]).tolist()
        return tuple(sorted(filter(None, map(self._names.text, filter(None, keys)))))


def _hosts_keys(ones: Array, others: Array) -> Hashes:
    """The same whichever of two hosts comes first."""
    return address_keys(ones) + address_keys(others)


def _details(table: Array, rows: Ints, starts: Floats, durations: Floats, ports: Ints, names: Hashes) -> Array:
    details = np.zeros(len(rows), SIGN)
    for end in ("source", "destination"):
        as_bytes(details[end])[:] = as_bytes(table[end])[rows]
    details["start"], details["end"], details["port"], details["name"] = starts, starts + durations, ports, names
    return details
