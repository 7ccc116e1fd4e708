"""Following files and folders as they grow, through rotation and across restarts.

A file is known by its first record, not by its name, so a log that was renamed, copied or compressed is picked up at
its mark and nothing is read twice.
"""

import logging
import math
import re
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from inspect import GEN_CREATED, getgeneratorstate
from itertools import chain, count
from pathlib import Path

from producers.core.places import identity
from producers.errors import InputError, UnknownFormatError
from producers.files.chunking import OTHER_LOG, ChangedError, Chunker, is_other_log, names_decoder
from producers.files.names import AHEAD, may_hold_names
from producers.files.opening import START_BYTES, OpenColumns, Opened, OpenText, can_grow, open_file
from producers.files.streams import is_compressed, place_of
from producers.files.tail import Tail, inode_of
from producers.files.watching import Found, Key, Watcher
from producers.inputs import Formats
from producers.inputs.sensors.record import Skipped
from producers.records.chunk import NOTHING_YET, Piece
from producers.waiting import WAIT_SECONDS

log = logging.getLogger(__name__)

MAX_OPEN_FILES = 64
MARKS_OF_ABSENT_FILES = 256

_SCAN_SECONDS = 0.1
_RESTING_SECONDS = 60
_WHOLE_AFTER_SECONDS = 5.0
"""How long a file that is read in one piece, such as a capture, must have stayed unchanged."""

Chunks = Generator[Piece, None, None]


