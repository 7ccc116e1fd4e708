"""Writing cells back out as text. Each `put` returns the position after what it wrote."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from producers.arrays import Bytes, Floats, Ints
from producers.jit import kernel, step, widen
from producers.text.cells import LABEL, NUMBER, number, span_at
from producers.text.digits import put_number
from producers.text.simd import WIDTH, copy_block, padded

KIND, SLOT, WITH_POINT = range(3)
"""The columns of a plan for writing, which has a row for each field. A field with no number has slot -1."""

_QUOTE, _OPEN, _CLOSE, _TAB, _NEWLINE = b'"{}\t\n'


class Phrases(NamedTuple):
    """Fixed pieces of text for a kernel: phrase i is `text[ends[i]:ends[i + 1]]`."""

    text: Bytes
    ends: Ints


def phrases(pieces: Iterable[bytes]) -> Phrases:
    listed = list(pieces)
    return Phrases(padded(*listed), np.cumsum([0, *map(len, listed)]))


@step
def put(out: Bytes, to: int, text: Bytes, start: int, end: int) -> int:
    copy_block(out, to, text, start)
    done = WIDTH
    while done < end - start:
        copy_block(out, to + done, text, start + done)
        done += WIDTH
    return to + end - start


@step
def put_phrase(out: Bytes, to: int, text: Bytes, ends: Ints, index: int) -> int:
    return put(out, to, text, widen(ends[np.uint64(index)]), widen(ends[np.uint64(index + 1)]))


@step
def put_byte(out: Bytes, to: int, byte: int) -> int:
    out[np.uint64(to)] = byte
    return to + 1


@step
def _computed(numbers: Floats, row: int, plan: Ints, field: int) -> float:
    """The number of a cell that has no text, or NaN."""
    slot = plan[np.uint64(field), SLOT]
    return numbers[np.uint64(slot), np.uint64(row)] if slot >= 0 else np.nan


@step
def _put_object(
    out: Bytes, to: int, text: Bytes, spans: Ints, numbers: Floats, row: int, plan: Ints, keys: Bytes, ends: Ints
) -> int:
    """The row as a flat JSON object. Key i is `,"name":"`, and its last quote is dropped before a number."""
    opening = to
    for field in range(len(plan)):
        start, end = span_at(spans, row, field)
        if end > start:
            kind = plan[np.uint64(field), KIND]
            bare = kind == NUMBER or (kind == LABEL and abs(number(text, start, end)) < np.inf)
            to = put(out, put_phrase(out, to, keys, ends, field) - bare, text, start, end)
            to = put_byte(out, to, _QUOTE) - bare
        else:
            value = _computed(numbers, row, plan, field)
            if value >= 0:
                with_point = plan[np.uint64(field), WITH_POINT] != 0
                to = put_number(out, put_phrase(out, to, keys, ends, field) - 1, value, with_point)
    put_byte(out, opening, _OPEN)
    return put_byte(out, max(to, opening + 1), _CLOSE)


@kernel
def cell_bytes(spans: Ints, rows: Ints) -> int:
    """How much text the rows' cells hold."""
    total = 0
    for row in rows:
        for field in range(spans.shape[1]):
            start, end = span_at(spans, row, field)
            total += end - start
    return total


@kernel
def write_objects(
    out: Bytes, rows: Ints, text: Bytes, spans: Ints, numbers: Floats, plan: Ints, keys: Bytes, ends: Ints
) -> Ints:
    """Write each of these rows as a line of JSON, and return the lines' bounds."""
    bounds, to = np.empty((len(rows), 2), np.int32), 0
    for index, row in enumerate(rows):
        last = _put_object(out, to, text, spans, numbers, row, plan, keys, ends)
        bounds[index, 0], bounds[index, 1] = to, last
        to = put_byte(out, last, _NEWLINE)
    return bounds


@kernel
def write_rows(out: Bytes, text: Bytes, spans: Ints, numbers: Floats, plan: Ints) -> Ints:
    """Write each row as a line of tab-separated cells, and return the lines' bounds."""
    bounds, to = np.empty((len(spans), 2), np.int32), 0
    for row in range(len(spans)):
        bounds[row, 0] = to
        for field in range(len(plan)):
            (start, end), value = span_at(spans, row, field), _computed(numbers, row, plan, field)
            if end > start:
                to = put(out, to, text, start, end)
            elif value >= 0:
                to = put_number(out, to, value, plan[np.uint64(field), WITH_POINT] != 0)
            to = put_byte(out, to, _TAB)
        bounds[row, 1] = to - 1
        put_byte(out, to - 1, _NEWLINE)
    return bounds


@kernel
def gather_cells(text: Bytes, spans: Ints, out: Bytes, to: int, new_spans: Ints) -> int:
    """Copy only the text that `spans` point to into `out`, and point `new_spans` at the copies."""
    for row in range(len(spans)):
        for field in range(spans.shape[1]):
            new_spans[row, field, 0] = to
            start, end = span_at(spans, row, field)
            to = put(out, to, text, start, end)
            new_spans[row, field, 1] = to
    return to
