"""Sending what a reader yields to the sessions topic. It blocks when the broker is slow, and drops nothing."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from producers.kafka.client import Producer
from producers.kafka.lag import LagLimit
from producers.reader import NOTHING_YET, Position
from producers.records.chunk import Piece
from producers.records.parse import parse
from producers.replay.pacing import Pace
from producers.wire.keys import encode_keys
from producers.wire.pack import encode_notes, encode_packs

SAVE_SECONDS = 1.0
TICK_SECONDS = 0.005
LAG_SECONDS = 0.05


class Feed(Protocol):
    """A `Reader` of files, or a `TopicReader`."""

    @property
    def position(self) -> Position: ...

    def read(self, max_lines: int | None = None) -> Piece | None: ...

    def checkpoint(self, save: Callable[[Position], object], position: Position | None = None) -> None: ...

    def close(self) -> None: ...


@dataclass
class Replay:
    reader: Feed
    producer: Producer
    topic: str
    save: Callable[[Position], None]
    """Keeps a position that the broker has acknowledged everything before."""
    pack: bool = True
    pace: Pace | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    sent: int = 0
    lag: LagLimit | None = None

    def run(self) -> bool:
        """Whether the input ended. If it did not, a new reader at the last saved position sends the rest."""
        began = saved_at = time.monotonic()
        position = saved = self.reader.position
        limits = (self.pace.lines_at_once if self.pace else 0, self.lag.stride if self.lag else 0)
        at_once = min(filter(None, limits), default=None)
        while not self.stop.is_set():
            asked_at = time.monotonic()
            if self.lag and self.lag.reached(self.sent):
                self.stop.wait(LAG_SECONDS)
            elif (chunk := self.reader.read(at_once)) is None:
                self.producer.flush()
                return True
            elif chunk is NOTHING_YET:
                began += time.monotonic() - asked_at  # a quiet spell earns no burst
            else:
                if self.pace is None:
                    self._send(chunk)
                elif not self._send_when_due(chunk, self.pace, began):
                    break
                position = self.reader.position
            if position is not saved and time.monotonic() - saved_at >= SAVE_SECONDS:
                self._commit(position)
                saved, saved_at = position, time.monotonic()
        self._commit(position)
        return False

    def _commit(self, position: Position) -> None:
        """A crash before the end of this sends what followed the last position again, under the same ids."""
        self.producer.flush()
        self.reader.checkpoint(self.save, position)

    def _send_when_due(self, chunk: Piece, pace: Pace, began: float) -> bool:
        """Whether all of it went. When told to stop, it still finishes a chunk that is nearly due."""
        due, first = began + pace.due(chunk), 0
        self._send(replace(chunk.take(slice(0)), rejected=chunk.rejected, notices=chunk.notices))
        while first < len(chunk):
            last = int(np.searchsorted(due, time.monotonic(), "right"))
            if self.stop.is_set():
                if due[-1] - time.monotonic() > 1:
                    return False
                last = len(chunk)
            if last > first:
                self._send(chunk.take(slice(first, last)))
                first = last
            if first < len(chunk):
                self.stop.wait(max(TICK_SECONDS, due[first] - time.monotonic()))
        return True

    def _send(self, chunk: Piece) -> None:
        if self.pack:
            self.producer.send(self.topic, list(encode_packs(chunk)))
        else:
            batch = parse(chunk)
            self.producer.send(self.topic, list(encode_notes(chunk.schema, batch.rejected, batch.notices)))
            self.producer.send(self.topic, batch.json_lines(), encode_keys(batch.places))
        self.sent += len(chunk) + len(chunk.rejected)
