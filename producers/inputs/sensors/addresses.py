"""Reading addresses into the binary `ADDRESS`, and the little that we infer from one. An address is never a feature."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from producers.arrays import Array, Bytes, Flags, Ints
from producers.core.batch import Batch
from producers.core.connections import ADDRESS, address_of, address_text
from producers.jit import kernel, step, widen
from producers.text.simd import byte_at, padded

_POINT, _ZERO = b".0"
_MAPPED = 0xFFFF << 32
_LONGEST = 64
_LOCAL_NETWORKS = ((0x0A00_0000, 8), (0xAC10_0000, 12), (0xC0A8_0000, 16), (0xA9FE_0000, 16))
_LINK_LOCAL_V6 = 0xFE80


@step
def _ipv4(text: Bytes, start: int, end: int) -> int:
    """The low half of a dotted quad's `ADDRESS`, or 0. A leading zero is refused, since it may mean octal."""
    address = octet = digits = points = 0
    for at in range(start, end):
        byte = byte_at(text, at)
        if byte == _POINT and digits:
            address, octet, digits, points = address << 8 | octet, 0, 0, points + 1
        elif 0 <= byte - _ZERO <= 9 and (octet or not digits) and octet * 10 + byte - _ZERO < 256:
            octet, digits = octet * 10 + byte - _ZERO, digits + 1
        else:
            return 0
    return _MAPPED | address << 8 | octet if points == 3 and digits else 0


@kernel
def _read_ipv4(text: Bytes, spans: Ints, field: int) -> Array:
    halves = np.zeros((len(spans), 2), np.uint64)
    for row in range(len(spans)):
        halves[row, 1] = _ipv4(text, widen(spans[row, field, 0]), widen(spans[row, field, 1]))
    return halves


@lru_cache(maxsize=1 << 16)
def _read_other(cell: bytes) -> tuple[tuple[int, int], bytes]:
    """The halves of an address and its usual spelling, which is empty if the cell is no address."""
    try:
        halves = address_of(cell.decode().strip("[]"))
    except ValueError:
        return (0, 0), b""
    return halves, address_text(*halves).encode()


def read_addresses(records: Batch, name: str) -> tuple[Batch, Array, Flags]:
    """The records with this field in its usual spelling, each record's `ADDRESS`, and which of them are valid.

    Suricata spells IPv6 in full and Zeek does not, but one host must have one name.
    """
    field = records.schema.index[name]
    halves = _read_ipv4(records.text, records.spans, field)
    valid = halves[:, 1] > 0
    if not valid.all():
        rows = np.flatnonzero(~valid)
        _, firsts, index = np.unique(records.hashes(name)[rows], return_index=True, return_inverse=True)
        text = records.text.data
        cells = [bytes(text[start:end][:_LONGEST]) for start, end in records.spans[rows[firsts], field].tolist()]
        values, spellings = zip(*map(_read_other, cells), strict=True)
        halves[rows], valid[rows] = np.array(values, np.uint64)[index], np.array(spellings, bool)[index]
        if any(spelling and spelling != cell for spelling, cell in zip(spellings, cells, strict=True)):
            spellings = tuple(spelling or cell for spelling, cell in zip(spellings, cells, strict=True))
            edges, spans = np.cumsum([len(records.text), *map(len, spellings)]), records.spans.copy()
            spans[rows, field] = np.column_stack([edges[:-1], edges[1:]])[index]
            records = replace(records, text=padded(records.text, *spellings), spans=spans)
    return records, halves.view(ADDRESS)[:, 0], valid


def _within(addresses: Array, network: int, bits: int) -> Flags:
    inside: Flags = (addresses["high"] == 0) & (addresses["low"] >> (32 - bits) == (_MAPPED | network) >> (32 - bits))
    return inside


def is_local(addresses: Array) -> Flags:
    """Whether each address is private or link-local."""
    local: Flags = np.any([_within(addresses, *network) for network in _LOCAL_NETWORKS], axis=0)
    return local | (addresses["high"] >> 48 == _LINK_LOCAL_V6)


def to_many(destinations: Array) -> Flags:
    """Whether each address is multicast, or ends as broadcast addresses do."""
    ends_as_broadcast = (destinations["high"] == 0) & (destinations["low"] & 255 == 255)
    many: Flags = _within(destinations, 0xE000_0000, 4) | (destinations["high"] >> 56 == 0xFF) | ends_as_broadcast
    return many
