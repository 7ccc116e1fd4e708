"""Events that a receiver refused for what they are. They are set aside, so that those behind them get through."""

from collections.abc import Iterable
from dataclasses import dataclass

from detector.database import Database
from detector.incidents.tables import AMONG, as_json

KEPT_REFUSALS = 10_000
_SHOWN_OF_AN_EVENT = "event.id", "event.action", "message"


@dataclass(frozen=True)
class Refusal:
    id: int
    receiver: str
    at: float
    why: str
    """It quotes the receiver, so escape it."""
    incident_id: str
    action: str
    title: str


class RefusedEvents:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, receiver: str, event: bytes, why: str, now: float) -> int:
        """Returns how many of this receiver's oldest were dropped to make room."""
        self._database.query(
            "INSERT INTO refused (receiver, at, why, event) VALUES (?, ?, ?, ?)", receiver, now, why, event
        )
        oldest = "SELECT id FROM refused WHERE receiver = ? AND resend = 0 ORDER BY id DESC LIMIT -1 OFFSET ?"
        statement = f"DELETE FROM refused WHERE id IN ({oldest}) RETURNING id"
        return len(self._database.query(statement, receiver, KEPT_REFUSALS))

    def count(self, receiver: str | None = None) -> int:
        condition, values = ("WHERE receiver = ?", [receiver]) if receiver else ("", [])
        return int(self._database.value(f"SELECT count(*) FROM refused {condition}", *values))

    def page(self, offset: int = 0, limit: int = 50) -> list[Refusal]:
        """Latest first."""
        about = ", ".join(f"json_extract(CAST(event AS TEXT), '$.{path}')" for path in _SHOWN_OF_AN_EVENT)
        statement = f"SELECT id, receiver, at, why, {about} FROM refused ORDER BY id DESC LIMIT ? OFFSET ?"
        return [Refusal(*row) for row in self._database.query(statement, limit, offset)]

    def resend(self, ids: Iterable[int] | None = None) -> int:
        """Have those, or all, sent again. Returns how many were not already waiting for that."""
        condition, values = ("true", []) if ids is None else (f"id {AMONG}", [as_json(list(ids))])
        statement = f"UPDATE refused SET resend = 1 WHERE NOT resend AND {condition} RETURNING id"
        return len(self._database.query(statement, *values))

    def to_resend(self, receiver: str, limit: int) -> dict[int, bytes]:
        """Events by their ids here, oldest first."""
        statement = "SELECT id, event FROM refused WHERE receiver = ? AND resend = 1 ORDER BY id LIMIT ?"
        return dict(map(tuple, self._database.query(statement, receiver, limit)))

    def rename(self, receivers: dict[str, str]) -> None:
        """From each receiver's old name to its new one."""
        self._database.query(
            "UPDATE refused SET receiver = names.value FROM json_each(?) AS names WHERE receiver = names.key",
            as_json(receivers),
        )

    def forget(self, ids: Iterable[int]) -> None:
        self._database.query(f"DELETE FROM refused WHERE id {AMONG}", as_json(list(ids)))
