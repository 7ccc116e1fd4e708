"""How far each file has been read, and knowing a file again after it has moved."""

from collections import defaultdict
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from producers.core.places import identity
from producers.errors import InputError
from producers.files.lines import count_lines, split_lines
from producers.files.opening import OpenColumns, Opened, lines_of
from producers.files.streams import InputFile


class Mark(NamedTuple):
    records: int
    checksum: int
    """Of those records, which proves that a file is the one that was read."""
    beginning: str = ""
    """A digest of the first record. The marks of 0.1.0 have none, nor the fields below."""
    stream: str = ""
    """The first part of its records' ids."""
    path: str = ""
    inode: int = 0

    def is_of_a_file_besides(self, file: InputFile) -> bool:
        """Whether its own file is still where it was, so that this one can only be a copy."""
        with suppress(OSError):
            return Path(self.path).stat().st_ino == self.inode != file.path.stat().st_ino
        return False


class Marks:
    """A mark's name is made from the file's place and first record, and is at first its `stream` too.

    A file in a new place takes over the earlier mark whose records it begins with, so it keeps its ids. A copy
    of a file that is still there is new input, unless the marks were `copied` with it.
    """

    def __init__(self, saved: dict[str, list[Any]], restoring: bool, copied: bool = False) -> None:
        self._marks = {name: Mark(*mark[:4] if copied else mark) for name, mark in saved.items()}
        """The most recently read comes last."""
        self._to_restore = set(saved if restoring else ())
        self._moved_streams = {mark.stream for name, mark in self._marks.items() if mark.stream != name}
        self._unclaimed: dict[str, set[str]] = defaultdict(set)
        """By their beginning, the saved marks that no file has proved to be its own yet."""
        for name, mark in self._marks.items():
            self._unclaimed[mark.beginning].add(name)

    @property
    def position(self) -> dict[str, list[Any]]:
        return {name: list(mark) for name, mark in self._marks.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._marks

    def find(self, name: str, opened: Opened) -> Mark | None:
        """The mark of this name, or else the one that the file had in another place."""
        if name not in self._marks and (earlier := self._earlier_name(opened)):
            mark = self._marks.pop(earlier)
            self._unclaimed[mark.beginning].remove(earlier)
            self._marks[name] = mark._replace(stream=mark.stream or earlier)
            self._moved_streams.add(self._marks[name].stream)
            if earlier in self._to_restore:
                self._to_restore.add(name)
        return self._marks.get(name)

    def start(self, name: str, opened: Opened) -> Mark:
        """The file's mark, or a new one at its beginning."""
        mark = self.find(name, opened) or Mark(0, 0, "", identity(name, "new") if name in self._moved_streams else name)
        if not opened.file.rereadable:
            return mark._replace(beginning=name)  # so that no file takes over the mark of a pipe
        mark = mark._replace(beginning=identity(opened.first_record), stream=mark.stream or name, path="", inode=0)
        with suppress(OSError):  # a followed file may have been renamed since it was opened
            path = opened.file.path.absolute()
            mark = mark._replace(path=str(path).encode(errors="replace").decode(), inode=path.stat().st_ino)
        return mark

    def put(self, name: str, mark: Mark) -> None:
        if earlier := self._marks.pop(name, None):
            self._unclaimed[earlier.beginning].discard(name)
        self._marks[name] = mark
        self._to_restore.discard(name)

    def must_restore(self, name: str) -> bool:
        """Whether the marked records must pass through the site again, because the site was not kept."""
        return name in self._to_restore

    def keep_latest(self, count: int) -> None:
        for name in list(self._marks)[:-count]:
            self._unclaimed[self._marks.pop(name).beginning].discard(name)

    def _earlier_name(self, opened: Opened) -> str | None:
        names = self._unclaimed[identity(opened.first_record)] | self._unclaimed[""]
        names = {name for name in names if not self._marks[name].is_of_a_file_besides(opened.file)}
        if not names or not opened.file.rereadable:
            return None
        if isinstance(opened, OpenColumns):
            return next((name for name in sorted(names) if self._marks[name].checksum == opened.whole_checksum), None)
        waiting = sorted((self._marks[name].records, name) for name in names)[::-1]
        records, checksum, found = 1 - opened.first_line, 0, None
        with suppress(InputError), closing(opened.file.content()) as content:
            start = next(content, b"")
            for block in lines_of(opened.file, start, chain([start], content)):
                while waiting and block:
                    piece, block = split_lines(block, (waiting[-1][0] if records >= 0 else 0) - records)
                    checksum = opened.checksum(piece, checksum) if records >= 0 else 0
                    records += count_lines(piece)
                    while waiting and waiting[-1][0] == records:
                        name = waiting.pop()[1]
                        found = name if self._marks[name].checksum == checksum else found
                if not waiting:
                    break
        return found
