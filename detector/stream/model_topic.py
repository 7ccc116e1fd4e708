"""Carrying the serving model from the hub to the workers, over a compacted topic with one partition.

A model can outgrow a message, so it goes as chunks keyed by their hash, followed by a pointer that lists them.
Chunks that no pointer needs any more are deleted with tombstones.
"""

import hashlib
import logging
from collections.abc import Callable, Sequence

from detector.messages import ServingModel, decode_serving_model, encode
from detector.models.model import Base, Model
from detector.models.resolver import Resolver
from detector.models.storage import MAX_MODEL_BYTES, ModelError, check_size, from_bytes, to_bytes
from producers.errors import InputError
from producers.kafka.client import Consumer, Producer

log = logging.getLogger(__name__)

POINTER = b"serving"
CHUNK_BYTES = 512 * 1024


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
        keys: dict[str, list[str]] = {}
        for name, part in (("base", model.base), ("resolver", model.resolver)):
            data = to_bytes(part) if part else b""
            pieces = [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]
            keys[name] = list(map(_key, pieces))
            chunks.update(zip(keys[name], pieces, strict=True))
        pointer = ServingModel(
            model=model.name,
            generation=model.generation,
            notes=model.notes,
            base=keys["base"],
            resolver=keys["resolver"],
        )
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
        self._base: tuple[Sequence[str], Base] | None = None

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
            if not {*pointer.base, *pointer.resolver} <= self.chunks.keys():
                return  # compaction has taken its chunks, so a later pointer follows
            if not self._base or self._base[0] != pointer.base:
                self._base = pointer.base, from_bytes(self._joined(pointer.base, what), Base, what)
            resolver = from_bytes(self._joined(pointer.resolver, what), Resolver, what) if pointer.resolver else None
            model = Model(self._base[1], resolver, pointer.generation, pointer.notes)
            model.try_out()
        except (ValueError, TypeError, KeyError) as error:
            raise ModelError(f"{what} is damaged: {error!r}") from None
        if self._acceptable(model):
            self.model = model

    def _joined(self, keys: Sequence[str], what: str) -> bytes:
        check_size(sum(len(self.chunks[key]) for key in keys), what)
        return b"".join(self.chunks[key] for key in keys)
