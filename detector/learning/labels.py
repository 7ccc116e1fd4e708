"""The hub's store of label requests and labels, and the window of them that a fit learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import orjson

from detector.database import Database
from detector.learning.look_alikes import group_of
from detector.learning.migrations import MIGRATIONS
from detector.models.decision import is_attack
from producers.core.schema import BENIGN, Schema
from producers.errors import InputError
from producers.records.parse import batch_of

CLASSES = ("benign", "malicious")
PERSON, REPLAY = "person", "replay"
MAX_OPEN_REQUESTS = 100_000
MAX_LOOK_ALIKES = 100
"""The window holds at most this many look-alikes of one class, so that a flood cannot push out everything else."""

_WINDOW = f"""
    SELECT id, sequence, label FROM (
        SELECT *, row_number() OVER (PARTITION BY label ORDER BY sequence DESC) AS age FROM (
            SELECT id, sequence, label,
                row_number() OVER (PARTITION BY label, coalesce(signature, id) ORDER BY sequence DESC) AS copy
            FROM reviews WHERE sequence > 0 AND label IS NOT NULL
        ) WHERE copy <= {MAX_LOOK_ALIKES}
    ) WHERE age <= ?
"""


class UnknownSessionError(InputError):
    """The hub holds no session with that id."""


def open_database(folder: Path) -> Database:
    return Database(folder / "learning.sqlite", MIGRATIONS)


@dataclass(frozen=True)
class Label:
    """What a person says of a session."""

    id: str
    label: int | None
    """An index into `CLASSES`; None takes an earlier label back."""
    verdict: dict[str, Any] | None = None
    """Needed only for a session that was not asked for."""

    @classmethod
    def from_message(cls, message: object, schema: Schema) -> Self:
        """Read `{"id": ..., "label": "benign" | "malicious" | null}`, or a whole verdict with such a `label`."""
        if not isinstance(message, dict) or not isinstance(message.get("id"), str) or "label" not in message:
            raise InputError('a label is a JSON object with an "id" and a "label"')
        if message["label"] not in (*CLASSES, None):
            raise InputError(f"a label is benign, malicious or null, not {message['label']!r:.80}")
        verdict = {name: value for name, value in message.items() if name != "label"} if "session" in message else None
        if verdict and (rejected := batch_of(schema, [verdict["session"]]).rejected):
            raise InputError(f"the session of {message['id']:.80} is not valid: {rejected[0].reason}")
        return cls(message["id"], CLASSES.index(message["label"]) if message["label"] else None, verdict)


@dataclass(frozen=True)
class Window:
    """Labelled sessions as columns, oldest first."""

    sessions: Sequence[bytes]
    labels: Sequence[int]
    probabilities: Sequence[float]
    sequences: Sequence[int]
    scores: Sequence[float]
    """The scores that their verdicts had."""
    sensors: Sequence[str | None]


class LabelStore:
    """Every change is safe to make twice, and in any order."""

    def __init__(self, database: Database, schema: Schema) -> None:
        self._database, self._schema = database, schema
        self._room_for_requests = 0

    @property
    def sequence(self) -> int:
        """Rises with every label that becomes usable, is corrected or is taken back."""
        return int(self._database.setting("sequence", 0))

    @property
    def revised(self) -> int:
        """The sequence at which a label was last corrected or taken back, or 0."""
        return int(self._database.setting("revised", 0))

    def add_requests(self, requests: Sequence[bytes], due: int) -> None:
        """Store the review topic's messages. A session's own label will answer its request at `due`."""
        rows = orjson.dumps([self._row(request, due) for request in requests]).decode()
        # One statement: for each row in turn, this thread would have to win the interpreter back from scoring.
        columns = ", ".join(f"json_extract(value, '$[{column}]')" for column in range(9))
        with self._database.transaction():
            self._database.query(
                f"""INSERT INTO reviews (id, verdict, score, reason, probability, signature, answer, due, review_group)
                SELECT {columns} FROM json_each(?) WHERE true
                ON CONFLICT (id) DO UPDATE SET verdict = excluded.verdict, score = excluded.score,
                    reason = excluded.reason, probability = excluded.probability, signature = excluded.signature,
                    review_group = excluded.review_group
                WHERE verdict IS NULL""",
                rows,
            )
            for (early,) in self._database.query("SELECT id FROM reviews WHERE sequence = 0 AND verdict IS NOT NULL"):
                self._database.query("UPDATE reviews SET sequence = ? WHERE id = ?", self._advance(1), early)
            self._make_room(len(requests))

    def _make_room(self, added: int) -> None:
        """Hold the open requests to their limit by dropping the oldest. It counts them only when it may be passed."""
        self._room_for_requests -= added
        if self._room_for_requests < 0:
            self._database.query(
                """DELETE FROM reviews WHERE rowid IN
                (SELECT rowid FROM reviews WHERE label IS NULL ORDER BY rowid DESC LIMIT -1 OFFSET ?)""",
                MAX_OPEN_REQUESTS - MAX_OPEN_REQUESTS // 50,
            )
            held = self._database.value("SELECT count(*) FROM reviews WHERE label IS NULL")
            self._room_for_requests = MAX_OPEN_REQUESTS - held

    def _row(self, line: bytes, due: int) -> list[Any]:
        try:
            request = orjson.loads(line)
            family = self._schema.family_of(str(request["session"].get(self._schema.label_field)).lower())
            answer = [int(family != BENIGN), due] if family else [None, None]
            probability = float(request["probability"])
            if not 0 < probability <= 1:
                raise ValueError("its probability is out of range")
            described = [
                float(request["score"]),
                str(request["reason"]),
                probability,
                int(request["signature"]) % 2**63,
            ]
            group = None if family else group_of(request["session"], request["signature"])
            return [str(request["id"]), line.decode(), *described, *answer, group]
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"not a label request: {error!r}") from None

    def answer_due(self, clock: int) -> int:
        """Let replayed records answer the requests that have waited long enough. Returns how many did."""
        if not self._database.value("SELECT 1 FROM reviews WHERE due <= ? LIMIT 1", clock):
            return 0
        with self._database.transaction():
            self._database.query(
                f"""UPDATE reviews SET label = answer, source = '{REPLAY}', sequence = ? + ripe.rank, due = NULL
                FROM (SELECT rowid AS row, row_number() OVER (ORDER BY due, rowid) AS rank FROM reviews WHERE due <= ?)
                AS ripe WHERE reviews.rowid = ripe.row""",
                self.sequence,
                clock,
            )
            self._advance(answered := int(self._database.value("SELECT changes()")))
        return answered

    def add_label(self, label: Label, at: float, may_precede: bool = False) -> bool:
        """The label given latest wins. Returns whether it changed anything.

        Raises `UnknownSessionError` for a bare id that we do not hold, unless its request `may_precede` it.
        """
        with self._database.transaction():
            held = next(iter(self._database.query("SELECT * FROM reviews WHERE id = ?", label.id)), None)
            verdict = (held and held["verdict"]) or (label.verdict and orjson.dumps(label.verdict).decode())
            if not verdict and not may_precede:
                raise UnknownSessionError(
                    f"the hub never held a session with the id {label.id:.80}, or no longer does; "
                    "pipe its whole verdict, with the session, to `detector label`"
                )
            if held and (held["labelled_at"] or 0) > at:
                return False
            changed = not held or (held["label"], held["verdict"]) != (label.label, verdict)
            sequence = held["sequence"] if held and not changed else self._advance(1) if verdict else 0
            self._database.query(
                f"""INSERT INTO reviews (id, verdict, label, source, labelled_at, sequence)
                VALUES (?1, ?2, ?3, '{PERSON}', ?4, ?5) ON CONFLICT (id) DO UPDATE
                SET verdict = ?2, label = ?3, source = '{PERSON}', labelled_at = ?4, sequence = ?5, due = NULL""",
                *(label.id, verdict, label.label, at, sequence),
            )
            if changed and held and held["label"] is not None and held["sequence"]:
                self._database.set("revised", sequence)
            if label.label is None:
                self._make_room(1)
        return changed

    def _advance(self, count: int) -> int:
        self._database.set("sequence", sequence := self.sequence + count)
        return sequence

    def outcomes(self, after: int) -> list[tuple[bool, bool]]:
        """For each requested label since that sequence: whether the verdict was wrong, and whether it was audited."""
        listed = self._database.value(
            """SELECT json_group_array(json_array(score, label, reason = 'audit')) FROM
            (SELECT * FROM reviews WHERE sequence > ? AND label NOTNULL AND reason NOTNULL ORDER BY sequence)""",
            after,
        )
        return [(bool(is_attack(score) != label), bool(audited)) for score, label, audited in orjson.loads(listed)]

    def labels_of(self, ids: Sequence[str]) -> dict[str, int]:
        """The labels of those of the sessions that have one."""
        statement = "SELECT id, label FROM reviews WHERE label NOTNULL AND id IN (SELECT value FROM json_each(?))"
        return dict(map(tuple, self._database.query(statement, orjson.dumps(ids).decode())))

    def has_open_requests(self) -> bool:
        return bool(self._database.value("SELECT 1 FROM reviews WHERE label IS NULL AND due IS NULL LIMIT 1"))

    def window(self, size: int) -> Window:
        """The newest labelled sessions, up to half of `size` for each class."""
        return self._read(_WINDOW, size // 2)

    def newest(self, count: int) -> Window:
        """The newest labelled sessions, whatever their class and however alike."""
        chosen = "SELECT id FROM reviews WHERE sequence > 0 AND label IS NOT NULL ORDER BY sequence DESC LIMIT ?"
        return self._read(chosen, count)

    def _read(self, chosen: str, limit: int) -> Window:
        rows = self._database.query(
            f"""SELECT CAST(json_extract(verdict, '$.session') AS BLOB), reviews.label, coalesce(probability, 1),
            reviews.sequence, CAST(coalesce(json_extract(verdict, '$.score'), 0) AS REAL),
            CAST(json_extract(verdict, '$.sensor') AS TEXT) FROM ({chosen}) JOIN reviews USING (id)
            ORDER BY reviews.sequence""",
            limit,
        )
        return Window(*(zip(*rows, strict=True) if rows else [()] * 6))

    def prune(self, window: int) -> None:
        """Drop the replayed labels that have left the window. People's labels always stay."""
        self._database.query(
            f"DELETE FROM reviews WHERE source = '{REPLAY}' AND id NOT IN (SELECT id FROM ({_WINDOW}))", window // 2
        )
