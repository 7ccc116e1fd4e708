"""Looking at topics that others read or write."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import kafka
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError, KafkaTimeoutError, for_code

from producers.errors import BrokerError
from producers.kafka.admin import admin_client
from producers.kafka.fetched import Partition
from producers.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 30


def partitions_of(settings: KafkaSettings, topic: str) -> list[Partition]:
    """Of a topic that is not ours to create."""
    with admin_client(settings) as admin:
        (found,) = admin.describe_topics([topic])
    if not found["partitions"]:
        raise BrokerError(f"cannot read the topic {topic}: {for_code(found['error_code']).__name__}")
    return [(topic, number) for number in range(len(found["partitions"]))]


@dataclass
class LagLimit:
    """Keeps a replay within `most` sessions of what a group has committed.

    Offsets count messages, and a pack holds many sessions. So after every `stride` of sessions it notes where the
    partitions that grew end, and those sessions are done once the group has passed that point.
    """

    admin: Any
    partitions: list[Partition]
    group: str
    most: int
    flush: Callable[[], None]
    _done: int = 0
    _milestones: deque[tuple[int, dict[Any, int]]] = field(default_factory=deque)
    _moved_at: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self._last_ends = self._ends()

    @property
    def stride(self) -> int:
        """The most to send between two calls of `reached`."""
        return max(1, self.most // 4)

    def reached(self, sent: int) -> bool:
        """Whether another stride would pass the limit."""
        full = sent + self.stride - self._done > self.most
        noted = self._milestones[-1][0] if self._milestones else self._done
        try:
            if sent - noted >= (1 if full else self.stride):
                self.flush()
                earlier, self._last_ends = self._last_ends, self._ends()
                self._milestones.append((sent, dict(self._last_ends.items() - earlier.items())))
            if full:
                self._pass_milestones()
        except KafkaError as error:
            if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                raise
            return True
        return sent + self.stride - self._done > self.most

    def _ends(self) -> dict[Any, int]:
        wanted = {kafka.TopicPartition(*partition): OffsetSpec.LATEST for partition in self.partitions}
        return {each: end.offset for each, end in self.admin.list_partition_offsets(wanted).items()}

    def _pass_milestones(self) -> None:
        committed = {each: at.offset for each, at in self.admin.list_group_offsets(self.group)[self.group].items()}
        while self._milestones and all(committed.get(each, 0) >= end for each, end in self._milestones[0][1].items()):
            self._done, self._moved_at = self._milestones.popleft()[0], time.monotonic()
        if time.monotonic() - self._moved_at > _PATIENCE_SECONDS:
            log.warning("waiting for the workers of the group %s, which are at the limit of --max-lag", self.group)
            self._moved_at = time.monotonic()
