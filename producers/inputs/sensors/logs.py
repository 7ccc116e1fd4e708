"""Recognising a sensor's log, and decoding it as it comes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath

import numpy as np

from producers.core.batch import Batch
from producers.core.connections import Events
from producers.core.places import Origin, Places
from producers.errors import InputError
from producers.inputs.decoding import Decoding
from producers.inputs.sensors.columns import default_columns, name_columns, named_columns
from producers.inputs.sensors.events import EVENTS, read_events
from producers.inputs.sensors.names import NAME, NAME_LOGS, read_names
from producers.inputs.sensors.record import RECORD, SESSION_LOGS, UNFINISHED_LOGS, logs_of
from producers.inputs.sensors.sensor import Sensor
from producers.records.chunk import Chunk, Layout
from producers.records.parse import parse
from producers.records.tidy import split_cells

_NOWHERE = Origin("", "")
_DELIMITERS = "\t,;|"
_IOT23_GAP = b"   "
"""Stands for a tab before the label columns of IoT-23."""
_METADATA = re.compile(r'"?#(path|fields|types|separator|set_separator|empty_field|unset_field|open|close)\b"?(.?)(.*)')


@dataclass
class _Header:
    """What the metadata lines so far say. They recur where logs were joined end to end."""

    log: str = ""
    layout: Layout | None = None
    """Of `RECORD` within a conn log, of `NAME` within a dns, ssl or http log, and None within any other."""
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
            self.layout = _layout_under(split_cells(rest.rstrip(delimiter), delimiter), delimiter, self.log)
        return True


@dataclass
class _Table:
    sensor: Sensor
    header: _Header

    def decode(self, block: bytes, origin: Origin, first_line: int) -> Batch:
        lines = Chunk.of_lines(
            EVENTS, block.replace(_IOT23_GAP, b"\t") if self.header.gapped else block, origin, first_line
        )
        parts = list(self._parts(lines))
        records = parts[0]
        if len(parts) > 1:
            records = replace(Batch.concat(parts), rejected=tuple(each for part in parts for each in part.rejected))
        if "_path" in (self.header.layout or EVENTS).columns:
            logs, index = logs_of(records)
            wanted = np.array([log in ("", *SESSION_LOGS) for log in logs], bool)[index]
            self.sensor.skipped.records += int((~wanted).sum())
            records = replace(records.take(wanted), rejected=records.rejected)
        return self.sensor.decode_records(records, lines)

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
        if layout and layout.schema is RECORD:
            return parse(replace(lines, layout=layout))
        self.sensor.skipped.records += len(lines)
        if layout:
            self.sensor.hear(replace(lines, layout=layout))
        return parse(lines.take(slice(0)))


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
                return self._table(header, number)
            if line.startswith(">== Total") or (header.log and header.log not in SESSION_LOGS):
                return Decoding(number, _Table(self.sensor, header).decode, other_log=True)
            if line.rstrip().endswith("}"):
                events = read_events(Chunk.of_records(EVENTS, [line.encode()], Places.consecutive(_NOWHERE, 1, 1)))
                if events.others or len(events.connections):
                    may_be_names = len(events.named) and '"event_type"' not in line
                    return Decoding(0, self._decode_events, names=_names_in_events if may_be_names else None)
            if not line.lstrip().startswith("{") and (found := _table_at(line)):
                layout, is_header = found
                return self._table(_Header(layout=layout), number + is_header)
        return self._table(header, len(head)) if header.log or header.layout else None

    def _table(self, header: _Header, header_lines: int) -> Decoding:
        decode = _Table(self.sensor, header).decode
        if header.layout and header.layout.schema is NAME:
            return Decoding(header_lines, decode, other_log=True, names=partial(_names_in_table, header.layout))
        return Decoding(header_lines, decode)

    def _decode_events(self, block: bytes, origin: Origin, first_line: int) -> Batch:
        lines = Chunk.of_lines(EVENTS, block, origin, first_line)
        if any(log in PurePath(origin.source).name for log in UNFINISHED_LOGS):  # in JSON, only the name tells
            self.sensor.skipped.records += len(lines)
            lines = lines.take(slice(0))
        return self.sensor.decode_events(lines)


def _names_in_table(layout: Layout, block: bytes) -> Events:
    return read_names(Chunk.of_lines(layout, block, _NOWHERE))


def _names_in_events(block: bytes) -> Events:
    return read_names(read_events(Chunk.of_lines(EVENTS, block, _NOWHERE)).named)


def _layout_under(headings: list[str], delimiter: str, log: str = "") -> Layout | None:
    if columns := named_columns(headings):
        return None if log in UNFINISHED_LOGS else Layout(RECORD, delimiter, columns)
    columns = name_columns(headings) if log in ("", *NAME_LOGS) else None
    return Layout(NAME, delimiter, columns) if columns else None


def _table_at(line: str) -> tuple[Layout, bool] | None:
    """The layout that an export's header or first row shows, and whether it is a header."""
    for delimiter in _DELIMITERS:
        cells: list[str] = []
        with suppress(InputError):
            cells = split_cells(line, delimiter)
        if layout := _layout_under(cells, delimiter):
            return layout, True
        if columns := default_columns(cells):
            return Layout(RECORD, delimiter, columns), False
    return None
