"""Asking a cluster what we may do, without doing it: nothing is written, created, joined or committed."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kafka import errors
from kafka.protocol.consumer import HeartbeatRequest
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest
from kafka.protocol.producer import InitProducerIdRequest

from producers.kafka.admin import MODELS_SEGMENT_MS, ask, live_brokers, topic_config, try_creating
from producers.kafka.settings import MESSAGE_BYTES, STREAMS, KafkaSettings

OK, UNKNOWN, MISSING = "ok", "unknown", "missing"


class Right(NamedTuple):
    """In the terms of Kafka's access control lists."""

    operation: str
    resource: str
    name: str = ""
    prefixed: bool = False

    def __str__(self) -> str:
        named = f"{self.resource}s that begin with {self.name}" if self.prefixed else f"{self.resource} {self.name}"
        return f"{self.operation} on the {named.strip()}"


class Finding(NamedTuple):
    outcome: str
    subject: str
    detail: str = ""


def examine(admin: Any, settings: KafkaSettings, rights: Sequence[Right]) -> Iterator[Finding]:
    yield from _brokers(admin)
    names = list(dict.fromkeys(right.name for right in rights if right.resource == "topic"))
    topics = {topic["name"]: topic for topic in admin.describe_topics(names)}
    for name in names:
        yield _topic(admin, settings, topics[name])
    for right in rights:
        allowed = _allows(topics[right.name], right) if right.resource == "topic" else _grants(admin, right)
        if allowed is None:
            yield Finding(UNKNOWN, str(right), "the broker does not say")
        else:
            yield Finding(OK if allowed else MISSING, str(right))


def _brokers(admin: Any) -> Iterator[Finding]:
    """Clients go on to the addresses that brokers advertise, which may not be the one that we were given."""
    for broker in live_brokers(admin):
        subject = f"a connection to the broker at {broker.host}:{broker.port}"
        try:
            ask(admin, MetadataRequest(topics=[], allow_auto_topic_creation=False), broker.node_id)
            yield Finding(OK, subject)
        except errors.KafkaError as error:
            yield Finding(MISSING, subject, str(error))


def _topic(admin: Any, settings: KafkaSettings, topic: dict[str, Any]) -> Finding:
    name, error = topic["name"], errors.for_code(topic["error_code"])
    subject, stream = f"the topic {name}", {settings.topic(stream): stream for stream in STREAMS}.get(name)
    if error is errors.TopicAuthorizationFailedError:
        return Finding(UNKNOWN, subject, "it is hidden from a user with no right to it")
    if error is errors.UnknownTopicOrPartitionError:
        if not stream:
            return Finding(MISSING, subject, "it does not exist")
        if refusals := try_creating(admin, settings, {name: stream}, dry_run=True):
            return Finding(MISSING, subject, f"it does not exist and cannot be created: {refusals[name]}")
        return Finding(OK, subject, "it does not exist yet, and will be created")
    if not topic["partitions"]:
        return Finding(MISSING, subject, error.__name__)
    if stream == "models" and len(topic["partitions"]) > 1:
        return Finding(MISSING, subject, "it must have one partition, so that its order is kept")
    return _configuration(admin, name, stream) if stream else Finding(OK, subject)


def _configuration(admin: Any, name: str, stream: str) -> Finding:
    subject = f"the topic {name}"
    if not (config := topic_config(admin, name)):
        return Finding(OK, subject, "its settings are hidden without DescribeConfigs")
    if stream == "models" and config["cleanup.policy"]["value"] != "compact":
        return Finding(MISSING, subject, "it needs cleanup.policy=compact, or retention will delete the model")
    if stream in ("sessions", "models") and int(config["max.message.bytes"]["value"]) < MESSAGE_BYTES:
        return Finding(MISSING, subject, f"it needs max.message.bytes of {MESSAGE_BYTES} or more")
    if stream == "models" and int(config["segment.ms"]["value"]) > MODELS_SEGMENT_MS:
        return Finding(OK, subject, f"old models would be compacted away sooner with segment.ms={MODELS_SEGMENT_MS}")
    return Finding(OK, subject)


def _allows(topic: dict[str, Any], right: Right) -> bool | None:
    if topic["error_code"] == errors.TopicAuthorizationFailedError.errno:
        return False
    listed = topic.get("authorized_operations")
    return right.operation.upper() in listed if listed else None


def _grants(admin: Any, right: Right) -> bool:
    """A broker authorizes a request before it looks at what it asks, so a request that can change nothing will do."""
    group = right.name + "check" * right.prefixed
    if right.resource == "cluster":
        request = InitProducerIdRequest(transactional_id=None, transaction_timeout_ms=0, max_version=1)
    elif right.operation == "Read":
        request = HeartbeatRequest(group_id=group, generation_id=-1, member_id="detector-check", max_version=2)
    else:
        request = FindCoordinatorRequest(key=group, key_type=0, max_version=2)
    return not issubclass(errors.for_code(ask(admin, request).error_code), errors.AuthorizationError)
