"""A trained detector: features, an ensemble, the ambiguity threshold and a resolver."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import orjson

from detector.features.encoder import Encoder
from detector.features.scaling import Scaler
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
    is_attack,
)
from detector.models.ensemble import Ensemble
from detector.models.novelty import Familiar
from detector.models.precedents import Precedents
from detector.models.resolver import ALL, Anchors, Opinions, Resolver
from detector.parts import Part, describe, require, require_array
from producers.arrays import Array, Flags, Floats, Ints
from producers.core.batch import Batch
from producers.core.schema import Schema
from producers.core.schemas import schema_named
from producers.core.schemas.flow import FLOW
from producers.core.schemas.table import Table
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
    unfamiliar: Flags | None
    """Where the session is unlike any that the model has learned from. None if the model does not look."""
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
class Base(Part, kind="base"):
    """What `train` fits and learning never changes."""

    schema_name: str
    encoder: Encoder
    scaler: Scaler
    ensemble: Ensemble
    threshold: float
    """The widest band: the ensemble is unsure of scores from here to 1 minus this."""
    ceiling: Floats
    """The largest value of each feature in training."""
    anchors: Anchors
    stacked: bool = True
    """Whether its resolvers see the ensemble's votes."""
    widens: bool = True
    """Whether a resolver may earn the right to score all sessions."""
    table: dict[str, Any] | None = None
    """For a user's own table, its `Table` as JSON."""

    def __post_init__(self) -> None:
        parts = zip(
            (self.encoder, self.scaler, self.ensemble, self.anchors), (Encoder, Scaler, Ensemble, Anchors), strict=True
        )
        require(all(isinstance(*pair) for pair in parts), "a part is of the wrong kind")
        require(0 < self.threshold < EVEN_ODDS, "the threshold is not between 0 and 0.5")
        self.encoder.check(self.schema)
        require_array(self.ceiling, np.float32, len(self.encoder.names))
        widths = {len(self.ceiling), len(self.scaler.mean), self.ensemble.inputs, len(self.anchors.features)}
        require(
            len(widths) == 1 and len(self.anchors.votes) == len(self.ensemble.members), "its parts do not fit together"
        )

    @property
    def schema(self) -> Schema:
        return self._table_schema or schema_named(self.schema_name)

    @cached_property
    def _table_schema(self) -> Schema | None:
        return Table.from_json(self.table).schema if self.table else None

    @cached_property
    def id(self) -> str:
        arrays: dict[str, Array] = {}
        digest = hashlib.sha256(orjson.dumps(describe(self, arrays)))
        for array in arrays.values():
            digest.update(array.data)
        return digest.hexdigest()[:6]

    def check_schema(self, schema: Schema, source: str = "the input") -> None:
        if schema is not self.schema:
            trained_on = f"the model was trained on {'a table of other columns' if self.table else self.schema_name}"
            raise InputError(f"{source} holds {schema.name} sessions, but {trained_on}; {schema.training_advice}")

    @cached_property
    def familiar(self) -> Familiar:
        return Familiar(self.ceiling[: len(self.encoder.numbers)], len(self.encoder.categories))

    def keeping_alarms(self, scores: Floats, ensemble: Floats) -> Floats:
        """Undo any lowering of a flow that the ensemble takes for an attack. Only `Precedents` may lower those."""
        return np.maximum(scores, ensemble * is_attack(ensemble)) if self.schema is FLOW else scores

    def consider(self, features: Floats) -> Opinions:
        votes = self.ensemble.votes(self.scaler.scale(features))
        return Opinions(features, votes, self.ensemble.fusion.fuse(votes))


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
        unfamiliar = decision.familiar.excludes(opinions.features) if decision.familiar else None
        if unfamiliar is not None:
            raised = np.flatnonzero(unfamiliar & (final < NARROWEST))
            final[raised], stages[raised] = NARROWEST, NOVELTY
        if batch is not None and batch.schema is FLOW:
            floored = decision.raised_to(final, batch.number("finding_score"))
            stages[floored > final] = FINDING
            final = floored
            if self.precedents:
                exempt, confirmed = self.precedents.apply(batch, widest.verdicts(final))
                final[exempt], final[confirmed], stages[exempt | confirmed] = 0, 1, LABEL
        verdicts = decision.verdicts(final)
        return Scores(opinions, unsure, unfamiliar, stages, as_written(final), verdicts, decision.threshold)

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
        scores = np.append(opinions.score, self.resolver.probability(opinions) if self.resolver else [])
        require(((scores >= 0) & (scores <= 1)).all(), "it gives scores that are not probabilities")
