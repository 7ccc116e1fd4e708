"""Making a replay learn the same at any speed, as `--wait-for-fit` and `evaluate` need."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from detector.hub.links import HubLink
from producers.core.batch import Batch

TURN_SESSIONS = 100


class Lockstep(HubLink):
    """A worker and a hub that take turns: the worker scores `TURN_SESSIONS`, reports, and waits while the hub learns.

    Nothing that bears on learning then happens at a moment that the clock chose.
    """

    def pieces(self, batch: Batch, scored: int, report: Callable[[], object]) -> Iterator[Batch]:
        """Cut the batch where turns end, counting from the `scored` before it. Score each piece before the next."""
        yield replace(batch.take(slice(0)), rejected=batch.rejected, notices=batch.notices)
        start = 0
        while start < len(batch):
            end = start + TURN_SESSIONS - (scored + start) % TURN_SESSIONS
            yield batch.take(slice(start, end))
            if end <= len(batch):
                report()
                self._hub.tick(time.time())
            start = end
