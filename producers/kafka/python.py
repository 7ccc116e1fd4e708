"""Producing through kafka-python."""

from collections.abc import Sequence
from typing import Any

import kafka
from kafka.errors import KafkaError

from producers.kafka.greeting import connecting, connection_config
from producers.kafka.producer import DELIVERY_TIMEOUT_MS, LINGER_MS, undelivered
from producers.kafka.python_batches import BATCH_BYTES, send_in_batches
from producers.kafka.settings import KafkaSettings

_QUEUE_BYTES = 32 << 20
_REQUEST_BYTES = 8 << 20
_FUTURE_BYTES = 500


class PythonProducer:
    def __init__(self, settings: KafkaSettings) -> None:
        with connecting(settings):
            self._producer = kafka.KafkaProducer(
                **connection_config(settings),
                allow_auto_create_topics=False,
                metrics_enabled=False,
                enable_idempotence=True,
                compression_type="lz4",
                linger_ms=2 * LINGER_MS,  # a request costs this library most of a millisecond
                batch_size=BATCH_BYTES,
                max_request_size=_REQUEST_BYTES,
                delivery_timeout_ms=DELIVERY_TIMEOUT_MS,
                max_block_ms=DELIVERY_TIMEOUT_MS,
            )
        self._pending: list[tuple[str, list[Any]]] = []
        self._pending_bytes = 0

    def send(self, topic: str, values: Sequence[bytes | None], keys: Sequence[bytes] | None = None) -> None:
        try:
            if keys:
                futures = [self._producer.send(topic, value, key) for value, key in zip(values, keys, strict=True)]
            else:
                futures = list(send_in_batches(self._producer, topic, values)) if values else []  # type: ignore[arg-type]
        except KafkaError as error:
            raise undelivered(topic, error) from error
        self._pending.append((topic, futures))
        # The library's own queue has no bound.
        self._pending_bytes += sum(map(len, filter(None, values))) + _FUTURE_BYTES * len(futures)
        if self._pending_bytes > _QUEUE_BYTES:
            self.flush()

    def flush(self) -> None:
        self._producer.flush()
        for topic, futures in self._pending:
            for future in futures:
                if not future.succeeded():
                    raise undelivered(topic, future.exception)
        self._pending, self._pending_bytes = [], 0

    def close(self) -> None:
        self._producer.close(timeout=0)
