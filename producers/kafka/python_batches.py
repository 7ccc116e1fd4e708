"""Handing kafka-python a whole record batch at once.

Its `send` spends over 10 µs on each message: a partition, a lock, a future and five varints. Here a batch pays that
once, and we write its records ourselves, in Kafka's format 2. The library still numbers, sends and
retries it. This reaches into its internals, so its minor version is pinned.
"""

import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import lz4.frame
from kafka import TopicPartition
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.record.util import encode_varint

BATCH_BYTES = 900_000

_MOST_FRAMING = 16
_ACCELERATION = -4
"""A tenth faster than LZ4's default, for a twentieth more bytes."""


@lru_cache(maxsize=1 << 15)
def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)


def _records(values: Sequence[bytes]) -> bytes:
    """Each is its size, no attributes, the batch's time, its offset, no key, its value and no headers."""
    parts: list[bytes] = []
    for offset, value in enumerate(values):
        opening = b"\0\0%b\1%b" % (_varint(offset), _varint(len(value)))
        parts += (_varint(len(opening) + len(value) + 1), opening, value, b"\0")
    return b"".join(parts)


class _Finished(DefaultRecordBatchBuilder):  # type: ignore[misc]
    """A batch that is compressed already, which spares the library three copies of it."""

    def __init__(self, values: Sequence[bytes]) -> None:
        super().__init__(2, self.CODEC_LZ4, False, -1, -1, -1, BATCH_BYTES)
        self._buffer += lz4.frame.compress(_records(values), _ACCELERATION, block_linked=False)
        self._num_records, self._last_offset = len(values), len(values) - 1
        self._first_timestamp = self._max_timestamp = int(time.time() * 1000)

    def append(self, *_: object) -> None:
        """None says that it is full."""

    def _maybe_compress(self) -> bool:
        return True


def _runs(values: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    """As many values as fit in each batch."""
    ends, start = list(accumulate(len(value) + _MOST_FRAMING for value in values)), 0
    while start < len(values):
        end = max(start + 1, bisect_right(ends, BATCH_BYTES + (ends[start - 1] if start else 0)))
        yield values[start:end]
        start = end


def send_in_batches(producer: Any, topic: str, values: Sequence[bytes]) -> Iterator[Any]:
    """Queue values that have no key. Yields a future for each batch."""
    producer._sender._can_split = lambda *_: False  # only the first half would have a future to tell of its failure
    producer.partitions_for(topic)  # waits until the topic is known
    queue, runs = producer._accumulator, list(_runs(values))
    for ours in runs:
        partition = TopicPartition(topic, producer._partition(topic, None, None, b"", None, b""))
        batch = ProducerBatch(partition, records := MemoryRecordsBuilder(2, 0, BATCH_BYTES))
        future = batch.try_append(None, None, b"", [])  # a stand-in, for its future
        records._builder = _Finished(ours)
        records.skip(len(ours) - 1)
        with queue._tp_lock(partition):
            queue._incomplete.add(batch)
            queue._batches[partition].append(batch)
        yield future
    if sum(map(len, list(queue._batches.values()))) <= len(runs):  # for older batches, its timer is already set
        producer._sender.wakeup()
