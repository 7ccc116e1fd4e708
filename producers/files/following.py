"""Following files and folders as they grow, through rotation and across restarts.

A file is known by its first record, not by its name, so a log that was renamed, copied or compressed is picked up at
its mark and nothing is read twice.
"""

import logging
import math
import os
import re
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from producers.core.places import identity
from producers.errors import InputError
from producers.files.chunking import NOTHING_YET, ChangedError, Chunker, Opened, UnknownFormatError
from producers.files.rotation import rotated_since
from producers.files.streams import WAIT_SECONDS, InputFile, find_files, is_compressed, place_of
from producers.files.tail import Inode, Tail, inode_of
from producers.inputs.sensors.record import Skipped
from producers.records.chunk import Chunk

log = logging.getLogger(__name__)

MAX_OPEN_FILES = 64
MARKS_OF_ABSENT_FILES = 256

_SCAN_SECONDS = 0.1
_RESTING_SECONDS = 60

Chunks = Generator[Chunk, None, None]


@dataclass(frozen=True)
class _Found:
    file: InputFile
    root: Path
    """The followed path that it belongs to."""
    status: os.stat_result
    only_if_marked: bool = False
    """Nothing about its name says that it is the log; only its content can."""

    @property
    def key(self) -> tuple[Inode, str | None]:
        return inode_of(self.status), self.file.member

    @property
    def version(self) -> tuple[int, int]:
        return self.status.st_size, self.status.st_mtime_ns

    @property
    def is_named(self) -> bool:
        return self.file.path == self.root


