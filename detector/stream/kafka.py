"""Kafka as a source and a sink, at least once: an offset is committed only after its outputs are acknowledged."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from typing import Any

from detector import metrics
from producers.core.batch import Batch
from producers.core.schema import Schema
from producers.kafka.client import Client, Fetched, Partition, Producer
from producers.kafka.settings import KafkaSettings
from producers.records.parse import parse
from producers.wire.messages import decode_messages, holds_pack, split_at_packs
from producers.wire.pack import PACK_BYTES

POLL_SECONDS = 0.005
MESSAGES_PER_POLL = 4096
PACKS_PER_POLL = 8

_READING, _PARSING = (metrics.STAGE.labels(stage) for stage in ("read", "parse"))


class KafkaSink:
    def __init__(self, producer: Producer, settings: KafkaSettings, pack: bool) -> None:
        self._producer, self._settings, self._pack = producer, settings, pack

    def write(self, stream: str, lines: bytes) -> None:
        messages = list(_packs(lines)) if self._pack else _singles(lines)
        self._producer.send(self._settings.topic(stream), messages)

    def flush(self) -> None:
        self._producer.flush()


def _singles(lines: bytes) -> list[bytes]:
    """Twice as fast as `split`, which looks at one byte at a time."""
    return [line[:-1] for line in BytesIO(lines)]


def _packs(lines: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(lines):
        end = max(lines.rfind(b"\n", start, start + PACK_BYTES), lines.find(b"\n", start))
        yield lines[start:end]
        start = end + 1


class KafkaSource:
    finished = False

    def __init__(
        self, client: Client, partitions: Sequence[Partition], group: str, schema: Schema,
        save: Callable[[dict[str, Any]], None],
    ) -> None:  # fmt: skip
        """`save` keeps the worker's state."""
        self._before_release: Callable[[], None] = lambda: None
        self.share = 1.0
        self.health: dict[str, float] = {}
        self._schema, self._save, self._partitions = schema, save, len(partitions)
        self._waiting: deque[Fetched] = deque()
        self._read: dict[Partition, int] = {}
        self._accepted: dict[Partition, int] = {}
        self._produced_at = self._measured_at = 0.0
        self._poll_size = PACKS_PER_POLL
        self._consumer = client.member(partitions[0][0], group, self._release)

    def poll(self, limit: int | None) -> Batch | None:
        if not self._waiting:
            self._fetch()
        if not self._waiting:
            return None
        piece = self._waiting.popleft()
        if limit and limit < len(piece.values):
            self._waiting.appendleft(piece.cut(limit))
            piece = piece.cut(0, limit)
        self._read[piece.partition], self._produced_at = piece.offsets[-1] + 1, piece.timestamps[0] / 1000
        with _PARSING.time():
            return parse(decode_messages(piece, self._schema))

    def accept(self) -> None:
        self._accepted.update(self._read)
        if self._produced_at > 0:
            self.health["latency"] = max(0.0, time.time() - self._produced_at)
            metrics.LATENCY.observe(self.health["latency"])

    def commit(self, worker_state: dict[str, Any]) -> bool:
        self._save(worker_state)
        if self._accepted and self._consumer.commit(self._accepted):
            self._accepted = {}
        return not self._accepted

    def on_release(self, commit: Callable[[], None]) -> None:
        self._before_release = commit

    def close(self) -> None:
        self._before_release = lambda: None
        self._consumer.close()

    def _fetch(self) -> None:
        began = time.monotonic()
        if polled := self._consumer.poll(self._poll_size, POLL_SECONDS):
            self._waiting.extend(piece for fetched in polled for piece in split_at_packs(fetched))
            # Thousands of packs at once would not fit in memory.
            self._poll_size = PACKS_PER_POLL if any(map(holds_pack, self._waiting)) else MESSAGES_PER_POLL
            _READING.observe(time.monotonic() - began)
        if began - self._measured_at >= 0.25:
            self._measure_lag()
            self._measured_at = began

    def _measure_lag(self) -> None:
        ends = self._consumer.ends()
        self.share = max(1, len(ends)) / self._partitions
        self.health["lag"] = sum(
            max(0, end - self._read[each]) for each, end in ends.items() if end and each in self._read
        )
        metrics.LAG.set(self.health["lag"])

    def _release(self, may_commit: bool) -> None:
        if may_commit:
            self._before_release()
        self._waiting.clear()
        self._read, self._accepted = {}, {}