class Follower:
    def __init__(self, watcher: Watcher, formats: Formats, chunker: Chunker, skipped: Skipped) -> None:
        self._watcher, self._formats, self._chunker, self._skipped = watcher, formats, chunker, skipped
        self._name_logs = chunker.name_logs
        self._reading: dict[Key, Chunks] = {}
        self._settled: dict[Key, tuple[int, int] | Path] = {}
        """The version of each file that was read to its end, and the path of each that is of no use."""
        self._misjudged: list[tuple[Found, bool]] = []
        """The files whose content belied their name, each with whether it is a log of names."""
        self._beginnings: set[str] = set()

    def chunks(self) -> Chunks:
        """Without end. Older files are drained first, so that the site sees the log in its order."""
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

    def _poll(self) -> Piece:
        for key, chunks in list(self._reading.items()):
            if (chunk := next(chunks, None)) is None:
                del self._reading[key]
            elif chunk is not NOTHING_YET:
                return chunk
        return next(self._name_logs.catch_up(math.inf), NOTHING_YET)

    def _scan(self) -> None:
        while self._misjudged:
            self._begin(*self._misjudged.pop(0))
        present = self._watcher.present()
        self._settled = {found.key: self._settled[found.key] for found in present if found.key in self._settled}
        changed = [each for each in present if self._settled.get(each.key) not in (each.version, each.file.path)]
        for found in changed:
            if found.file.path == found.root and not self._is_open(found):
                self._watcher.look_for_rotated(found.root)
        for found in chain(self._watcher.rotated(), changed):
            self._begin(found, as_names=may_hold_names(found.file))
        self._chunker.marks.keep_latest(len(present) + MARKS_OF_ABSENT_FILES)

    def _is_open(self, found: Found) -> bool:
        return found.key in self._reading or found.key in self._name_logs

    def _begin(self, found: Found, as_names: bool) -> None:
        if (waiting := self._reading.get(found.key)) and getgeneratorstate(waiting) == GEN_CREATED:
            self._reading[found.key] = self._read(found, False)  # it keeps its turn, under the name that it has now
        elif not self._is_open(found):
            if as_names:
                self._name_logs.add(found.file, found.key, self._read(found, as_names))
            else:
                self._reading[found.key] = self._read(found, as_names)

    def _read(self, found: Found, as_names: bool) -> Chunks:
        is_named, shorter = found.file.path == found.root and found.root in self._watcher.named, False
        for occurrence in count(1):  # of this first record
            try:
                return (yield from self._read_as(found, as_names, occurrence, may_be_new=is_named or not shorter))
            except ChangedError as error:
                shorter |= error.shorter  # than its mark, as is a copy that was taken before the last lines came
            except FileNotFoundError:  # it was rotated before its turn came
                return self._watcher.look_for_rotated(found.root, found.status.st_mtime_ns - 1)
            except (InputError, OSError) as error:
                if is_named and not found.file.member and found.file.path.exists() and found.file.path.stat().st_size:
                    raise
                unknown = isinstance(error, UnknownFormatError) and found.status.st_size
                self._settled[found.key] = found.file.path if unknown else found.version
                if found.status.st_size and not found.only_if_marked:
                    log.warning("passing over %s", error)
                return None

    def _read_as(self, found: Found, as_names: bool, occurrence: int, may_be_new: bool) -> Chunks:
        if found.file.problem:
            raise found.file.problem
        with closing(Tail(found.file.path)) as tail:
            if inode_of(tail.status) != inode_of(found.status):
                raise FileNotFoundError
            if not tail.start(1):  # its kind cannot be told until a later scan finds it changed
                self._settled[found.key] = found.version
                return
            growing = can_grow(start := tail.start(START_BYTES), self._formats)
            # A compressed file shows where it is cut, but a capture or a document may only be half written.
            if not (growing or is_compressed(start)) and abs(time.time() - tail.status.st_mtime) < _WHOLE_AFTER_SECONDS:
                return
            with closing(tail.blocks(lambda: self._may_rest(tail)) if growing else found.file.content()) as blocks:
                if opened := (yield from self._open(found, blocks)):
                    if not self._is_to_be_read(found, opened, as_names, occurrence):
                        return
                    name = identity(_beginning(found, opened), str(occurrence))
                    marks = self._chunker.marks
                    if name in marks or (not found.only_if_marked and (may_be_new or marks.find(name, opened))):
                        yield from self._chunks_of(found, opened, name, tail)
        self._settled[found.key] = found.version

    def _is_to_be_read(self, found: Found, opened: Opened, as_names: bool, occurrence: int) -> bool:
        """If it is not, but may be later, it is left unsettled for another scan to find."""
        if is_other_log(opened):
            self._settled[found.key] = found.file.path
            if not found.only_if_marked:
                self._skipped.files += 1
                log.info("passing over %s: %s", found.file.name, OTHER_LOG)
            return False
        if bool(names_decoder(opened)) != as_names:
            self._misjudged.append((found, not as_names))
            return False
        if isinstance(opened, OpenColumns) and occurrence > 1:
            raise InputError(f"{found.file.name}: it has changed since it was read, and cannot be appended to")
        return _beginning(found, opened) not in self._beginnings  # or it is a copy of a file that is being read

    def _chunks_of(self, found: Found, opened: Opened, name: str, tail: Tail) -> Iterator[Piece]:
        self._beginnings.add(beginning := _beginning(found, opened))
        shows_progress = not (names_decoder(opened) and found.root.is_dir())  # in a folder, only the conn log does
        try:
            for chunk in self._chunker.chunks(opened, name):
                if shows_progress and chunk is not NOTHING_YET and chunk is not AHEAD:
                    self._watcher.note_read(found.root, tail.status)
                yield chunk
        finally:
            self._beginnings.remove(beginning)
            opened.close()

    def _open(self, found: Found, blocks: Iterator[bytes]) -> Generator[Piece, None, Opened | None]:
        """Zeek does not write its header again after a truncation, so the last one of that log stands in."""
        log_name = place_of(found.root) + (re.split(r"[-.]|__", found.file.path.name)[0] if found.root.is_dir() else "")
        while (first := next(blocks, None)) == b"" and not found.only_if_marked:
            yield NOTHING_YET
        if not first:
            return None
        headless = not first.startswith((b"#", b"{")) and can_grow(first[:START_BYTES], self._formats)
        lent = self._watcher.headers.get(log_name, "").encode() if headless else b""
        opened = yield from open_file(found.file, chain([lent + first], blocks), self._formats)
        if not isinstance(opened, OpenText):
            return opened
        if opened.header.startswith(b"#") and not (is_other_log(opened) or found.only_if_marked):
            self._watcher.headers[log_name] = opened.header.decode(errors="replace")
        return replace(opened, first_line=opened.first_line - lent.count(b"\n"))

    def _may_rest(self, tail: Tail) -> bool:
        crowded = len(self._reading) + len(self._name_logs) > MAX_OPEN_FILES
        return crowded and time.time() - tail.status.st_mtime > _RESTING_SECONDS


def _beginning(found: Found, opened: Opened) -> str:
    return identity(place_of(found.root), opened.first_record)
