"""The place of a session that travels alone, in its message's key: `detector <origin as JSON> <stamp> <line>`."""

from dataclasses import astuple
from functools import lru_cache

import numpy as np
import orjson

from producers.arrays import Bytes, Ints
from producers.core.places import LINE, STAMP, Origin, Places, identity
from producers.jit import kernel, step, widen
from producers.kafka.column import Column
from producers.kafka.fetched import Fetched, Partition
from producers.text.simd import byte_at, word_at

_MAGIC = b"detector "
_MAGIC_WORD = np.uint64(int.from_bytes(_MAGIC[:8], "little"))
_ZERO, _SPACE = b"0 "
_MOST_DIGITS = 18


def encode_keys(places: Places) -> list[bytes]:
    prefixes = [_MAGIC + orjson.dumps(astuple(origin)) for origin in places.origins]
    return [b"%b %d %d" % (prefixes[origin], stamp, line) for origin, stamp, line in places.table.tolist()]


def places_of(fetched: Fetched) -> Places:
    """What `replay` stamped in each key, or else the message's topic, partition, offset and timestamp."""
    table = np.zeros((len(fetched.offsets), 3), np.int64)
    table[:, STAMP], table[:, LINE] = fetched.timestamps, fetched.offsets
    table[:, LINE] += 1
    np.maximum(table, 0, out=table)  # a message without a timestamp has -1
    index_of = {_origin_of(fetched.partition): 0}
    keys = Column.of(fetched.keys)
    text, bounds = keys.text, keys.bounds
    if (bounds[:, 1] > bounds[:, 0]).any():
        lines, runs = _read_keys(text, bounds)
        for first, last, prefix_end in runs.tolist():
            if stamped := _read_prefix(text[bounds[first, 0] : prefix_end].tobytes()):
                table[first:last, :LINE] = index_of.setdefault(stamped[0], len(index_of)), stamped[1]
                table[first:last, LINE] = lines[first:last]
    return Places(tuple(index_of), table)


@lru_cache(maxsize=1024)
def _origin_of(partition: Partition) -> Origin:
    source = "{}/{}".format(*partition)
    return Origin(identity(source), source)


@lru_cache(maxsize=1024)
def _read_prefix(prefix: bytes) -> tuple[Origin, int] | None:
    """The origin and stamp, or None if the key is someone else's."""
    described, _, stamp = prefix.removeprefix(_MAGIC).rpartition(b" ")
    if not stamp.isdigit() or len(stamp) > _MOST_DIGITS:
        return None
    try:
        return Origin.checked(*orjson.loads(described)), int(stamp)
    except (ValueError, TypeError):
        return None


@step
def _same(text: Bytes, one: int, other: int, length: int) -> bool:
    differs = 0
    for at in range(length):
        differs |= byte_at(text, one + at) ^ byte_at(text, other + at)
    return differs == 0


@kernel
def _read_keys(text: Bytes, bounds: Ints) -> tuple[Ints, Ints]:
    """Each key's line, and each run of keys that are alike up to it: its first row, its end, and the prefix's end."""
    lines, runs, count = np.zeros(len(bounds), np.int64), np.empty((len(bounds), 3), np.int64), 0
    run_start = run_length = 0
    for row in range(len(bounds)):
        start, end = widen(bounds[row, 0]), widen(bounds[row, 1])
        at, unit = max(start, end - 1), 1
        while at > start and end - at <= _MOST_DIGITS and 0 <= byte_at(text, at) - _ZERO <= 9:
            lines[row] += unit * (byte_at(text, at) - _ZERO)
            at, unit = at - 1, unit * 10
        if unit == 1 or byte_at(text, at) != _SPACE or word_at(text, start) != _MAGIC_WORD:
            run_length = 0
        elif at - start == run_length and _same(text, start, run_start, run_length):
            runs[count - 1, 1] = row + 1
        else:
            runs[count, 0], runs[count, 1], runs[count, 2] = row, row + 1, at
            count, run_start, run_length = count + 1, start, at - start
    return lines, runs[:count]