class Follower:
    def __init__(self, paths: list[Path], chunker: Chunker, skipped: Skipped, position: dict[str, Any] | None) -> None:
        self._roots, self._chunker, self._skipped = paths, chunker, skipped
        self._read_at: dict[str, int] = dict(position["read_at"]) if position else {}
        """For each root, when the file that was last read had been written, in nanoseconds."""
        self._headers: dict[str, str] = dict(position["headers"]) if position else {}
        self._reading: dict[tuple[Inode, str | None], Chunks] = {}
        self._settled: dict[tuple[Inode, str | None], tuple[int, int] | Path] = {}
        """The version of each file that was read to its end, and the path of each that is of no use."""
        self._beginnings: set[str] = set()

    @property
    def position(self) -> dict[str, Any]:
        return {"read_at": dict(self._read_at), "headers": dict(self._headers)}

    def chunks(self) -> Chunks:
        """Without end. Older files are drained first, so that the windows see the log in its order."""
        for root in self._roots:
            self._look_for_rotated(root)
            if not root.exists():
                log.info("waiting for %s to appear", root)
                self._read_at.setdefault(place_of(root), time.time_ns())
        scan_at = 0.0
        try:
            while True:
                if (began := time.monotonic()) >= scan_at:
                    self._scan()
                    scan_at = began + max(_SCAN_SECONDS, 20 * (time.monotonic() - began))
                if (chunk := self._poll()) is NOTHING_YET:
                    time.sleep(WAIT_SECONDS)
                yield chunk
        finally:
            for chunks in self._reading.values():
                chunks.close()

    def _poll(self) -> Chunk:
        for key, chunks in list(self._reading.items()):
            if (chunk := next(chunks, None)) is None:
                del self._reading[key]
            elif chunk is not NOTHING_YET:
                return chunk
        return NOTHING_YET

    def _scan(self) -> None:
        present = [found for root in self._roots for found in self._in_order(root)]
        self._settled = {found.key: self._settled[found.key] for found in present if found.key in self._settled}
        for found in present:
            if found.key not in self._reading and self._settled.get(found.key) not in (found.version, found.file.path):
                if found.is_named:
                    self._look_for_rotated(found.root)
                self._reading.setdefault(found.key, self._read(found))
        marks = self._chunker.marks
        for name in list(marks)[: -len(present) - MARKS_OF_ABSENT_FILES]:
            del marks[name]

    def _in_order(self, root: Path) -> list[_Found]:
        """By name, as an archive is, but what was written since the last read goes by its time."""
        since = self._read_at.get(place_of(root), math.inf)
        return sorted(_files_of(root), key=lambda found: max(found.status.st_mtime_ns, since))

    def _look_for_rotated(self, root: Path) -> None:
        if since := self._read_at.get(place_of(root)):
            for path, status, surely in rotated_since(root, since):
                found = _Found(InputFile(path), root, status, only_if_marked=not surely)
                self._reading.setdefault(found.key, self._read(found))

    def _read(self, found: _Found) -> Chunks:
        shorter = False
        for occurrence in count(1):  # of this first record
            try:
                return (yield from self._read_as(found, occurrence, may_be_new=found.is_named or not shorter))
            except ChangedError as error:
                shorter |= error.shorter  # than its mark, as is a copy that was taken before the last lines came
            except FileNotFoundError:
                return None
            except (InputError, OSError) as error:
                if found.is_named and found.file.path.exists() and found.file.path.stat().st_size:
                    raise
                unknown = isinstance(error, UnknownFormatError) and found.status.st_size
                self._settled[found.key] = found.file.path if unknown else found.version
                if found.status.st_size and not found.only_if_marked:
                    log.warning("passing over %s", error)
                return None

    def _read_as(self, found: _Found, occurrence: int, may_be_new: bool) -> Chunks:
        place = place_of(found.root)
        with closing(Tail(found.file.path)) as tail:
            if inode_of(tail.status) != inode_of(found.status):
                return
            growing = not is_compressed(tail.start(4))
            with closing(tail.blocks(lambda: self._may_rest(tail)) if growing else found.file.blocks()) as blocks:
                opened = yield from self._open(found, blocks, place)
                if opened and opened.decoding.other_log:
                    self._settled[found.key] = found.file.path
                    self._skipped.files += not found.only_if_marked
                    return
                if opened:
                    beginning = identity(place, opened.first_record)
                    if beginning in self._beginnings:
                        return  # a copy of a file that is being read; a later scan finds it again
                    name = identity(beginning, str(occurrence))
                    if name in self._chunker.marks or (may_be_new and not found.only_if_marked):
                        yield from self._chunks_of(opened, name, beginning, tail, place)
        self._settled[found.key] = found.version

    def _chunks_of(self, opened: Opened, name: str, beginning: str, tail: Tail, place: str) -> Iterator[Chunk]:
        self._beginnings.add(beginning)
        try:
            for chunk in self._chunker.chunks(opened, name):
                if chunk is not NOTHING_YET:
                    self._read_at[place] = max(self._read_at.get(place, 0), tail.status.st_mtime_ns)
                yield chunk
        finally:
            self._beginnings.remove(beginning)

    def _open(self, found: _Found, blocks: Iterator[bytes], place: str) -> Generator[Chunk, None, Opened | None]:
        """Zeek does not write its header again after a truncation, so the last one of that log stands in."""
        log_name = place + (re.split(r"[-.]", found.file.path.name)[0] if found.root.is_dir() else "")
        while (first := next(blocks, None)) == b"" and not found.only_if_marked:
            yield NOTHING_YET
        if not first:
            return None
        lent = b"" if first.startswith((b"#", b"{")) else self._headers.get(log_name, "").encode()
        opened = yield from self._chunker.open(found.file, chain([lent + first], blocks))
        if opened and opened.header.startswith(b"#") and not (opened.decoding.other_log or found.only_if_marked):
            self._headers[log_name] = opened.header.decode(errors="replace")
        return opened and replace(opened, first_line=opened.first_line - lent.count(b"\n"))

    def _may_rest(self, tail: Tail) -> bool:
        return len(self._reading) > MAX_OPEN_FILES and time.time() - tail.status.st_mtime > _RESTING_SECONDS


def _files_of(root: Path) -> Iterator[_Found]:
    with suppress(InputError, FileNotFoundError):  # a file went while we looked; the next scan tries again
        for file in find_files([root]):
            yield _Found(file, root, file.path.stat())
