"""The latest report of each worker. Their counts run from the worker's first day, so a repeat changes nothing."""

from typing import Any

import msgspec
import orjson

from detector.database import Database
from detector.features.scaling import Moments
from detector.messages import WorkerReport
from detector.models.model import Base

KEPT_WORKERS = 200


class Reports:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.clock: int = database.setting("clock", 0)
        """Sessions scored by all workers together. A replay's delays and intervals count on it."""

    def add(self, report: WorkerReport, now: float) -> None:
        worker, sessions = report.worker, report.sessions
        with self._database.transaction():
            before = self._database.value("SELECT sessions FROM workers WHERE id = ?", worker)
            if before is None:
                self._database.query(
                    "DELETE FROM workers WHERE id IN (SELECT id FROM workers ORDER BY heard_at DESC LIMIT -1 OFFSET ?)",
                    KEPT_WORKERS,
                )
            elif sessions < before:
                return
            self._database.query(
                "REPLACE INTO workers VALUES (?, ?, ?, ?)", worker, sessions, now, msgspec.json.encode(report)
            )
            self._database.set("clock", clock := self.clock + sessions - (before or 0))
        self.clock = clock

    def latest(self) -> list[dict[str, Any]]:
        """Return each worker's last report, with the time at which the hub received it as `heard_at`."""
        rows = self._database.query("SELECT report, heard_at FROM workers ORDER BY id")
        reports = (orjson.loads(report) | {"heard_at": heard_at} for report, heard_at in rows)
        return [{name: value for name, value in report.items() if value is not None} for report in reports]

    def moments(self, base: Base) -> Moments:
        """The running statistics of all the workers that serve this base."""
        width = len(base.encoder.names)
        each = (Moments.from_json(report["moments"]) for report in self.latest() if report.get("base") == base.id)
        return sum((moments for moments in each if len(moments.mean) == width), Moments.empty(width))
