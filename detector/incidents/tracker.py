"""Opening, updating and closing incidents as their findings change. Time is passed in."""

import math
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from detector import metrics
from detector.incidents.allowlist import Allowlist
from detector.incidents.announcing import announce
from detector.incidents.counted import CountedSessions
from detector.incidents.delivery import Delivery
from detector.incidents.incident import FORMING, OPEN, SILENCED, Answer, Incident
from detector.incidents.outbox import Outbox
from detector.incidents.resemblance import resembles
from detector.incidents.silencing import changed_by_allowlist, compare_with_dismissals, within_reach_of
from detector.incidents.store import IncidentStore
from detector.incidents.summaries import snapshots_from
from detector.incidents.tables import open_database
from detector.incidents.upgrade import convert_format_1
from detector.messages import FindingSamples, SessionSummary, SiteNotice, ToHub, WorkerReport
from detector.models.model import Model
from producers.core.notices import Finding, HostSummary

_SWEEP_SECONDS = 1
_PRUNE_SECONDS = 30
_TURN_SECONDS = 0.001


class Incidents:
    """Safe to call from any thread. A change and the event that announces it reach the disk together."""

    def __init__(self, folder: Path, allowlist: Path | None = None) -> None:
        self.database = open_database(folder)
        self.store, self.outbox = IncidentStore(self.database), Outbox(self.database)
        self.allowlist = Allowlist(self.database, allowlist)
        self.deliveries: list[Delivery] = []
        """One for each destination of the outbox's events, for the console to show."""
        self._counted = CountedSessions(self.database)
        self._sensor_times: dict[str, float] = {}
        self._swept_at = self._pruned_at = 0.0
        convert_format_1(self.database, self.store)
        self.apply_allowlist(time.time())

    def receive(self, messages: Sequence[ToHub], model: Model, now: float) -> None:
        """Take what concerns incidents from workers' messages. Hearing one again, or late, changes nothing."""
        notices = [each.notice for each in messages if isinstance(each, SiteNotice)]
        samples = [sample for each in messages if isinstance(each, FindingSamples) for sample in each.samples]
        summaries = [each for each in messages if isinstance(each, SessionSummary)]
        with self.database.transaction():
            if notices or samples or summaries:
                self.store.hosts.add_summaries([each for each in notices if isinstance(each, HostSummary)], now)
                own = snapshots_from(summaries, self._counted, self.store, model)
                findings = [each for each in notices if isinstance(each, Finding)]
                self._update(findings + own.findings, samples + own.samples, own.forming, now)
            for report in (each for each in messages if isinstance(each, WorkerReport)):
                self._sensor_times |= report.sensor_times

    def answer(self, incident_id: str, answer: Answer | None, labelled: list[str], now: float) -> Incident:
        """Record an answer, or with None that there is none. Raises `UnknownIncidentError`."""
        with self.database.transaction():
            incident = self.store.get(incident_id)
            incident.answer, incident.labelled = answer, labelled
            incident.answered_finding = incident.finding if answer else None
            compare_with_dismissals([incident], self.store)
            self._reconsider([incident], now)
            compare_with_dismissals(others := within_reach_of(incident, self.store), self.store)
            self._reconsider(others, now)
        return incident

    def apply_allowlist(self, now: float) -> None:
        """Silence the stored incidents that new entries cover, and bring back those of removed entries."""
        pages = changed_by_allowlist(self.allowlist, self.store, self.database, now)
        while True:
            with self.database.transaction():
                if not (incidents := next(pages, None)):
                    return
                self._reconsider(incidents, now)
            time.sleep(_TURN_SECONDS)  # scoring may be waiting for the database

    def tick(self, now: float) -> None:
        if now - self._swept_at >= _SWEEP_SECONDS:
            self._swept_at = now
            self.allowlist.reload()
            self.apply_allowlist(now)
            self._close_quiet(now, now)
        if now - self._pruned_at >= _PRUNE_SECONDS:
            self._pruned_at = now
            self.store.prune(now)
            self._counted.prune()
            self.outbox.drop_delivered()

    def finish(self, now: float) -> None:
        """The input has ended, so close them all. More input may open one again."""
        self._close_quiet(math.inf, now)

    def close(self) -> None:
        self.database.close()

    def _update(self, findings: list[Finding], samples: list[tuple[str, str]], forming: set[str], now: float) -> None:
        current = self.store.of_findings({each.id for each in findings} | {finding_id for finding_id, _ in samples})
        changed: dict[str, Incident] = {}
        for finding in findings:
            incident = current.get(finding.id)
            if incident and _progress(finding) <= _progress(incident.finding):
                continue
            grown_by = finding.sessions - (incident.finding.sessions if incident else 0)
            if not incident:
                incident = Incident(id=finding.id, finding=finding)
            elif incident.dismissed and not resembles(finding, incident.answered_finding or finding):
                incident = Incident(id=f"{finding.id}-{incident.part + 1}", finding=finding, part=incident.part + 1)
            incident.finding, incident.heard_at = finding, now
            incident.ended = incident.ended and self._is_quiet(incident, now)
            incident.entry_id = self.allowlist.covering(finding, now)
            metrics.SILENCED.inc(grown_by if incident.entry_id else 0)
            current[finding.id] = changed[incident.id] = incident
        self.store.samples.add(_by_incident(samples, current), now)
        formed = [each for each in changed.values() if each.finding.id not in forming or each.status != FORMING]
        compare_with_dismissals([each for each in formed if each.status in (FORMING, SILENCED)], self.store)
        announce(formed, self.store.samples, self.outbox, now)
        self.store.save(changed.values())
        self.store.samples.note_times(samples)

    def _reconsider(self, incidents: Collection[Incident], now: float) -> None:
        """Save incidents whose answer or silencing has changed. One that comes back may have ended meanwhile."""
        for incident in incidents:
            incident.ended = incident.ended or (incident.status != OPEN and self._is_quiet(incident, now))
        announce([each for each in incidents if each.status != FORMING], self.store.samples, self.outbox, now)
        self.store.save(incidents)

    def _is_quiet(self, incident: Incident, now: float) -> bool:
        finding = incident.finding
        pause = max(self._sensor_times.get(finding.sensor, 0) - finding.last, now - incident.heard_at)
        return pause > finding.quiet_seconds

    def _close_quiet(self, clock: float, now: float) -> None:
        with self.database.transaction():
            while quiet := self.store.quiet(self._sensor_times, clock):
                for incident in quiet:
                    incident.ended = True
                self._reconsider(quiet, now)
            counts = self.store.open_by_sensor()
            metrics.OPEN_INCIDENTS.set(sum(counts.values()))
            metrics.SENSOR_OPEN_INCIDENTS.clear()
            for sensor in self._sensor_times | counts:
                metrics.SENSOR_OPEN_INCIDENTS.labels(sensor).set(counts.get(sensor, 0))
            for sensor, reached in self._sensor_times.items():
                metrics.SENSOR_TIME.labels(sensor).set(reached)


def _progress(finding: Finding) -> tuple[float, ...]:
    """Greater for a later snapshot."""
    return finding.sessions, finding.last, finding.score, len(finding.alerts), bool(finding.name)


def _by_incident(samples: list[tuple[str, str]], current: dict[str, Incident]) -> Iterable[tuple[str, str]]:
    """An answered incident takes no more samples, so that it goes on showing those that the answer was about."""
    for finding_id, verdict in samples:
        if not (incident := current.get(finding_id)):
            yield finding_id, verdict
        elif not incident.answer:
            yield incident.id, verdict
