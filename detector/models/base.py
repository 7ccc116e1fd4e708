"""The part of a model that training fixes: its features, its ensemble and its widest band."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import orjson

from detector.features.encoder import Encoder
from detector.features.scaling import Scaler
from detector.models.decision import (
    EVEN_ODDS,
    is_attack,
)
from detector.models.ensemble import Ensemble
from detector.models.novelty import Familiar
from detector.models.resolver import Anchors, Opinions
from detector.parts import Part, describe, require, require_array
from producers.arrays import Array, Floats
from producers.core.schema import Schema
from producers.core.schemas import schema_named
from producers.core.schemas.flow import FLOW
from producers.core.schemas.table import Table
from producers.errors import InputError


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
        """The range of all the training sessions, of both classes."""
        numbers, words = np.split(self.ceiling, [len(self.encoder.numbers)])
        return Familiar(
            numbers[:, None], 0, np.ones_like(words), sum(bool(each.words) for each in self.encoder.categories)
        )

    def keeping_alarms(self, scores: Floats, ensemble: Floats) -> Floats:
        """Undo any lowering of a flow that the ensemble takes for an attack. Only `Precedents` may lower those."""
        return np.maximum(scores, ensemble * is_attack(ensemble)) if self.schema is FLOW else scores

    def consider(self, features: Floats) -> Opinions:
        votes = self.ensemble.votes(self.scaler.scale(features))
        return Opinions(features, votes, self.ensemble.fusion.fuse(votes))
