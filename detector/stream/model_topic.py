"""Carrying the serving model from the hub to the workers, over a compacted topic with one partition.

A model can outgrow a message, so it goes as chunks keyed by their hash, followed by a pointer that lists them.
Chunks that no pointer needs any more are deleted with tombstones.
"""

import hashlib
import logging
from collections.abc import Callable, Sequence
from typing import Any

from detector.messages import ServingModel, decode_serving_model, encode
from detector.models.decision import Decision
from detector.models.model import Base, Model
from detector.models.precedents import Precedents
from detector.models.resolver import Resolver
from detector.models.storage import MAX_MODEL_BYTES, ModelError, check_size, from_bytes, to_bytes
from detector.parts import Part
from producers.errors import InputError
from producers.kafka.client import Consumer, Producer

log = logging.getLogger(__name__)

POINTER = b"serving"
CHUNK_BYTES = 512 * 1024
_PARTS: dict[str, type[Part]] = {"base": Base, "resolver": Resolver, "decision": Decision, "precedents": Precedents}


def _key(chunk: bytes) -> str:
    return hashlib.sha256(chunk).hexdigest()


class ModelPublisher:
    def __init__(self, producer: Producer, topic: str, leftovers: set[str]) -> None:
        """`leftovers` are the chunks that an earlier hub left in the topic."""
        self._producer, self._topic = producer, topic
        self._in_topic, self._sent_by_us = set(leftovers), set[str]()
        self.published: Model | None = None

    def publish(self, model: Model) -> None:
        """Blocks until it is acknowledged."""
        chunks: dict[str, bytes] = {}
        keys: dict[str, Any] = {}
        for name in _PARTS:
            data = to_bytes(part) if (part := getattr(model, name)) else b""
            pieces = [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]
            keys[name] = list(map(_key, pieces))
            chunks.update(zip(keys[name], pieces, strict=True))
        pointer = ServingModel(model=model.name, generation=model.generation, notes=model.notes, **keys)
        new, outdated = list(chunks.keys() - self._sent_by_us), list(self._in_topic - chunks.keys())
        self._producer.send(self._topic, [chunks[key] for key in new], [key.encode() for key in new])
        self._producer.flush()  # a chunk that had to be sent again must still precede its pointer
        self._producer.send(self._topic, [encode(pointer)], [POINTER])
        self._producer.flush()  # nothing is deleted until what replaces it is safe
        self._producer.send(self._topic, [None] * len(outdated), [key.encode() for key in outdated])
        self._producer.flush()
        self._in_topic, self._sent_by_us, self.published = set(chunks), set(chunks), model


class ModelFollower:
    """The latest sound model in the topic. One that is damaged or not `acceptable` is refused, and `model` stays."""

    def __init__(self, consumer: Consumer, acceptable: Callable[[Model], bool]) -> None:
        self._consumer, self._acceptable = consumer, acceptable
        self.chunks: dict[str, bytes] = {}
        self.model: Model | None = None
        self._offset = 0
        self._parts: dict[str, tuple[list[str], Any]] = dict.fromkeys(_PARTS, ([], None))

    def catch_up(self, end: int, stopped: Callable[[], bool]) -> None:
        while self._offset < end and not stopped():
            self.poll(0.01)

    def poll(self, timeout: float) -> None:
        for fetched in self._consumer.poll(64, timeout):
            for key, value in zip(fetched.keys, fetched.values, strict=True):
                self._take(key or b"", value)
            self._offset = fetched.offsets[-1] + 1

    def close(self) -> None:
        self._consumer.close()

    def _take(self, key: bytes, value: bytes | None) -> None:
        name = key.decode(errors="replace")
        if value is None:
            self.chunks.pop(name, None)
        elif key == POINTER:
            try:
                self._adopt(value)
            except InputError as error:
                log.warning("keeping the serving model: %s", error)
        elif name == _key(value):
            self.chunks[name] = value
            while sum(map(len, self.chunks.values())) > 2 * MAX_MODEL_BYTES:
                del self.chunks[next(iter(self.chunks))]

    def _adopt(self, described: bytes) -> None:
        what = "the model in the topic"
        pointer = decode_serving_model(described)
        try:
            keys_of = {name: getattr(pointer, name) for name in _PARTS}
            if not all(key in self.chunks for keys in keys_of.values() for key in keys):
                return  # compaction has taken its chunks, so a later pointer follows
            for name, keys in keys_of.items():
                if self._parts[name][0] != keys:
                    self._parts[name] = keys, from_bytes(self._joined(keys, what), _PARTS[name], what) if keys else None
            parts = {name: part for name, (_, part) in self._parts.items()}
            model = Model(generation=pointer.generation, notes=pointer.notes, **parts)
            model.try_out()
        except (ValueError, TypeError, KeyError) as error:
            raise ModelError(f"{what} is damaged: {error!r}") from None
        if self._acceptable(model):
            self.model = model

    def _joined(self, keys: Sequence[str], what: str) -> bytes:
        check_size(sum(len(self.chunks[key]) for key in keys), what)
        return b"".join(self.chunks[key] for key in keys)
