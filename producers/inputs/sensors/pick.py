"""Finding a record's cells in lines of JSON that nest, and that are mostly of no interest."""

import numpy as np

from producers.arrays import Bytes, Flags, Hashes, Ints
from producers.inputs.sensors.record import RECORD, UNFINISHED_LOGS
from producers.jit import kernel, step, widen
from producers.records.chunk import Chunk
from producers.text.cells import mix
from producers.text.simd import WIDTH, byte_at, equal_mask, lowest_bit, word_at
from producers.text.write import phrases

_QUOTE, _BACKSLASH, _COLON, _COMMA, _SPACE, _OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST, _NULL = b'"\\:, {}[]n'
_UNFINISHED = len(RECORD.fields)
_KEYS = {
    **{key: RECORD.index[field.name] for field in RECORD.fields for key in (field.name, *field.aliases)},
    **dict.fromkeys(UNFINISHED_LOGS, _UNFINISHED),  # as zeek-kafka's tag
}
_BUCKETS = 512


@step
def _key_hash(text: Bytes, start: int, end: int) -> np.uint64:
    digest = np.uint64(1)
    for at in range(start, end, 8):
        digest = mix(digest, word_at(text, at) << np.uint64(8 * max(0, at + 8 - end)))
    return digest


@step
def _bucket(hashes: Hashes, digest: np.uint64) -> int:
    bucket = widen(digest >> np.uint64(40)) & (_BUCKETS - 1)
    while hashes[bucket] and hashes[bucket] != digest:
        bucket = (bucket + 1) & (_BUCKETS - 1)
    return bucket


@step
def _string_end(text: Bytes, at: int, end: int) -> int:
    while at < end:
        hits = equal_mask(text, at, _QUOTE) | equal_mask(text, at, _BACKSLASH)
        at += lowest_bit(hits) if hits else WIDTH
        if hits and byte_at(text, at) == _QUOTE:
            return at
        at += 2 if hits else 0
    return end


@step
def _skip_spaces(text: Bytes, at: int, end: int) -> int:
    while at < end and byte_at(text, at) <= _SPACE:
        at += 1
    return at


@step
def _bare_end(text: Bytes, at: int, end: int) -> int:
    while at < end:
        hits = equal_mask(text, at, _COMMA) | equal_mask(text, at, _CLOSE) | equal_mask(text, at, _CLOSE_LIST)
        hits |= equal_mask(text, at, _QUOTE) | equal_mask(text, at, _SPACE)
        if hits:
            return at + lowest_bit(hits)
        at += WIDTH
    return end


@step
def _pick_line(text: Bytes, at: int, end: int, hashes: Hashes, fields: Ints, spans: Ints) -> tuple[bool, bool]:
    """Whether the line is one whole object, and whether it is tagged as unfinished.

    A key counts in the object itself or one level down, and the first of two equal keys wins.
    """
    at, depth, field, unfinished = _skip_spaces(text, at, end), 0, -1, False
    if at >= end or byte_at(text, at) != _OPEN:
        return False, False
    while at < end:
        byte, first, last = byte_at(text, at), at, at
        if byte == _QUOTE:
            first, last = at + 1, _string_end(text, at + 1, end)
            at = _skip_spaces(text, last + 1, end)
            if at < end and byte_at(text, at) == _COLON:
                field = fields[_bucket(hashes, _key_hash(text, first, last))] if depth <= 2 else -1
                unfinished |= field == _UNFINISHED
                at = _skip_spaces(text, at + 1, end)
                continue
        elif byte | 0x20 == _OPEN:  # either bracket
            depth, at = depth + 1, at + 1
        elif byte | 0x20 == _CLOSE:
            depth, at = depth - 1, at + 1
            if not depth:
                return _skip_spaces(text, at, end) == end, unfinished
        elif byte == _COMMA or byte <= _SPACE:
            at += 1
        else:
            at = _bare_end(text, at, end)
            last = first if byte == _NULL else at
            if at < end and byte_at(text, at) == _QUOTE:
                break  # what is left of a torn line, with the next one behind it
        if 0 <= field < _UNFINISHED and not spans[field, 1]:
            spans[field, 0], spans[field, 1] = first, last
        field = -1
    return False, False


@kernel
def _pick(text: Bytes, bounds: Ints, keys: Bytes, key_ends: Ints, key_fields: Ints, spans: Ints) -> tuple[Flags, Flags]:
    hashes, fields = np.zeros(_BUCKETS, np.uint64), np.full(_BUCKETS, -1)
    for key in range(len(key_fields)):
        digest = _key_hash(keys, key_ends[key], key_ends[key + 1])
        bucket = _bucket(hashes, digest)
        hashes[bucket], fields[bucket] = digest, key_fields[key]
    whole, unfinished = np.empty(len(bounds), np.bool_), np.empty(len(bounds), np.bool_)
    for row in range(len(bounds)):
        start, end = widen(bounds[row, 0]), widen(bounds[row, 1])
        whole[row], unfinished[row] = _pick_line(text, start, end, hashes, fields, spans[row])
    return whole, unfinished


_KEY_TEXT = (*phrases(key.encode() for key in _KEYS), np.array(list(_KEYS.values())))


def pick_cells(lines: Chunk) -> tuple[Ints, Flags]:
    """The spans of `RECORD`'s cells, all empty unless the line is a whole object, and which are tagged unfinished."""
    spans = np.zeros((len(lines), len(RECORD.fields), 2), np.int32)
    whole, unfinished = _pick(lines.text, lines.bounds, *_KEY_TEXT, spans)
    spans[~whole] = 0
    return spans, unfinished & whole
