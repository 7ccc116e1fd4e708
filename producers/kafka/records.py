"""Reading one of Kafka's record batches, within a limit on how far it may expand."""

import struct
from typing import Any

import cramjam
import numpy as np
from kafka.errors import CorruptRecordError

from producers.arrays import Bytes, Ints
from producers.jit import kernel, step, widen
from producers.kafka.fetched import Fetched, Partition

MAX_BATCH_BYTES = 64 << 20
MAX_BATCH_MESSAGES = 1_000_000

_OFFSET, _TIME, _KEY, _KEY_END, _VALUE, _VALUE_END = range(6)
_XERIAL_MAGIC, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\0", 16
_FAULTS = (cramjam.DecompressionError, CorruptRecordError, struct.error, ValueError, IndexError, AssertionError)


def _snappy_into(data: Any, out: Bytes) -> int:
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

    def _expanded(self, codec: int, data: Any) -> bytes:
        if not codec:
            return bytes(data)
        if codec not in _CODECS:
            raise ValueError("its compression is unknown")
        try:
            return self._room[: _CODECS[codec](data, self._room)].tobytes()
        except cramjam.DecompressionError as error:
            raise ValueError(f"it is damaged, or expands past the limit of {MAX_BATCH_BYTES >> 20} MiB") from error

    def _read(self, partition: Partition, batch: Any, start: int) -> tuple[Fetched, int]:
        if not 0 <= batch.records_count <= MAX_BATCH_MESSAGES:
            raise ValueError(f"it holds more than the limit of {MAX_BATCH_MESSAGES} messages")
        data = self._expanded(batch.compression_type, memoryview(batch._buffer)[batch.HEADER_STRUCT.size :])
        table = np.empty((6, batch.records_count), np.int64)
        if not _locate_records(np.frombuffer(data, np.uint8), batch.last_offset_delta, table):
            raise ValueError("its records are damaged")
        table = table[:, np.searchsorted(table[_OFFSET], start - batch.base_offset) :]
        table[_OFFSET] += batch.base_offset
        table[_TIME] = batch.max_timestamp if batch.timestamp_type else table[_TIME] + batch.first_timestamp
        keys, values = (_slices(data, table[row], table[row + 1]) for row in (_KEY, _VALUE))
        return Fetched(partition, table[_OFFSET].tolist(), table[_TIME].tolist(), keys, values), len(data)

    def _read_old(self, partition: Partition, batch: Any, start: int) -> tuple[Fetched, int]:
        """The formats before Kafka 0.11, which a topic may keep until Kafka 4."""
        if batch.compression_type:
            _, inner = batch._read_key_value(batch.KEY_OFFSET_V1 if batch.magic else batch.KEY_OFFSET_V0)
            batch._buffer, batch._decompressed = memoryview(self._expanded(batch.compression_type, inner or b"")), True
        rows = [(each.offset, each.timestamp or -1, each.key, each.value) for each in batch if each.offset >= start]
        offsets, timestamps, keys, values = ([row[column] for row in rows] for column in range(4))
        return Fetched(partition, offsets, timestamps, keys, values), len(batch._buffer)


def _slices(data: bytes, starts: Ints, ends: Ints) -> list[bytes | None]:
    """A field that ends before it starts is null."""
    if (ends < starts).all():
        return [None] * len(starts)
    return [
        data[start:end] if start <= end else None for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
    ]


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
def _locate_records(data: Bytes, last_offset: int, table: Ints) -> bool:
    """Fills a column of the table for each record. False unless they exactly fill the data, with rising offsets."""
    at, previous = 0, -1
    for record in range(table.shape[1]):
        length, at = _varint(data, at)
        if not 0 < length <= len(data) - at:
            return False
        end = at + length
        table[_TIME, record], at = _varint(data, at + 1)
        table[_OFFSET, record], at = _varint(data, at)
        if not previous < table[_OFFSET, record] <= last_offset:
            return False
        for row in range(_KEY, _VALUE_END, 2):
            length, at = _varint(data, at)
            if not -1 <= length < end - at:
                return False
            table[row, record], table[row + 1, record] = at, at + length
            at += max(0, length)
        at, previous = end, table[_OFFSET, record]  # past its headers
    return at == len(data)
