"""What the console reads of the learning database.

Each answer is one row of one statement: for each row in turn, this thread would have to win the interpreter back
from scoring.
"""

from dataclasses import dataclass
from typing import Any

import orjson

from detector.database import Database
from detector.learning.generations import Generation, read_generations
from detector.learning.labels import MAX_LOOK_ALIKES, PERSON, REPLAY
from detector.models.decision import EVEN_ODDS
from detector.models.model import Model

AUDITS = 500
_LATEST_LABELS = 3000
_OPEN = "reviews INDEXED BY reviews_open WHERE label IS NULL AND due IS NULL AND review_group IS NOT NULL"
_ASKED = f"{_OPEN} AND (?1 IS NULL OR reason = ?1)"
_AUDITED = f"""reviews
    WHERE sequence > (SELECT max(sequence) FROM reviews WHERE sequence IS NOT NULL) - {_LATEST_LABELS}
    AND reason = 'audit' AND label IS NOT NULL
    AND json_extract(verdict, '$.model') GLOB ?1 AND json_extract(verdict, '$.stage') IS NOT 'finding'"""
"""Of the models whose names match. A score that a finding decided is no probability, and owes nothing to learning."""


@dataclass(frozen=True)
class Audit:
    """The latest labelled sessions of the random audit. They were scored before their labels were known."""

    sessions: int
    wrong: int
    ensemble_wrong: int
    """How many the ensemble alone, which never learns, had wrong."""
    generation: int | None = None
    """The one that scored them all, or null if several may have."""


class Queries:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open_requests(self) -> int:
        return int(self._database.value(f"SELECT count(*) FROM {_OPEN}"))

    def groups(self, reason: str | None, offset: int, limit: int) -> list[tuple[str, int, dict[str, Any]]]:
        """Id, size and first request. Groups with an ambiguous session come first, then the largest and newest."""
        listed = self._json(
            f"""SELECT json_group_array(json_array(name, size, json((
                SELECT verdict FROM {_OPEN} AND review_group = name AND reason = first ORDER BY rowid DESC LIMIT 1
            )))) FROM (
                SELECT review_group AS name, count(*) AS size, min(reason) AS first FROM {_ASKED} GROUP BY review_group
                ORDER BY first != 'ambiguous', size DESC, max(rowid) DESC LIMIT ?2 OFFSET ?3
            )""",
            *(reason, limit, offset),
        )
        return list(map(tuple, listed))

    def look_alikes(self, reason: str | None, group: str) -> tuple[int, list[dict[str, Any]]]:
        """How many are open, and as many as a retrain would learn from: the ambiguous first, then the newest."""
        members, order = f"{_ASKED} AND review_group = ?2", "ORDER BY reason, rowid DESC"
        size, requests = self._json(
            f"""SELECT json_array((SELECT count(*) FROM {members}), json_group_array(json(verdict))) FROM (
                SELECT verdict FROM reviews WHERE rowid IN (SELECT rowid FROM {members} {order} LIMIT {MAX_LOOK_ALIKES})
                {order}
            )""",
            *(reason, group),
        )
        return size, requests

    def verdict(self, session_id: str) -> dict[str, Any] | None:
        held: dict[str, Any] | None = self._json("SELECT verdict FROM reviews WHERE id = ?", session_id)
        return held

    def given_labels(self, label: int | None, offset: int, limit: int) -> tuple[int, list[list[Any]]]:
        """How many labels people have given, and the label, time and verdict of some, the latest first."""
        given = f"reviews WHERE sequence > 0 AND source = '{PERSON}' AND label = coalesce(?1, label)"
        total, listed = self._json(
            f"""SELECT json_array(
                (SELECT count(*) FROM {given}), json_group_array(json_array(label, labelled_at, json(verdict)))
            ) FROM (SELECT * FROM {given} ORDER BY sequence DESC LIMIT ?2 OFFSET ?3)""",
            *(label, limit, offset),
        )
        return total, listed

    def labels_of(self, session_ids: list[str]) -> dict[str, int]:
        """The label of each of these sessions that has one."""
        held: dict[str, int] = self._json(
            """SELECT json_group_object(id, label) FROM reviews
            WHERE id IN (SELECT value FROM json_each(?)) AND label IS NOT NULL""",
            orjson.dumps(session_ids).decode(),
        )
        return held

    def replay_answers(self) -> bool:
        """Whether the latest requests are being answered by the labels that replayed records carry."""
        return bool(
            self._database.value(
                f"""SELECT EXISTS (SELECT 1 FROM reviews WHERE due IS NOT NULL) OR
                (SELECT source = '{REPLAY}' FROM reviews WHERE sequence IS NOT NULL ORDER BY sequence DESC LIMIT 1)"""
            )
        )

    def audit(self, base: str, generation: int | None = None) -> Audit:
        """Of one generation of that base, or of any."""
        (counts,) = self._database.query(
            f"""SELECT count(*), total((score > {EVEN_ODDS}) != label), total((ensemble > {EVEN_ODDS}) != label) FROM (
                SELECT score, label, json_extract(verdict, '$.ensemble_score') AS ensemble FROM {_AUDITED}
                ORDER BY sequence DESC LIMIT {AUDITS}
            )""",
            f"{base}.{'*' if generation is None else generation}",
        )
        sessions, wrong, ensemble_wrong = map(int, counts)
        return Audit(sessions, wrong, ensemble_wrong, generation)

    def audited_scores(self, base: str) -> tuple[list[float], list[int]]:
        """The scores that any generation of that base gave the latest audited sessions, and their labels."""
        statement = f"SELECT json_array(json_group_array(score), json_group_array(label)) FROM {_AUDITED}"
        scores, labels = self._json(statement, f"{base}.*")
        return scores, labels

    def generations(self, model: Model, limit: int, before: int = 2**62, servable: bool = False) -> list[Generation]:
        return read_generations(self._database, model, limit, before, servable)

    def _json(self, statement: str, *values: Any) -> Any:
        return orjson.loads(self._database.value(statement, *values) or "null")
