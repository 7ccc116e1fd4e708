"""Having kafka-python's fetcher hand over whole columns of messages, read by `BatchReader`.

Its own reading spends microseconds on each message, expands a batch without limit, and fetches a damaged one again
for ever. This reaches into its internals, so its minor version is pinned.
"""

import logging
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.errors import KafkaConnectionError
from kafka.net.transport import KafkaTCPTransport

from producers.kafka.column import Column
from producers.kafka.fetched import Fetched
from producers.kafka.records import BatchReader

log = logging.getLogger(__name__)

_BYTES_A_POLL = 8 << 20
_LARGE_MESSAGE_BYTES = 1 << 16
_RECEIVE_BYTES = 1 << 20


def fetch_as_columns(consumer: Any) -> None:
    """From now on, the consumer's `poll` gives a list of `Fetched` for each partition."""
    consumer._fetcher.PartitionRecords = partial(_PartitionColumns, BatchReader())
    KafkaTCPTransport._sock_recv = _receive


def _receive(transport: Any) -> tuple[bytes, Exception | None]:
    """The library's own takes 4 KB at a time, and waits for the interpreter's lock after each."""
    try:
        received = transport._sock.recv(_RECEIVE_BYTES)
    except (BlockingIOError, InterruptedError):
        return b"", None
    except OSError as error:
        return b"", KafkaConnectionError(error)
    return received, None if received else KafkaConnectionError("socket disconnected")


class _Taken(list[Fetched]):
    """The fetcher counts its length against the limit of a poll."""

    counted = 0

    def __len__(self) -> int:
        return self.counted


class _PartitionColumns(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's share of a fetch. A batch is expanded only when its turn comes."""

    def __init__(self, reader: BatchReader, offset: int, partition: Any, batches: Any, **options: Any) -> None:
        super().__init__(offset, partition, batches, **options)
        self._reader, self._batches = reader, batches
        self._rest: Fetched | None = None
        self._rest_ends = offset

    def take(self, limit: int) -> _Taken:
        taken, size = _Taken(), 0
        while taken.counted < limit and (self._rest or self._batches.has_next()):
            if not self._rest:
                size += self._read(self._batches.next_batch())
            if rest := self._rest:
                room = limit - taken.counted
                piece, self._rest = (rest.cut(0, room), rest.cut(room)) if len(rest.offsets) > room else (rest, None)
                taken.append(piece)
                taken.counted += len(piece.offsets)
            self.next_fetch_offset = self._rest.offsets[0] if self._rest else self._rest_ends
            if size >= _BYTES_A_POLL and taken.counted:
                taken.counted = limit
        if not self._rest and not self._batches.has_next():
            self.drain()
        return taken

    def _read(self, batch: Any) -> int:
        """Compaction may leave a batch empty, and a transaction's marker is no message, but both take offsets."""
        self.bytes_read += batch.size_in_bytes
        self._rest_ends = max(self._rest_ends, batch.next_offset if batch.magic >= 2 else batch.base_offset + 1)
        if batch.magic >= 2:
            self.leader_epoch = batch.leader_epoch
            if self._is_marker_or_aborted(batch):
                return 0
        fetched, size = self._reader.read(tuple(self.topic_partition), batch, self.next_fetch_offset)
        if fetched.unreadable:
            log.error("%s; going on after it", fetched.unreadable)
        self._rest = fetched if fetched.offsets else None
        return size

    def _is_marker_or_aborted(self, batch: Any) -> bool:
        self._consume_aborted_transactions_up_to(batch.last_offset)
        if batch.is_control_batch:  # whichever way it ends its producer's transaction
            self.aborted_producer_ids.discard(batch.producer_id)
        return bool(batch.is_control_batch or self._is_batch_aborted(batch))


def _is_large(piece: Fetched) -> bool:
    """Whether its messages are so large that copying them would cost more than handling them apart."""
    return isinstance(piece.values, Column) and len(piece.values.text) > _LARGE_MESSAGE_BYTES * len(piece.values)


def joined(pieces: list[Fetched]) -> Iterator[Fetched]:
    """One partition's batches as few runs as may be, since a producer may send each message in a batch of its own."""
    for unreadable, group in groupby(pieces, attrgetter("unreadable")):
        run = list(group)
        if unreadable or len(run) == 1 or all(map(_is_large, run)):
            yield from run
        else:
            partitions, offsets, timestamps, *texts, _ = zip(*run, strict=True)
            keys, values = (Column.concat(list(map(Column.of, columns))) for columns in texts)
            yield Fetched(partitions[0], [*chain(*offsets)], [*chain(*timestamps)], keys, values)
