"""Incidents on disk, and finding them again."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from detector.database import Database
from detector.incidents.addresses import address_key, key_range, local_network
from detector.incidents.entry import Entry, extent_of
from detector.incidents.hosts import HostStore
from detector.incidents.incident import DISMISSED, FORMING, OPEN, STATUSES, Incident
from detector.incidents.samples import SampleStore
from detector.incidents.tables import AMONG, as_json, distinct, insert
from producers.core.notices import SEVERITIES, Finding
from producers.errors import InputError

MAX_INCIDENTS = 100_000
MAX_FORMING = 10_000
MAX_PAGE = 500
ORDERS = {"severity": "rank DESC, score DESC, sessions DESC, last DESC", "latest": "last DESC"}

_SETTLE_SECONDS, _UNSAMPLED_SETTLE_SECONDS = 5, 35
"""A busy site holds a snapshot back for up to 30 seconds. Samples show that one is due, but DNS findings have none."""
_INVOLVES = """id IN (SELECT incident FROM involved WHERE lowest BETWEEN ? AND ?
    UNION ALL SELECT incident FROM involved WHERE lowest < highest AND highest >= ? AND lowest <= ?)"""
_DECODER = msgspec.json.Decoder(list[Incident])


class UnknownIncidentError(InputError):
    """The hub holds no incident with that id."""


@dataclass(frozen=True)
class Filter:
    status: str | None = None
    severity: str | None = None
    """This severity and those above it."""
    behaviour: str | None = None
    address: str | None = None
    """An address, a network or the first groups of an address, which the incident involves."""
    since: float | None = None
    """Active at or after this time of the flows."""
    sensor: str | None = None


class Page(NamedTuple):
    incidents: list[Incident]
    total: int
    """How many match the filter."""


class IncidentStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.hosts, self.samples = HostStore(database), SampleStore(database)

    def page(self, wanted: Filter, order: str = "severity", offset: int = 0, limit: int = 50) -> Page:
        """Raises `InputError` for a status, severity, order or range that there cannot be."""
        for value, choices in ((wanted.status, STATUSES), (wanted.severity, SEVERITIES), (order or "?", ORDERS)):
            if value and value not in choices:
                raise InputError(f"{value:.40} is not one of {', '.join(choices)}")
        if not (0 <= offset < 2**63 and 0 <= limit <= MAX_PAGE):
            raise InputError(f"a page holds up to {MAX_PAGE} incidents, from an offset of 0 or more")
        simple = {
            "+status = ?": wanted.status,  # the plus keeps SQLite to the index that gives the order
            "+rank >= ?": wanted.severity and SEVERITIES.index(wanted.severity),
            "behaviour = ?": wanted.behaviour,
            "+last >= ?": wanted.since,
            "sensor = ?": wanted.sensor,
        }
        conditions: dict[str, Iterable[Any]] = {condition: [value] for condition, value in simple.items() if value}
        if wanted.address:
            conditions[_INVOLVES] = key_range(wanted.address) * 2
        return self._page(conditions, order, offset, limit)

    def covered_by(self, entry: Entry, limit: int = MAX_PAGE, unsilenced: bool = False) -> Page:
        """The worst of the incidents that the entry covers, and if asked only those that no entry has silenced."""
        conditions: dict[str, Iterable[Any]] = {f"+{column} BETWEEN ? AND ?": ends for column, *ends in entry.limits}
        return self._page(conditions | ({"entry_id IS NULL": ()} if unsilenced else {}), "severity", 0, limit)

    def get(self, incident_id: str) -> Incident:
        if not (found := self._load("id = ? AND status != ?", incident_id, FORMING)):
            raise UnknownIncidentError(
                f"the hub never held an incident with the id {incident_id:.80}, or no longer does"
            )
        return found[0]

    def count(self, status: str) -> int:
        return int(self._database.value("SELECT count(*) FROM incidents WHERE status = ?", status))

    def open_by_sensor(self) -> dict[str, int]:
        rows = self._database.query("SELECT sensor, count(*) FROM incidents WHERE status = ? GROUP BY sensor", OPEN)
        return dict(map(tuple, rows))

    def values_of(self, column: str) -> list[str]:
        return distinct(self._database, "incidents", column)

    def of_findings(self, finding_ids: Iterable[str]) -> dict[str, Incident]:
        """The latest incident of each finding that has one."""
        found = self._load(f"finding {AMONG}", as_json(list(finding_ids)))
        return {incident.finding.id: incident for incident in sorted(found, key=lambda incident: incident.part)}

    def of_subjects(self, findings: Iterable[Finding], statuses: Iterable[str], nearby: bool = False) -> list[Incident]:
        """Those with the behaviour and subject of any of the findings, at any sensor, and if asked `nearby` in time."""
        margins = ((each, each.quiet_seconds if nearby else 1e18) for each in findings)
        wanted = {(each.subject, each.behaviour, each.first - margin, each.last + margin) for each, margin in margins}
        return self._load(
            f"""id IN (SELECT incidents.id FROM json_each(?) AS wanted CROSS JOIN incidents
            INDEXED BY incidents_by_subject WHERE status {AMONG}
            AND subject = json_extract(wanted.value, '$[0]') AND behaviour = json_extract(wanted.value, '$[1]')
            AND last >= json_extract(wanted.value, '$[2]') AND first <= json_extract(wanted.value, '$[3]'))""",
            *(as_json(wanted), as_json(list(statuses))),
        )

    def silenced_by(self, entry_ids: Iterable[str]) -> list[Incident]:
        """Up to a page of them."""
        return self._load(f"entry_id {AMONG} LIMIT ?", as_json(list(entry_ids)), MAX_PAGE)

    def quiet(self, sensor_times: dict[str, float], now: float) -> list[Incident]:
        """Up to a page of open incidents that their sensor's time has left behind, or that stood still as long."""
        return self._load(
            """id IN (SELECT incidents.id FROM incidents LEFT JOIN json_each(?1) AS times ON times.key = sensor
            WHERE status = ?2 AND (last + quiet_seconds < times.value OR heard_at + quiet_seconds < ?3)
            AND (last_sampled + quiet_seconds < times.value OR heard_at + quiet_seconds < ?3)
            AND heard_at <= ?3 - iif(incidents.id IN (SELECT incident FROM samples), ?4, ?5) LIMIT ?6)""",
            *(as_json(sensor_times), OPEN, now, _SETTLE_SECONDS, _UNSAMPLED_SETTLE_SECONDS, MAX_PAGE),
        )

    def save(self, incidents: Collection[Incident]) -> None:
        """Their hosts are ranked again."""
        database = self._database
        with database.transaction():
            insert(database, "incidents", list(map(_row, incidents)))
            insert(database, "bodies", [{"id": each.id, "body": as_json(each)} for each in incidents])
            database.query(f"DELETE FROM involved WHERE incident {AMONG}", as_json([each.id for each in incidents]))
            insert(database, "involved", [row for each in incidents for row in _involved(each)])
            self.hosts.rank({(each.finding.sensor, each.finding.host) for each in incidents if each.status != FORMING})

    def prune(self, now: float) -> None:
        """Drop those that changed longest ago. Open ones, and dismissals, which keep look-alikes quiet, go last."""
        with self._database.transaction():
            for statuses, kept in (((FORMING,), MAX_FORMING), (STATUSES, MAX_INCIDENTS)):
                if (excess := sum(map(self.count, statuses)) - kept) > 0:
                    hosts = self._database.query(
                        f"""DELETE FROM incidents WHERE id IN (SELECT id FROM incidents WHERE status {AMONG}
                        ORDER BY status IN (?, ?), heard_at, last LIMIT ?) RETURNING sensor, host""",
                        *(as_json(statuses), OPEN, DISMISSED, excess),
                    )
                    self.hosts.rank({(sensor, host) for sensor, host in hosts})
            self.hosts.prune()
            self.samples.prune(now)

    def _page(self, conditions: dict[str, Iterable[Any]], order: str, offset: int, limit: int) -> Page:
        matching = " AND ".join([f"+status != '{FORMING}'", *conditions])
        values = [value for each in conditions.values() for value in each]
        return Page(
            self._load(f"{matching} ORDER BY {ORDERS[order]} LIMIT ? OFFSET ?", *values, limit, offset),
            self._database.value(f"SELECT count(*) FROM incidents WHERE {matching}", *values),
        )

    def _load(self, selection: str, *values: Any) -> list[Incident]:
        bodies = self._database.value(
            f"""SELECT group_concat((SELECT body FROM bodies WHERE id = chosen.id))
            FROM (SELECT id FROM incidents WHERE {selection}) AS chosen""",
            *values,
        )
        return _DECODER.decode(f"[{bodies or ''}]")


def _row(incident: Incident) -> dict[str, Any]:
    of_finding = "subject", "host", "score", "sessions", "first", "last", "quiet_seconds"
    return {
        **{name: getattr(incident, name) for name in ("id", "status", "entry_id", "rank", "heard_at")},
        **{name: getattr(incident.finding, name) for name in of_finding},
        **extent_of(incident.finding),
        "finding": incident.finding.id,
    }


def _involved(incident: Incident) -> list[dict[str, str]]:
    """Where a finding has more addresses than it lists, and they lie in one site's network, their range stands in."""
    finding = incident.finding
    listed = finding.host or "", *finding.sources.top, *finding.destinations.top
    ranges = {(key, key) for key in map(address_key, listed)}
    for tally in (finding.sources, finding.destinations):
        if tally.distinct > len(tally.top) and local_network(tally):
            ranges.add((address_key(tally.lowest), address_key(tally.highest)))
    return [{"incident": incident.id, "lowest": lowest, "highest": highest} for lowest, highest in ranges if lowest]
