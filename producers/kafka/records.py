"""Reading one of Kafka's record batches, within a limit on how far it may expand."""

import struct
from typing import Any

import cramjam
import numpy as np
from kafka.errors import CorruptRecordError

from producers.arrays import Bytes, Ints
from producers.jit import kernel, step, widen
from producers.kafka.column import Column
from producers.kafka.fetched import Fetched, Partition
from producers.text.simd import PADDING, padded

MAX_BATCH_BYTES = 64 << 20
MAX_BATCH_MESSAGES = 1_000_000

_NEWLINE = ord("\n")
_XERIAL_MAGIC, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\0", 16
_FAULTS = (cramjam.DecompressionError, CorruptRecordError, struct.error, ValueError, IndexError, AssertionError)


def _snappy_into(data: Any, out: Any) -> int:
    """Java's clients send a header and then blocks, each after its length. Others send one bare block."""
    if data[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        return cramjam.snappy.decompress_raw_into(data, out)
    at, size = _XERIAL_HEADER_BYTES, 0
    while at < len(data):
        end = at + 4 + int.from_bytes(data[at : at + 4])
        size += cramjam.snappy.decompress_raw_into(data[at + 4 : end], out[size:])
        at = end
    return size


_CODECS: dict[int, Any] = {
    1: cramjam.gzip.decompress_into,
    2: _snappy_into,
    3: cramjam.lz4.decompress_into,
    4: cramjam.zstd.decompress_into,
}


class BatchReader:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._room = np.empty(MAX_BATCH_BYTES, np.uint8)  # only the pages that are written take memory

    def read(self, partition: Partition, batch: Any, start: int) -> tuple[Fetched, int]:
        """The messages of one of kafka-python's batches from the offset `start`, and their size in bytes.

        Never raises: a batch that cannot be read comes back as `unreadable`.
        """
        first, last = (batch.base_offset, batch.last_offset) if batch.magic >= 2 else (start, batch.base_offset)
        try:
            if not batch.validate_crc():
                raise ValueError("its checksum is wrong")
            return (self._read if batch.magic >= 2 else self._read_old)(partition, batch, start)
        except _FAULTS as error:
            reason = f"the batch at offsets {first} to {last} of {partition[0]}/{partition[1]} cannot be read: {error}"
            return Fetched(partition, [last], [getattr(batch, "max_timestamp", -1)], [None], [None], reason), 0

    def _expanded(self, codec: int, data: Any) -> Bytes:
        """With padding after it."""
        if not codec:
            return padded(data)
        if codec not in _CODECS:
            raise ValueError("its compression is unknown")
        try:
            return padded(self._room[: _CODECS[codec](data, self._room)])
        except cramjam.DecompressionError as error:
            raise ValueError(f"it is damaged, or expands past the limit of {MAX_BATCH_BYTES >> 20} MiB") from error

    def _read(self, partition: Partition, batch: Any, start: int) -> tuple[Fetched, int]:
        if not 0 <= batch.records_count <= MAX_BATCH_MESSAGES:
            raise ValueError(f"it holds more than the limit of {MAX_BATCH_MESSAGES} messages")
        data = self._expanded(batch.compression_type, memoryview(batch._buffer)[batch.HEADER_STRUCT.size :])
        count = batch.records_count
        offsets, times, bounds = np.empty(count, np.int64), np.empty(count, np.int64), np.empty((2, count, 2), np.int32)
        if not _locate_records(data[:-PADDING], batch.last_offset_delta, offsets, times, bounds):
            raise ValueError("its records are damaged")
        offsets += batch.base_offset
        times[:] = batch.max_timestamp if batch.timestamp_type else times + batch.first_timestamp
        fetched = Fetched(partition, offsets.tolist(), times.tolist(), Column(data, bounds[0]), Column(data, bounds[1]))
        return fetched.cut(int(np.searchsorted(offsets, start))) if start > batch.base_offset else fetched, len(data)

    def _read_old(self, partition: Partition, batch: Any, start: int) -> tuple[Fetched, int]:
        """The formats before Kafka 0.11, which a topic may keep until Kafka 4."""
        if batch.compression_type:
            _, inner = batch._read_key_value(batch.KEY_OFFSET_V1 if batch.magic else batch.KEY_OFFSET_V0)
            batch._buffer = self._expanded(batch.compression_type, inner or b"")[:-PADDING].data
            batch._decompressed = True
        rows: list[Any] = [
            (each.offset, each.timestamp or -1, each.key, each.value) for each in batch if each.offset >= start
        ]
        offsets, timestamps, keys, values = ([row[column] for row in rows] for column in range(4))
        return Fetched(partition, offsets, timestamps, keys, values), len(batch._buffer)


@step
def _varint(data: Bytes, at: int) -> tuple[int, int]:
    """A zigzag number, and where it ends. One that is cut off ends past the data."""
    number = 0
    for shift in range(0, 63, 7):
        if at >= len(data):
            break
        number |= (widen(data[at]) & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            return (number >> 1) ^ -(number & 1), at
    return 0, len(data) + 1


@kernel
def _locate_records(data: Bytes, last_offset: int, offsets: Ints, times: Ints, bounds: Ints) -> bool:
    """Fills the arrays, keys' bounds before values'. False unless the records fill the data, with rising offsets."""
    at, previous = 0, -1
    for record in range(len(offsets)):
        length, at = _varint(data, at)
        if not 0 < length <= len(data) - at:
            return False
        end = at + length
        times[record], at = _varint(data, at + 1)
        offsets[record], at = _varint(data, at)
        if not previous < offsets[record] <= last_offset:
            return False
        for field in range(2):
            length, at = _varint(data, at)
            if not -1 <= length < end - at:
                return False
            bounds[field, record, 0], bounds[field, record, 1] = at, at + length
            at += max(0, length)
        data[at] = _NEWLINE  # over the headers, which we do not read
        at, previous = end, offsets[record]
    return at == len(data)
