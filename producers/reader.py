"""Reading files as chunks, in constant memory, from a position that can be saved and resumed."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from producers.core.batch import Batch
from producers.core.places import identity
from producers.core.schema import TABLE
from producers.errors import InputError
from producers.files.archives import close_archives
from producers.files.chunking import Chunker
from producers.files.finished import Pass
from producers.files.following import Follower
from producers.files.listing import find_files
from producers.files.marks import Marks
from producers.files.names import NameLogs, PacedSite
from producers.files.opening import hold_only_tables
from producers.files.streams import STANDARD_INPUT
from producers.files.twins import Twins
from producers.files.watching import Watcher
from producers.inputs import formats
from producers.inputs.captures import Captures
from producers.inputs.decoding import Format
from producers.inputs.netflow.collector import Collector
from producers.inputs.sensors.sensor import Sensor
from producers.meter import Interface
from producers.records.chunk import NOTHING_YET, Piece
from producers.records.parse import parse
from producers.site.settings import SiteSettings

__all__ = ["NOTHING_YET", "Position", "Reader"]

log = logging.getLogger(__name__)

Position = dict[str, Any]


class Reader:
    """Chunks from files, folders, archives or standard input, `passes` times over, or followed as they grow.

    A sensor's records pass through one `site`, whose notices ride on the chunks. With `notices_only`, the chunks hold
    no flows. A resumed reader restores the site by reading its files again. Followed files may be gone by then, so
    their site is kept in the folder `state`. With an `interface`, its packets take the place of files. With
    `or_tables`, files that are all in no known format are read as tables.
    """

    def __init__(
        self,
        paths: Iterable[Path],
        format: str | Format | None = None,
        passes: int = 1,
        position: Position | None = None,
        follow: bool = False,
        state: Path | None = None,
        site: SiteSettings | None = None,
        notices_only: bool = False,
        interface: Interface | None = None,
        or_tables: bool = False,
    ) -> None:
        paths, position = list(paths), position or {}
        pipes = [path for path in paths if path == STANDARD_INPUT or path.is_fifo()]
        if passes > 1 and (follow or pipes):
            raise InputError("a pipe or a followed file can be read only once; save it to a file to loop over it")
        if follow and 0 < len(pipes) < len(paths):
            raise InputError("follow either a pipe or files, not both")
        follow = bool(interface) or (follow and not pipes)
        self._twins = Twins(position.get("twins"), follow)
        self.files = [] if follow else self._twins.marked(find_files(paths))
        self.failures: list[InputError] = []
        """Why each of several files could not be read to its end. The others are read all the same."""
        kept_site = position.get("windows") if state else None
        self.site = PacedSite(site, state if follow or kept_site else None, kept_site)
        self._sensor = Sensor(self.site, with_sessions=not notices_only)
        self.skipped = self._sensor.skipped
        self._collector = Collector(self._sensor, position.get("netflow"))
        self._formats = formats(format, self._sensor, self._collector)
        if or_tables and format is None:
            present = find_files(filter(Path.exists, paths)) if follow else self.files
            if hold_only_tables(present, self._formats):
                self._formats = formats(TABLE, self._sensor, self._collector)
        self._home = identity(str(state and state.resolve()))
        marks = Marks(position.get("files", {}), not kept_site, copied=position.get("home") != self._home)
        self._chunker = Chunker(self._sensor, marks, NameLogs(self.site), position.get("pass", 0))
        self._watcher = Watcher(paths, self._twins, position.get("following") or {}) if follow else None
        if interface:
            self._chunks = Captures(self._sensor).listen(interface)
        elif self._watcher:
            self._chunks = Follower(self._watcher, self._formats, self._chunker, self.skipped).chunks()
        else:
            self._chunks = self._read_passes(passes, notices_only)

    @property
    def position(self) -> Position:
        """Just after the last chunk, as JSON: for each file, the records that were read and their checksum."""
        return {
            "pass": self._chunker.this_pass,
            "files": self._chunker.marks.position,
            "home": self._home,
            "twins": dict(self._twins.position),
            "following": self._watcher and self._watcher.position,
            "netflow": self._collector.position,
            "windows": self.site.position,
        }

    def checkpoint(self, save: Callable[[Position], object], position: Position | None = None) -> None:
        """Have `save` keep the position, or an earlier one, while the site is kept to match."""
        position = position or self.position
        with self.site.keeping(position["windows"]):
            save(position)

    def read(self, max_lines: int | None = None) -> Piece | None:
        """The next chunk, which may be empty; `NOTHING_YET` after a short wait; or None at the end.

        Raises `InputError` if the only file, or every file, cannot be read.
        """
        self._chunker.max_records = max_lines
        if (chunk := next(self._chunks, None)) is None:
            return None
        chunk = self._collector.when_quiet() if chunk is NOTHING_YET else chunk
        return chunk if chunk.notices else self._sensor.with_notices(chunk)

    def close(self) -> None:
        self._chunks.close()
        self._chunker.name_logs.close()
        close_archives()
        self.site.close()

    def __iter__(self) -> Iterator[Piece]:
        return (chunk for chunk in iter(self.read, None) if len(chunk) or chunk.rejected or chunk.notices)

    def batches(self) -> Iterator[Batch]:
        return map(parse, self)

    def _read_passes(self, passes: int, names_suffice: bool) -> Generator[Piece, None, None]:
        while True:
            reading = Pass(self.files, self._formats, self._chunker, self.skipped)
            self.failures = reading.failures
            yield from reading.chunks()
            yield from self._collector.finish()
            if self.skipped.records or self.skipped.files:
                log.info("skipped %s", self.skipped)
            self._sensor.health.require_connections()
            if not (reading.session_files or (names_suffice and reading.name_files)):
                hint = "; of Zeek's logs, give the conn log" if self.skipped.files or reading.name_files else ""
                raise next(iter(reading.failures), None) or InputError(
                    f"found no file of sessions among {len(self.files)} files{hint}"
                )
            if notices := self.site.take_notices(final=True):
                yield replace(NOTHING_YET, notices=notices)
            if self._chunker.this_pass + 1 >= passes:
                return
            self._chunker.this_pass += 1
            self._chunker.marks = Marks({}, restoring=False)
            self.site.clear()
