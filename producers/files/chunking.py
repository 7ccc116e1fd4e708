"""From an open file's blocks to chunks, beginning after its mark and moving the mark on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from producers.core.connections import Events
from producers.core.places import Origin
from producers.errors import InputError
from producers.files.marks import Mark, Marks
from producers.files.names import HEARD, LINES_AT_ONCE, NameLogs, may_hold_names
from producers.files.opening import Opened, OpenText
from producers.files.streams import InputFile
from producers.inputs.sensors.sensor import Sensor
from producers.records.chunk import NOTHING_YET, Piece

OTHER_LOG = "it is a log of something other than connections or names"


class ChangedError(InputError):
    """The file does not begin with the records that were read from it before."""

    def __init__(self, file: InputFile, shorter: bool) -> None:
        super().__init__(f"{file.name} has changed since it was last read, so the earlier run cannot be resumed")
        self.shorter = shorter


def names_decoder(opened: Opened) -> Callable[[bytes], Events] | None:
    """Set if the file is a dns, ssl or http log. A pipe, or JSON by another name, may only begin as one."""
    if isinstance(opened, OpenText) and opened.file.rereadable:
        return opened.decoding.names if opened.decoding.other_log or may_hold_names(opened.file) else None
    return None


def is_other_log(opened: Opened) -> bool:
    """Whether it is a sensor's log that holds neither connections nor names."""
    other = isinstance(opened, OpenText) and opened.decoding.other_log and opened.file.rereadable
    return other and not names_decoder(opened)


@dataclass
class Chunker:
    sensor: Sensor
    marks: Marks
    name_logs: NameLogs
    this_pass: int = 0
    max_records: int | None = None

    def chunks(self, opened: Opened, name: str) -> Iterator[Piece]:
        """What follows the mark of this name. Raises `ChangedError` before the first chunk, if at all."""
        mark, names = self.marks.start(name, opened), names_decoder(opened)
        restore = self.marks.must_restore(name)
        if names and restore:  # in step with the connections, as the first time
            mark = mark._replace(records=0, checksum=0)
        origin = Origin(f"{mark.stream}-{self.this_pass}", opened.file.source, opened.file.day)
        blocks = self._resume(opened, origin, mark, restore)
        if mark.records:
            self.marks.put(name, mark)
        for block in blocks:
            if not len(block):
                yield NOTHING_YET
            while len(block):
                part, block = _split(opened, block, LINES_AT_ONCE if names else self.max_records)
                if names:
                    yield from self.name_logs.hear(names(part))
                chunk = HEARD if names else opened.decode(part, origin, opened.first_line + mark.records)
                records, checksum = mark.records + opened.count(part), opened.checksum(part, mark.checksum)
                self.marks.put(name, mark := mark._replace(records=records, checksum=checksum))
                yield chunk

    def _resume(self, opened: Opened, origin: Origin, mark: Mark, restore: bool) -> Iterator[Any]:
        """The blocks after the records that were read before, once those prove to be the same."""
        passed, checksum = 0, 0
        blocks: Iterator[Any] = opened.blocks
        rest: Any = ()
        while passed < mark.records and (block := next(blocks, None)) is not None:
            if not len(block) and isinstance(opened, OpenText):  # a followed file has no more
                break
            whole = passed + opened.count(block) <= mark.records
            part, rest = _split(opened, block, None if whole else mark.records - passed)
            if restore and len(part):
                with self.sensor.restoring():
                    opened.decode(part, origin, opened.first_line + passed)
            passed, checksum = passed + opened.count(part), opened.checksum(part, checksum)
        if (passed, checksum) != (mark.records, mark.checksum):
            raise ChangedError(opened.file, shorter=passed < mark.records)
        return chain([rest], blocks) if len(rest) else blocks


def _split(opened: Opened, block: Any, count: int | None) -> tuple[Any, Any]:
    return (block, block[:0]) if count is None or count >= len(block) else opened.split(block, count)
