"""Recognising a sensor's log, and decoding it as it comes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import numpy as np

from producers.core.batch import Batch
from producers.core.places import Origin, Places
from producers.errors import InputError
from producers.inputs.decoding import Decoding
from producers.inputs.sensors.columns import default_columns, named_columns
from producers.inputs.sensors.events import read_events
from producers.inputs.sensors.flows import flows_of
from producers.inputs.sensors.record import RECORD, SESSION_LOGS, UNFINISHED_LOGS, Skipped, of_other_logs
from producers.records.chunk import NOTHING_YET, Chunk, Layout
from producers.records.parse import parse
from producers.records.tidy import split_cells
from producers.site.site import Site

EVENTS = Layout(RECORD)

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_NOWHERE = Places.consecutive(Origin("", ""), 1, 1)
_DELIMITERS = "\t,;|"
_IOT23_GAP = b"   "
"""Stands for a tab before the label columns of IoT-23."""
_METADATA = re.compile(r'"?#(path|fields|types|separator|set_separator|empty_field|unset_field|open|close)\b"?(.?)(.*)')


@dataclass
class Sensor:
    """One stream of a sensor's output, which may span many files."""

    site: Site = field(default_factory=Site)
    with_sessions: bool = True
    """False only feeds the site, for a caller that wants nothing but its notices."""
    skipped: Skipped = field(default_factory=Skipped)

    def with_notices(self, chunk: Chunk) -> Chunk:
        """The chunk with what the site has to say. After `NOTHING_YET` the site holds nothing back."""
        notices = self.site.take_notices(final=chunk is NOTHING_YET)
        return replace(chunk, notices=notices) if notices else chunk

    def decode_events(self, lines: Chunk) -> Chunk:
        """From lines of JSON. Bad records never make it raise."""
        records, others = read_events(lines)
        self.skipped.records += others
        return flows_of(records, lines, self.site, self.with_sessions)


@dataclass
class _Header:
    """What the metadata lines so far say. They recur where logs were joined end to end."""

    log: str = ""
    layout: Layout | None = None
    """None within another log."""
    gapped: bool = False

    def note(self, line: str) -> bool:
        """Whether it is a line of metadata."""
        if not (match := _METADATA.match(line)):
            return False
        key, delimiter, rest = match.groups()
        if key == "path":
            self.log = rest.strip(f'{delimiter}"')
        elif key == "fields" and delimiter and delimiter in _DELIMITERS:
            self.gapped = delimiter == "\t" and _IOT23_GAP.decode() in rest
            rest = rest.replace(_IOT23_GAP.decode(), "\t") if self.gapped else rest
            columns = named_columns(split_cells(rest.rstrip(delimiter), delimiter))
            self.layout = Layout(RECORD, delimiter, columns) if columns and self.log not in UNFINISHED_LOGS else None
        return True


@dataclass
class _Table:
    sensor: Sensor
    header: _Header

    def decode(self, block: bytes, origin: Origin, first_line: int) -> Chunk:
        lines = Chunk.of_lines(
            EVENTS, block.replace(_IOT23_GAP, b"\t") if self.header.gapped else block, origin, first_line
        )
        parts = list(self._parts(lines))
        records = parts[0]
        if len(parts) > 1:
            records = replace(Batch.concat(parts), rejected=tuple(each for part in parts for each in part.rejected))
        if (other := of_other_logs(records)).any():
            self.sensor.skipped.records += int(other.sum())
            records = replace(records.take(~other), rejected=records.rejected)
        return flows_of(records, lines, self.sensor.site, self.sensor.with_sessions)

    def _parts(self, lines: Chunk) -> Iterator[Batch]:
        """The records between one line of metadata and the next."""
        first = 0
        leading = lines.text[lines.bounds[:, 0] + (lines.text[lines.bounds[:, 0]] == ord('"'))]
        for row in np.flatnonzero(leading == ord("#")).tolist():
            before = self.header.layout
            try:
                if not self.header.note(lines.record(row).decode(errors="replace")):
                    continue
            except InputError:
                continue  # so the line is rejected, and so are rows that do not fit the last good header
            if row > first:
                yield self._parse(lines.take(slice(first, row)), before)
            first = row + 1
        yield self._parse(lines.take(slice(first, None)), self.header.layout)

    def _parse(self, lines: Chunk, layout: Layout | None) -> Batch:
        if layout is None:
            self.sensor.skipped.records += len(lines)
            return parse(lines.take(slice(0)))
        return parse(replace(lines, layout=layout))


@dataclass
class SensorLogs:
    """The format of either sensor. Each reads the other's too, since one topic or pipe may carry both."""

    name: str
    sensor: Sensor

    def recognise(self, head: Sequence[bytes]) -> Decoding | None:
        """The first line that is a header or a sensor's record decides."""
        header = _Header()
        for number, raw in enumerate(head):
            line = raw.decode("utf-8-sig", errors="replace").strip("\r\n")
            if header.note(line) or not line.strip():
                continue
            if header.layout:
                return Decoding(number, _Table(self.sensor, header).decode)
            if line.startswith(">== Total") or (header.log and header.log not in SESSION_LOGS):
                return Decoding(number, _Table(self.sensor, header).decode, other_log=True)
            if line.lstrip().startswith("{"):
                records, others = read_events(Chunk.of_records(EVENTS, [line.encode()], _NOWHERE))
                if others or len(records):
                    return Decoding(0, self._decode_events)
            elif found := _table_at(line):
                layout, is_header = found
                return Decoding(number + is_header, _Table(self.sensor, _Header(layout=layout)).decode)
        return Decoding(len(head), _Table(self.sensor, header).decode) if header.log or header.layout else None

    def _decode_events(self, block: bytes, origin: Origin, first_line: int) -> Chunk:
        lines = Chunk.of_lines(EVENTS, block.removeprefix(_BYTE_ORDER_MARK), origin, first_line)
        if PurePath(origin.source).name.startswith(UNFINISHED_LOGS):  # in JSON, only the file's name tells
            self.sensor.skipped.records += len(lines)
            lines = lines.take(slice(0))
        return self.sensor.decode_events(lines)


def _table_at(line: str) -> tuple[Layout, bool] | None:
    """The layout that an export's header or first row shows, and whether it is a header."""
    for delimiter in _DELIMITERS:
        cells: list[str] = []
        with suppress(InputError):
            cells = split_cells(line, delimiter)
        if columns := (named := named_columns(cells)) or default_columns(cells):
            return Layout(RECORD, delimiter, columns), bool(named)
    return None
