from contextlib import closing
from dataclasses import replace

import numpy as np
import orjson
import pytest

from detector.models.resolver import Anchors
from detector.models.storage import to_bytes
from detector.stream.model_topic import POINTER, ModelFollower, ModelPublisher
from producers.kafka.admin import admin_client, end_offsets, ensure_topics, shorten_model_segments, topic_config
from producers.kafka.client import connect
from tests.made_up import kyoto_sessions
from tests.support import send, topic_messages, wait_until


@pytest.fixture
def publisher(kafka):
    ensure_topics(kafka, ["models"])
    with closing(connect(kafka).producer()) as producer:
        yield ModelPublisher(producer, kafka.topic("models"), set())


def latest(kafka):
    """What a worker that starts now would serve."""
    partition = (kafka.topic("models"), 0)
    with closing(ModelFollower(connect(kafka).reader([partition], None), lambda _: True)) as follower:
        follower.catch_up(end_offsets(kafka, [partition])[partition], lambda: False)
        return follower.model


def enlarged(model, seed):
    random, anchors = np.random.default_rng(seed), model.base.anchors
    arrays = (
        random.random((*each.shape[:-1], 20_000), np.float32)
        for each in (anchors.features, anchors.votes, anchors.score)
    )
    return replace(
        model, base=replace(model.base, anchors=Anchors(*arrays, np.resize(np.int8([0, 1]), 20_000))), generation=seed
    )


def test_a_model_larger_than_a_message_outlives_retention_and_compaction(kafka, model):
    topic, sessions = kafka.topic("models"), kyoto_sessions(50)
    hasty = {"cleanup.policy": "compact", "retention.ms": "1", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    with admin_client(kafka) as admin:
        admin.create_topics(
            {topic: {"num_partitions": 1, "replication_factor": 1, "configs": hasty}}, wait_for_metadata=True
        )
    first, second = enlarged(model, 1), enlarged(model, 2)
    size = len(to_bytes(second))
    assert size > 2_000_000
    with closing(connect(kafka).producer()) as producer:
        publisher = ModelPublisher(producer, topic, set())
        publisher.publish(first)
        publisher.publish(second)

    def compacted():
        send(kafka, "models", [None], [b"rolls the segment"])
        return sum(map(len, filter(None, topic_messages(kafka, ["models"])))) < 1.1 * size

    wait_until(compacted)
    assert latest(kafka).name == second.name
    np.testing.assert_array_equal(latest(kafka).score_sessions(sessions).final, model.score_sessions(sessions).final)


def test_the_topic_is_compacted_hourly_whether_we_create_it_or_find_it(kafka):
    older = replace(kafka, prefix=kafka.prefix + "-older")
    assert len(ensure_topics(kafka, ["models"])["models"]) == 1
    with admin_client(kafka) as admin:
        made = {"num_partitions": 1, "replication_factor": 1, "configs": {"cleanup.policy": "compact"}}
        admin.create_topics({older.topic("models"): made}, wait_for_metadata=True)
        shorten_model_segments(older)
        for topic in (kafka.topic("models"), older.topic("models")):
            wait_until(lambda topic=topic: topic_config(admin, topic)["segment.ms"]["value"] == "3600000")
            assert topic_config(admin, topic)["cleanup.policy"]["value"] == "compact"


def test_a_damaged_model_in_the_topic_leaves_the_serving_one(kafka, publisher, model):
    publisher.publish(replace(model, generation=3))
    pointer = orjson.loads(list(topic_messages(kafka, ["models"]))[-1])
    changes = [
        {"resolver": pointer["base"]},
        {"base": []},
        {"base": pointer["base"] * 5000},
        {"generation": '"'},
        {"base": 7},
    ]
    damaged = [b"\xff", b"[]", *(orjson.dumps(pointer | {"generation": 4} | change) for change in changes)]
    send(
        kafka, "models", [b"not what its key says", *damaged], [pointer["base"][0].encode(), *[POINTER] * len(damaged)]
    )
    assert latest(kafka).generation == 3
