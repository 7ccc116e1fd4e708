"""Records that are still text: what a reader yields, a pack carries, and `parse` turns into a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from producers.arrays import Array, Bytes, Ints
from producers.core.batch import Batch
from producers.core.notices import Notice
from producers.core.places import Origin, Places, Rejection
from producers.core.schema import Schema
from producers.core.schemas import FLOW
from producers.text.simd import PADDING, joined, padded
from producers.text.split import find_lines, have_content
from producers.text.write import write_rows

MAX_RECORD_BYTES = 256 * 1024
TOO_LONG = f"longer than the limit of {MAX_RECORD_BYTES // 1024} KiB"


@dataclass(frozen=True)
class Layout:
    """How a record is written: as delimited cells, or as a JSON object when there is no delimiter."""

    schema: Schema
    delimiter: str | None = None
    columns: tuple[str | None, ...] = ()
    """The field in each column; None for a column that is passed over."""

    @cached_property
    def field_of_column(self) -> Ints:
        return np.array([-1 if name is None else self.schema.index[name] for name in self.columns], np.int64)


@dataclass(frozen=True)
class Chunk:
    layout: Layout
    text: Bytes
    bounds: Ints
    """The start and end of each record in `text`."""
    places: Places
    rejected: tuple[Rejection, ...] = ()
    """Records that the producer could not put into the layout at all."""
    notices: tuple[Notice, ...] = ()

    @classmethod
    def of_lines(cls, layout: Layout, lines: bytes, origin: Origin, first_line: int = 1) -> Self:
        """The lines that are not blank, each under its own number."""
        text = padded(b"" if lines.isspace() else lines)
        bounds = find_lines(text, 0, len(text) - PADDING)
        chunk = cls(layout, text, bounds, Places.consecutive(origin, first_line, len(bounds)))
        return chunk if (filled := have_content(text, bounds)).all() else chunk.take(filled)

    @classmethod
    def of_batch(cls, batch: Batch) -> Self:
        """Sessions as tab-separated text, which `parse` reads back."""
        out = np.empty(batch.room_for(np.arange(len(batch))), np.uint8)
        bounds = write_rows(out, batch.text, batch.spans, batch.numbers, batch.schema.writing_plan)
        layout = Layout(batch.schema, "\t", tuple(batch.schema.index))
        return cls(layout, out, bounds, batch.places, batch.rejected, batch.notices)

    @classmethod
    def of_records(cls, layout: Layout, records: Sequence[bytes], places: Places) -> Self:
        return cls(layout, *joined(records), places)

    @property
    def schema(self) -> Schema:
        return self.layout.schema

    def __len__(self) -> int:
        return len(self.bounds)

    def record(self, row: int) -> bytes:
        start, end = self.bounds[row]
        return self.text[start:end].tobytes()

    def take(self, rows: Array | slice) -> Self:
        """Those records, without the rejections and notices."""
        return type(self)(self.layout, self.text, self.bounds[rows], self.places.take(rows))


Piece = Chunk | Batch
"""What a reader yields: a sensor's flows as typed columns, and other records as text that is not yet parsed."""

NOTHING_YET = Chunk(Layout(FLOW), padded(), np.empty((0, 2), np.int32), Places.consecutive(Origin("", ""), 1, 0))
"""In place of a chunk, from input that is quiet but has not ended."""
