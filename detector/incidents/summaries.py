"""Findings made by the hub, from summaries of the sessions that only the classifier calls malicious.

A summary is an increment, unlike a notice. So each session carries its place in its source, by which it counts once.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import orjson
from msgspec.structs import replace

from detector.explanation import explain
from detector.incidents.addresses import address_key
from detector.incidents.counted import CountedSessions
from detector.incidents.incident import FORMING, STATUSES, subject_of
from detector.incidents.store import IncidentStore
from detector.messages import SessionSummary
from detector.models.model import Model
from producers.core.notices import Finding, Severity, Tally
from producers.core.places import LINE, identity
from producers.records.parse import batch_of

QUIET_SECONDS = 3600
SCORES: dict[Severity, float] = {"low": 0.2, "medium": 0.45, "high": 0.7, "critical": 0.9}

_KEPT_VALUES = 100


class Grouping(NamedTuple):
    behaviour: str
    severity: Severity
    opens_at: int = 20
    """The sessions that make an incident."""
    by_target: bool = False


SUSPICIOUS = Grouping("suspicious traffic", "medium")
FORMAT_1_GROUPINGS = (
    Grouping("scan", "medium"),
    Grouping("flood", "high"),
    Grouping("brute force", "high"),
    Grouping("slow brute force", "medium", by_target=True),
    Grouping("beacon", "high", 5),
    Grouping("steady retries", "medium"),
    SUSPICIOUS,
    Grouping("distributed flood", "high", 100, by_target=True),
    Grouping("scattered probes", "low", 100, by_target=True),
)
"""What the numbers in the `behaviours` of a format 1 summary stand for."""


class Snapshots(NamedTuple):
    findings: list[Finding]
    samples: list[tuple[str, str]]
    """Each is a finding's id and a verdict."""
    forming: set[str]
    """The ids of the findings that have too few sessions for an incident."""


class _Burst(NamedTuple):
    """The new sessions of one subject, with no long pause among them."""

    finding: Finding
    opens_at: int
    samples: list[str]


def snapshots_from(
    summaries: Iterable[SessionSummary], counted: CountedSessions, store: IncidentStore, model: Model
) -> Snapshots:
    """Add each session that is new to the finding that it continues. The `model` gives the reasons."""
    bursts = [burst for summary in summaries for burst in _bursts(summary, counted)]
    known: dict[tuple[str, ...], dict[str, Finding]] = defaultdict(dict)
    nearby = store.of_subjects([burst.finding for burst in bursts], (FORMING, *STATUSES), nearby=True)
    for incident in sorted(nearby, key=lambda incident: incident.part):
        known[subject_of(incident.finding)][incident.finding.id] = incident.finding
    changed, samples, forming, to_explain = {}, [], set[str](), {}
    for more, opens_at, verdicts in bursts:
        same_subject = known[subject_of(more)]
        before = max((each for each in same_subject.values() if _touches(each, more)), key=_size, default=None)
        finding = _merged(before, more) if before else more
        changed[finding.id] = same_subject[finding.id] = finding
        samples += [(finding.id, verdict) for verdict in verdicts]
        (forming.add if finding.sessions < opens_at else forming.discard)(finding.id)
        has_doubled = finding.sessions.bit_length() > (finding.sessions - more.sessions).bit_length()
        if verdicts and finding.id not in forming and (has_doubled or not finding.reason):
            to_explain[finding.id] = verdicts[-1]  # the latest, whose windows have seen the most of it
    for finding_id, reason in _reasons(to_explain, model):
        changed[finding_id] = replace(changed[finding_id], reason=reason)
    return Snapshots(list(changed.values()), samples, forming)


def tally_of(counts: Mapping[str, int], *parts: Tally) -> Tally:
    """Of addresses or ports. It takes in the ranges of the `parts` that were added up to give the counts."""
    values = [*counts, *(end for part in parts for end in (part.lowest, part.highest))]
    ordered = sorted(values, key=lambda value: value.zfill(5) if value.isdecimal() else address_key(value)) or [""]
    distinct = max([len(counts), *(part.distinct for part in parts)])
    return Tally(dict(Counter(counts).most_common(_KEPT_VALUES)), distinct, ordered[0], ordered[-1])


def _bursts(summary: SessionSummary, counted: CountedSessions) -> Iterator[_Burst]:
    new = counted.mark(summary.blocks, np.array(summary.block_of), np.array(summary.lines))
    sources, targets = (np.array(column.split(" "), object) for column in (summary.sources, summary.targets))
    ports, times = np.array(list(map(str, summary.ports)), object), np.array(summary.times) / 1000
    groups = defaultdict(list)
    for row in np.flatnonzero(new)[np.argsort(times[new], kind="stable")].tolist():
        grouping = FORMAT_1_GROUPINGS[summary.behaviours[row]] if summary.behaviours else SUSPICIOUS
        groups[grouping, (targets if grouping.by_target else sources)[row]].append(row)
    for (grouping, subject), group in groups.items():
        for burst in np.split(group, np.flatnonzero(np.diff(times[group]) > QUIET_SECONDS) + 1):
            rows = burst.tolist()
            finding = Finding(
                id=identity(summary.sensor, grouping.behaviour, subject, str(times[rows[0]])),
                sensor=summary.sensor,
                behaviour=grouping.behaviour,
                subject=subject,
                host=None if grouping.by_target else subject or None,
                score=SCORES[grouping.severity],
                severity=grouping.severity,
                reason="",
                first=float(times[rows[0]]),
                last=float(times[rows[-1]]),
                quiet_seconds=QUIET_SECONDS,
                sessions=len(rows),
                sources=tally_of(Counter(sources[burst].tolist())),
                destinations=tally_of(Counter(targets[burst].tolist())),
                ports=tally_of(Counter(ports[burst].tolist())),
            )
            yield _Burst(finding, grouping.opens_at, [verdict for row in rows if (verdict := summary.samples[row])])


def _size(finding: Finding) -> int:
    return finding.sessions


def _touches(finding: Finding, more: Finding) -> bool:
    return more.first <= finding.last + QUIET_SECONDS and more.last >= finding.first - QUIET_SECONDS


def _merged(finding: Finding, more: Finding) -> Finding:
    pairs = {name: (getattr(finding, name), getattr(more, name)) for name in ("sources", "destinations", "ports")}
    tallies = {name: tally_of(Counter(old.top) + Counter(new.top), old, new) for name, (old, new) in pairs.items()}
    first, last = min(finding.first, more.first), max(finding.last, more.last)
    return replace(finding, first=first, last=last, sessions=finding.sessions + more.sessions, **tallies)


def _reasons(verdicts: dict[str, str], model: Model) -> Sequence[tuple[str, str]]:
    """From a verdict for each finding's id."""
    if not verdicts:
        return []
    batch = batch_of(model.base.schema, [orjson.loads(verdict)["session"] for verdict in verdicts.values()])
    ids, lines = list(verdicts), batch.places.table[:, LINE]  # a session that the model cannot read is left out
    return [(ids[line - 1], each.reason) for line, each in zip(lines, explain(model, batch), strict=True)]
