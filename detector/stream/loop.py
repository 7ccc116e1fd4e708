"""The one loop: take a batch from the source, have the worker write it to the sink, and commit."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from detector import metrics
from detector.models.model import VERDICTS, Model, Scores
from detector.stream.ports import Sink, Source, Turns
from detector.stream.worker import Worker
from producers.core.batch import Batch
from producers.core.places import Rejection
from producers.errors import InputError

log = logging.getLogger(__name__)

COMMIT_SECONDS = 0.5
STALL_SECONDS = 60
UNREADY_AFTER_REJECTIONS = 20

Observer = Callable[[Batch, Scores], None]

_STALLED = f"scoring has stood still for over {STALL_SECONDS} seconds; a disk or the broker may not be answering"
_COMMITTING = metrics.STAGE.labels("commit")


@dataclass
class Status:
    """What other threads may read of a run."""

    sessions: int = 0
    verdicts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(VERDICTS, 0))
    rejected: int = 0
    seconds: float = 0.0
    """From the first batch to the last delivery."""
    stalls: dict[object, str] = field(default_factory=dict)
    """For each input that stands still, why. Whoever adds an entry removes it."""
    _unready: str | None = "starting"
    url: str | None = None
    """Where the service listens."""
    first_rejection: Rejection | None = None
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def unready(self) -> str | None:
        """Why the service cannot do its work now, or None if it can."""
        return self._unready or next(iter(self.stalls.copy().values()), None)

    @unready.setter
    def unready(self, reason: str | None) -> None:
        self._unready = reason

    def nothing_usable(self) -> InputError:
        if self.first_rejection:
            return InputError(f"no usable session among {self.rejected} records; {self.first_rejection}")
        return InputError("the input holds no sessions")


@dataclass
class Loop:
    source: Source
    sink: Sink
    worker: Worker
    serving: Callable[[], Model]
    status: Status
    stop_after: int | None = None
    turns: Turns | None = None
    observe: Observer | None = None

    def __post_init__(self) -> None:
        self._began: float | None = None
        self._committed_at = time.monotonic()
        self._uncommitted = False
        self._rejected_in_a_row = 0
        self._polled_at = time.monotonic()
        self.source.on_release(self.commit)

    def run(self) -> None:
        """Until the source is finished, `stop_after` is reached or `status.stop` is set."""
        status = self.status
        status.unready = None
        metrics.LAST_SESSION.set(time.time())
        try:
            while not self._ending:
                asked_at = time.perf_counter()
                self._note_progress()
                if (batch := self.source.poll(self._remaining)) is not None:
                    self._began = self._began or asked_at
                    self._process(batch)
                else:
                    self.worker.serve(self.serving())
                if time.monotonic() - self._committed_at >= COMMIT_SECONDS:
                    self.commit()
            self.commit()
        finally:
            status.unready = "stopped"

    def commit(self) -> None:
        """Report, deliver, then commit.

        A crash before the last step repeats the batches since the previous commit, under the same ids, and the
        hub ignores what it has heard before. A file sink cuts the repeat off when it reopens.
        """
        if self._uncommitted:
            with _COMMITTING.time():
                waits_for_turn = self.turns and not self._ending
                worker_state = self.worker.statistics.report() if waits_for_turn else self._report()
                self.sink.flush()
                self.status.seconds = time.perf_counter() - (self._began or 0)
                self._uncommitted = not self.source.commit(worker_state)
        self._committed_at = time.monotonic()

    def notice_stall(self) -> None:
        """Call it from another thread. The service is unready while one batch or commit takes far too long."""
        if time.monotonic() - self._polled_at > STALL_SECONDS and not self.status.unready:
            self.status.unready = _STALLED
            log.warning(_STALLED)

    def _note_progress(self) -> None:
        self._polled_at = time.monotonic()
        if self.status.unready == _STALLED:
            self.status.unready = None

    def _report(self) -> dict[str, Any]:
        return self.worker.report(**self.source.health)

    @property
    def _ending(self) -> bool:
        return self.status.stop.is_set() or self.source.finished or self._remaining == 0

    @property
    def _remaining(self) -> int | None:
        return self.stop_after and max(0, self.stop_after - self.status.sessions - self.status.rejected)

    def _process(self, batch: Batch) -> None:
        self._uncommitted = True
        for piece in self.turns.pieces(batch, self.status.sessions, self._report) if self.turns else [batch]:
            self._score(piece)
        self.status.rejected += len(batch.rejected)
        self.status.first_rejection = self.status.first_rejection or next(iter(batch.rejected), None)
        # Only a valid session moves the commit on, so that a wrong deployment does not drain its topic.
        if len(batch):
            self.source.accept()
            self._rejected_in_a_row, self.status.unready = 0, None
        elif batch.rejected:
            self._note_only_rejections(batch)
        elif not self._rejected_in_a_row:  # it holds only notices
            self.source.accept()

    def _score(self, batch: Batch) -> None:
        self.worker.serve(self.serving())
        scores = self.worker.process(batch, time.time(), self.source.share)
        self.status.sessions += len(batch)
        self._note_progress()
        for code, verdict in enumerate(VERDICTS):
            self.status.verdicts[verdict] += int((scores.verdicts == code).sum()) if scores else 0
        if scores and self.observe:
            self.observe(batch, scores)

    def _note_only_rejections(self, batch: Batch) -> None:
        self._rejected_in_a_row += len(batch.rejected)
        if not self.status.unready and (
            self._rejected_in_a_row >= UNREADY_AFTER_REJECTIONS or not self.status.sessions
        ):
            self.status.unready = "rejecting every record; the log says why"  # /readyz is open to all
            log.error("rejecting every record; %s. The commit is held until a valid session comes.", batch.rejected[-1])
