"""The one place that hears from all workers and people, and decides which model serves."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from detector import metrics
from detector.hub.baseline import Baseline
from detector.incidents.tracker import Incidents
from detector.learning.labels import Label, open_database
from detector.learning.learner import Learner
from detector.learning.policy import LearningPolicy
from detector.learning.trainer import Trainer
from detector.messages import BaselineSample, ToHub, WorkerReport, decode
from detector.models.model import Model
from producers.errors import InputError
from producers.records.parse import batch_of

log = logging.getLogger(__name__)

HUB_STREAMS = ("reports", "review", "labels")


class Hub:
    """Safe to call from any thread. What `receive` and `label` were given is on disk when they return."""

    TICK_SECONDS = 0.1

    def __init__(
        self,
        trained: Model,
        folder: Path,
        policy: LearningPolicy,
        now: float,
        incidents: Incidents | None = None,
        baseline: Baseline | None = None,
    ) -> None:
        """With a `baseline`, `trained` is its model, which is replaced if it is provisional."""
        self.folder, self._baseline = folder, baseline
        self.incidents = incidents
        """None for Kyoto and KDD sessions, which make no incidents."""
        self.database = open_database(folder)
        self._trainer = Trainer(policy.wait_for_fit)
        self._lock = threading.RLock()
        self._learner = Learner(trained, self.database, policy, self._trainer, now)
        metrics.HUB_UP.set(1)
        self._require_usable_labels()

    @property
    def serving(self) -> Model:
        """Never blocks."""
        return self._learner.serving

    @contextmanager
    def learner(self) -> Iterator[Learner]:
        with self._lock:
            yield self._learner

    def receive(self, stream: str, lines: list[bytes], at: float) -> None:
        """Take messages of one of `HUB_STREAMS`. One that makes no sense is logged and costs only itself."""
        with self._lock, self.database.transaction():
            try:
                self._receive(stream, lines, at)
            except (InputError, orjson.JSONDecodeError) as error:
                if len(lines) == 1:
                    log.warning("ignoring a message of the %s stream: %s", stream, error)
                else:
                    for line in lines:
                        self.receive(stream, [line], at)

    def _receive(self, stream: str, lines: list[bytes], at: float) -> None:
        if stream == "review":
            self._learner.receive_requests(lines)
        elif stream == "reports":
            self._receive_reports(list(map(decode, lines)), at)
        else:
            for message in map(orjson.loads, lines):
                self._learner.receive_label(Label.from_message(message, self.serving.base.schema), at, may_precede=True)

    def _receive_reports(self, messages: list[ToHub], at: float) -> None:
        for report in (each for each in messages if isinstance(each, WorkerReport)):
            self._learner.receive_report(report, at)
        if self._baseline:
            self._baseline.receive([each for each in messages if isinstance(each, BaselineSample)])
        if self.incidents:
            self.incidents.receive(messages, self.serving, at)

    def label(self, messages: list[Any], now: float) -> None:
        """Store all of these labels or, raising `InputError`, none."""
        labels = [Label.from_message(message, self.serving.base.schema) for message in messages]
        with self._lock, self.database.transaction():
            for label in labels:
                self._learner.receive_label(label, now)

    def tick(self, now: float) -> None:
        with self._lock:
            self._learner.tick(now)
            self._rebuild_when_due(now)
        self.tick_incidents(now)

    def tick_incidents(self, now: float) -> None:
        """The part of `tick` that has no bearing on learning, and so keeps to the clock even in lockstep."""
        if self.incidents:
            self.incidents.tick(now)

    def _require_usable_labels(self) -> None:
        """A new model takes over the labels, so it must be for the same kind of sessions."""
        schema, labelled = self.serving.base.schema, self._learner.labels.window(10).sessions
        if labelled and not len(batch_of(schema, labelled)):
            self.close()
            raise InputError(
                f"{self.folder} holds labels of another kind of sessions than this model's ({schema.name}); "
                "keep it for the model that they belong to, and give this run a --state of its own"
            )

    def _rebuild_when_due(self, now: float) -> None:
        """Labels are kept with their raw sessions, so the new base learns from all of them again."""
        policy = self._learner.policy
        may_change = policy.enabled and not self._learner.generations.pinned
        if not self._baseline:
            return
        rebuilt = self._baseline.reload_if_replaced()
        if rebuilt := rebuilt or (self._baseline.rebuild_when_due(now, policy.wait_for_fit) if may_change else None):
            self._learner = Learner(rebuilt, self.database, policy, self._trainer, now)

    def close(self) -> None:
        self._trainer.close()
        self.database.close()
        metrics.HUB_UP.set(0)
