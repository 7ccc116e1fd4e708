"""From a collector's lines to typed records, each of which holds one direction of a connection."""

import re
import time
from dataclasses import replace

import numpy as np

from producers.arrays import Array, Bytes, Floats, Ints
from producers.core.batch import Batch
from producers.core.connections import ADDRESS, ICMP, ICMP_PARTNERS, TCP
from producers.core.places import Rejection
from producers.core.schema import Field, Kind, Schema, detail
from producers.inputs.sensors.addresses import complete_addresses, ipv4
from producers.inputs.sensors.connections import reject_faulty
from producers.inputs.sensors.record import distinct_cells
from producers.inputs.sensors.times import read_seconds, read_time, spelled_seconds
from producers.inputs.sensors.words import protocol_of
from producers.jit import kernel, widen
from producers.records.chunk import Chunk
from producers.records.parse import convert_cells, parse, split
from producers.text.split import BROKEN


def _count(name: str, *aliases: str, maximum: float = 1e18) -> Field:
    return detail(name, Kind.NUMBER, maximum, aliases)


NETFLOW = Schema(
    "netflow record",
    (  # as GoFlow2 names them, and then as nfdump's JSON and CSV do in versions 1.6 and 1.7
        detail("start", aliases=("time_flow_start_ns", "first", "t_first", "ts", "firstSeen")),
        detail("end", aliases=("time_flow_end_ns", "last", "t_last", "te", "lastSeen")),
        detail("duration", aliases=("td",)),
        detail("src_addr", aliases=("src4_addr", "src6_addr", "sa")),
        detail("dst_addr", aliases=("dst4_addr", "dst6_addr", "da")),
        _count("src_port", "sp", maximum=65535),
        _count("dst_port", "dp", maximum=65535),
        detail("proto", aliases=("pr",)),
        detail("tcp_flags", aliases=("flg", "flags")),
        _count("packets", "in_packets", "ipkt"),
        _count("bytes", "in_bytes", "ibyt"),
        _count("out_packets", "opkt"),
        _count("out_bytes", "obyt"),
        _count("icmp_type", maximum=255),
        _count("icmp_code", maximum=255),
        _count("sampling_rate"),
        _count("sampled"),
    ),
    lambda _: None,
)
NEEDED = ("start", "src_addr", "dst_addr", "proto", "packets", "bytes")

HALF = np.dtype(
    [
        ("start", "<f8"),
        ("duration", "<f8"),
        ("source", ADDRESS),
        ("destination", ADDRESS),
        ("source_port", "<u2"),
        ("destination_port", "<u2"),
        ("protocol", "u1"),
        ("flags", "u1"),
        ("sampled", "?"),
        ("source_packets", "<f4"),
        ("source_bytes", "<f8"),
        ("destination_packets", "<f4"),  # zero, unless the exporter or nfdump has joined the directions itself
        ("destination_bytes", "<f8"),
        ("place", "<i8", 3),  # as a row of `Places.table`
    ]
)

_START, _END, _DURATION, _SOURCE, _DESTINATION = range(5)
_VOLUMES = {
    "source_packets": "packets",
    "source_bytes": "bytes",
    "destination_packets": "out_packets",
    "destination_bytes": "out_bytes",
}
_EARLIEST = 1e8
"""Anything before 1973 is an exporter's zero or a spreadsheet's count of days."""
_FLAG_LETTERS = b"FSRPAU"
_LOCAL_TIME = re.compile(rb"\d{4}-\d\d-\d\d.[\d:.,]+")
_NO_RECORD = re.compile(r"\W*($|Summary|No match(ing|ed) flows|flows\W+bytes\W|\d+(\W+\d+){5}\W*$)")
_EXPECTED = {
    **dict.fromkeys(("src_addr", "dst_addr"), "an IP address"),
    **dict.fromkeys(("src_port", "dst_port"), "a port"),
    "duration": "a number of seconds",
}


def read_halves(lines: Chunk) -> tuple[Array, tuple[Rejection, ...]]:
    """An array of `HALF`, and the lines that are neither a valid record nor nfdump's closing summary."""
    records = parse(lines) if lines.layout.delimiter else _objects(lines)
    halves, ends = np.zeros(len(records), HALF), np.empty(len(records))
    _read(records.text, records.spans, halves, ends)
    if (rows := np.flatnonzero(np.isnan(halves["duration"]))).size:
        cells, index = distinct_cells(records, "duration", rows)
        halves["duration"][rows] = np.array(list(map(spelled_seconds, cells)))[index]
    timed = records.has("end") & ~records.has("duration")
    halves["duration"] = np.maximum(np.where(timed, ends - halves["start"], halves["duration"]), 0)
    faults = {
        "start": ~(halves["start"] >= _EARLIEST),
        "end": timed & np.isnan(ends),
        "duration": np.isnan(halves["duration"]),
    }
    for name, end in (("src_addr", "source"), ("dst_addr", "destination")):
        records, valid = complete_addresses(records, name, halves[end])
        faults[name] = ~valid
    faults |= {name: ~records.has(name) for name in ("proto", "packets", "bytes")}
    faults |= {name: records.number(name) % 1 > 0 for name in ("src_port", "dst_port")}
    _fill(halves, records)
    invalid = np.logical_or.reduce(list(faults.values()))
    rejected = (
        *records.rejected,
        *(reject_faulty(records, lines, faults, invalid, _EXPECTED) if invalid.any() else ()),
    )
    halves = halves[~invalid]
    if len(halves) and _LOCAL_TIME.fullmatch(records.raw_cell(int(np.argmin(invalid)), "start")):
        halves["start"] -= _utc_offsets(halves["start"])
    return halves, tuple(each for each in rejected if not _NO_RECORD.match(each.input))


