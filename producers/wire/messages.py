"""From the messages of a sessions topic to chunks: packs and single sessions, mixed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from producers.core.schema import TABLE, Schema
from producers.errors import InputError
from producers.inputs.tables.files import layout_of
from producers.kafka.column import Column
from producers.kafka.fetched import Fetched
from producers.records.chunk import MAX_RECORD_BYTES, Chunk, Layout
from producers.wire.keys import places_of
from producers.wire.pack import MAGIC, decode_pack

_OPEN = ord("{")
_ENOUGH_TO_REJECT = MAX_RECORD_BYTES + 1


def holds_pack(fetched: Fetched) -> bool:
    """Whether its first message is a pack."""
    values = Column.of(fetched.values)
    start, end = values.bounds[0]
    return values.text[start : max(start, end)][: len(MAGIC)].tobytes() == MAGIC


def split_at_packs(fetched: Fetched) -> Iterator[Fetched]:
    """Each pack on its own, and each run of single sessions together."""
    first = 0
    for index in np.flatnonzero(Column.of(fetched.values).first_bytes == MAGIC[0]).tolist():
        if index > first:
            yield fetched.cut(first, index)
        yield fetched.cut(index, first := index + 1)
    if first < len(fetched.values):
        yield fetched.cut(first) if first else fetched


def decode_messages(fetched: Fetched, schema: Schema) -> Chunk:
    """One piece from `split_at_packs`. Never raises: what is not usable becomes the chunk's rejections."""
    values, layout = Column.of(fetched.values), Layout(schema)
    if holds_pack(fetched):
        try:
            chunk = decode_pack(values[0] or b"")
        except InputError as error:
            return _rejecting(_as_records(fetched, layout), [0], str(error))
        if chunk.schema is schema:
            return chunk
        if chunk.schema.name == schema.name == TABLE:
            return _as_the_models_table(chunk, schema)
        return _rejecting(chunk, range(len(chunk)), chunk.schema.unexpected(schema))
    # A blank line in a file is nothing, but a blank message is a record that must be accounted for.
    blank = [row for row in np.flatnonzero(values.first_bytes != _OPEN).tolist() if _is_blank(values[row] or b"")]
    chunk = _as_records(fetched, layout)
    return _rejecting(chunk, blank, fetched.unreadable or "an empty message or a tombstone") if blank else chunk


def _as_the_models_table(chunk: Chunk, schema: Schema) -> Chunk:
    """A pack of a user's table names its columns, and the model says what each is for."""
    if not len(chunk):
        return replace(chunk, layout=Layout(schema))
    try:
        names = tuple(name or "" for name in chunk.layout.columns)
        return replace(chunk, layout=layout_of(schema, chunk.layout.delimiter, names))
    except InputError as error:
        return _rejecting(chunk, range(len(chunk)), str(error))


def _is_blank(value: bytes) -> bool:
    return not value[:_ENOUGH_TO_REJECT].decode("utf-8-sig", "replace").strip()


def _as_records(fetched: Fetched, layout: Layout) -> Chunk:
    values = Column.of(fetched.values)
    bounds = values.bounds.copy()
    np.clip(bounds[:, 1], bounds[:, 0], bounds[:, 0] + _ENOUGH_TO_REJECT, out=bounds[:, 1])
    return Chunk(layout, values.text, bounds, places_of(fetched))


def _rejecting(chunk: Chunk, rows: Sequence[int], reason: str) -> Chunk:
    rejected = [chunk.places.reject(row, chunk.record(row), reason) for row in rows]
    return replace(chunk.take(np.delete(np.arange(len(chunk)), rows)), rejected=(*chunk.rejected, *rejected))
