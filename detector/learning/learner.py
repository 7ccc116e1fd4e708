"""Deciding when to retrain, and acting on the result. Time is passed in."""

import logging
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING

from detector import metrics
from detector.database import Database
from detector.learning.band import Band, ceiling_of
from detector.learning.generations import Generations
from detector.learning.labels import PERSON, REPLAY, Label, LabelStore
from detector.learning.outcomes import FAILED, KEPT, OUTCOMES, Contest, Result
from detector.learning.policy import LearningPolicy
from detector.learning.reports import Reports
from detector.learning.trainer import FitError, Trainer
from detector.messages import WorkerReport
from detector.models.model import Model

if TYPE_CHECKING:
    from detector.learning.drift import ErrorWatch

log = logging.getLogger(__name__)


def _fit(contest: Contest) -> Result:
    from detector.learning.retrain import retrain  # only the trainer's process pays for scikit-learn

    return retrain(contest)


def _error_watch() -> "ErrorWatch":
    from detector.learning.drift import ErrorWatch  # river takes half a second, which a run with no labels is spared

    return ErrorWatch()


class Learner:
    """Not thread-safe: the hub calls it under one lock."""

    def __init__(
        self, trained: Model, database: Database, policy: LearningPolicy, trainer: Trainer, now: float
    ) -> None:
        self.policy = policy
        self.labels = LabelStore(database, trained.base.schema)
        self.reports = Reports(database)
        self.generations = Generations(database, trained, now)
        self._band_key = f"threshold {trained.base.id}"
        self.band = Band(trained, ceiling_of(trained, policy), database.setting(self._band_key))
        self.drift_alarms: list[int] = []
        """The clock at each of the latest alarms."""
        self._database, self._trainer = database, trainer
        self._watch: ErrorWatch | None = None
        self._watched = self._pruned = self.labels.sequence
        self._fitted_key = f"fitted {trained.base.id}"
        self._fitted: int = database.setting(self._fitted_key, 0)
        self._fitted_at, self._fitted_clock = now, self.reports.clock
        self._drifted, self._was_pinned = False, self.generations.pinned
        self._running: tuple[Future[Result], dict[str, object]] | None = None
        self._person_labelled = self._fitted < self.labels.sequence
        for outcome in OUTCOMES:
            metrics.RETRAINS.labels(outcome)
        for source in (PERSON, REPLAY):
            metrics.LABELS.labels(source)

    @property
    def serving(self) -> Model:
        """The generation that serves, with the band as it stands. It is the same object until either changes."""
        return self.band.applied_to(self.generations.serving if self.policy.enabled else self.generations.trained)

    @property
    def fitting(self) -> bool:
        return self._running is not None

    @property
    def new_labels(self) -> int:
        """How many labels no fit has seen yet."""
        return self.labels.sequence - self._fitted

    def receive_report(self, report: WorkerReport, at: float) -> None:
        self.reports.add(report, at)
        if report.base == self.generations.trained.base.id and self.band.observe(report.margins):
            self._database.set(self._band_key, self.band.threshold)

    def receive_requests(self, requests: list[bytes]) -> None:
        self.labels.add_requests(requests, due=self.reports.clock + self.policy.label_delay)

    def receive_label(self, label: Label, at: float, may_precede: bool = False) -> None:
        if self.labels.add_label(label, at, may_precede):
            self._person_labelled = True
            metrics.LABELS.labels(PERSON).inc()

    def tick(self, now: float) -> None:
        """Blocks for a fit only under `wait_for_fit`."""
        if not self.policy.enabled:
            return
        metrics.LABELS.labels(REPLAY).inc(self.labels.answer_due(self.reports.clock))
        self._watch_errors()
        if self._was_pinned and not self.generations.pinned:  # the pinned generation may be behind the labels
            self._fit_again()
        self._was_pinned = self.generations.pinned
        if not self._running and (trigger := self._trigger(now)):
            self._start(trigger, now)
        if self._running and (self.policy.wait_for_fit or self._running[0].done()):
            self._finish(*self._running, now)
        metrics.WAITING_FOR_LABELS.set(not self.fitting and not self.new_labels and self.labels.has_open_requests())

    def _watch_errors(self) -> None:
        if (sequence := self.labels.sequence) == self._watched:
            return
        self._watch = self._watch or _error_watch()
        if self._watch.observe(self.labels.outcomes(after=self._watched)):
            self._drifted, self.drift_alarms = True, [*self.drift_alarms[-999:], self.reports.clock]
            metrics.DRIFT_ALARMS.inc()
        metrics.AUDITED_ERROR.set(self._watch.audited_error or 0)
        self._watched = sequence
        if sequence - self._pruned >= self.policy.window:
            self.labels.prune(self.policy.window)
            self._pruned = sequence

    def _trigger(self, now: float) -> str | None:
        policy = self.policy
        if not self.new_labels:
            return None
        if self._drifted:
            return "drift"
        if self.new_labels >= max(policy.retrain_labels, min(self._fitted, policy.window) // 30):
            return "labels"
        if self._person_labelled and now - self._fitted_at >= policy.retrain_seconds:
            return "timer"
        return "timer" if self.reports.clock - self._fitted_clock >= policy.retrain_sessions else None

    def _fit_again(self) -> None:
        """Have the timer start a fit, even if no new label comes."""
        self._fitted, self._person_labelled = max(0, self._fitted - 1), True

    def _start(self, trigger: str, now: float) -> None:
        self._fitted, self._fitted_at, self._fitted_clock = self.labels.sequence, now, self.reports.clock
        self._drifted = self._person_labelled = False
        serving = self.serving
        moments = self.reports.moments(serving.base)
        scaler = moments.snapshot() if moments.count else serving.base.scaler
        folder, seed = self._database.path.parent, (self.policy.seed + self._fitted) % 2**32
        contest = Contest(
            folder, self.policy.window, self.generations.trained, serving, self.generations.serving_saw, scaler, seed
        )
        context = {"trigger": trigger, "sessions": self._fitted_clock, "against": serving.generation}
        self._running = self._trainer.submit(_fit, contest), context

    def _finish(self, future: Future[Result], context: dict[str, object], now: float) -> None:
        self._running = None
        try:
            result = future.result()
            self._database.set(self._fitted_key, self._fitted)
        except FitError as error:
            result = Result(FAILED, None, {"why": str(error)})
            self._fit_again()
        number = self.generations.record(replace(result, evidence=result.evidence | context), now)
        metrics.RETRAINS.labels(result.outcome).inc()
        level = {FAILED: logging.WARNING, KEPT: logging.DEBUG}.get(result.outcome, logging.INFO)
        log.log(level, "generation %d %s: %s", number, result.outcome, result.evidence.get("why"))
