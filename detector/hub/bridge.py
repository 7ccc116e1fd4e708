"""The hub's side of Kafka: its topics in, and the serving model out."""

import time
from collections.abc import Sequence
from uuid import uuid4

from detector.hub.hub import HUB_STREAMS, Hub
from detector.stream.model_topic import ModelPublisher
from producers.kafka.client import Client, Partition

STORE_ID = "store"

_COMMIT_SECONDS = 2.0
_MESSAGES_A_STEP = 2000


class HubBridge:
    def __init__(
        self, hub: Hub, client: Client, partitions: dict[str, list[Partition]], group: str,
        publisher: ModelPublisher, streams: Sequence[str],
    ) -> None:  # fmt: skip
        """It reads the topics of these `streams`, which are some of `HUB_STREAMS`."""
        self._hub, self._publisher = hub, publisher
        self._stream_of = {partition: stream for stream in streams for partition in partitions[stream]}
        # Offsets belong with the store that holds what they passed: a new store reads the topics from the start.
        if not (store := hub.database.setting(STORE_ID)):
            hub.database.set(STORE_ID, store := uuid4().hex[:8])
        self._consumer = client.reader(list(self._stream_of), f"{group}.hub.{store}")
        self._stored: dict[Partition, int] = {}
        self._committed_at = 0.0

    def step(self) -> None:
        """Store what has come, and only then commit it."""
        began = time.monotonic()
        polled = self._consumer.poll(_MESSAGES_A_STEP, Hub.TICK_SECONDS)
        for fetched in sorted(polled, key=lambda each: HUB_STREAMS.index(self._stream_of[each.partition])):
            stream = self._stream_of[fetched.partition]
            with self._hub.learner(), self._hub.database.transaction():
                if stream == "labels":
                    for value, timestamp in zip(fetched.values, fetched.timestamps, strict=True):
                        self._hub.receive(stream, [value] if value else [], min(timestamp / 1000, time.time()))
                else:
                    self._hub.receive(stream, b"\n".join(filter(None, fetched.values)).splitlines(), time.time())
            self._stored[fetched.partition] = fetched.offsets[-1] + 1
        if (serving := self._hub.serving) is not self._publisher.published:
            self._publisher.publish(serving)
        if time.monotonic() - self._committed_at >= _COMMIT_SECONDS:
            self._commit()
        if sum(len(each.values) for each in polled) < _MESSAGES_A_STEP:  # a round for each trickle would slow scoring
            time.sleep(max(0, began + Hub.TICK_SECONDS - time.monotonic()))

    def close(self) -> None:
        self._commit()
        self._consumer.close()

    def _commit(self) -> None:
        if self._stored and self._consumer.commit(self._stored):
            self._stored = {}
        self._committed_at = time.monotonic()
