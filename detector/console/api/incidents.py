"""Incidents, and a person's answers to them."""

import time
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Body, Depends

from detector.console.api.review import Limit, Offset
from detector.console.api.sessions import Explained, Outline, explained, outline
from detector.console.backend import Backend
from detector.incidents.answers import give_answer
from detector.incidents.entry import Entry
from detector.incidents.incident import SILENCED, STATUSES, Answer, Incident, only_value
from detector.incidents.store import Filter, IncidentStore, UnknownIncidentError
from detector.incidents.tracker import Incidents
from producers.core.notices import SEVERITIES

_TOP = 5
_NO_INCIDENTS = "only flows, such as those of Zeek and Suricata, make incidents"


@dataclass(frozen=True)
class Headline:
    id: str
    title: str
    behaviour: str
    severity: str
    status: str
    sessions: int
    first: float
    last: float
    """The flows' own times, in epoch seconds."""
    reason: str
    sensor: str
    host: str | None
    """The address that it counts against."""
    source: str | None
    target: str | None
    """Each is null unless there is exactly one."""
    score: float
    technique: str | None
    """Its id in MITRE ATT&CK."""
    name: str | None
    """The domain name that led to the target."""
    answer: Answer | None


@dataclass(frozen=True)
class Listing:
    incidents: list[Headline]
    total: int
    """How many match the filter."""
    choices: dict[str, list[str]]
    """What each filter may be."""


@dataclass(frozen=True)
class Silencer:
    entry_id: str | None
    """The allowlist entry that covers it."""
    incident_id: str | None
    """The dismissed incident that it repeats."""


@dataclass(frozen=True)
class Detail:
    incident: Headline
    top: dict[str, list[tuple[str, int]]]
    """The commonest sources, targets and ports, with their sessions."""
    distinct: dict[str, int]
    """How many sources, targets and ports there are, at least."""
    timeline: list[tuple[float, int]]
    """Times, each with the sessions that began from then until the next."""
    starts: list[float]
    """When its last sessions began."""
    alerts: list[str]
    """The signatures of the sensor's own alerts about these hosts."""
    samples: list[Outline]
    latest: Explained | None
    teaches: int
    """The most samples that an answer would label."""
    allow: Entry
    """The narrowest allowlist entry that would silence it."""
    silenced_by: Silencer | None
    earlier: str | None
    """The id of a dismissed incident of the same subject, which this one goes clearly beyond."""


@dataclass(frozen=True)
class Answered:
    labelled: int
    """How many samples the answer has labelled."""
    unlabelled: int
    """How many labels of the answer before it were taken back."""
    incident: Headline


def headline(incident: Incident) -> Headline:
    finding = incident.finding
    own = {name: getattr(incident, name) for name in ("id", "title", "status", "answer")}
    own |= {"source": only_value(finding.sources) or None, "target": only_value(finding.destinations) or None}
    return Headline(**own, **{name: getattr(finding, name) for name in Headline.__annotations__.keys() - own.keys()})


def store_of(backend: Backend) -> IncidentStore:
    """For reading, through the console's own connection."""
    if not backend.incidents:
        raise UnknownIncidentError(_NO_INCIDENTS)
    return backend.incidents


def incidents_of(backend: Backend) -> Incidents:
    """For changes."""
    if not backend.hub.incidents:
        raise UnknownIncidentError(_NO_INCIDENTS)
    return backend.hub.incidents


def router(backend: Backend) -> APIRouter:
    api = APIRouter(tags=["incidents"])

    def give(incident_id: str, answer: Answer | None) -> Answered:
        with backend.hub.learner() as learner:
            outcome = give_answer(incidents_of(backend), learner, incident_id, answer, time.time())
        return Answered(outcome.labelled, outcome.unlabelled, headline(outcome.incident))

    @api.get("/incidents")
    def list_incidents(
        wanted: Annotated[Filter, Depends()], order: str = "severity", offset: Offset = 0, limit: Limit = 50
    ) -> Listing:
        """In order of `severity` or `latest`. A severity takes in those above it, and an address may be a network."""
        store = store_of(backend)
        page = store.page(wanted, order, offset, limit)
        choices = {"status": list(STATUSES), "severity": list(map(str, SEVERITIES))}
        choices |= {column: store.values_of(column) for column in ("behaviour", "sensor")}
        return Listing(list(map(headline, page.incidents)), page.total, choices)

    @api.get("/incidents/{incident_id}")
    def read_incident(incident_id: str) -> Detail:
        """With a few of its sessions, and the reasons for the score of the latest."""
        store = store_of(backend)
        incident, samples = store.get(incident_id), store.samples.of(incident_id)
        finding = incident.finding
        tallies = {"sources": finding.sources, "targets": finding.destinations, "ports": finding.ports}
        silencer = Silencer(incident.entry_id, incident.look_alike_of if incident.entry_id is None else None)
        return Detail(
            incident=headline(incident),
            top={name: list(islice(tally.top.items(), _TOP)) for name, tally in tallies.items()},
            distinct={name: tally.distinct for name, tally in tallies.items()},
            timeline=list(finding.timeline),
            starts=list(finding.latest),
            alerts=list(finding.alerts),
            samples=list(map(outline, samples)),
            latest=explained(samples[-1], backend.hub.serving) if samples else None,
            teaches=len(samples),
            allow=Entry.offered_for(incident),
            silenced_by=silencer if incident.status == SILENCED else None,
            earlier=incident.earlier,
        )

    @api.post("/incidents/{incident_id}/answer")
    def answer_incident(incident_id: str, answer: Annotated[Answer, Body(embed=True)]) -> Answered:
        """`attack` labels its samples malicious. `false-alarm` dismisses it and labels them benign. `expected`
        dismisses it and teaches nothing. It replaces an earlier answer, and the same answer again changes nothing."""
        return give(incident_id, answer)

    @api.delete("/incidents/{incident_id}/answer")
    def reverse_answer(incident_id: str) -> Answered:
        """Take back the answer and its labels. Look-alikes that it kept quiet come back too."""
        return give(incident_id, None)

    @api.post("/incidents/{incident_id}/not-an-attack")
    def not_an_attack(incident_id: str) -> dict[str, int]:
        """The answer `false-alarm`: dismiss it, and label its samples benign."""
        return {"labelled": give(incident_id, "false-alarm").labelled}

    return api
