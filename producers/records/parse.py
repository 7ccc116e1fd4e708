"""From text to a batch. This is the one place that decides whether a record is a valid session."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from producers.arrays import Bytes, Floats, Ints
from producers.core.batch import Batch
from producers.core.places import Origin, Places
from producers.core.schema import Schema
from producers.errors import InputError
from producers.records.chunk import MAX_RECORD_BYTES, Chunk, Layout
from producers.records.tidy import tidy
from producers.text.cells import convert
from producers.text.simd import padded
from producers.text.split import split_delimited, split_json


def parse(chunk: Chunk) -> Batch:
    """Every record becomes a session or a rejection, but for blank rows and repeated headers. Never raises."""
    layout, schema = chunk.layout, chunk.layout.schema
    spans = np.zeros((len(chunk), len(schema.fields), 2), np.int32)
    if layout.delimiter is None:
        unusual = split_json(chunk.text, chunk.bounds, *schema.names, schema.kinds, spans)
    else:
        unusual = split_delimited(chunk.text, chunk.bounds, ord(layout.delimiter), layout.field_of_column, spans)
    numbers, faults = _convert(schema, chunk.text, spans)
    documents = chunk.bounds if layout.delimiter is None else None
    batch = Batch(schema, chunk.text, spans, numbers, chunk.places, documents, chunk.rejected, chunk.notices)
    if schema.fewest_features:
        unusual |= (spans[:, :, 1] > spans[:, :, 0])[:, schema.features].sum(axis=1) < schema.fewest_features
    too_long = chunk.bounds[:, 1] - chunk.bounds[:, 0] > MAX_RECORD_BYTES
    byte_counts = numbers[schema.byte_counts]
    doubtful = np.flatnonzero(unusual | too_long | (faults >= 0) | (byte_counts > np.floor(byte_counts)).any(axis=0))
    return _reread(chunk, batch, doubtful) if len(doubtful) else batch


def batch_of(schema: Schema, sessions: Iterable[Mapping[str, Any] | bytes], source: str = "python") -> Batch:
    """A batch from dictionaries or JSON objects. Invalid ones are left out and listed in its `rejected`."""
    records = [session if isinstance(session, bytes) else orjson.dumps(session) for session in sessions]
    places = Places.consecutive(Origin(source, source), 1, len(records))
    return parse(Chunk.of_records(Layout(schema), records, places))


def _convert(schema: Schema, text: Bytes, spans: Ints) -> tuple[Floats, Ints]:
    numbers = np.empty((len(schema.number_slot), len(spans)))
    return numbers, convert(text, spans, schema.kinds, schema.required, schema.maxima, numbers)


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
    batch.numbers[:, tidied], faults = _convert(schema, text, spans)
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
