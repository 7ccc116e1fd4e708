"""Noticing a consumer that is asked for messages and gets none, although messages wait for it."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from producers.errors import BrokerError
from producers.kafka.admin import end_offsets
from producers.kafka.fetched import Partition
from producers.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

Stalls = dict[object, str]
"""For each consumer that stands still, why."""

LOOK_SECONDS = 10.0
_IDLE_LOOKS, _BUSY_LOOKS = 2, 30
"""A busy consumer serves its partitions in turn, so each may rightly wait a while."""


@dataclass
class Activity:
    """What a consumer notes as it polls."""

    polled: bool = False
    idled: bool = False
    joining: bool = False
    error: str | None = None


class StallWatch:
    """Compares a consumer's positions with the broker's end offsets, in a thread, until it is closed."""

    def __init__(
        self, settings: KafkaSettings, positions: Callable[[], dict[Partition, int | None]], stalls: Stalls
    ) -> None:
        self.activity = Activity()
        self._settings, self._positions, self._stalls = settings, positions, stalls
        self._looks: dict[Partition | None, int] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="stalls", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        earlier: dict[Partition, int | None] = {}
        while not self._closed.wait(LOOK_SECONDS):
            with suppress(RuntimeError):  # a rebalance changed the positions while they were being read
                positions = self._positions()
                self._report(self._look(dict(positions.items() & earlier.items())))
                earlier = positions
        self._stalls.pop(self, None)

    def _look(self, unmoved: dict[Partition, int | None]) -> str | None:
        activity = self.activity
        polled, idled, activity.polled, activity.idled = activity.polled, activity.idled, False, False
        error, activity.error = activity.error, None
        try:
            ends = end_offsets(self._settings, unmoved, "read_uncommitted") if polled and unmoved else {}
            waiting: list[Partition | None] = [each for each, end in ends.items() if end > (unmoved[each] or 0)]
        except BrokerError as failure:
            waiting, error = list(unmoved), str(failure)
        if polled and activity.joining:
            waiting = [None]
        self._looks = {each: self._looks.get(each, 0) + 1 for each in waiting}
        for partition, looks in self._looks.items():
            if looks >= (_IDLE_LOOKS if idled else _BUSY_LOOKS):
                cause = f": {error}" if error else ""
                if partition is None:
                    return f"the consumer group has not let this process in{cause}"
                return f"{partition[0]}/{partition[1]} stands still at offset {unmoved[partition] or 0}{cause}"
        return None

    def _report(self, reason: str | None) -> None:
        if reason:
            if self not in self._stalls:
                log.error(reason)
            self._stalls[self] = reason
        elif self._stalls.pop(self, None):
            log.info("Kafka's messages are coming again")
