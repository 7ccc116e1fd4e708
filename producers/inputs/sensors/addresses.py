"""The little that we read into an address. It is never a feature."""

import socket
from contextlib import suppress
from dataclasses import replace

import numpy as np

from producers.arrays import Bytes, Flags, Ints
from producers.core.batch import Batch
from producers.inputs.sensors.record import RECORD, raw_cell
from producers.jit import kernel, widen
from producers.text.simd import byte_at, padded, word_at

_UNCOMPRESSED_BYTES = 39
_COLON, _POINT, _ZERO, _F = b":.0f"
_LAST_OF_NETWORK = np.uint64(int.from_bytes(b".255", "little"))
_LOCAL_PREFIXES = {
    3: [b"10."],
    5: [b"fe80:"],
    7: [b"172.%d." % second for second in range(16, 32)],
    8: [b"192.168.", b"169.254."],
}


def is_local(records: Batch, rows: Ints, name: str) -> Flags:
    """Whether the address in each of these rows is private or link-local."""
    heads = records.text[records.spans[rows, RECORD.index[name], :1] + np.arange(8)].view("S8").ravel()
    local: Flags = np.any([np.isin(heads.astype(f"S{size}"), each) for size, each in _LOCAL_PREFIXES.items()], axis=0)
    return local


def with_short_addresses(records: Batch) -> Batch:
    """Suricata spells IPv6 in full and Zeek does not, but one host must have one name."""
    for name in ("id.orig_h", "id.resp_h"):
        field = RECORD.index[name]
        rows = np.flatnonzero(records.spans[:, field, 1] - records.spans[:, field, 0] == _UNCOMPRESSED_BYTES)
        if len(rows):
            _, firsts, index = np.unique(records.hashes(name)[rows], return_index=True, return_inverse=True)
            short = [_shorten(raw_cell(records, row, name)) for row in rows[firsts]]
            edges, spans = np.cumsum([len(records.text), *map(len, short)]), records.spans.copy()
            spans[rows, field] = np.column_stack([edges[:-1], edges[1:]])[index]
            records = replace(records, text=padded(records.text, *short), spans=spans)
    return records


def _shorten(address: bytes) -> bytes:
    with suppress(OSError, ValueError):
        return socket.inet_ntop(socket.AF_INET6, socket.inet_pton(socket.AF_INET6, address.decode())).encode()
    return address


@kernel
def to_many(text: Bytes, spans: Ints, field: int) -> Flags:
    """Whether each address is multicast, or ends as broadcast addresses do."""
    many = np.zeros(len(spans), np.bool_)
    for row in range(len(spans)):
        start, end = widen(spans[row, field, 0]), widen(spans[row, field, 1])
        if end - start > 5:
            one, two, three = byte_at(text, start), byte_at(text, start + 1), byte_at(text, start + 2)
            octet = 100 * one + 10 * two + three - 111 * _ZERO if byte_at(text, start + 3) == _POINT else 0
            multicast = 224 <= octet <= 239 or (one == _F and two == _F and byte_at(text, start + 4) == _COLON)
            many[row] = multicast or word_at(text, end - 4) & np.uint64(0xFFFFFFFF) == _LAST_OF_NETWORK
    return many
