"""The hub's half of building a site's own model: keeping the sessions that workers offer, and training on them."""

import logging
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

import orjson

from detector import metrics
from detector.database import Database
from detector.learning.trainer import FitError, Trainer
from detector.messages import BaselineSample
from detector.models.model import Model
from detector.models.storage import MANIFEST, load_model, save_model
from detector.stream.baseline import KEPT_SESSIONS, REBUILT_BY_HUB
from detector.training.baseline_notes import FULL_SECONDS, describe_baseline, is_provisional
from producers.core.schemas.flow import FLOW
from producers.records.parse import batch_of

log = logging.getLogger(__name__)

_STRAYS = 10
"""Sessions at each end that do not count toward the span, since a few rows come many hours late."""
_RETRY_SECONDS = 3600
_MIGRATIONS = (
    "CREATE TABLE sessions (lot INTEGER PRIMARY KEY, time REAL, session BLOB); CREATE INDEX by_time ON sessions (time)",
)


class Baseline:
    """Not thread-safe: the hub calls it under its lock."""

    def __init__(self, folder: Path, seed: int) -> None:
        self._model_folder, self._seed = folder / "model", seed
        self.model = load_model(self._model_folder) if (self._model_folder / MANIFEST).exists() else None
        self._database = Database(folder / "baseline.sqlite", _MIGRATIONS)
        self._building: tuple[Trainer, Future[Model]] | None = None
        self._retry_at = 0.0
        self._take_stock()

    def receive(self, samples: list[BaselineSample]) -> None:
        rows = [row for sample in samples for row in sample.sessions]
        if not rows or (self.model and not is_provisional(self.model.notes)):
            return
        self._database.query(
            """INSERT OR IGNORE INTO sessions SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'),
            CAST(json_extract(value, '$[2]') AS BLOB) FROM json_each(?)""",
            orjson.dumps(rows).decode(),
        )
        if self.sessions > 1.2 * KEPT_SESSIONS:
            self._database.query(
                "DELETE FROM sessions WHERE lot >= (SELECT lot FROM sessions ORDER BY lot LIMIT 1 OFFSET ?)",
                KEPT_SESSIONS,
            )
        self._take_stock()

    def build(self, wait: float | None) -> Model | None:
        """Start or go on building in another process. The model, if it is ready within `wait`. Raises `FitError`."""
        if not self._building:
            log.info("building this site's model from a baseline of %d sessions", min(self.sessions, KEPT_SESSIONS))
            trainer = Trainer()
            self._building = trainer, trainer.submit(_fit, self._database.path, not self.spans_a_day, self._seed)
        try:
            self._building[1].exception(wait)
        except TimeoutError:
            return None
        (trainer, future), self._building = self._building, None
        trainer.close()
        save_model(model := future.result(), self._model_folder)
        log.info("built model %s in %s\n%s", model.name, self._model_folder, describe_baseline(model.notes))
        self.model = model
        if not is_provisional(model.notes):
            self._database.query("DELETE FROM sessions")
            self._database.query("VACUUM")
            self._take_stock()
        return model

    def rebuild_when_due(self, now: float, wait: bool) -> Model | None:
        """The model that replaces a provisional one, once."""
        if not (self.model and is_provisional(self.model.notes) and self.spans_a_day and now >= self._retry_at):
            return None
        try:
            return self.build(None if wait else 0)
        except FitError as error:
            log.warning("keeping the provisional model, and trying again in an hour: %s", error)
            self._retry_at = now + _RETRY_SECONDS
            return None

    def close(self) -> None:
        if self._building:
            self._building[0].close()
        self._database.close()

    def _take_stock(self) -> None:
        ends = (f"(SELECT time FROM sessions ORDER BY time {way} LIMIT 1 OFFSET {_STRAYS})" for way in ("DESC", "ASC"))
        ((self.sessions, span),) = self._database.query(f"SELECT (SELECT count(*) FROM sessions), {' - '.join(ends)}")
        self.spans_a_day: bool = (span or 0) >= 0.99 * FULL_SECONDS  # a day's log has no session at either midnight
        metrics.BASELINE_SESSIONS.set(self.sessions)


def _fit(path: Path, provisional: bool, seed: int) -> Model:
    from detector.training.baseline import train_baseline  # only the trainer's process pays for scikit-learn

    with closing(Database(path, _MIGRATIONS)) as database:
        rows = database.query(
            "SELECT session FROM (SELECT * FROM sessions ORDER BY lot LIMIT ?) ORDER BY time, session", KEPT_SESSIONS
        )
    model = train_baseline(batch_of(FLOW, [session for (session,) in rows]), seed)
    model.notes["baseline"]["provisional"] = model.notes[REBUILT_BY_HUB] = provisional
    return model
