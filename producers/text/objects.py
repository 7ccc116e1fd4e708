"""Finding the cells of lines of JSON: flat sessions and a sensor's nested records alike.

A key counts in the object itself or one level down, in any letter case. A dotted name such as `flow.start` also matches
`start` inside `flow` at any depth, and then comes first. Of two keys for one field, the first wins.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import orjson

from producers.arrays import Bytes, Hashes, Ints
from producers.jit import kernel, step, widen
from producers.text.cells import CATEGORY, NUMBER, cell_hash, hash_cells, number
from producers.text.simd import WIDTH, below_mask, byte_at, equal_mask, joined, lowest_bit, word_at
from producers.text.split import BROKEN, PLAIN, UNUSUAL, within

_SPACE, _QUOTE, _BACKSLASH, _COMMA, _COLON, _OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST, _ZERO = b' "\\,:{}[]0'
_CAPITAL_A, _CAPITAL_Z = b"AZ"
_NULL, _TRUE, _FALSE = (np.uint64(int.from_bytes(word, "little")) for word in (b"null", b"true", b"false"))
_MAX_DEPTH = 60
_PARENT_WEIGHT = 31


class KeyTable(NamedTuple):
    """An open-addressing table from the hash of a key, or of a parent and a key, to a field."""

    hashes: Hashes
    fields: Ints

    @classmethod
    def of(cls, field_of_key: Mapping[str, int]) -> Self:
        size = 8 << len(field_of_key).bit_length()
        hashes, fields = [0] * size, [-1] * size
        for key, field in field_of_key.items():
            text, bounds = joined([orjson.dumps(part)[1:-1] for part in (key, *key.split(".")[-2:])])
            whole, *nested = hash_cells(text, bounds.reshape(-1, 1, 2), 0).tolist()
            for digest in (whole, (nested[0] * _PARENT_WEIGHT + nested[-1]) % 2**64)[: len(nested)]:
                bucket = (digest >> 40) % size
                while hashes[bucket] not in (0, digest):
                    bucket = (bucket + 1) % size
                hashes[bucket], fields[bucket] = digest, field
        return cls(np.array(hashes, np.uint64), np.array(fields))


@step
def _field_of(hashes: Hashes, fields: Ints, digest: np.uint64) -> int:
    last = np.uint64(len(hashes) - 1)
    bucket = (digest >> np.uint64(40)) & last
    while hashes[bucket] != digest and hashes[bucket]:
        bucket = (bucket + np.uint64(1)) & last
    return widen(fields[bucket])


@step
def _skip_spaces(text: Bytes, at: int, end: int, form: int) -> tuple[int, int]:
    while byte_at(text, at) <= _SPACE and at < end:
        at, form = at + 1, form | (byte_at(text, at) != _SPACE)
    return at, form


@step
def _closing_quote(text: Bytes, at: int, end: int, form: int) -> tuple[int, int]:
    """Where the string that begins at `at` closes, or `end`."""
    while at < end:
        hits = equal_mask(text, at, _QUOTE) | equal_mask(text, at, _BACKSLASH) | below_mask(text, at, _SPACE)
        if not hits:
            at += WIDTH
            continue
        at += lowest_bit(hits)
        if byte_at(text, at) == _QUOTE:
            return min(at, end), form
        at, form = at + 1 + (byte_at(text, at) == _BACKSLASH), UNUSUAL
    return end, form


@step
def _bare_end(text: Bytes, at: int, end: int) -> int:
    while at < end:
        hits = equal_mask(text, at, _COMMA) | equal_mask(text, at, _CLOSE) | equal_mask(text, at, _CLOSE_LIST)
        hits |= equal_mask(text, at, _QUOTE) | below_mask(text, at, _SPACE + 1)
        if hits:
            return min(at + lowest_bit(hits), end)
        at += WIDTH
    return end


@step
def _is_word(text: Bytes, start: int, end: int, word: np.uint64, length: int) -> bool:
    return end - start == length and word_at(text, start) & np.uint64((1 << 8 * length) - 1) == word


@step
def _is_plain_bare(text: Bytes, start: int, end: int, kind: int) -> bool:
    """A numeric field's value is checked when it is converted, but there a bare dash would pass for "unset"."""
    if kind == NUMBER:
        return end - start > 1 or byte_at(text, start) >= _ZERO
    is_boolean = _is_word(text, start, end, _TRUE, 4) or _is_word(text, start, end, _FALSE, 5)
    return kind != CATEGORY and (is_boolean or abs(number(text, start, end)) < np.inf)


