"""Finding the lines of a block and the cells of each line.

A cell of a plain row can be copied between JSON's quotes as it stands. A row with anything else (quoting, escapes,
text that is not ASCII) is only marked unusual, for a library to read.
"""

import numpy as np

from producers.arrays import Bytes, Flags, Ints
from producers.jit import kernel, step, widen
from producers.text.simd import WIDTH, below_mask, byte_at, equal_mask, lowest_bit

PLAIN, UNUSUAL, BROKEN = range(3)
"""The forms of a row. The cells of a broken one cannot be told apart."""

_TAB, _NEWLINE, _RETURN, _SPACE, _QUOTE, _BACKSLASH = b'\t\n\r "\\'


@step
def within(at: int, end: int) -> int:
    """A mask of the bytes from `at` that lie before `end`."""
    return (1 << min(WIDTH, end - at)) - 1


@kernel
def find_lines(text: Bytes, start: int, end: int) -> Ints:
    """The start and end of each line, without its line ending. The last line needs none."""
    newlines = 0
    for at in range(start, end):
        newlines += byte_at(text, at) == _NEWLINE
    unfinished = end > start and byte_at(text, end - 1) != _NEWLINE
    bounds = np.empty((newlines + unfinished, 2), np.int32)
    row, first = 0, start
    for at in range(start, end, WIDTH):
        hits = equal_mask(text, at, _NEWLINE) & within(at, end)
        while hits:
            last = at + lowest_bit(hits)
            bounds[row, 0], bounds[row, 1] = first, last - (last > first and byte_at(text, last - 1) == _RETURN)
            row, first, hits = row + 1, last + 1, hits & (hits - 1)
    if unfinished:
        bounds[row, 0], bounds[row, 1] = first, end - (byte_at(text, end - 1) == _RETURN)
    return bounds


@kernel
def split_delimited(text: Bytes, bounds: Ints, delimiter: int, field_of_column: Ints, spans: Ints) -> Bytes:
    """Fill `spans` by field, and return each row's form. A column whose field is -1 is passed over."""
    forms = np.empty(len(bounds), np.uint8)
    last_column = len(field_of_column) - 1
    for row in range(len(bounds)):
        first, end = widen(bounds[row, 0]), widen(bounds[row, 1])
        column = strange = spaces = surplus = 0
        for at in range(first, end, WIDTH):
            hits = equal_mask(text, at, delimiter) & within(at, end)
            special = below_mask(text, at, _SPACE) | equal_mask(text, at, _QUOTE) | equal_mask(text, at, _BACKSLASH)
            strange |= special & ~hits & within(at, end)
            spaces |= equal_mask(text, at, _SPACE) & ~hits & within(at, end)
            while hits and column < last_column:
                last, field = at + lowest_bit(hits), field_of_column[np.uint64(column)]
                if field >= 0:
                    spans[row, np.uint64(field), 0], spans[row, np.uint64(field), 1] = first, last
                column, first, hits = column + 1, last + 1, hits & (hits - 1)
            surplus |= hits
        field = field_of_column[column]
        if field >= 0:
            spans[row, field, 0], spans[row, field, 1] = first, end
        unusual = strange != 0 or (spaces != 0 and _is_padded(text, spans, row))
        forms[row] = BROKEN if surplus or column != last_column else UNUSUAL if unusual else PLAIN
    return forms


@step
def _is_padded(text: Bytes, spans: Ints, row: int) -> bool:
    """Whether any of the row's cells begins or ends with a space."""
    for field in range(spans.shape[1]):
        start, end = widen(spans[row, field, 0]), widen(spans[row, field, 1])
        if end > start and (byte_at(text, start) == _SPACE or byte_at(text, end - 1) == _SPACE):
            return True
    return False


@kernel
def have_content(text: Bytes, bounds: Ints) -> Flags:
    """Whether each line holds anything but white space."""
    filled = np.empty(len(bounds), np.bool_)
    for row in range(len(bounds)):
        at, end = widen(bounds[row, 0]), widen(bounds[row, 1])
        while at < end and (byte_at(text, at) == _SPACE or _TAB <= byte_at(text, at) <= _RETURN):
            at += 1
        filled[row] = at < end
    return filled
