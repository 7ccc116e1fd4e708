"""A session as people are shown it: in one line, and with the reasons for its score."""

from dataclasses import dataclass, replace
from typing import Any

from detector.explanation import Driver, explain
from detector.learning.look_alikes import Connection
from detector.models.model import STAGES, Model
from producers.errors import InputError
from producers.records.parse import batch_of

_DRIVERS = 6
_BYTES = (("source_bytes", "src_bytes"), ("destination_bytes", "dst_bytes"))


@dataclass(frozen=True)
class Outline:
    """The same few facts of a session of any schema. All of the text may come from a log."""

    id: str
    uid: str | None
    """The sensor's own id for it."""
    sensor: str | None
    score: float | None
    """Null only for a session that was labelled without its score."""
    reason: str | None
    """Why a label was asked for."""
    time: str | None
    source: str | None
    target: str | None
    port: str | None
    traits: list[str]
    """Protocol, service and state."""
    sent: float | None
    received: float | None
    """In bytes."""


@dataclass(frozen=True)
class Explained:
    verdict: dict[str, Any]
    """As it was written, with its session."""
    model: str
    """The one that serves now, whose opinion the rest is."""
    score: float
    ensemble_score: float
    """The members' together, before the resolver."""
    resolved: bool
    """Whether the resolver decided `score`."""
    stage: str
    """What decided `score`: the ensemble, the resolver, novelty, a finding or a label."""
    threshold: float
    """Scores from here to 1 minus this are ambiguous."""
    votes: dict[str, float]
    """Each member's probability of attack."""
    drivers: tuple[Driver, ...]


def outline(verdict: dict[str, Any]) -> Outline:
    session = verdict["session"]
    sensor, reason, time = (_text(verdict.get(name)) for name in ("sensor", "reason", "time"))
    source, target, port, *traits = Connection.of(session)
    sent, received = (_number(session.get(name, session.get(kdd_name))) for name, kdd_name in _BYTES)
    uid, score, kind = _text(session.get("uid")), _number(verdict.get("score")), list(filter(None, traits))
    return Outline(verdict["id"], uid, sensor, score, reason, time, source, target, port, kind, sent, received)


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) else None


def explained(verdict: dict[str, Any], model: Model) -> Explained:
    base = model.base
    batch = batch_of(base.schema, [verdict["session"]])
    if not len(batch):
        raise InputError(f"the serving model cannot read this session: {batch.rejected[0].reason}")
    if sensor := _text(verdict.get("sensor")):  # what a label exempts belongs to one sensor's site
        batch = replace(batch, places=batch.places.at_sensor(sensor))
    scores = model.score(batch)
    votes = dict(zip(base.ensemble.names, scores.ensemble.votes[:, 0].tolist(), strict=True))
    drivers = explain(model, batch, _DRIVERS)[0].drivers
    final, ensemble = float(scores.final[0]), float(scores.ensemble.score[0])
    decided = bool(scores.resolved[0]), STAGES[scores.stages[0]], model.decision.threshold
    return Explained(verdict, model.name, final, ensemble, *decided, votes, drivers)
