"""Made-up flow sessions, windows and all, and a model that tells the made-up attacks from the rest."""

from dataclasses import replace

from detector.training import members
from detector.training.presets import DEFAULT
from detector.training.train import train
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


def batch(*groups, source="sensor"):
    return batch_of(FLOW, [session for group in groups for session in group], source)


def flow_model():
    return train(batch(ordinary(60), attack(30), scan(30)), replace(DEFAULT, members={"tree": members.decision_tree}))
