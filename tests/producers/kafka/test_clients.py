"""Producers of both libraries, and the consumer, against a real broker."""

import random
import threading
from contextlib import closing
from dataclasses import replace

import confluent_kafka
import pytest

from producers.errors import BrokerError
from producers.kafka.admin import admin_client, end_offsets, ensure_topics
from producers.kafka.client import connect
from producers.kafka.settings import CLIENTS
from producers.kafka.watch import Watch
from tests.support import send, wait_until


@pytest.fixture(params=CLIENTS)
def settings(request, kafka):
    return replace(kafka, client=request.param)


def drain(consumer, count):
    """The next `count` values, and the offsets that follow them."""
    values, offsets = [], {}

    def enough():
        for fetched in consumer.poll(1000, 0.005):
            values.extend(fetched.values)
            offsets[fetched.partition] = fetched.offsets[-1] + 1
        return len(values) >= count

    wait_until(enough)
    return values, offsets


def numbered(first, last):
    return [b"%d" % number for number in range(first, last)]


def test_a_reader_gets_keys_values_and_tombstones_in_order(settings):
    send(settings, "models", [b"one", None, b"three"], [b"a", b"b", b"c"])
    (partition,) = ensure_topics(settings, ["models"])["models"]
    with closing(connect(settings).reader([partition], None)) as reader:
        (fetched,) = wait_until(lambda: reader.poll(10, 0.5))
        assert reader.ends() == end_offsets(settings, [partition]) == {partition: 3}
    assert (fetched.partition, fetched.offsets) == (partition, [0, 1, 2])
    assert (fetched.keys, fetched.values) == ([b"a", b"b", b"c"], [b"one", None, b"three"])


def test_a_member_commits_as_a_rebalance_takes_its_partitions(kafka):
    settings = kafka
    client, topic = connect(settings), settings.topic("sessions")
    send(settings, "sessions", numbered(0, 40), numbered(0, 40))
    offsets, stop = {}, threading.Event()

    def on_release(may_commit):
        if may_commit and offsets:
            first.commit(offsets)

    def newcomer():
        with closing(client.member(topic, settings.prefix, lambda _: None)) as second:
            while not stop.is_set():
                repeated.extend(second.poll(100, 0.005))

    repeated, thread = [], threading.Thread(target=newcomer)
    with closing(client.member(topic, settings.prefix, on_release)) as first:
        offsets.update(drain(first, 40)[1])
        thread.start()
        try:
            wait_until(lambda: repeated.extend(first.poll(100, 0.005)) or len(first.ends()) == 1)
        finally:
            stop.set()
            thread.join()
        with admin_client(settings) as admin:
            committed = admin.list_group_offsets(settings.prefix)[settings.prefix]
    assert {tuple(partition): each.offset for partition, each in committed.items()} == offsets
    assert not repeated


def test_more_than_the_queue_holds_arrives_once_each(settings):
    values = [b"%06d" % number + bytes(100_000) for number in range(500)]
    send(settings, "rejected", values)
    with closing(connect(settings).reader(ensure_topics(settings, ["rejected"])["rejected"], None)) as reader:
        assert drain(reader, len(values))[0] == values


def test_values_of_every_size_arrive_whole_and_in_order(settings):
    sizes = [*range(300), 8191, 8192, 70_000, *[3] * 20_000]  # across the lengths of a varint
    values = [random.Random(size).randbytes(size) for size in sizes]
    send(settings, "rejected", values)
    with closing(connect(settings).reader(ensure_topics(settings, ["rejected"])["rejected"], None)) as reader:
        assert drain(reader, len(values))[0] == values


def test_a_batch_that_the_broker_finds_too_large_is_never_taken_for_delivered(settings):
    with admin_client(settings) as admin:
        small = {"num_partitions": 1, "replication_factor": 1, "configs": {"max.message.bytes": "2000"}}
        admin.create_topics({settings.topic("benign"): small}, wait_for_metadata=True)
    with pytest.raises(BrokerError, match=r"(?i)too ?large"):
        send(settings, "benign", [b"small", random.Random(0).randbytes(5000)])


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_what_another_program_compresses_is_read(codec, kafka):
    partitions, values = ensure_topics(kafka, ["rejected"])["rejected"], [b"%d" % n * 50 for n in range(1000)]
    foreign = confluent_kafka.Producer({"bootstrap.servers": kafka.bootstrap, "compression.type": codec})
    for value in values:
        foreign.produce(kafka.topic("rejected"), value, headers={"a": b"b"})
    assert foreign.flush(30) == 0
    with closing(connect(kafka).reader(partitions, None)) as reader:
        assert drain(reader, len(values))[0] == values


def test_a_topic_that_stays_deleted_is_named(kafka):
    watch = Watch(kafka, ensure_topics(kafka, ["sessions", "benign"]))
    for _ in range(3):
        watch.look()
    with admin_client(kafka) as admin:
        admin.delete_topics([kafka.topic("benign")])
    with pytest.raises(BrokerError, match=f"the topic {kafka.topic('benign')} no longer exists"):
        wait_until(watch.look, 30)
