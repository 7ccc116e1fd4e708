"""The requests that we make, against the version ranges of each release of Kafka that users run."""

from contextlib import closing

import pytest

from detector.cli.check import rights_of
from producers.kafka.admin import MODELS_SEGMENT_MS, admin_client, end_offsets, ensure_topics, shorten_model_segments
from producers.kafka.client import connect
from producers.kafka.rights import OK, examine
from producers.kafka.settings import CLIENTS, KafkaSettings
from tests.producers.kafka.mock_broker import MockBroker
from tests.support import wait_until


@pytest.mark.parametrize("release", [(2, 8), (3, 6), (4, 0)], ids=str)
def test_topics_are_made_checked_written_and_read(release):
    with MockBroker(release) as broker:
        settings = KafkaSettings(broker.address, partitions=1)
        partitions = ensure_topics(settings, ["sessions", "models", "labels", "review", "reports", "incidents"])
        assert broker.topics["detector.models"] == {"cleanup.policy": "compact", "segment.ms": str(MODELS_SEGMENT_MS)}
        with admin_client(settings) as admin:
            findings = list(examine(admin, settings, list(rights_of("hub", settings))))
        assert {each.outcome for each in findings} == {OK}

        broker.topics["detector.models"].pop("segment.ms")
        shorten_model_segments(settings)
        assert broker.topics["detector.models"]["segment.ms"] == str(MODELS_SEGMENT_MS)

        for client in CLIENTS:
            with closing(connect(KafkaSettings(broker.address, client=client)).producer()) as producer:
                producer.send("detector.sessions", [client.encode()])
                producer.flush()
        assert list(end_offsets(settings, partitions["sessions"]).values()) == [2]
        broker.delay = 0.02  # a round trip takes longer than a poll waits
        broker.join_delay = 3 * (release == (4, 0))  # as a broker waits for more members, by default
        with closing(connect(settings).member("detector.sessions", "group", lambda _: None)) as member:
            (fetched,) = wait_until(lambda: member.poll(10, 0.005), 30)
            assert member.commit({fetched.partition: 2}) and broker.committed == 2
        assert fetched.values == [client.encode() for client in CLIENTS]
        assert not broker.refused
