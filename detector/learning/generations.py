"""The record of every retrain, and which generation serves."""

from dataclasses import dataclass, replace
from typing import Any, cast

import orjson

from detector.database import Database
from detector.learning.outcomes import Result
from detector.models.model import Lessons, Model
from detector.models.resolver import Resolver
from detector.models.storage import from_bytes, to_bytes
from detector.parts import Part
from producers.errors import InputError

TRAINED = "trained"
KEPT_RESOLVERS = 50
KEPT_RECORDS = 5000


@dataclass(frozen=True)
class Generation:
    number: int
    created_at: float
    outcome: str
    evidence: dict[str, Any]
    can_serve: bool
    serving: bool
    pinned: bool
    base: str
    """The id of the trained model. Each has its own numbers, from 0."""


def read_generations(
    database: Database, serving: Model, limit: int, before: int = 2**62, servable: bool = False
) -> list[Generation]:
    """Newest first: those of the base that serves, and then those of earlier bases, which cannot serve."""
    rows = database.value(
        """SELECT json_group_array(json_array(number, created_at, outcome, json(CAST(evidence AS TEXT)), kept, base))
        FROM (SELECT number, created_at, outcome, evidence, base, base = ?1 AND typeof(resolver) != 'null' AS kept
        FROM generations WHERE rowid IN (
            SELECT rowid FROM generations
            WHERE iif(base = ?1, number < ?2 AND (typeof(resolver) != 'null') >= ?3, NOT ?3)
            ORDER BY base = ?1 DESC, rowid DESC LIMIT ?4
        ) ORDER BY base = ?1 DESC, rowid DESC)""",
        *(serving.base.id, before, servable, limit),
    )
    pinned = database.setting(f"serving {serving.base.id}") == [serving.generation, True]
    generations = []
    for number, at, outcome, evidence, kept, base in orjson.loads(rows):
        serves = (base, number) == (serving.base.id, serving.generation)
        generations.append(Generation(number, at, outcome, evidence, bool(kept), serves, pinned and serves, base))
    return generations


class Generations:
    def __init__(self, database: Database, trained: Model, now: float) -> None:
        self._database, self.trained, self._base = database, trained, trained.base.id
        first = (self._base, now, TRAINED, orjson.dumps(trained.notes), b"")
        database.query("INSERT OR IGNORE INTO generations VALUES (?, 0, ?, ?, ?, ?)", *first)
        number, self.pinned = database.setting(f"serving {self._base}", [0, False])
        self.serving = self._load(number)

    @property
    def serving_saw(self) -> int:
        """The sequence of the last label that the serving resolver was fitted on."""
        evidence = self._column("evidence", self.serving.generation)
        return int(orjson.loads(evidence).get("sequence", 0))

    def history(self, limit: int = KEPT_RECORDS) -> list[Generation]:
        """Newest first."""
        return read_generations(self._database, self.serving, limit)

    def record(self, result: Result, now: float) -> int:
        """A promotion or withdrawal serves at once, unless a generation is pinned. Returns its number."""
        lessons = result.lessons
        evidence = result.evidence | ({"held_back": True} if lessons and self.pinned else {})
        with self._database.transaction():
            number: int = self._database.value("SELECT max(number) + 1 FROM generations WHERE base = ?", self._base)
            row = (now, result.outcome, orjson.dumps(evidence), to_bytes(lessons) if lessons else None)
            self._database.query("INSERT INTO generations VALUES (?, ?, ?, ?, ?, ?)", self._base, number, *row)
            if lessons and not self.pinned:
                self._serve(self.trained.having_learned(lessons, number), pinned=False)
            self._forget_the_oldest(number)
        return number

    def pin(self, number: int) -> None:
        """Serve this generation until `unpin`, whatever later retrains find."""
        self._serve(self._load(number), pinned=True)

    def unpin(self) -> None:
        self._serve(self.serving, pinned=False)

    def roll_back(self) -> None:
        """Pin the last generation before the serving one that could serve."""
        earlier = read_generations(self._database, self.serving, 1, before=self.serving.generation, servable=True)
        if not earlier:
            raise InputError("the model as it was trained is serving, so there is nothing to roll back to")
        self.pin(earlier[0].number)

    def _serve(self, model: Model, pinned: bool) -> None:
        self._database.set(f"serving {self._base}", [model.generation, pinned])
        self.serving, self.pinned = model, pinned

    def _column(self, name: str, number: int) -> Any:
        return self._database.value(f"SELECT {name} FROM generations WHERE base = ? AND number = ?", self._base, number)

    def _load(self, number: int) -> Model:
        if not number:
            return self.trained
        packed = self._column("resolver", number) if 0 <= number < 2**63 else None
        if packed is None:
            raise InputError(
                f"generation {number} cannot serve: it was never promoted, or is too old to have been kept"
            )
        stored = from_bytes(packed, Part, f"generation {number}") if packed else None
        if isinstance(stored, Lessons):
            return self.trained.having_learned(stored, number)
        return replace(self.trained, resolver=cast(Resolver | None, stored), generation=number)  # as format 1 held it

    def _forget_the_oldest(self, newest: int) -> None:
        expendable = "base = ?1 AND number NOT IN (0, ?2)"
        self._database.query(
            f"""UPDATE generations SET resolver = NULL WHERE rowid IN (SELECT rowid FROM generations
            WHERE {expendable} AND resolver IS NOT NULL ORDER BY number DESC LIMIT -1 OFFSET {KEPT_RESOLVERS})""",
            *(self._base, self.serving.generation),
        )
        self._database.query(
            f"DELETE FROM generations WHERE {expendable} AND number < ?3 AND resolver IS NULL",
            *(self._base, self.serving.generation, newest - KEPT_RECORDS),
        )
