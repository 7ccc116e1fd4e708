"""The way into Kafka: producers through either library, and consumers through kafka-python.

librdkafka expands a compressed batch without any limit, so one crafted message could end a process at every start.
Its consumer is therefore not used.
"""

import logging
from collections.abc import Callable, Sequence
from importlib.util import find_spec

from producers.errors import BrokerError
from producers.kafka.consumer import Consumer
from producers.kafka.fetched import Fetched, Partition
from producers.kafka.producer import Producer
from producers.kafka.python import PythonProducer
from producers.kafka.settings import KafkaSettings
from producers.kafka.stalls import Stalls

__all__ = ["Client", "Consumer", "Fetched", "Partition", "Producer", "connect"]

log = logging.getLogger(__name__)


class Client:
    def __init__(self, settings: KafkaSettings, name: str, stalls: Stalls) -> None:
        self._settings, self._name, self._stalls = settings, name, stalls

    def producer(self) -> Producer:
        if self._name == "kafka-python":
            return PythonProducer(self._settings)
        from producers.kafka.confluent import ConfluentProducer

        return ConfluentProducer(self._settings)

    def member(self, topic: str, group: str, on_release: Callable[[bool], None]) -> Consumer:
        """A consumer that shares the topic with its group, from the group's offsets or else the earliest.

        `on_release` is called within `poll` when all its partitions are taken away: with True while it may
        still commit, and with False when they are already lost.
        """
        consumer = Consumer(self._settings, group, self._stalls)
        consumer.subscribe(topic, on_release)
        return consumer

    def reader(self, partitions: Sequence[Partition], group: str | None) -> Consumer:
        """A consumer of all these partitions that joins nothing, from the group's offsets or else the earliest."""
        consumer = Consumer(self._settings, group, self._stalls)
        consumer.assign(partitions)
        return consumer


def connect(settings: KafkaSettings, stalls: Stalls | None = None) -> Client:
    """While one of its consumers cannot go on, the log says why, and so does an entry in `stalls`."""
    has_confluent = find_spec("confluent_kafka") is not None
    name = settings.client or ("confluent" if has_confluent else "kafka-python")
    if name == "confluent" and not has_confluent:
        raise BrokerError("the confluent client is not installed; install the `fast` extra, or leave out --client")
    log.info("using the %s client for Kafka at %s", name, settings.bootstrap)
    return Client(settings, name, {} if stalls is None else stalls)
