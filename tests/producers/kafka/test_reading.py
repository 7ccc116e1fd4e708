"""Batches of every codec and format, sound or not, and a partition that stands still."""

import gzip
import random
import struct
from contextlib import closing

import cramjam
import pytest
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder
from kafka.record.util import encode_varint

from producers.core.schemas import KYOTO
from producers.kafka import stalls
from producers.kafka.client import connect
from producers.kafka.records import MAX_BATCH_BYTES, BatchReader
from producers.kafka.settings import KafkaSettings
from producers.wire.messages import decode_messages
from tests.producers.kafka.mock_broker import MockBroker, record_batch
from tests.support import wait_until

PARTITION = ("topic", 0)
TRANSACTIONAL, MARKER = 0x10, 0x30


def varint(number):
    encode_varint(number, (encoded := bytearray()).append)
    return bytes(encoded)


def records(*values):
    bodies = (b"\0\0%b\1%b%b\0" % (varint(number), varint(len(value)), value) for number, value in enumerate(values))
    return b"".join(varint(len(body)) + body for body in bodies)


def java_snappy(data):
    blocks = (bytes(cramjam.snappy.compress_raw(data[at : at + 32768])) for at in range(0, len(data), 32768))
    return b"\x82SNAPPY\0" + struct.pack(">ii", 1, 1) + b"".join(len(block).to_bytes(4) + block for block in blocks)


CODECS = (
    (1, lambda data: gzip.compress(data, 1)),
    (2, cramjam.snappy.compress_raw),
    (2, java_snappy),
    (3, lambda data: cramjam.lz4.compress(data, 0)),
    (4, cramjam.zstd.compress),
)


def read(batch, start=0):
    return BatchReader().read(PARTITION, MemoryRecords(batch).next_batch(), start)[0]


@pytest.fixture
def broker():
    with MockBroker() as broker:
        broker.topics["topic"] = {}
        yield broker


def read_to_the_end(broker, limit=1000):
    polled = []
    with closing(connect(KafkaSettings(broker.address)).reader([PARTITION], None)) as reader:
        end = {PARTITION: broker.batches[-1][0]}
        wait_until(lambda: polled.extend(reader.poll(limit, 0.1)) or reader.positions() == end)
    return polled


@pytest.mark.parametrize(("codec", "compress"), CODECS, ids=["gzip", "snappy", "java's snappy", "lz4", "zstd"])
def test_each_codec_is_read_up_to_the_limit_and_no_further(codec, compress):
    values = [b"", b"a" * 100_000, b"last"]
    assert read(record_batch(5, 3, bytes(compress(records(*values))), codec), 6)[1:5:3] == ([6, 7], values[1:])
    for payload in (compress(records(bytes(MAX_BATCH_BYTES))), b"nonsense" * 5):
        assert "offsets 5 to 5 of topic/0" in read(record_batch(5, 1, bytes(payload), codec)).unreadable


@pytest.mark.parametrize(("magic", "codec"), [(0, 0), (1, 0), (1, 1), (2, 0), (2, 3)])
def test_it_reads_what_the_library_writes_in_each_format(magic, codec):
    builder = MemoryRecordsBuilder(magic, codec, 1 << 20)
    builder.append(5000, b"key", b"value" * 50, [("header", b"ignored")] * (magic == 2))
    builder.append(4000, None, None)
    builder.close()
    batch = bytes(builder.buffer())
    batch = (1).to_bytes(8) + batch[8:] if magic == 1 and codec else batch  # a broker gives it its last offset
    found = [BatchReader().read(PARTITION, each, 0)[0] for each in MemoryRecords(batch)]
    rows = [row for each in found for row in zip(*each[1:5], strict=True)]
    assert rows == [(0, 5000 if magic else -1, b"key", b"value" * 50), (1, 4000 if magic else -1, None, None)]


def test_damaged_records_are_refused_or_read_as_the_library_reads_them():
    draw, refused = random.Random(0), 0
    for _ in range(2000):
        payload = bytearray(records(*(draw.randbytes(draw.choice((0, 3, 70))) for _ in range(3))))
        payload[draw.randrange(len(payload))] = draw.randrange(256)
        fetched = read(batch := record_batch(0, 3, bytes(payload[: draw.choice((None, None, -1))])))
        refused += bool(fetched.unreadable)
        try:
            theirs = [(each.offset, each.value) for each in MemoryRecords(batch).next_batch()]
        except Exception:
            continue
        assert fetched.unreadable or theirs == list(zip(fetched.offsets, fetched.values, strict=True))
    assert 500 < refused < 1500


def test_a_bad_batch_becomes_one_rejection_and_its_partition_goes_on(broker, caplog):
    huge = bytes(cramjam.zstd.compress(bytes(1 << 20))) * 3000  # three gigabytes
    broker.batches = [
        (2, record_batch(0, 2, records(b"a", b"b"))),
        (5, record_batch(2, 3, huge, codec=4)),
        (6, record_batch(5, 1, records(b"c"))[:-2] + b"x\0"),
        (7, record_batch(6, 1, records(b"d"))),
    ]
    before, too_large, corrupt, after = read_to_the_end(broker)
    assert (before.values, after.values) == ([b"a", b"b"], [b"d"])
    (rejection,) = decode_messages(too_large, KYOTO).rejected
    assert "offsets 2 to 4 of topic/0" in rejection.reason and "limit of 64 MiB" in rejection.reason
    assert "checksum" in corrupt.unreadable and corrupt.unreadable in caplog.text


def test_an_aborted_transaction_and_markers_are_passed_over(broker):
    kinds = TRANSACTIONAL, MARKER, TRANSACTIONAL, MARKER
    broker.batches = [
        (2 * at + 2, record_batch(2 * at, 2, records(b"%d" % at, b"x"), attributes=kind, producer_id=9))
        for at, kind in enumerate(kinds)
    ]
    broker.aborted = [(9, 0)]
    assert [each.values for each in read_to_the_end(broker, limit=1)] == [[b"2"], [b"x"]]


def test_a_partition_that_stands_still_is_reported_until_it_moves(broker, monkeypatch):
    monkeypatch.setattr(stalls, "LOOK_SECONDS", 0.1)
    broker.batches, broker.fetch_error, reported = [(1, record_batch(0, 1, records(b"a")))], -1, {}
    with closing(connect(KafkaSettings(broker.address), reported).reader([PARTITION], None)) as reader:
        (reason,) = wait_until(lambda: reader.poll(1, 0.01) or list(reported.values()))
        assert reason.startswith("topic/0 stands still at offset 0")
        broker.fetch_error = 0
        wait_until(lambda: reader.poll(1, 0.01))
        wait_until(lambda: not reader.poll(1, 0.01) and not reported)
