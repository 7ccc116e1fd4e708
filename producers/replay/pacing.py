"""When each record of a replay is due, in seconds from its start."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from producers.arrays import Floats
from producers.core.places import LINE
from producers.core.schema import Kind
from producers.errors import InputError
from producers.records.chunk import Piece
from producers.records.parse import parse


class Pace(Protocol):
    @property
    def lines_at_once(self) -> int:
        """How many to read ahead, which bounds what an interrupted replay sends again."""

    def due(self, chunk: Piece) -> Floats:
        """Never earlier than the record before."""


@dataclass
class Rate:
    per_second: float
    _counted: int = 0

    @property
    def lines_at_once(self) -> int:
        return max(1, int(self.per_second / 20))

    def due(self, chunk: Piece) -> Floats:
        self._counted += len(chunk)
        return np.arange(self._counted - len(chunk), self._counted) / self.per_second


@dataclass
class Speed:
    """Recorded times, `factor` times faster. A record that is out of order goes at once."""

    factor: float
    lines_at_once = 1000
    _stream: str = ""
    _latest: float = np.nan
    _elapsed: float = 0.0

    def due(self, chunk: Piece) -> Floats:
        if not len(chunk):
            return np.empty(0)
        batch, schema, origin = parse(chunk), chunk.schema, chunk.places.origins[0]
        if schema.time_field is None or (len(batch) and not batch.has(schema.time_field).any()):
            raise InputError(f"{origin.source} records no times, so --speed cannot follow them; use --rate")
        times = np.full(len(chunk), np.nan)
        lines = chunk.places.table[:, LINE]
        valid = slice(None) if len(batch) == len(chunk) else np.searchsorted(lines, batch.places.table[:, LINE])
        undated = schema.field(schema.time_field).kind == Kind.CLOCK and origin.day is None
        times[valid] = batch.number(schema.time_field) if undated else batch.times
        if origin.stream != self._stream and np.fmin.reduce(times) < self._latest:
            self._latest = np.nan  # another pass, or a file that starts over
        latest = np.fmax.accumulate(np.append(self._latest, times))
        elapsed: Floats = self._elapsed + np.cumsum(np.nan_to_num(np.diff(latest)))
        self._stream, self._latest, self._elapsed = origin.stream, latest[-1], elapsed[-1]
        return elapsed / self.factor
