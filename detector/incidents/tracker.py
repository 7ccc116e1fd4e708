"""Opening, updating and closing incidents. Time is passed in."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from detector import metrics
from detector.explanation import explain
from detector.incidents.allowlist import Allowlist
from detector.incidents.counted import Counted
from detector.incidents.ecs import to_ecs
from detector.incidents.incident import CLOSED, DISMISSED, FORMING, OPEN, SILENCED, Incident, Run
from detector.incidents.outbox import Outbox
from detector.incidents.store import IncidentStore, open_database
from detector.incidents.summaries import Summary
from detector.models.model import Model
from producers.core.places import identity
from producers.records.parse import batch_of

log = logging.getLogger(__name__)

UPDATE_SECONDS = 300
"""A growing incident is announced again after this long, or sooner if it doubles or becomes more severe."""

_SWEEP_SECONDS = 1
_PRUNE_SECONDS = 30


class Incidents:
    """Safe to call from any thread. A change and the event that announces it reach the disk together.

    >>> incidents.store.page(Filter(status="open"), "severity", offset=0, limit=50)  # doctest: +SKIP
    >>> incidents.store.get(incident_id).verdicts  # doctest: +SKIP
    >>> incidents.allowlist.add(Entry.parse({"network": "192.0.2.7", "port": 443}))  # doctest: +SKIP
    """

    def __init__(self, folder: Path, allowlist: Path | None = None) -> None:
        self.database = open_database(folder)
        self.store, self.outbox = IncidentStore(self.database), Outbox(self.database)
        self.allowlist = Allowlist(self.database, allowlist)
        self.flow_time = 0.0
        """How far the workers have got, in the flows' own time."""
        self._counted = Counted(self.database)
        self._swept_at = self._pruned_at = 0.0

    def receive(self, summaries: Sequence[Summary], model: Model, now: float) -> None:
        """Count each session that is new. The `model` gives the reasons."""
        with self.database.transaction():
            runs = [run for summary in summaries for run in self._new_runs(summary, now)]
            known: dict[tuple[str, str, bool], list[Incident]] = defaultdict(list)
            for incident in self.store.near(runs):
                known[incident.behaviour, incident.subject, incident.allowed].append(incident)
            changed = {}
            for run in runs:
                incident = _incident_for(run, known[run.behaviour, run.subject, run.allowed])
                incident.add(run, now)
                changed[incident.id] = incident
            news = [(incident, action) for incident in changed.values() if (action := _advance(incident, now))]
            _give_reasons([incident for incident, _ in news], model)
            self._announce([(incident, action) for incident, action in news if action != SILENCED], now)
            self.store.save(changed.values())

    def tick(self, now: float) -> None:
        if now - self._swept_at >= _SWEEP_SECONDS:
            self._swept_at = now
            self.allowlist.reload()
            self._close_quiet(self.flow_time, now, now)
            metrics.OPEN_INCIDENTS.set(self.store.count(OPEN))
        if now - self._pruned_at >= _PRUNE_SECONDS:
            self._pruned_at = now
            self.store.prune()
            self._counted.prune()
            self.outbox.drop_delivered()

    def finish(self, now: float) -> None:
        """The input has ended, so close them all. More input may open one again."""
        self._close_quiet(math.inf, math.inf, now)

    def dismiss(self, incident_id: str, now: float) -> None:
        """It goes on counting, and is never announced again. Raises `UnknownIncidentError`."""
        with self.database.transaction():
            incident = self.store.get(incident_id)
            announced, incident.status = incident.status in (OPEN, CLOSED), DISMISSED
            self._announce([(incident, DISMISSED)] if announced else [], now)
            self.store.save([incident])

    def close(self) -> None:
        self.database.close()

    def _new_runs(self, summary: Summary, now: float) -> list[Run]:
        new = self._counted.mark(summary.blocks, summary.block_of, summary.lines)
        allowed = self.allowlist.matches(summary.sources, summary.targets, summary.ports, now)
        metrics.SILENCED.inc(int((new & allowed).sum()))
        return list(summary.runs(new, allowed))

    def _close_quiet(self, flow_time: float, clock: float, now: float) -> None:
        with self.database.transaction():
            while quiet := self.store.quiet(flow_time, clock):
                for incident in quiet:
                    incident.status = CLOSED
                self._announce([(incident, CLOSED) for incident in quiet], now)
                self.store.save(quiet)

    def _announce(self, news: list[tuple[Incident, str]], now: float) -> None:
        for incident, action in news:
            incident.revision += 1
            incident.announced_at, incident.announced_sessions = now, incident.sessions
            metrics.INCIDENTS.labels(action).inc()
            log.debug("incident %s %s: %s", incident.id, action, incident.title)
        if news:
            self.outbox.add([to_ecs(incident, action, now) for incident, action in news])


def _incident_for(run: Run, known: list[Incident]) -> Incident:
    """The largest that the run reaches, even if it is closed, since rows come late. Or else a new one."""
    if reached := [incident for incident in known if incident.reaches(run.first, run.last)]:
        return max(reached, key=lambda incident: incident.sessions)
    name = identity(run.behaviour, run.subject, str(run.allowed), str(run.first))
    known.append(Incident(name, run.behaviour, run.subject, run.allowed, run.first, run.last))
    return known[-1]


def _advance(incident: Incident, now: float) -> str | None:
    """Bring the status of an incident that has grown up to date. Returns what there is to say of it, if anything."""
    if incident.status == FORMING and incident.sessions >= incident.kind.opens_at:
        incident.status = SILENCED if incident.allowed else OPEN
        return SILENCED if incident.allowed else "opened"
    if incident.status == CLOSED or (incident.status == OPEN and incident.has_news(now - UPDATE_SECONDS)):
        incident.status = OPEN
        return "updated"
    return None


def _give_reasons(incidents: list[Incident], model: Model) -> None:
    """From each one's latest sample, whose windows have seen the most of it."""
    if sampled := [incident for incident in incidents if incident.samples]:
        batch = batch_of(model.base.schema, [incident.verdicts[-1]["session"] for incident in sampled])
        for row, explanation in enumerate(explain(model, batch)):
            sampled[batch.places.describe(row)["line"] - 1].reason = explanation.reason
