"""Finding the lines of a block and the cells of each line.

A cell that is found here can be copied between JSON's quotes as it stands. A row with anything else
(quoting, escapes, nesting, text that is not ASCII) is only marked unusual, for a library to read.
"""

import numpy as np

from producers.arrays import Bytes, Flags, Ints
from producers.jit import kernel, step, widen
from producers.text.cells import CATEGORY, NUMBER, number
from producers.text.simd import WIDTH, below_mask, byte_at, equal_mask, lowest_bit, word_at

_NEWLINE, _RETURN, _SPACE, _QUOTE, _BACKSLASH, _COMMA, _COLON, _OPEN, _CLOSE = b'\n\r "\\,:{}'
_NULL, _TRUE, _FALSE = (np.uint64(int.from_bytes(word, "little")) for word in (b"null", b"true", b"false"))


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
def split_delimited(text: Bytes, bounds: Ints, delimiter: int, field_of_column: Ints, spans: Ints) -> Flags:
    """Fill `spans` by field; a column whose field is -1 is passed over. Returns which rows are unusual."""
    unusual = np.empty(len(bounds), np.bool_)
    last_column = len(field_of_column) - 1
    for row in range(len(bounds)):
        first, end = widen(bounds[row, 0]), widen(bounds[row, 1])
        column = strange = spaces = 0
        for at in range(first, end, WIDTH):
            hits = equal_mask(text, at, delimiter) & within(at, end)
            special = below_mask(text, at, _SPACE) | equal_mask(text, at, _QUOTE) | equal_mask(text, at, _BACKSLASH)
            strange |= special & ~hits & within(at, end)
            spaces |= equal_mask(text, at, _SPACE) & ~hits & within(at, end)
            while hits and column < last_column:
                last, field = at + lowest_bit(hits), field_of_column[column]
                if field >= 0:
                    spans[row, field, 0], spans[row, field, 1] = first, last
                column, first, hits = column + 1, last + 1, hits & (hits - 1)
            strange |= hits
        field = field_of_column[column]
        if field >= 0:
            spans[row, field, 0], spans[row, field, 1] = first, end
        unusual[row] = strange != 0 or column != last_column or (spaces != 0 and _is_padded(text, spans, row))
    return unusual


@step
def _is_padded(text: Bytes, spans: Ints, row: int) -> bool:
    """Whether any of the row's cells begins or ends with a space."""
    for field in range(spans.shape[1]):
        start, end = widen(spans[row, field, 0]), widen(spans[row, field, 1])
        if end > start and (byte_at(text, start) == _SPACE or byte_at(text, end - 1) == _SPACE):
            return True
    return False


@step
def _skip_spaces(text: Bytes, at: int, end: int) -> int:
    while at < end and byte_at(text, at) == _SPACE:
        at += 1
    return at


@step
def _closing_quote(text: Bytes, start: int, end: int) -> int:
    """Where the plain string that begins at `start` closes, or `end` if it is not plain."""
    while start < end:
        hits = equal_mask(text, start, _QUOTE) | equal_mask(text, start, _BACKSLASH) | below_mask(text, start, _SPACE)
        if hits:
            last = start + lowest_bit(hits)
            return last if last < end and byte_at(text, last) == _QUOTE else end
        start += WIDTH
    return end


@step
def _is_word(text: Bytes, start: int, end: int, word: np.uint64, length: int) -> bool:
    return end - start == length and word_at(text, start) & np.uint64((1 << 8 * length) - 1) == word


@step
def _field_named(text: Bytes, start: int, end: int, names: Bytes, name_ends: Ints, likely: int) -> int:
    count, length = len(name_ends) - 1, end - start
    for tried in range(count):
        field = likely + tried - (count if likely + tried >= count else 0)
        name = name_ends[field]
        if name_ends[field + 1] - name == length:
            differs = np.uint64(0)
            for at in range(0, length, 8):
                spare_bits = np.uint64(8 * max(0, at + 8 - length))
                differs |= (word_at(text, start + at) ^ word_at(names, name + at)) << spare_bits
            if not differs:
                return field
    return -1


@step
def _split_object(
    text: Bytes, at: int, end: int, names: Bytes, name_ends: Ints, kinds: Ints, follower: Ints, spans: Ints, row: int
) -> bool:
    """Whether the row is one flat, plain JSON object. `follower` remembers the order of the last row's keys."""
    at, separator, previous = _skip_spaces(text, at, end), _OPEN, len(kinds)
    while at < end and byte_at(text, at) == separator:
        key = _skip_spaces(text, at + 1, end) + 1
        key_end = _closing_quote(text, key, end)
        if key_end >= end or byte_at(text, key - 1) != _QUOTE or byte_at(text, key_end + 1) != _COLON:
            return False
        field = _field_named(text, key, key_end, names, name_ends, follower[previous])
        kind = kinds[field] if field >= 0 else -1
        if field < 0 and (below_mask(text, key, ord("Z") + 1) & ~below_mask(text, key, ord("A"))) & within(
            key, key_end
        ):
            return False  # perhaps one of our fields, in capitals
        first = _skip_spaces(text, key_end + 2, end)
        if byte_at(text, first) == _QUOTE:
            first += 1
            last = _closing_quote(text, first, end)
            at = last + 1
            if last > first and (byte_at(text, first) == _SPACE or byte_at(text, last - 1) == _SPACE):
                return False
        else:
            stops = equal_mask(text, first, _COMMA) | equal_mask(text, first, _CLOSE) | equal_mask(text, first, _SPACE)
            at = last = first + lowest_bit(stops)
            if last >= end or last == first or kind == CATEGORY:
                return False
            if _is_word(text, first, last, _NULL, 4):
                last = first
            elif kind == NUMBER:
                if last - first == 1 and byte_at(text, first) < ord("0"):
                    return False  # a bare dash would pass for "unset"
            elif not abs(number(text, first, last)) < np.inf and not (
                _is_word(text, first, last, _TRUE, 4) or _is_word(text, first, last, _FALSE, 5)
            ):
                return False
        if field >= 0:
            if spans[row, field, 0]:
                return False  # a repeated key would leave its first value unchecked
            spans[row, field, 0], spans[row, field, 1] = first, last
            follower[previous], previous = field, field
        at, separator = _skip_spaces(text, at, end), _COMMA
    closed = separator == _COMMA and at < end and byte_at(text, at) == _CLOSE
    return closed and _skip_spaces(text, at + 1, end) == end


@kernel
def split_json(text: Bytes, bounds: Ints, names: Bytes, name_ends: Ints, kinds: Ints, spans: Ints) -> Flags:
    """Fill zeroed `spans` by field from flat JSON objects. Returns which rows are unusual."""
    unusual = np.empty(len(bounds), np.bool_)
    follower = np.zeros(len(kinds) + 1, np.int64)
    for row in range(len(bounds)):
        start, end = widen(bounds[row, 0]), widen(bounds[row, 1])
        unusual[row] = not _split_object(text, start, end, names, name_ends, kinds, follower, spans, row)
    return unusual
