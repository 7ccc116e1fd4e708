"""Sorting lines of JSON: Zeek's, bare or tagged by zeek-kafka, Suricata's, and either as Filebeat sends them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import orjson

from producers.arrays import Flags, Ints
from producers.core.batch import Batch
from producers.inputs.sensors.columns import default_columns
from producers.inputs.sensors.names import NAME, NAME_LOGS
from producers.inputs.sensors.record import RECORD, SESSION_LOGS, logs_of
from producers.records.chunk import MAX_RECORD_BYTES, TOO_LONG, Chunk, Layout
from producers.records.parse import convert_cells, split

EVENTS, NAMED_EVENTS = Layout(RECORD), Layout(NAME)

_OTHER_EVENT = b'{"_path":"other"}'


class SortedEvents(NamedTuple):
    lines: Chunk
    """All of them, out of their envelopes."""
    connections: Batch
    """The records of connections, with the lines that no sensor wrote as rejections."""
    others: int
    named: Chunk
    """Those of the others that may hold a name or an alert."""
    one_way_flows: int
    """How many of the others are Suricata's netflow events."""


def read_events(lines: Chunk, unwrap: bool = True) -> SortedEvents:
    spans, _ = split(lines)
    numbers, faults = convert_cells(RECORD, lines.text, spans)
    records = Batch(RECORD, lines.text, spans, numbers, lines.places)
    timed = records.has("ts")
    enveloped = unwrap and records.has("message").any()
    if enveloped and (wrapped := records.has("message") & ~(timed | records.has("id.orig_h"))).any():
        return read_events(_unwrapped(lines, records, wrapped & ~records.has("_path")), unwrap=False)

    logs, index = logs_of(records)
    unnamed, of_sessions, of_names, one_way = (
        np.array([log in wanted for log in logs], bool)[index]
        for wanted in (("",), SESSION_LOGS, NAME_LOGS, ("netflow",))
    )
    unfinished = records.has("unfinished")
    connection = (of_sessions | (unnamed & (records.has("conn_state") | records.has("orig_pkts")))) & ~unfinished
    other = ~connection & (timed | unfinished | ~unnamed)
    valid = connection & (faults < 0) & (lines.bounds[:, 1] - lines.bounds[:, 0] <= MAX_RECORD_BYTES)
    rejected = tuple(
        lines.places.reject(row, line, _reason(line, records, faults, row))
        for row in np.flatnonzero(~valid & ~other).tolist()
        if (line := lines.record(row)).strip()
    )
    connections = replace(records if valid.all() else records.take(np.flatnonzero(valid)), rejected=rejected)
    named = replace(lines.take(np.flatnonzero(other & (unnamed | of_names))), layout=NAMED_EVENTS)
    return SortedEvents(lines, connections, int(other.sum()), named, int(one_way.sum()))


def _unwrapped(lines: Chunk, records: Batch, wrapped: Flags) -> Chunk:
    contents = [
        _content(lines.record(row), records.raw_cell(row, "message")) if wrapped[row] else lines.record(row)
        for row in range(len(lines))
    ]
    return Chunk.of_records(lines.layout, contents, lines.places)


def _content(envelope: bytes, message: bytes) -> bytes:
    """The line in an envelope, as JSON even if the log is tab-separated."""
    try:
        line: str = orjson.loads(b'"%b"' % message)
    except orjson.JSONDecodeError:
        return envelope
    if line.lstrip().startswith("{") or ("\t" not in line and line.endswith("}")):
        return line.encode()
    if columns := default_columns(cells := line.split("\t")):
        return orjson.dumps({name: cell for name, cell in zip(columns, cells, strict=True) if name})
    return _OTHER_EVENT if len(cells) > 1 or line.startswith("#") else envelope


def _reason(line: bytes, records: Batch, faults: Ints, row: int) -> str:
    if len(line) > MAX_RECORD_BYTES:
        return TOO_LONG
    if faults[row] >= 0:
        field = RECORD.fields[int(faults[row])]
        return field.why_invalid(records.raw_cell(row, field.name).decode(errors="replace"))
    try:
        orjson.loads(line)
    except orjson.JSONDecodeError as error:
        return f"not valid JSON: {error}"
    return "not a record of Zeek or Suricata"
