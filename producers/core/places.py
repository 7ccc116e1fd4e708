"""Where each record came from, which is also what makes its id."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import orjson

from producers.arrays import Array, Ints

ORIGIN, STAMP, LINE = range(3)
KEPT_INPUT_BYTES = 64 * 1024


def identity(*parts: bytes | str) -> str:
    """A short, stable name for a stream of records."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:14]


@dataclass(frozen=True)
class Origin:
    stream: str
    """Unique to one reading of one source; the first part of its records' ids."""
    source: str
    """The file or topic, as people know it."""
    day: int | None = None
    """Midnight in epoch seconds, for records that carry only a time of day."""
    sensor: str | None = None
    """The name of the sensor that saw them, for flows."""

    @classmethod
    def checked(cls, stream: str, source: str, day: int | None, sensor: str | None = None) -> Self:
        """From a message. Raises `ValueError`."""
        texts_fit = all(
            isinstance(text, str) and len(text) <= 1024 for text in (stream, source, "" if sensor is None else sensor)
        )
        if not texts_fit or not (day is None or (isinstance(day, int) and 0 <= day < 2**37)):
            raise ValueError("bad origin")
        return cls(stream, source, day, sensor)


@dataclass(frozen=True)
class Places:
    """One row of `table` per record: its index in `origins`, a stamp, and its 1-based line.

    The stamp is 0 except where a line alone may repeat, as offsets do when a topic is created again.
    """

    origins: tuple[Origin, ...]
    table: Ints

    @classmethod
    def consecutive(cls, origin: Origin, first_line: int, count: int) -> Self:
        table = np.zeros((count, 3), np.int64)
        table[:, LINE] = np.arange(first_line, first_line + count)
        return cls((origin,), table)

    @classmethod
    def concat(cls, parts: Sequence["Places"]) -> Self:
        index: dict[Origin, int] = {}
        tables = [part.table.copy() for part in parts]
        for part, table in zip(parts, tables, strict=True):
            renumbered = np.array([index.setdefault(origin, len(index)) for origin in part.origins], np.int64)
            table[:, ORIGIN] = renumbered[table[:, ORIGIN]]
        return cls(tuple(index), np.concatenate(tables))

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: Array | slice) -> "Places":
        return Places(self.origins, self.table[rows])

    def at_sensor(self, sensor: str) -> "Places":
        return Places(tuple(replace(origin, sensor=sensor) for origin in self.origins), self.table)

    def describe(self, row: int) -> dict[str, Any]:
        """The record's `id`, `source` and `line`."""
        index, stamp, line = self.table[row].tolist()
        origin = self.origins[index]
        record_id = f"{origin.stream}-{line}-{stamp}" if stamp else f"{origin.stream}-{line}"
        return {"id": record_id, "source": origin.source, "line": line}

    def reject(self, row: int, record: bytes, reason: str) -> "Rejection":
        kept = record[:KEPT_INPUT_BYTES].decode(errors="backslashreplace")
        return Rejection(**self.describe(row), reason=reason, input=kept, truncated=len(record) > KEPT_INPUT_BYTES)


@dataclass(frozen=True)
class Rejection:
    """A record that cannot be scored, as it appears in the rejected output."""

    id: str
    source: str
    line: int
    reason: str
    input: str
    truncated: bool = False

    def to_json(self) -> bytes:
        return orjson.dumps(self)

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}: {self.reason}"