def _objects(lines: Chunk) -> Batch:
    """Only faulty lines take the slow way, since the lists in GoFlow2's records would send every line there."""
    spans, forms = split(lines)
    numbers, faults = convert_cells(NETFLOW, lines.text, spans)
    valid = (forms != BROKEN) & (faults < 0)
    doubtful = lines.take(~valid)
    rejected = {each.id: each for each in parse(doubtful).rejected}
    for row in range(len(doubtful)):
        rejection = doubtful.places.reject(row, doubtful.record(row), "not a record of nfdump or GoFlow2")
        rejected.setdefault(rejection.id, rejection)
    records = Batch(NETFLOW, lines.text, spans, numbers, lines.places).take(valid)
    return replace(records, rejected=tuple(rejected.values()))


def _fill(halves: Array, records: Batch) -> None:
    def number(name: str) -> Floats:
        return np.nan_to_num(records.number(name))

    cells, index = distinct_cells(records, "proto")
    halves["protocol"] = np.array(list(map(_protocol, cells)), np.uint8)[index]
    cells, index = distinct_cells(records, "tcp_flags")
    halves["flags"] = np.array(list(map(_flag_bits, cells)), np.uint8)[index] * (halves["protocol"] == TCP)
    halves["source_port"], halves["destination_port"] = number("src_port"), number("dst_port")
    halves["sampled"], halves["place"] = (number("sampling_rate") > 1) | (number("sampled") > 0), records.places.table
    for field, name in _VOLUMES.items():
        halves[field] = number(name)

    icmp = np.flatnonzero(halves["protocol"] == ICMP)  # its type and code are given apart, or packed as the port
    packed = np.maximum(number("icmp_type") * 256 + number("icmp_code"), number("dst_port"))[icmp].astype(int)
    halves["source_port"][icmp] = packed >> 8
    halves["destination_port"][icmp] = [ICMP_PARTNERS.get(each >> 8, each & 255) for each in packed.tolist()]


def _protocol(cell: bytes) -> int:
    return protocol_of(cell.decode(errors="replace").partition(".")[0])  # a data frame turns 6 into 6.0


def _flag_bits(cell: bytes) -> int:
    """From a number, or from nfdump's letters.

    >>> _flag_bits(b"...AP.SF"), _flag_bits(b"18"), _flag_bits(b"0x12")
    (27, 18, 18)
    """
    if re.fullmatch(rb"(\d{1,5}|0x[0-9a-fA-F]{1,4})(\.0+)?", cell):
        return int(cell.partition(b".")[0], 16 if cell.startswith(b"0x") else 10) & 0x3F
    letters = b"" if cell.upper().strip(_FLAG_LETTERS + b"EC.") else cell.upper()
    return sum(1 << bit for bit, letter in enumerate(_FLAG_LETTERS) if letter in letters)


def _utc_offsets(clock_times: Floats) -> Floats:
    """nfdump writes local time and names no zone. It is taken to be this machine's, which `TZ` sets."""
    hours, index = np.unique(clock_times // 3600 * 3600, return_inverse=True)
    offsets: Floats = np.array([hour - time.mktime((*time.gmtime(hour)[:8], -1)) for hour in hours.tolist()])[index]
    return offsets


@kernel
def _read(text: Bytes, spans: Ints, halves: Array, ends: Floats) -> None:
    for row in range(len(halves)):
        each, cells = halves[row], spans[row]
        each["start"] = read_time(text, widen(cells[_START, 0]), widen(cells[_START, 1]))
        ends[row] = read_time(text, widen(cells[_END, 0]), widen(cells[_END, 1]))
        each["duration"] = read_seconds(text, widen(cells[_DURATION, 0]), widen(cells[_DURATION, 1]))
        each["source"]["low"] = ipv4(text, widen(cells[_SOURCE, 0]), widen(cells[_SOURCE, 1]))
        each["destination"]["low"] = ipv4(text, widen(cells[_DESTINATION, 0]), widen(cells[_DESTINATION, 1]))
