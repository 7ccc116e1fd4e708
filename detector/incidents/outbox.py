"""Events wait on disk until each receiver has them, so that a dead receiver slows nothing and misses nothing."""

from typing import Any

import orjson

from detector.database import Database
from detector.incidents.refused import RefusedEvents

KEPT_EVENTS = 100_000
_DELIVERED_TO = "delivered to"


class Outbox:
    def __init__(self, database: Database) -> None:
        self.database, self.refused = database, RefusedEvents(database)

    @property
    def newest(self) -> int:
        """The number of the last event."""
        return int(self.database.value("SELECT seq FROM sqlite_sequence WHERE name = 'outbox'") or 0)

    def add(self, events: list[dict[str, Any]]) -> None:
        self.database.query(
            "INSERT INTO outbox (event) SELECT CAST(value AS BLOB) FROM json_each(?)", orjson.dumps(events).decode()
        )
        self.database.query("DELETE FROM outbox WHERE number <= ?", self.newest - KEPT_EVENTS)

    def count_after(self, number: int) -> int:
        return min(KEPT_EVENTS, self.newest - number)

    def delivered_to(self, name: str) -> int:
        """The number of the last event that a receiver has. One that is new has all that there are so far."""
        return int(self.database.setting(f"{_DELIVERED_TO} {name}", self.newest))

    def note_delivery(self, name: str, number: int) -> None:
        self.database.set(f"{_DELIVERED_TO} {name}", number)

    def follow_renames(self, identities: dict[str, str]) -> None:
        """Given each receiver's identity by its name, let one whose name has changed keep its place and refusals."""
        with self.database.transaction():
            earlier = {identity: name for name, identity in self.database.setting("receivers", {}).items()}
            renamed = {earlier[identity]: name for name, identity in identities.items() if identity in earlier}
            for name, number in [(name, self.delivered_to(old)) for old, name in renamed.items()]:
                self.note_delivery(name, number)
            self.refused.rename(renamed)
            self.database.set("receivers", identities)

    def drop_delivered(self) -> None:
        """Keep only what some receiver still lacks, even one that this run was not given."""
        least = "SELECT min(CAST(value AS INTEGER)) FROM settings WHERE name LIKE ?"
        self.database.query(f"DELETE FROM outbox WHERE number <= ({least})", f"{_DELIVERED_TO} %")

    def after(self, number: int, limit: int) -> tuple[list[bytes], int]:
        """The next events, and the number of the last of them."""
        rows = self.database.query("SELECT event, number FROM outbox WHERE number > ? LIMIT ?", number, limit)
        return [event for event, _ in rows], rows[-1]["number"] if rows else number
