"""Reading files as chunks, in constant memory, from a position that can be saved and resumed."""

import logging
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from producers.core.batch import Batch
from producers.core.places import identity
from producers.errors import InputError
from producers.files.chunking import Chunker, UnknownFormatError
from producers.files.following import Follower
from producers.files.streams import STANDARD_INPUT, InputFile, find_files
from producers.inputs import formats
from producers.inputs.sensors.logs import Sensor
from producers.records.chunk import NOTHING_YET, Chunk
from producers.records.parse import parse
from producers.site.settings import SiteSettings
from producers.site.site import Site

__all__ = ["NOTHING_YET", "Position", "Reader"]

log = logging.getLogger(__name__)

Position = dict[str, Any]


class Reader:
    """Chunks from files, folders, zips or standard input, `passes` times over, or followed as they grow.

    A sensor's records pass through one `site`, whose notices ride on the chunks. With `notices_only`, the chunks hold
    no flows. A resumed reader restores the site by reading its files again. Followed files may be gone by then, so
    their site is kept in the folder `state`.
    """

    def __init__(
        self,
        paths: Iterable[Path],
        format: str | None = None,
        passes: int = 1,
        position: Position | None = None,
        follow: bool = False,
        state: Path | None = None,
        site: SiteSettings | None = None,
        notices_only: bool = False,
    ) -> None:
        paths, position = list(paths), position or {}
        pipes = [path for path in paths if path == STANDARD_INPUT or path.is_fifo()]
        if passes > 1 and (follow or pipes):
            raise InputError("a pipe or a followed file can be read only once; save it to a file to loop over it")
        if follow and 0 < len(pipes) < len(paths):
            raise InputError("follow either a pipe or files, not both")
        follow = follow and not pipes
        self.files = [] if follow else find_files(paths)
        saved_windows = position.get("windows") if state else None
        self.site = Site(site, state if follow or saved_windows else None, saved_windows)
        self._sensor = sensor = Sensor(self.site, with_sessions=not notices_only)
        self.skipped = sensor.skipped
        marks = dict(position.get("files", {}))
        self._chunker = Chunker(formats(format, sensor), marks, set(() if saved_windows else marks))
        self._chunker.this_pass = position.get("pass", 0)
        self._follower = Follower(paths, self._chunker, self.skipped, position.get("following")) if follow else None
        self._chunks = self._follower.chunks() if self._follower else self._read_passes(passes)

    @property
    def position(self) -> Position:
        """Just after the last chunk, as JSON: for each file, the lines that were read and their checksum."""
        return {
            "pass": self._chunker.this_pass,
            "files": dict(self._chunker.marks),
            "following": self._follower and self._follower.position,
            "windows": self.site.position,
        }

    def checkpoint(self, save: Callable[[Position], object], position: Position | None = None) -> None:
        """Have `save` keep the position, or an earlier one, while the site is kept to match."""
        position = position or self.position
        with self.site.keeping(position["windows"]):
            save(position)

    def read(self, max_lines: int | None = None) -> Chunk | None:
        """The next chunk, which may be empty; `NOTHING_YET` after a short wait; or None at the end.

        Raises `InputError` for a file as a whole.
        """
        self._chunker.max_lines = max_lines
        if (chunk := next(self._chunks, None)) is None:
            return None
        return chunk if chunk.notices else self._sensor.with_notices(chunk)

    def close(self) -> None:
        self._chunks.close()
        self.site.close()

    def __iter__(self) -> Iterator[Chunk]:
        return (chunk for chunk in iter(self.read, None) if len(chunk) or chunk.rejected or chunk.notices)

    def batches(self) -> Iterator[Batch]:
        return map(parse, self)

    def _read_passes(self, passes: int) -> Generator[Chunk, None, None]:
        while True:
            usable, occurrences = 0, Counter[str]()
            for file in self.files:
                try:
                    usable += yield from self._read_file(file, occurrences)
                except UnknownFormatError as error:
                    if file.folder is None:
                        raise
                    log.warning("passing over %s", error)
            if self.skipped.records or self.skipped.files:
                log.info("skipped %s", self.skipped)
            if not usable:
                hint = "; of Zeek's logs, give the conn log" if self.skipped.files else ""
                raise InputError(f"found no file of sessions among {len(self.files)} files{hint}")
            if notices := self.site.take_notices(final=True):
                yield replace(NOTHING_YET, notices=notices)
            if self._chunker.this_pass + 1 >= passes:
                return
            self._chunker.this_pass += 1
            self._chunker.marks.clear()
            self.site.clear()

    def _read_file(self, file: InputFile, occurrences: Counter[str]) -> Generator[Chunk, None, bool]:
        """Returns whether it is a file of sessions."""
        with closing(file.blocks()) as blocks:
            if not (opened := (yield from self._chunker.open(file, blocks))):
                return True
            if opened.decoding.other_log and file.rereadable:  # in a pipe, a conn log may come after it
                self.skipped.files += 1
                return False
            # A name alone repeats under rotation, and content alone repeats within KDD.
            beginning = identity(file.place if file.rereadable else uuid4().hex, opened.first_record)
            occurrences[beginning] += 1
            yield from self._chunker.chunks(opened, identity(beginning, str(occurrences[beginning])))
        return True
