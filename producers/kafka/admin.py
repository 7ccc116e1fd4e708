"""Finding and creating topics. Always through kafka-python, so that it is written once."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import kafka
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.errors import KafkaError, TopicAlreadyExistsError, UnknownTopicOrPartitionError, for_code
from kafka.protocol.metadata import MetadataRequest

from producers.errors import BrokerError
from producers.kafka.fetched import Partition
from producers.kafka.greeting import connecting, connection_config
from producers.kafka.security import CHECK_ADVICE
from producers.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_MS = 10_000

_SHARED_BY_WORKERS = ("sessions", "benign", "malicious", "ambiguous")
MODELS_SEGMENT_MS = 3_600_000
"""Only a segment that has rolled is compacted, and by default one rolls after a week or a gigabyte."""
_CONFIGS = {
    "models": {"cleanup.policy": "compact", "segment.ms": str(MODELS_SEGMENT_MS)},  # never delete what serves
    "labels": {"retention.ms": "-1"},
}


@contextmanager
def admin_client(settings: KafkaSettings) -> Iterator[Any]:
    with connecting(settings):
        admin = kafka.KafkaAdminClient(**connection_config(settings), bootstrap_timeout_ms=CONNECT_TIMEOUT_MS)
    try:
        with closing(admin):
            yield admin
    except KafkaError as error:
        raise BrokerError(f"Kafka at {settings.bootstrap} failed: {error}") from error


def ask(admin: Any, request: Any, broker: int | None = None) -> Any:
    return admin._manager.run(admin._manager.send, request, broker)  # the library has no public way to send these


def live_brokers(admin: Any) -> list[Any]:
    """From Metadata. The library's DescribeCluster fails before Kafka 3.7, and lists fenced brokers from Kafka 4."""
    return list(ask(admin, MetadataRequest(topics=[], allow_auto_topic_creation=False)).brokers)


def topic_config(admin: Any, topic: str) -> dict[str, Any]:
    """Each setting's `value` and `config_source`, or nothing if we may not see them."""
    resource = ConfigResource(ConfigResourceType.TOPIC, topic)
    return dict(admin.describe_configs([resource], config_filter="all")["topic"][topic])


def shorten_model_segments(settings: KafkaSettings) -> None:
    """Give an existing models topic our `segment.ms`, unless it has one of its own, or we may not."""
    topic, outcome = settings.topic("models"), "OK"
    try:
        with admin_client(settings) as admin:
            found = topic_config(admin, topic).get("segment.ms")
            if found and int(found["value"]) > MODELS_SEGMENT_MS and found["config_source"] != "DYNAMIC_TOPIC_CONFIG":
                resource = ConfigResource(ConfigResourceType.TOPIC, topic, {"segment.ms": str(MODELS_SEGMENT_MS)})
                outcome = admin.alter_configs([resource], incremental=True)["topic"][topic]
    except BrokerError as error:
        outcome = str(error)
    if outcome != "OK":
        log.warning("%s keeps old models until it has segment.ms=%d: %s", topic, MODELS_SEGMENT_MS, outcome)


def ensure_topics(settings: KafkaSettings, streams: Iterable[str]) -> dict[str, list[Partition]]:
    """Each stream's partitions, creating its topic first if there is none."""
    stream_of = {settings.topic(stream): stream for stream in streams}
    with admin_client(settings) as admin:
        found = admin.describe_topics(list(stream_of))
        if missing := [each["name"] for each in found if each["error_code"] == UnknownTopicOrPartitionError.errno]:
            _create(admin, settings, {topic: stream_of[topic] for topic in missing})
            found = admin.describe_topics(list(stream_of))
    if unusable := [
        f"{each['name']} ({for_code(each['error_code']).__name__})" for each in found if not each["partitions"]
    ]:
        raise BrokerError(f"cannot use the topic {', '.join(sorted(unusable))}; {CHECK_ADVICE}")
    return {stream_of[each["name"]]: [(each["name"], n) for n in range(len(each["partitions"]))] for each in found}


def _create(admin: Any, settings: KafkaSettings, stream_of: dict[str, str]) -> None:
    if refusals := try_creating(admin, settings, stream_of):
        causes = "; ".join(sorted(set(refusals.values())))
        raise BrokerError(
            f"the topic {', '.join(sorted(refusals))} does not exist and cannot be created ({causes}); {CHECK_ADVICE}"
        )
    admin.wait_for_topics(list(stream_of), timeout_ms=60_000)
    log.info("created the topics %s", ", ".join(stream_of))


def try_creating(
    admin: Any, settings: KafkaSettings, stream_of: dict[str, str], dry_run: bool = False
) -> dict[str, str]:
    """The topics that the broker refused, each with its reason."""
    replicas = min(3, len(live_brokers(admin)))
    wanted = {
        topic: {
            "num_partitions": settings.partitions if stream in _SHARED_BY_WORKERS else 1,
            "replication_factor": replicas,
            "configs": _CONFIGS.get(stream, {}),
        }
        for topic, stream in stream_of.items()
    }
    return {
        result["name"]: (result.get("error_message") or for_code(result["error_code"]).__name__).rstrip(".")
        for result in admin.create_topics(wanted, validate_only=dry_run, raise_errors=False)["topics"]
        if result["error_code"] not in (0, TopicAlreadyExistsError.errno)
    }


def end_offsets(
    settings: KafkaSettings, partitions: Iterable[Partition], isolation: str = "read_committed"
) -> dict[Partition, int]:
    """The offset after each partition's last message at that level of isolation; 0 for one that holds none."""
    wanted = [kafka.TopicPartition(*partition) for partition in partitions]
    with admin_client(settings) as admin:
        first, last = (
            admin.list_partition_offsets(dict.fromkeys(wanted, spec), isolation)
            for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
    return {tuple(each): last[each].offset if last[each].offset > first[each].offset else 0 for each in wanted}
