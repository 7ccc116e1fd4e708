"""The hub's half of building a site's own model: keeping the sessions that workers offer, and training on them."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import orjson

from detector import metrics
from detector.database import Database
from detector.learning.trainer import FitError, Trainer
from detector.messages import BaselineSample
from detector.models.model import Model
from detector.models.storage import MANIFEST, ModelError, load_model, save_model
from detector.stream.baseline import KEPT_SESSIONS, REBUILT_BY_HUB
from detector.training.baseline_notes import MIN_SESSIONS, describe_baseline, is_a_day
from producers.core.clock import usual_span
from producers.core.schemas.flow import FLOW
from producers.records.parse import batch_of

log = logging.getLogger(__name__)

SITE_MODEL = "model"
"""The folder of the site's own model, inside the hub's state."""

_RETRY_SECONDS = 3600
_MIGRATIONS = (
    "CREATE TABLE sessions (lot INTEGER PRIMARY KEY, time REAL, session BLOB); CREATE INDEX by_time ON sessions (time)",
)
_ALL_TIMES = "SELECT json_group_array(CAST(time AS INTEGER)) FROM sessions"


class Baseline:
    """Not thread-safe: the hub calls it under its lock."""

    def __init__(self, folder: Path, seed: int) -> None:
        self._model_folder, self._seed = folder / SITE_MODEL, seed
        self._stamp = self._manifest_stamp()
        self.model = load_model(self._model_folder) if self._stamp else None
        self._database = Database(folder / "baseline.sqlite", _MIGRATIONS)
        self._trainer: Trainer | None = None
        self._building: Future[Model] | None = None
        self._retry_at = 0.0
        self._take_stock()

    @property
    def is_gathering(self) -> bool:
        return not self.model or bool(self.model.notes.get(REBUILT_BY_HUB))

    @property
    def is_thin(self) -> bool:
        """Whether the model was built from fewer sessions than a cold start waits for, since the input ended."""
        return bool(self.model and self.is_gathering and self.model.notes["baseline"]["sessions"] < MIN_SESSIONS)

    def receive(self, samples: list[BaselineSample]) -> None:
        rows = [row for sample in samples for row in sample.sessions]
        if not rows or not self.is_gathering:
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

    def prepare(self, warm_up: Callable[[], None]) -> None:
        """Start the trainer's process ahead of a `build` that scoring will wait for, and have it call `warm_up`."""
        self._trainer = Trainer(waited_for=True)
        self._trainer.submit(warm_up)

    def build(self, wait: float | None) -> Model | None:
        """Start or go on building in another process. The model, if it is ready within `wait`. Raises `FitError`."""
        if not self._building:
            log.info("building this site's model from a baseline of %d sessions", min(self.sessions, KEPT_SESSIONS))
            self._trainer, provisional = (
                self._trainer or Trainer(),
                not self.spans_a_day or self.sessions < MIN_SESSIONS,
            )
            self._building = self._trainer.submit(_fit, self._database.path, provisional, self._seed)
        try:
            (future := self._building).exception(wait)
        except TimeoutError:
            return None
        self.end_trainer()
        self._keep(model := future.result(), forget_sessions=not model.notes[REBUILT_BY_HUB])
        log.info("built model %s in %s\n%s", model.name, self._model_folder, describe_baseline(model.notes))
        return model

    def start_afresh(self, model: Model, rebuild: bool) -> None:
        """Serve this model and, if it is to be rebuilt, gather a new baseline. A hub that is running notices."""
        self._keep(replace(model, notes=model.notes | {REBUILT_BY_HUB: rebuild}), forget_sessions=True)

    def reload_if_replaced(self) -> Model | None:
        """The model that another process has saved with `start_afresh`, once."""
        if (stamp := self._manifest_stamp()) in (None, self._stamp):
            return None
        self._stamp = stamp
        try:
            self.model = load_model(self._model_folder)
        except ModelError as error:
            log.warning("keeping the serving model: %s", error)
            return None
        self.end_trainer()
        self._take_stock()
        log.info("took up model %s from %s", self.model.name, self._model_folder)
        return self.model

    def rebuild_when_due(self, now: float, wait: bool) -> Model | None:
        """The model that replaces a provisional one: at `MIN_SESSIONS` if it is thin, and once they span a day."""
        is_due = self.is_gathering and self.sessions >= MIN_SESSIONS and (self.is_thin or self.spans_a_day)
        if not is_due or now < self._retry_at:
            return None
        try:
            return self.build(None if wait else 0)
        except FitError as error:
            log.warning("keeping the provisional model, and trying again in an hour: %s", error)
            self._retry_at = now + _RETRY_SECONDS
            return None

    def close(self) -> None:
        self.end_trainer()
        self._database.close()

    def end_trainer(self) -> None:
        """Abandons a build that is under way."""
        if self._trainer:
            self._trainer.close()
        self._trainer = self._building = None

    def _keep(self, model: Model, forget_sessions: bool) -> None:
        if forget_sessions:
            self._database.query("DELETE FROM sessions")
            self._database.query("VACUUM")
        save_model(model, self._model_folder)
        self.model, self._stamp = model, self._manifest_stamp()
        self._take_stock()

    def _manifest_stamp(self) -> tuple[int, int] | None:
        manifest = self._model_folder / MANIFEST
        return ((found := manifest.stat()).st_ino, found.st_mtime_ns) if manifest.exists() else None

    def _take_stock(self) -> None:
        ends = "(SELECT max(time) FROM sessions) - (SELECT min(time) FROM sessions)"
        ((self.sessions, widest),) = self._database.query(f"SELECT (SELECT count(*) FROM sessions), {ends}")
        self.spans_a_day: bool = is_a_day(widest or 0) and is_a_day(self._usual_seconds())
        metrics.BASELINE_SESSIONS.set(self.sessions)

    def _usual_seconds(self) -> float:
        first, last = usual_span(np.array(orjson.loads(self._database.value(_ALL_TIMES)), float))
        return last - first


def _fit(path: Path, provisional: bool, seed: int) -> Model:
    from detector.training.baseline import train_baseline  # only the trainer's process pays for scikit-learn

    with closing(Database(path, _MIGRATIONS)) as database:
        rows = database.query(
            "SELECT session FROM (SELECT * FROM sessions ORDER BY lot LIMIT ?) ORDER BY time, session", KEPT_SESSIONS
        )
    model = train_baseline(batch_of(FLOW, [session for (session,) in rows]), seed, fewest=1)
    model.notes["baseline"]["provisional"] = model.notes[REBUILT_BY_HUB] = provisional
    return model
