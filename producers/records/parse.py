"""From text to a batch. This is the one place that decides whether a record is a valid session."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from producers.arrays import Bytes, Floats, Ints
from producers.core.batch import Batch
from producers.core.places import Origin, Places
from producers.core.schema import TABLE, Schema
from producers.errors import InputError
from producers.records.chunk import MAX_RECORD_BYTES, Chunk, Layout, Piece
from producers.records.tidy import tidy
from producers.text.cells import VALID, convert
from producers.text.objects import split_objects
from producers.text.simd import padded
from producers.text.split import PLAIN, split_delimited


def parse(chunk: Piece) -> Batch:
    """Every record becomes a session or a rejection, but for blank rows and repeated headers. Never raises."""
    if isinstance(chunk, Batch):
        return chunk
    layout, schema = chunk.layout, chunk.schema
    spans, forms = split(chunk)
    numbers, faults = convert_cells(schema, chunk.text, spans)
    unusual = forms != PLAIN
    documents = chunk.bounds if layout.delimiter is None else None
    batch = Batch(schema, chunk.text, spans, numbers, chunk.places, documents, chunk.rejected, chunk.notices)
    if schema.name == TABLE:  # no one cell is required, so a blank or nearly blank row is told by counting
        filled = (spans[:, :, 1] > spans[:, :, 0])[:, schema.features or slice(None)]
        unusual |= filled.sum(axis=1) < max(1, schema.fewest_features)
    too_long = chunk.bounds[:, 1] - chunk.bounds[:, 0] > MAX_RECORD_BYTES
    doubtful = np.flatnonzero(unusual | too_long | (faults != VALID))
    return _reread(chunk, batch, doubtful) if len(doubtful) else batch


def batch_of(schema: Schema, sessions: Iterable[Mapping[str, Any] | bytes], source: str = "python") -> Batch:
    """A batch from dictionaries or JSON objects. Invalid ones are left out and listed in its `rejected`."""
    records = [session if isinstance(session, bytes) else orjson.dumps(session) for session in sessions]
    places = Places.consecutive(Origin(source, source), 1, len(records))
    return parse(Chunk.of_records(Layout(schema), records, places))


def split(chunk: Chunk) -> tuple[Ints, Bytes]:
    """The spans of each record's cells, by field, and each record's form."""
    layout, schema = chunk.layout, chunk.schema
    spans = np.zeros((len(chunk), len(schema.fields), 2), np.int32)
    if layout.delimiter is None:
        return spans, split_objects(chunk.text, chunk.bounds, *schema.key_table, schema.kinds, spans)
    return spans, split_delimited(chunk.text, chunk.bounds, ord(layout.delimiter), layout.field_of_column, spans)


def convert_cells(schema: Schema, text: Bytes, spans: Ints) -> tuple[Floats, Ints]:
    """The numbers, and each record's first invalid field, which is negative if it has none."""
    numbers = np.empty((len(schema.number_slot), len(spans)))
    return numbers, convert(text, spans, schema.kinds, schema.required, schema.whole, schema.maxima, numbers)


def _reread(chunk: Chunk, batch: Batch, doubtful: Ints) -> Batch:
    """Tidy the doubtful records, append their cells to the text, and check them as the others were checked."""
    schema, reasons, tidied, pieces = batch.schema, {}, [], []
    for row in doubtful.tolist():
        try:
            if result := tidy(chunk.record(row), chunk.layout):
                tidied.append(row)
                pieces += [*result[0], result[1]]
        except InputError as error:
            reasons[row] = str(error)

    text = padded(chunk.text, b"".join(pieces))
    edges = np.cumsum([len(chunk.text), *map(len, pieces)], dtype=np.int32)
    bounds = np.column_stack([edges[:-1], edges[1:]]).reshape(len(tidied), len(schema.fields) + 1, 2)
    spans = bounds[:, :-1].copy()
    batch.numbers[:, tidied], faults = convert_cells(schema, text, spans)
    batch.spans[tidied] = spans
    documents = None if batch.documents is None else batch.documents.copy()
    if documents is not None:
        documents[tidied] = bounds[:, -1]

    keep = np.ones(len(chunk), bool)
    keep[doubtful] = False
    keep[tidied] = faults < 0
    for index in np.flatnonzero(faults >= 0):
        start, end = spans[index, faults[index]]
        reasons[tidied[index]] = schema.fields[faults[index]].why_invalid(text[start:end].tobytes().decode())
    rejected = [chunk.places.reject(row, chunk.record(row), reasons[row]) for row in sorted(reasons)]
    valid = Batch(schema, text, batch.spans, batch.numbers, batch.places, documents).take(keep)
    return replace(valid, rejected=(*chunk.rejected, *rejected), notices=chunk.notices)
