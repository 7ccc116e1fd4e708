"""Reading the text of addresses into the binary `ADDRESS`."""

import socket
from dataclasses import replace
from functools import lru_cache

import numpy as np

from producers.arrays import Array, Bytes, Flags
from producers.core.batch import Batch
from producers.core.connections import ADDRESS, address_text
from producers.inputs.sensors.record import distinct_cells
from producers.jit import step
from producers.text.simd import byte_at, padded

MAPPED = 0xFFFF << 32
"""What the low half of an IPv4 address has above its 32 bits."""

_POINT, _ZERO = b".0"
_LONGEST = 64


@step
def ipv4(text: Bytes, start: int, end: int) -> int:
    """The low half of a dotted quad's `ADDRESS`, or 0. A leading zero is refused, since it may mean octal."""
    address, at = 0, start
    for _ in range(4):
        first, second, third = byte_at(text, at) - _ZERO, byte_at(text, at + 1) - _ZERO, byte_at(text, at + 2) - _ZERO
        two = (at + 1 < end) & (second >= 0) & (second <= 9)
        three = two & (at + 2 < end) & (third >= 0) & (third <= 9)
        octet = 100 * first + 10 * second + third if three else 10 * first + second if two else first
        at += 2 + two + three
        if (
            (first < two)
            | (first > 9)
            | (octet > 255)
            | (at > end + 1)
            | (at <= end) & (byte_at(text, at - 1) != _POINT)
        ):
            return 0
        address = address << 8 | octet
    return MAPPED | address if at == end + 1 else 0


@lru_cache(maxsize=1 << 16)
def ipv6(cell: bytes) -> tuple[tuple[int, int], bytes]:
    """The halves of an address and its usual spelling, which is empty if the cell is no IPv6 address."""
    try:
        packed = socket.inet_pton(socket.AF_INET6, cell.strip(b"[]").partition(b"%")[0].decode())
    except (OSError, ValueError):
        return (0, 0), b""
    high, low = divmod(int.from_bytes(packed), 1 << 64)
    return (high, low), (socket.inet_ntop(socket.AF_INET6, packed) if high else address_text(high, low)).encode()


def complete_addresses(records: Batch, name: str, addresses: Array) -> tuple[Batch, Flags]:
    """Fill in the `addresses` that `ipv4` left zero. Returns the records, respelled, and which addresses are valid.

    Suricata spells IPv6 in full and Zeek does not, but one host must have one name.
    """
    valid = addresses["low"] != 0
    if not (rows := np.flatnonzero(~valid)).size:
        return records, valid
    cells, index = distinct_cells(records, name, rows)
    halves, spellings = zip(*(ipv6(cell[:_LONGEST]) for cell in cells), strict=True)
    addresses[rows], valid[rows] = np.array(list(halves), ADDRESS)[index], np.array(list(map(bool, spellings)))[index]
    if (usual := [spelling or cell for spelling, cell in zip(spellings, cells, strict=True)]) != cells:
        edges = np.cumsum([len(records.text), *map(len, usual)])
        records.spans[rows, records.schema.index[name]] = np.column_stack([edges[:-1], edges[1:]])[index]
        records = replace(records, text=padded(records.text, b"".join(usual)))
    return records, valid
