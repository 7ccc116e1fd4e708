"""Made-up flow sessions, windows and all, and a model that tells the made-up attacks from the rest."""

from collections import Counter
from dataclasses import replace

from detector.incidents.summaries import tally_of
from detector.training import members
from detector.training.presets import DEFAULT
from detector.training.train import train
from producers.core.notices import Finding
from producers.core.schemas.flow import FLOW
from producers.records.parse import batch_of

START, NOW = 1_600_000_000, 1_700_000_000.0
_ORDINARY = {field.name: 1 for field in FLOW.fields if field.required} | {
    "source_ip": "10.0.0.2",
    "destination_ip": "10.0.0.1",
    "destination_port": 443,
    "protocol": "tcp",
    "outcome": "answered",
    "source_failure_rate": 0,
    "regularity": 0,
    "label": "benign",
}


def ordinary(count, start=START):
    return [_ORDINARY | {"ts": start + n, "uid": f"C{n}", "source_bytes": 500 + n} for n in range(count)]


def attack(count, start=START, /, **fields):
    """A field may be a function of the session's number."""
    return [
        session
        | {"source_bytes": 40, "label": "malicious"}
        | {k: v(n) if callable(v) else v for k, v in fields.items()}
        for n, session in enumerate(ordinary(count, start))
    ]


def scan(count, source="203.0.113.7", start=START, **fields):
    windows = {"source_count": 100, "source_services": 100, "source_failure_rate": 1}
    return attack(count, start, **{"source_ip": source, "destination_port": lambda n: 1 + n % 30} | windows | fields)


def batch(*groups, source="log", sensor="east", notices=()):
    parsed = batch_of(FLOW, [session for group in groups for session in group], source)
    return replace(parsed, places=parsed.places.at_sensor(sensor), notices=tuple(notices))


def finding_of(sessions, **fields):
    """The snapshot that a detection would make of these sessions: a scan by their first source, unless told."""
    source, times = sessions[0]["source_ip"], [session["ts"] for session in sessions]
    columns = {"sources": "source_ip", "destinations": "destination_ip", "ports": "destination_port"}
    tallies = {name: tally_of(Counter(str(each[column]) for each in sessions)) for name, column in columns.items()}
    known = {"sensor": "east", "behaviour": "scan", "subject": source, "host": source, "technique": "T1046"}
    known |= {"score": 0.5, "severity": "medium", "reason": "Most were refused.", "first": times[0], "last": times[-1]}
    known |= fields
    name = "-".join(str(known[part]) for part in ("sensor", "behaviour", "subject", "first")).replace(" ", "-")
    return Finding(**{"id": name, "sessions": len(sessions), **tallies} | known)


def found(sessions, **fields):
    """A batch of the sessions as a sensor's site would give it: marked as part of a finding, and with its notice."""
    finding = finding_of(sessions, **fields)
    marked = [session | {"finding": finding.id, "label": None} for session in sessions]
    return batch(marked, source=finding.id, sensor=finding.sensor, notices=[finding])


def flow_model():
    return train(batch(ordinary(60), attack(30), scan(30)), replace(DEFAULT, members={"tree": members.decision_tree}))
