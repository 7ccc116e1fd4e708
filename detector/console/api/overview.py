"""How the deployment is doing, and whether learning is helping."""

import math
import time
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter

from detector.console.backend import Backend
from detector.console.pulse import Traffic
from detector.console.queries import Audit
from detector.explanation.words import meaning_of
from detector.incidents.incident import OPEN
from detector.learning.generations import Generation
from detector.training.baseline_notes import is_provisional

Effect = Literal["off", "untried", "unchanged", "promising", "helping", "hurting"]

_DEVIATIONS = 2


@dataclass(frozen=True)
class Learning:
    enabled: bool
    model: str
    provisional: bool
    serving: Generation
    latest: Generation
    fitting: bool
    new_labels: int
    """Those that no retrain has seen yet."""
    retrain_seconds: float
    open_requests: int
    replay_answers: bool
    """Whether replayed records are answering the requests with their own labels."""
    audit: Audit
    effect: Effect
    drift_alarms: int


@dataclass(frozen=True)
class Overview:
    now: float
    unready: str | None
    sessions_of: str
    """The schema: kyoto, kdd or flow."""
    traffic: Traffic
    meanings: dict[str, str]
    """The drifting fields in plain words."""
    learning: Learning
    open_incidents: int | None
    """Null for sessions that make no incidents."""


def effect_of(own: Audit, recent: Audit, pinned: bool) -> tuple[Effect, Audit]:
    """Say what a generation that has learned something does to the verdicts, and which audit shows it.

    It is blamed only for its `own` verdicts. Generations may follow each other too fast for those to tell, so unless
    a person has pinned it, the `recent` audit of them all may show that learning helps.

    >>> harmful, helpful, unclear = Audit(500, 30, 5), Audit(500, 5, 30), Audit(500, 8, 12)
    >>> effect_of(harmful, helpful, pinned=False)[0], effect_of(unclear, harmful, pinned=False)[0]
    ('hurting', 'promising')
    >>> effect_of(unclear, helpful, pinned=False)[0], effect_of(unclear, helpful, pinned=True)[0]
    ('helping', 'promising')
    """
    if (effect := _shown_by(own)) == "promising" and not pinned and _shown_by(recent) == "helping":
        return "helping", recent
    return effect, own


def _shown_by(audit: Audit) -> Effect:
    """McNemar's test, made cautious by taking it that the model and the ensemble never made the same mistake."""
    gain, noise = audit.ensemble_wrong - audit.wrong, _DEVIATIONS * math.sqrt(audit.ensemble_wrong + audit.wrong)
    return "helping" if gain > noise else "hurting" if gain < -noise else "promising"


def router(backend: Backend) -> APIRouter:
    api, hub, queries = APIRouter(tags=["overview"]), backend.hub, backend.queries

    @api.get("/overview")
    def read_overview() -> Overview:
        """The whole deployment, as its workers last reported it."""
        now, base = time.time(), hub.serving.base
        traffic = backend.pulse.traffic(backend.reports.latest(), base.id, now)
        meanings = {field: meaning_of(field, base.schema) for field in traffic.drift}
        incidents = backend.incidents.count(OPEN) if backend.incidents else None
        return Overview(now, backend.status.unready, base.schema_name, traffic, meanings, read_learning(), incidents)

    @api.get("/learning")
    def read_learning() -> Learning:
        """What serves, what the next retrain waits for, and what the audit says."""
        with hub.learner() as learner:
            model, policy, fitting, new_labels = learner.serving, learner.policy, learner.fitting, learner.new_labels
        (latest,) = queries.generations(model, 1)
        (serving,) = queries.generations(model, 1, before=model.generation + 1)
        audit = queries.audit(model.base.id, model.generation)
        effect: Effect = "unchanged" if latest.number else "untried"
        if model.precedents or (model.resolver and serving.evidence.get("sequence")):
            effect, audit = effect_of(audit, queries.audit(model.base.id), serving.pinned)
        return Learning(
            enabled=policy.enabled,
            model=model.name,
            provisional=is_provisional(model.notes),
            serving=serving,
            latest=latest,
            fitting=fitting,
            new_labels=new_labels,
            retrain_seconds=policy.retrain_seconds,
            open_requests=queries.open_requests(),
            replay_answers=queries.replay_answers(),
            audit=audit,
            effect=effect if policy.enabled else "off",
            drift_alarms=len(learner.drift_alarms),
        )

    return api
