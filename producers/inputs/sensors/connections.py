"""From a sensor's records to an array of `CONNECTION`. A record that does not make one is rejected."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from producers.arrays import Array, Bytes, Flags, Floats, Hashes, Ints
from producers.core.batch import Batch
from producers.core.connections import CONNECTION, INSIDE, OUTSIDE, UNSAID
from producers.core.places import Rejection
from producers.inputs.sensors.addresses import complete_addresses, ipv4
from producers.inputs.sensors.record import RECORD, distinct_cells
from producers.inputs.sensors.sessions import Words
from producers.inputs.sensors.times import LATEST, read_seconds, read_time, spelled_seconds
from producers.inputs.sensors.words import NO_STATE, protocol_of, service_of, state_of
from producers.jit import kernel, step, widen
from producers.records.chunk import Chunk
from producers.text.cells import cell_hash, factorise, mix, span_at
from producers.text.simd import byte_at, equal_mask
from producers.text.split import within

_ETHERNET_HEADER = 14
_WORDS = ("proto", "service", "conn_state", "tcp_flags_ts", "tcp_flags_tc", "flow.state")
_WORD_FIELDS = tuple(RECORD.index[name] for name in _WORDS)
_TS, _TIMESTAMP, _END, _DURATION, _NANOSECONDS = (
    RECORD.index[name] for name in ("ts", "timestamp", "end", "duration", "event.duration")
)
_SOURCE, _DESTINATION, _SOURCE_SIDE, _DESTINATION_SIDE, _HISTORY, _PROTOCOL, _STATE = (
    RECORD.index[name]
    for name in ("id.orig_h", "id.resp_h", "local_orig", "local_resp", "history", "proto", "conn_state")
)
_PORTS, _VOLUMES = (
    tuple(RECORD.number_slot[name] for name in names)
    for names in (
        ("id.orig_p", "icmp_type", "id.resp_p", "icmp_code"),
        ("orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"),
    )
)
_SIDES = np.full(256, UNSAID, np.uint8)
_SIDES[list(b"Tt1")], _SIDES[list(b"Ff0")] = INSIDE, OUTSIDE
_BAD_CHECKSUM_SENT, _BAD_CHECKSUM_RECEIVED = b"Cc"
_TIME, _ADDRESS = "a time in epoch seconds or ISO 8601", "an IP address"
_EXPECTED = {
    "id.orig_h": _ADDRESS,
    "id.resp_h": _ADDRESS,
    "duration": "a number of seconds",
    "conn_state": "one of Zeek's states",
}


class Connections(NamedTuple):
    table: Array
    """An array of `CONNECTION`, complete but for the outcomes."""
    records: Batch
    """The record of each connection, and the rejections."""
    services: Words
    bad_checksums: Flags
    """Whether the sensor discarded all of one side's packets for their checksums."""


def read_connections(records: Batch, lines: Chunk) -> Connections:
    """The connections of records that were read from `lines`."""
    table = np.zeros(len(records), CONNECTION)
    digests, bad_checksums, complete = _read(records.text, records.spans, records.numbers, table)
    services = _read_words(records, table, digests)
    if not complete.all() or (table["state"] == NO_STATE).any():
        records, faults = _complete(records, table)
        if (invalid := np.logical_or.reduce(list(faults.values()))).any():
            stands_in = records.has("timestamp") & ~records.has("ts") & ~records.has("end")
            faults = {"timestamp": faults["ts"] & stands_in} | faults
            rejected = (*records.rejected, *reject_faulty(records, lines, faults, invalid, _EXPECTED))
            records = replace(records.take(valid := ~invalid), rejected=rejected)
            table, bad_checksums = table[valid], bad_checksums[valid]
            services = Words(services.distinct, services.of_row[valid])
    return Connections(table, records, services, bad_checksums)


def _read_words(records: Batch, table: Array, digests: Hashes) -> Words:
    """Fill in the protocol, state and service, reading each distinct wording once. Returns the services' names."""
    firsts, index = factorise(digests)
    text, cells = records.text.data, records.spans[firsts[:, None], _WORD_FIELDS].tolist()
    answered = (table["destination_packets"][firsts] > 0).tolist()
    meanings = [_meaning(was, *[bytes(text[a:b]) for a, b in row]) for was, row in zip(answered, cells, strict=True)]
    codes = np.array([codes for _, codes in meanings], np.uint8).reshape(-1, 3).T
    table["protocol"], table["state"], table["service"] = codes.take(index, axis=1)
    return Words([service for service, _ in meanings], index)


@lru_cache(maxsize=4096)
def _meaning(answered: bool, *cells: bytes) -> tuple[str, tuple[int, int, int]]:
    """From the cells of `_WORDS` to the service's name, and the codes of the protocol, state and service."""
    protocol_word, service_words, *state_words = (cell.decode(errors="replace") for cell in cells)
    protocol, (service, service_code) = protocol_of(protocol_word), service_of(service_words)
    return service, (protocol, state_of(protocol, answered, *state_words), service_code)


