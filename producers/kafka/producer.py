"""What we ask of a Kafka producer. One test suite holds both libraries to it."""

from collections.abc import Sequence
from typing import Protocol

from producers.errors import BrokerError
from producers.kafka.security import CHECK_ADVICE

DELIVERY_TIMEOUT_MS = 300_000
LINGER_MS = 5


class Producer(Protocol):
    def send(self, topic: str, values: Sequence[bytes | None], keys: Sequence[bytes] | None = None) -> None:
        """Queue messages, blocking while the queue is full. Returning does not mean that they were delivered.

        A tombstone, whose value is None, needs a key.
        """

    def flush(self) -> None:
        """Block until the broker has acknowledged all that was sent. Raises `BrokerError` if any of it failed."""

    def close(self) -> None:
        """Drops whatever was not flushed."""


def undelivered(topic: str, cause: object) -> BrokerError:
    advice = f"; {CHECK_ADVICE}" if "authoriz" in str(cause).lower() else ""
    return BrokerError(f"Kafka did not take a message for {topic}: {cause}{advice}")
