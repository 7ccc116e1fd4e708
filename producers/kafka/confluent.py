"""Producing through confluent-kafka."""

import logging
import ssl
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, Message

from producers.errors import BrokerError
from producers.kafka.producer import DELIVERY_TIMEOUT_MS, LINGER_MS, undelivered
from producers.kafka.security import Security, refused
from producers.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

_UNKNOWN = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC, KafkaError._UNKNOWN_PARTITION)
"""A broker that is starting says this of every topic, and the library then gives up on its messages."""
_UNKNOWN_SECONDS = 60
_AFTER_A_FATAL_ERROR = (KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT, KafkaError._FATAL)


def _security_config(security: Security) -> dict[str, str]:
    system = ssl.get_default_verify_paths()  # so that it trusts what the admin client does
    config = {
        "security.protocol": security.protocol,
        "ssl.ca.location": security.tls and (security.ca or system.cafile or system.capath),
        "ssl.certificate.location": security.cert,
        "ssl.key.location": security.key or security.cert,
        "ssl.key.password": security.key_password,
        "sasl.mechanism": security.sasl,
        "sasl.username": security.user,
        "sasl.password": security.password,
    }
    return {name: str(value) for name, value in config.items() if value}


class _Failure:
    """The first failure that the library reported through a callback, kept until a caller can be told."""

    def __init__(self) -> None:
        self.error: BrokerError | None = None
        self.dropped: BrokerError | None = None
        """Set when messages fail because of a fatal error, which the library may report only afterwards."""
        self.returned: list[tuple[str, Any, Any]] = []
        """Messages to send again, each as its topic, value and key."""

    def on_error(self, error: KafkaError) -> None:
        """The library would retry a refused password for ever. It gives the same code to a login that was cut off."""
        if error.code() == KafkaError._AUTHENTICATION and "Authentication failed" in error.str():
            self.error = self.error or refused(error.str())
        log.log(logging.WARNING if error.code() == KafkaError._SSL else logging.DEBUG, "Kafka: %s", error.str())

    def on_delivery(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self.note(error, str(message.topic()), message.value(), message.key())

    def note(self, error: KafkaError, topic: str, value: Any, key: Any) -> None:
        if error.code() in _UNKNOWN:
            self.returned.append((topic, value, key))
        elif error.code() in _AFTER_A_FATAL_ERROR:
            self.dropped = refused(error.str())
        elif not self.error:
            self.error = undelivered(topic, error.str())


class ConfluentProducer:
    def __init__(self, settings: KafkaSettings) -> None:
        self._failure = _Failure()
        self._producer = confluent_kafka.Producer({
            **_security_config(settings.security),
            "bootstrap.servers": settings.bootstrap,
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 2000,
            "socket.nagle.disable": True,
            "logger": logging.getLogger("librdkafka"),
            "enable.idempotence": True,
            "compression.type": "lz4",
            "linger.ms": LINGER_MS,
            "delivery.timeout.ms": DELIVERY_TIMEOUT_MS,
            "queue.buffering.max.kbytes": 32_768,
            "delivery.report.only.error": True,
            "on_delivery": self._failure.on_delivery,
            "error_cb": self._failure.on_error,
        })  # fmt: skip

    def send(self, topic: str, values: Sequence[bytes | None], keys: Sequence[bytes] | None = None) -> None:
        sent = 0
        while sent < len(values):
            # The loop over messages runs in C; the iterator's remainder says where a full queue stopped it.
            rest = iter(values[sent:])
            columns = (repeat(topic), rest, keys[sent:]) if keys else (repeat(topic), rest)
            try:
                deque(map(self._producer.produce, *columns), maxlen=0)
                break
            except BufferError:
                sent = len(values) - sum(1 for _ in rest) - 1
                self._serve(self._producer.poll, 0.005)
            except KafkaException as error:
                sent = len(values) - sum(1 for _ in rest)
                self._failure.note(error.args[0], topic, values[sent - 1], keys[sent - 1] if keys else None)
            self._check()
        self._check()

    def flush(self) -> None:
        failure, deadline = self._failure, None
        while not failure.error and (self._serve(self._producer.flush, 1) or failure.returned):
            if failure.returned:
                deadline = deadline or time.monotonic() + _UNKNOWN_SECONDS
                if time.monotonic() > deadline:
                    raise undelivered(failure.returned[0][0], "there is no such topic")
                time.sleep(0.5)
                returned, failure.returned = failure.returned, []
                for topic, value, key in returned:
                    self.send(topic, [value], [key])
        self._check()

    def close(self) -> None:
        self._producer.purge()
        self._serve(self._producer.flush, 0)

    def _check(self) -> None:
        if self._failure.dropped and not self._failure.error:
            self._serve(self._producer.poll, 1)
        if error := self._failure.error or self._failure.dropped:
            raise error

    def _serve(self, wait: Callable[[float], int], seconds: float) -> int:
        """The library raises a fatal error from here, inside a SystemError if it runs one of our callbacks first."""
        try:
            return wait(seconds)
        except (KafkaException, SystemError) as error:
            self._failure.error = self._failure.error or refused(error.__cause__ or error)
            return 0