def _complete(records: Batch, table: Array) -> tuple[Batch, dict[str, Flags]]:
    """Read with libraries what the kernel could not. Returns the records, and by field those that are still invalid."""
    from_suricata, faults = records.has("end"), {"ts": np.isnan(table["start"])}
    if (rows := np.flatnonzero(np.isnan(table["duration"]) & ~from_suricata)).size:
        cells, index = distinct_cells(records, "duration", rows)
        table["duration"][rows] = np.array(list(map(spelled_seconds, cells)))[index]
    faults |= {"end": np.isnan(table["duration"]) & from_suricata, "duration": np.isnan(table["duration"])}
    for name, end in (("id.orig_h", "source"), ("id.resp_h", "destination")):
        respelled, valid = complete_addresses(records, name, table[end])
        if respelled is not records:
            table[f"{end}_hash"] = respelled.hashes(name)
        records, faults[name] = respelled, ~valid
    faults["proto"] = records.spans[:, _PROTOCOL, 0] + records.spans[:, _PROTOCOL, 1] == 0  # an empty one is "other"
    faults["conn_state"] = (table["state"] == NO_STATE) | ~(records.has("conn_state") | from_suricata)
    return records, faults


def reject_faulty(
    records: Batch, lines: Chunk, faults: dict[str, Flags], invalid: Flags, expected: dict[str, str]
) -> list[Rejection]:
    """A rejection of each invalid record, for its first faulty field. A field is a time unless it is `expected`."""
    line_at = {tuple(place): row for row, place in enumerate(lines.places.table.tolist())}
    rejections = []
    for row in np.flatnonzero(invalid).tolist():
        name = next(name for name, faulty in faults.items() if faulty[row])
        cell = records.raw_cell(row, name).decode(errors="replace")
        reason = f"{name} is {cell:.80}, not {expected.get(name, _TIME)}" if cell else f"{name} is missing"
        line = lines.record(line_at[tuple(records.places.table[row].tolist())])
        rejections.append(records.places.reject(row, line, reason))
    return rejections


@step
def _has(spans: Ints, row: int, field: int) -> bool:
    start, end = span_at(spans, row, field)
    return end > start


@step
def _side(text: Bytes, start: int, end: int) -> int:
    return widen(_SIDES[byte_at(text, start)]) if end > start else UNSAID


@step
def _lost_a_side(text: Bytes, history: int, end: int, sent: bool, received: bool) -> bool:
    """Whether both sides spoke, yet one was never counted. A flood of bad packets that nothing answers is not that."""
    bad_sent = equal_mask(text, history, _BAD_CHECKSUM_SENT) & within(history, end) != 0
    bad_received = equal_mask(text, history, _BAD_CHECKSUM_RECEIVED) & within(history, end) != 0
    return (sent or bad_sent) and (received or bad_received) and not (sent and received)


@step
def _or_zero(value: float, otherwise: float = 0.0) -> float:
    return value if value >= 0 else otherwise if otherwise >= 0 else 0.0


@kernel
def _read(text: Bytes, spans: Ints, numbers: Floats, table: Array) -> tuple[Hashes, Flags, Flags]:
    """Fill the table. Returns a digest of each record's words, which have bad checksums, and which are complete."""
    digests = np.empty(len(table), np.uint64)
    bad_checksums, complete = np.empty(len(table), np.bool_), np.empty(len(table), np.bool_)
    for row in range(len(table)):
        each, has_end = table[row], _has(spans, row, _END)
        field = _TS if has_end or _has(spans, row, _TS) else _TIMESTAMP
        start = read_time(text, *span_at(spans, row, field))
        if has_end:
            duration = read_time(text, *span_at(spans, row, _END)) - start
        else:
            field = _NANOSECONDS if _has(spans, row, _NANOSECONDS) else _DURATION
            duration = read_seconds(text, *span_at(spans, row, field)) / (1e9 if field == _NANOSECONDS else 1.0)
        each["start"], each["duration"] = start, 0.0 if duration < 0 else LATEST if duration > LATEST else duration

        source, destination = span_at(spans, row, _SOURCE), span_at(spans, row, _DESTINATION)
        each["source"]["low"], each["destination"]["low"] = ipv4(text, *source), ipv4(text, *destination)
        each["source_hash"], each["destination_hash"] = cell_hash(text, *source), cell_hash(text, *destination)
        each["source_side"] = _side(text, *span_at(spans, row, _SOURCE_SIDE))
        each["destination_side"] = _side(text, *span_at(spans, row, _DESTINATION_SIDE))
        each["source_port"] = _or_zero(numbers[_PORTS[0], row], numbers[_PORTS[1], row])
        each["destination_port"] = _or_zero(numbers[_PORTS[2], row], numbers[_PORTS[3], row])

        sent, received = _or_zero(numbers[_VOLUMES[0], row]), _or_zero(numbers[_VOLUMES[2], row])
        framing = _ETHERNET_HEADER * has_end  # Suricata counts whole frames
        each["source_packets"], each["destination_packets"] = sent, received
        each["source_bytes"] = _or_zero(numbers[_VOLUMES[1], row] - framing * sent)
        each["destination_bytes"] = _or_zero(numbers[_VOLUMES[3], row] - framing * received)

        history, history_end = span_at(spans, row, _HISTORY)
        bad_checksums[row] = _lost_a_side(text, history, history_end, sent > 0, received > 0)

        digest = np.uint64(1 + (received > 0))
        for field in _WORD_FIELDS:
            digest = mix(digest, cell_hash(text, *span_at(spans, row, field)))
        digests[row] = digest
        addressed = each["source"]["low"] != 0 and each["destination"]["low"] != 0
        worded = _has(spans, row, _PROTOCOL) and (has_end or _has(spans, row, _STATE))
        complete[row] = addressed and worded and not np.isnan(start + duration)
    return digests, bad_checksums, complete
