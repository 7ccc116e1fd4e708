"""A trained detector, and the stages by which it gives a session its score."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from detector.models.base import Base
from detector.models.decision import (
    AMBIGUOUS,
    BENIGN,
    DEFAULT_AMBIGUOUS_SHARE,
    EVEN_ODDS,
    MALICIOUS,
    NARROWEST,
    VERDICTS,
    Decision,
    as_written,
)
from detector.models.precedents import Precedents
from detector.models.resolver import ALL, Opinions, Resolver
from detector.parts import Part, require
from producers.arrays import Flags, Floats, Ints
from producers.core.batch import Batch
from producers.core.schemas.flow import FLOW
from producers.errors import InputError
from producers.records.parse import batch_of

__all__ = ["AMBIGUOUS", "BENIGN", "MALICIOUS", "STAGES", "VERDICTS", "Base", "Lessons", "Model", "Scores"]

STAGES = ("ensemble", "resolver", "novelty", "finding", "label")
"""What can give a session its final score."""
ENSEMBLE, RESOLVER, NOVELTY, FINDING, LABEL = range(5)


@dataclass(frozen=True)
class Scores:
    ensemble: Opinions
    unsure: Flags
    """Where the ensemble alone would say ambiguous."""
    stages: Ints
    """Indices into `STAGES`."""
    final: Floats
    """The probability of attack."""
    verdicts: Ints
    """Indices into `VERDICTS`."""
    threshold: float
    """The band that gave the verdicts runs from here to 1 minus this."""

    @property
    def resolved(self) -> Flags:
        """Where the resolver gave the final score."""
        resolved: Flags = self.stages == RESOLVER
        return resolved


@dataclass(frozen=True, eq=False)
class Lessons(Part, kind="lessons"):
    """The parts of a model that labels change."""

    resolver: Resolver | None
    decision: Decision
    precedents: Precedents | None = None

    def __post_init__(self) -> None:
        kinds = (self.resolver, Resolver | None), (self.decision, Decision), (self.precedents, Precedents | None)
        require(all(isinstance(*pair) for pair in kinds), "a part is of the wrong kind")


@dataclass(frozen=True, eq=False)
class Model(Part, kind="model"):
    """One generation: a base, and what labels have added to it. `detector.models.storage` saves and loads one."""

    base: Base
    resolver: Resolver | None = None
    generation: int = 0
    notes: dict[str, Any] = field(default_factory=dict)
    """How the base was trained and how well it did, for people."""
    decision: Decision = field(default=cast(Decision, None))
    """By default the base's band, under the default ceiling unless its resolvers never widen, as in Song's method."""
    precedents: Precedents | None = None

    def __post_init__(self) -> None:
        require(isinstance(self.base, Base), "a part is of the wrong kind")
        if self.decision is None:
            share = DEFAULT_AMBIGUOUS_SHARE if self.base.widens else None
            object.__setattr__(self, "decision", Decision(self.base.threshold, share))
        require(not self.lessons.precedents or self.base.schema is FLOW, "only flows have precedents")
        require(
            type(self.generation) is int and self.generation >= 0 and isinstance(self.notes, dict),
            "bad generation or notes",
        )

    @property
    def name(self) -> str:
        return f"{self.base.id}.{self.generation}"

    @property
    def lessons(self) -> Lessons:
        return Lessons(self.resolver, self.decision, self.precedents)

    def having_learned(self, lessons: Lessons, generation: int) -> "Model":
        resolver, decision, precedents = lessons.resolver, lessons.decision, lessons.precedents
        return replace(self, resolver=resolver, decision=decision, precedents=precedents, generation=generation)

    def score(self, batch: Batch) -> Scores:
        self.base.check_schema(batch.schema)
        return self.decide(self.base.consider(self.base.encoder.encode(batch)), batch)

    def score_sessions(self, sessions: Iterable[Mapping[str, Any]]) -> Scores:
        """Raises `InputError` for the first session that is not valid."""
        batch = batch_of(self.base.schema, sessions)
        if batch.rejected:
            raise InputError(f"session {batch.rejected[0].line}: {batch.rejected[0].reason}")
        return self.score(batch)

    def decide(self, opinions: Opinions, batch: Batch | None = None) -> Scores:
        """Give the final scores and verdicts. With the sessions' `batch`, findings and precedents count too."""
        decision, widest = self.decision, Decision(self.base.threshold)
        unsure = widest.is_ambiguous(opinions.score)
        final, stages = self._resolve(opinions, unsure)
        final = decision.calibrated(np.where(np.isnan(final), EVEN_ODDS, final))  # a member may have overflowed
        if decision.familiar:
            raised = np.flatnonzero(decision.familiar.excludes(opinions.features) & (final < NARROWEST))
            final[raised], stages[raised] = NARROWEST, NOVELTY
        if batch is not None and batch.schema is FLOW:
            floored = decision.raised_to(final, batch.number("finding_score"))
            stages[floored > final] = FINDING
            final = floored
            if self.precedents:
                exempt, confirmed = self.precedents.apply(batch, widest.verdicts(final))
                final[exempt], final[confirmed], stages[exempt | confirmed] = 0, 1, LABEL
        verdicts = decision.verdicts(final)
        return Scores(opinions, unsure, stages, as_written(final), verdicts, decision.threshold)

    def _resolve(self, opinions: Opinions, unsure: Flags) -> tuple[Floats, Ints]:
        """The scores after the resolver, and the stage that gave each."""
        final, stages = opinions.score.copy(), np.full(len(unsure), ENSEMBLE, np.int8)
        if self.resolver and self.resolver.scope == ALL:
            final, stages[:] = self.resolver.probability(opinions), RESOLVER
        elif self.resolver and unsure.any():
            final[unsure], stages[unsure] = self.resolver.probability(opinions.take(unsure)), RESOLVER
        if self.resolver and self.generation:
            kept = self.base.keeping_alarms(final, opinions.score)
            stages[kept > final] = ENSEMBLE
            final = kept
        return final, stages

    def try_out(self) -> None:
        """Run every part once, which compiles its kernels and raises `ValueError` if the parts do not fit."""
        opinions = self.base.consider(self.base.ceiling[:, None].repeat(2, axis=1))
        self.decide(opinions)
        scores = np.append(opinions.score, self.resolver.probability(opinions) if self.resolver else [])
        require(((scores >= 0) & (scores <= 1)).all(), "it gives scores that are not probabilities")
