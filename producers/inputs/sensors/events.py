"""Records from lines of JSON: Zeek's, bare or tagged by zeek-kafka, Suricata's, and either inside Filebeat's."""

from dataclasses import replace

import numpy as np
import orjson

from producers.arrays import Flags, Ints
from producers.core.batch import Batch
from producers.inputs.sensors.columns import default_columns
from producers.inputs.sensors.pick import pick_cells
from producers.inputs.sensors.record import RECORD, of_other_logs, raw_cell
from producers.records.chunk import MAX_RECORD_BYTES, TOO_LONG, Chunk
from producers.text.cells import convert

_OTHER_EVENT = b'{"_path":"other"}'


def read_events(lines: Chunk, unwrap: bool = True) -> tuple[Batch, int]:
    """The records of connections, with the lines that no sensor wrote as rejections, and how many were other events."""
    spans, unfinished = pick_cells(lines)
    numbers = np.empty((len(RECORD.number_slot), len(lines)))
    faults = convert(lines.text, spans, RECORD.kinds, RECORD.required, RECORD.maxima, numbers)
    records = Batch(RECORD, lines.text, spans, numbers, lines.places)
    timed, other = records.has("ts"), unfinished | of_other_logs(records)
    if unwrap and (wrapped := records.has("message") & ~timed & ~other).any():
        return read_events(_unwrapped(lines, records, wrapped), unwrap=False)

    connection = (records.has("conn_state") | records.has("orig_pkts") | records.has("_path")) & ~other
    other |= timed & ~connection
    valid = connection & (faults < 0) & (lines.bounds[:, 1] - lines.bounds[:, 0] <= MAX_RECORD_BYTES)
    rejected = tuple(
        lines.places.reject(row, line, _reason(line, records, faults, row))
        for row in np.flatnonzero(~valid & ~other).tolist()
        if (line := lines.record(row)).strip()
    )
    return replace(records if valid.all() else records.take(valid), rejected=rejected), int(other.sum())


def _unwrapped(lines: Chunk, records: Batch, wrapped: Flags) -> Chunk:
    contents = [
        _content(lines.record(row), raw_cell(records, row, "message")) if wrapped[row] else lines.record(row)
        for row in range(len(lines))
    ]
    return Chunk.of_records(lines.layout, contents, lines.places)


def _content(envelope: bytes, message: bytes) -> bytes:
    """The line in an envelope, as JSON even if the log is tab-separated."""
    try:
        line: str = orjson.loads(b'"%b"' % message)
    except orjson.JSONDecodeError:
        return envelope
    if line.lstrip().startswith("{"):
        return line.encode()
    if columns := default_columns(cells := line.split("\t")):
        return orjson.dumps({name: cell for name, cell in zip(columns, cells, strict=True) if name})
    return _OTHER_EVENT if len(cells) > 1 or line.startswith("#") else envelope


def _reason(line: bytes, records: Batch, faults: Ints, row: int) -> str:
    if len(line) > MAX_RECORD_BYTES:
        return TOO_LONG
    try:
        orjson.loads(line)
    except orjson.JSONDecodeError as error:
        return f"not valid JSON: {error}"
    if faults[row] < 0:
        return "not a record of Zeek or Suricata"
    field = RECORD.fields[int(faults[row])]
    return field.why_invalid(raw_cell(records, row, field.name).decode())
