"""`--from-topic` and `--max-lag`, against the real broker."""

import json
import time
from contextlib import closing

import pytest

from producers.kafka.admin import end_offsets, ensure_topics
from producers.kafka.client import connect
from producers.records.parse import parse
from producers.replay.sensor_topic import TopicReader
from producers.wire.pack import decode_pack
from tests.producers.sensor_logs import lines, numbered, read_all
from tests.support import Process, invoke, send, topic_messages, wait_until

OTHER_LOG = b'{"dns": {"ts": 1700000000.0, "uid": "C9", "query": "example.org"}}'


@pytest.fixture
def topic(kafka):
    """Any topic of the test's own serves as the sensor's."""
    return kafka.topic("labels")


def publish(kafka, first, last):
    messages = [json.dumps({"conn": record}).encode() for record in numbered(first, last)] + [OTHER_LOG]
    send(kafka, "labels", messages, [b"one partition"] * len(messages))


def from_a_file(folder, count):
    (folder / "conn.log").write_text(lines(*numbered(0, count)))
    return read_all(folder / "conn.log").sessions()


def replayed(kafka):
    batches = [parse(decode_pack(pack)) for pack in topic_messages(kafka, ["sessions"])]
    return sorted((each for batch in batches for each in batch.sessions()), key=lambda session: session["ts"])


def test_all_that_a_topic_holds_is_read_from_every_partition_and_bad_messages_are_rejected(kafka, topic):
    messages = [*lines(*numbered(0, 200)).encode().splitlines(), OTHER_LOG, b"{torn"]
    send(kafka, "labels", messages, [b"%d" % n for n in range(len(messages))])
    with closing(TopicReader(kafka, topic)) as reader:
        batches = list(reader.batches())
    assert sorted(each["uid"] for batch in batches for each in batch.sessions()) == sorted(f"C{n}" for n in range(200))
    assert [each.input for batch in batches for each in batch.rejected] == ["{torn"]


def test_a_crash_before_the_offsets_are_committed_counts_nothing_twice(kafka, topic, tmp_path):
    sessions, saved = [], [None]
    for first, last in ((0, 30), (30, 50)):
        publish(kafka, first, last)
        with closing(TopicReader(kafka, topic, None, saved[-1], tmp_path)) as reader:
            wait_until(lambda: sessions.extend(parse(reader.read()).sessions()) or reader.skipped.records)
            reader.checkpoint(saved.append)
    assert sessions == from_a_file(tmp_path, 50)


def test_a_replay_of_a_sensors_topic_resumes_with_its_windows(kafka, at_kafka, topic, tmp_path):
    for first, last in ((0, 30), (30, 50)):
        publish(kafka, first, last)
        with Process("replay", "--from-topic", topic, *at_kafka, "--json") as replay:
            wait_until(lambda last=last: len(replayed(kafka)) >= last)
            assert json.loads(replay.stop())["sessions"] == last - first
    assert replayed(kafka) == from_a_file(tmp_path, 50)


def test_a_topic_that_does_not_exist_is_named(at_kafka, topic):
    assert topic in invoke("replay", "--from-topic", topic, *at_kafka, fails=True).stderr


def test_max_lag_holds_a_replay_until_the_workers_commit(kafka, at_kafka, tmp_path):
    expected, partitions = from_a_file(tmp_path, 250), ensure_topics(kafka, ["sessions"])["sessions"]
    limit = "--max-lag", 100, "--group", kafka.prefix
    with (
        Process("replay", tmp_path / "conn.log", *at_kafka, *limit) as replay,
        closing(connect(kafka).reader(partitions, kafka.prefix)) as worker,
    ):
        for allowed in (100, 200):
            wait_until(lambda allowed=allowed: len(replayed(kafka)) >= allowed)
            time.sleep(0.5)
            assert len(replayed(kafka)) == allowed
            worker.commit(end_offsets(kafka, partitions))
        replay.finish()
    assert replayed(kafka) == expected
