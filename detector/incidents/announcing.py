"""Which changes of an incident the receivers hear of."""

import logging
from collections.abc import Collection

from detector import metrics
from detector.incidents.ecs import to_ecs
from detector.incidents.incident import CLOSED, DISMISSED, OPEN, Incident
from detector.incidents.outbox import Outbox
from detector.incidents.samples import SampleStore

log = logging.getLogger(__name__)

UPDATE_SECONDS = 300
"""A growing incident is announced again after this long, or sooner if it doubles or becomes more severe."""


def announce(incidents: Collection[Incident], samples: SampleStore, outbox: Outbox, now: float) -> None:
    """Bring each one's status up to date, and queue an event for each change that is worth one."""
    news = []
    for incident in incidents:
        before, incident.status = incident.status, incident.due_status
        if action := _action(incident, before, now):
            escalated = incident.revision > 0 and incident.rank > incident.announced_rank
            incident.revision += 1
            incident.announced_at, incident.announced_rank = now, max(incident.rank, incident.announced_rank)
            incident.announced_sessions = incident.finding.sessions
            metrics.INCIDENTS.labels(action).inc()
            log.debug("incident %s %s: %s", incident.id, action, incident.title)
            news.append((incident, action, escalated))
    if news:
        verdicts = samples.of_each(incident.id for incident, *_ in news)
        outbox.add([to_ecs(each, verdicts[each.id], action, now, escalated) for each, action, escalated in news])


def _action(incident: Incident, before: str, now: float) -> str | None:
    status = incident.status
    if not incident.revision:
        return "opened" if status == OPEN else None
    if status == before:
        return "updated" if status in (OPEN, CLOSED) and _has_news(incident, now) else None
    if status == DISMISSED:
        return "dismissed"
    if before == OPEN:
        return "closed"  # also when it is silenced, so that no receiver is left with it open
    return "updated" if status == OPEN or (status, before) == (CLOSED, DISMISSED) else None


def _has_news(incident: Incident, now: float) -> bool:
    grown_by = incident.finding.sessions - incident.announced_sessions
    is_due = grown_by >= incident.announced_sessions or incident.announced_at <= now - UPDATE_SECONDS
    return (grown_by > 0 and is_due) or incident.rank > incident.announced_rank
