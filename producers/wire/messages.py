"""From the messages of a sessions topic to chunks: packs and single sessions, mixed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from producers.core.schema import TABLE, Schema
from producers.errors import InputError
from producers.inputs.tables.files import layout_of
from producers.kafka.fetched import Fetched
from producers.records.chunk import MAX_RECORD_BYTES, Chunk, Layout
from producers.wire.keys import places_of
from producers.wire.pack import MAGIC, decode_pack

_OPEN = ord("{")
_ENOUGH_TO_REJECT = MAX_RECORD_BYTES + 1


def is_pack(value: bytes | None) -> bool:
    return value is not None and value.startswith(MAGIC)


def split_at_packs(fetched: Fetched) -> Iterator[Fetched]:
    """Each pack on its own, and each run of single sessions together."""
    first = 0
    for index in [index for index, value in enumerate(fetched.values) if value and value[0] == MAGIC[0]]:
        if index > first:
            yield fetched.cut(first, index)
        yield fetched.cut(index, first := index + 1)
    if first < len(fetched.values):
        yield fetched.cut(first) if first else fetched


def decode_messages(fetched: Fetched, schema: Schema) -> Chunk:
    """One piece from `split_at_packs`. Never raises: what is not usable becomes the chunk's rejections."""
    values, layout = fetched.values, Layout(schema)
    if is_pack(values[0]):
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
    blank = [row for row, value in enumerate(values) if not value or (value[0] != _OPEN and _is_blank(value))]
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
    records = [value[:_ENOUGH_TO_REJECT] if value else b"" for value in fetched.values]
    return Chunk.of_records(layout, records, places_of(fetched))


def _rejecting(chunk: Chunk, rows: Sequence[int], reason: str) -> Chunk:
    rejected = [chunk.places.reject(row, chunk.record(row), reason) for row in rows]
    return replace(chunk.take(np.delete(np.arange(len(chunk)), rows)), rejected=(*chunk.rejected, *rejected))
