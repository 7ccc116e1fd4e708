"""Converting the incidents of a format 1 database, which were made from sessions and knew of no sensor."""

from typing import Any

import orjson

from detector.database import Database
from detector.incidents.incident import CLOSED, DISMISSED, FORMING, SILENCED, Incident
from detector.incidents.store import IncidentStore
from detector.incidents.summaries import FORMAT_1_GROUPINGS, QUIET_SECONDS, SCORES, tally_of
from producers.core.notices import SEVERITIES, Finding

_BY_TARGET = {grouping.behaviour for grouping in FORMAT_1_GROUPINGS if grouping.by_target}


def convert_format_1(database: Database, store: IncidentStore) -> None:
    """Does nothing once they are converted."""
    with database.transaction():
        if database.value("SELECT 1 FROM sqlite_master WHERE name = 'format_1_incidents'"):
            rows = database.query("SELECT body, rank FROM format_1_incidents")
            bodies = [orjson.loads(row["body"]) for row in rows]
            store.save([_converted(body, row["rank"]) for body, row in zip(bodies, rows, strict=True)])
            store.samples.add([(body["id"], verdict) for body in bodies for verdict in body["samples"]], now=0)
            database.query("DROP TABLE format_1_incidents")


def _converted(stored: dict[str, Any], rank: int) -> Incident:
    status, severity = stored["status"], SEVERITIES[rank]
    finding = Finding(
        **{name: stored[name] for name in ("id", "behaviour", "subject", "reason", "first", "last", "sessions")},
        sensor="",
        host=None if stored["behaviour"] in _BY_TARGET else stored["subject"] or None,
        score=SCORES[severity],
        severity=severity,
        quiet_seconds=QUIET_SECONDS,
        sources=tally_of(stored["sources"]),
        destinations=tally_of(stored["targets"]),
        ports=tally_of(stored["ports"]),
    )
    incident = Incident(
        **{name: stored[name] for name in ("id", "heard_at", "revision", "announced_at", "announced_sessions")},
        finding=finding,
        status=status,
        ended=status == CLOSED,
        announced_rank=rank,
        entry_id="" if stored["allowed"] and status in (SILENCED, FORMING) else None,  # which entry was not kept
    )
    if status == DISMISSED:
        incident.answer, incident.answered_finding = "false-alarm", finding
        incident.labelled = [orjson.loads(verdict)["id"] for verdict in stored["samples"]]
    return incident