@step
def _opening(text: Bytes, start: int, end: int) -> int:
    """Where the object begins, behind a byte-order mark or syslog's prefix; `end` if it does not."""
    at = end if byte_at(text, start) == _OPEN_LIST else start
    while at < end and byte_at(text, at) != _OPEN:
        at += 1
    before = byte_at(text, at - 1) if at > start else _SPACE
    return at if byte_at(text, at) == _OPEN and (before <= _SPACE or before == _COLON or before >= 128) else end


@step
def _scan(
    text: Bytes, start: int, end: int, hashes: Hashes, fields: Ints, kinds: Ints, parents: Hashes, spans: Ints, row: int
) -> int:
    """Each turn reads a value, the brackets that close behind it, and the next key."""
    at = _opening(text, start, end)
    form = PLAIN if at == start else UNUSUAL
    depth = lists = 0  # `lists` has a bit for each open bracket, the innermost lowest, that is set for a list
    key, field, list_field, list_depth = np.uint64(0), -1, -1, 0
    while at < end:
        byte, first, last, opened = byte_at(text, at), at, at, False
        if byte == _QUOTE:
            first += 1
            last, form = _closing_quote(text, first, end, form)
            at = last + 1
            form |= byte_at(text, first) == _SPACE or byte_at(text, last - 1) == _SPACE
        elif byte | 0x20 == _OPEN:  # either bracket
            if depth == _MAX_DEPTH:
                break
            parents[depth + 1] = parents[depth] if lists & 1 else key
            at, form, depth, lists, opened = at + 1, form | (depth > 0), depth + 1, 2 * lists + (byte != _OPEN), True
            if byte == _OPEN_LIST and field >= 0 and not list_depth and not spans[row, field, 0]:
                list_field, list_depth = field, depth  # its cell is the whole list
            else:
                field = -1
        else:
            at = last = _bare_end(text, at, end)
            if last == first:
                break
            if _is_word(text, first, last, _NULL, 4):
                last = first
            elif form == PLAIN and not _is_plain_bare(text, first, last, kinds[field] if field >= 0 else -1):
                form = UNUSUAL
        if field >= 0:
            if spans[row, np.uint64(field), 0]:
                form = UNUSUAL  # a repeated key would leave its second value unchecked
            else:
                spans[row, np.uint64(field), 0], spans[row, np.uint64(field), 1] = first, last

        at, form = _skip_spaces(text, at, end, form)
        while byte_at(text, at) == (_CLOSE_LIST if lists & 1 else _CLOSE) and at < end:
            if depth == list_depth:
                spans[row, list_field, 1], list_depth = at + 1, 0
            at, form = _skip_spaces(text, at + 1, end, form)
            depth, lists, opened = depth - 1, lists >> 1, False
            if not depth:
                return form if at == end else BROKEN
        if not opened:
            if byte_at(text, at) != _COMMA:
                break
            at, form = _skip_spaces(text, at + 1, end, form)

        field = -1
        if not lists & 1:
            if byte_at(text, at) != _QUOTE:
                break
            first = at + 1
            last, form = _closing_quote(text, first, end, form)
            at, form = _skip_spaces(text, last + 1, end, form)
            if at >= end or byte_at(text, at) != _COLON:
                break
            at, form = _skip_spaces(text, at + 1, end, form)
            key = cell_hash(text, first, last)
            if depth > 1:
                field = _field_of(hashes, fields, parents[depth] * np.uint64(_PARENT_WEIGHT) + key)
            if field < 0 and depth <= 2:
                field = _field_of(hashes, fields, key)
            if field < 0 and form == PLAIN:  # a key with capitals may be another spelling of a field
                capitals = below_mask(text, first, _CAPITAL_Z + 1) & ~below_mask(text, first, _CAPITAL_A)
                form |= capitals & within(first, last) != 0
    return BROKEN


@kernel
def split_objects(text: Bytes, bounds: Ints, hashes: Hashes, fields: Ints, kinds: Ints, spans: Ints) -> Bytes:
    """Fill zeroed `spans` by field, and return each row's form.

    A row is `PLAIN` only if it is valid JSON that is flat and has no escapes, once its numbers prove valid. It is
    `BROKEN`, and has no cells, if it is not one whole object.
    """
    forms, parents = np.empty(len(bounds), np.uint8), np.zeros(_MAX_DEPTH + 1, np.uint64)
    for row in range(len(bounds)):
        start, end = widen(bounds[row, 0]), widen(bounds[row, 1])
        forms[row] = _scan(text, start, end, hashes, fields, kinds, parents, spans, row)
        for field in range(len(kinds) if forms[row] == BROKEN else 0):
            spans[row, field, 0] = spans[row, field, 1] = 0
    return forms
