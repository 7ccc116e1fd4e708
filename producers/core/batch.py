"""Valid sessions in columns, with no Python object per field."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import orjson

from producers.arrays import Array, Bytes, Flags, Floats, Hashes, Ints
from producers.core.notices import Notice
from producers.core.places import ORIGIN, Places, Rejection
from producers.core.schema import BENIGN, Kind, Schema
from producers.errors import InputError
from producers.text.cells import factorise, hash_cells
from producers.text.digits import LONGEST_NUMBER
from producers.text.simd import PADDING
from producers.text.write import cell_bytes, gather_cells, write_objects

UNLABELLED = -1


@dataclass(frozen=True)
class Batch:
    schema: Schema
    text: Bytes
    spans: Ints
    """By session and field, the start and end of the cell in `text`, escaped for JSON. Empty when absent, and for
    a number that was computed."""
    numbers: Floats
    """By `Schema.number_slot` and session. NaN when absent."""
    places: Places
    documents: Ints | None = None
    """For sessions that came as JSON, the bounds of each object in `text`, extra fields and all."""
    rejected: tuple[Rejection, ...] = ()
    """The records that came with these sessions but are not valid."""
    notices: tuple[Notice, ...] = ()
    """What the detections beside the sensor had to say by the end of these sessions."""

    @classmethod
    def concat(cls, batches: Sequence["Batch"]) -> Self:
        """The sessions of one or more batches, holding on to no text but their own cells."""
        size = sum(cell_bytes(batch.spans, np.arange(len(batch))) for batch in batches)
        if size >= 2**31 - PADDING:
            raise InputError("more than 2 GB of sessions at once; take a smaller sample")
        text = np.zeros(size + PADDING, np.uint8)
        spans = np.empty((sum(map(len, batches)), *batches[0].spans.shape[1:]), np.int32)
        row = written = 0
        for batch in batches:
            written = gather_cells(batch.text, batch.spans, text, written, spans[row : row + len(batch)])
            row += len(batch)
        numbers = np.hstack([batch.numbers for batch in batches])
        return cls(batches[0].schema, text, spans, numbers, Places.concat([batch.places for batch in batches]))

    def __len__(self) -> int:
        return len(self.spans)

    def take(self, rows: Array | slice) -> "Batch":
        """Those sessions, without the rejections and notices."""
        documents = None if self.documents is None else self.documents[rows]
        numbers = np.ascontiguousarray(self.numbers[:, rows])
        return Batch(self.schema, self.text, self.spans[rows], numbers, self.places.take(rows), documents)

    def number(self, name: str) -> Floats:
        column: Floats = self.numbers[self.schema.number_slot[name]]
        return column

    def has(self, name: str) -> Flags:
        if name in self.schema.number_slot:
            return ~np.isnan(self.number(name))
        spans = self.spans[:, self.schema.index[name]]
        return spans[:, 1] > spans[:, 0]

    def hashes(self, name: str) -> Hashes:
        """Stand-ins for a text field's values, equal whatever the letter case; 0 when absent."""
        return hash_cells(self.text, self.spans, self.schema.index[name])

    def raw_cell(self, row: int, name: str) -> bytes:
        start, end = self.spans[row, self.schema.index[name]]
        return self.text[start:end].tobytes()

    def cell(self, row: int, name: str) -> str:
        if not (written := self.raw_cell(row, name)) and name in self.schema.number_slot:
            return "" if np.isnan(value := self.number(name)[row]) else str(value).removesuffix(".0")
        return str(orjson.loads(b'"%b"' % written))

    def distinct(self, name: str) -> tuple[list[str], Ints]:
        """A text field's distinct values, lower-cased, and each session's index among them."""
        firsts, index = factorise(hashes := self.hashes(name))
        order = np.argsort(hashes[firsts])  # so that the order of the rows does not matter
        return [self.cell(row, name).lower() for row in firsts[order]], np.argsort(order)[index]

    @cached_property
    def families(self) -> Array:
        """`BENIGN` or the attack's family for each session, and "" where it has no label that we know."""
        labels, inverse = self.distinct(self.schema.label_field)
        families: Array = np.array([self.schema.family_of(label) or "" for label in labels], object)[inverse]
        return families

    @cached_property
    def labels(self) -> Ints:
        """1 for an attack, 0 for benign, or `UNLABELLED`."""
        return np.where(self.families == "", UNLABELLED, self.families != BENIGN).astype(np.int8)

    @cached_property
    def times(self) -> Floats:
        """Each session's own time in epoch seconds; NaN where it is not known."""
        name = self.schema.time_field
        if name is None:
            return np.full(len(self), np.nan)
        if self.schema.field(name).kind == Kind.NUMBER:
            return self.number(name)
        days = np.array([origin.day for origin in self.places.origins], np.float64)
        times: Floats = days[self.places.table[:, ORIGIN]] + self.number(name)
        return times

    def room_for(self, rows: Ints) -> int:
        """Enough bytes to write these rows, as JSON or as delimited cells."""
        each = int(self.schema.json_keys.ends[-1]) + len(self.schema.fields) + LONGEST_NUMBER * len(self.numbers) + 3
        return cell_bytes(self.spans, rows) + each * len(rows) + PADDING

    def as_documents(self, rows: Ints) -> tuple[Bytes, Ints]:
        """Text, and the bounds in it of each row as a JSON object: the one that it came as, or else its fields."""
        return self._write_objects(rows) if self.documents is None else (self.text, self.documents[rows])

    def json_lines(self) -> list[bytes]:
        """Each session's fields as a flat JSON object."""
        text, bounds = self._write_objects(np.arange(len(self)))
        return text[: bounds[-1, 1]].tobytes().split(b"\n") if len(self) else []

    def _write_objects(self, rows: Ints) -> tuple[Bytes, Ints]:
        out, plan = np.empty(self.room_for(rows), np.uint8), self.schema.writing_plan
        return out, write_objects(out, rows, self.text, self.spans, self.numbers, plan, *self.schema.json_keys)

    def sessions(self) -> list[dict[str, Any]]:
        return [orjson.loads(line) for line in self.json_lines()]
