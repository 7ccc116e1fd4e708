"""A file of lines that holds each line exactly once, through crashes and rotations.

The owner saves the file's marks together with its own progress. Whatever lies past a mark was written after that
commit, and is cut off at the next start. A file is known by its first bytes, so it is found again after it has been
renamed or copied.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from producers.core.durable import writing

Marks = dict[str, int]
"""From a file's first bytes to its committed length. An empty key stands for whichever file has the output's name."""

_HEAD_BYTES = 512
_BULK_BYTES = 1 << 18
_RECENT_BYTES = 1 << 22


class OutputFile:
    """One thread writes and commits. Any thread may call `rotate`, and any program may rename or empty the file."""

    def __init__(self, path: Path, marks: Marks, save_marks: Callable[[Marks], None]) -> None:
        """`save_marks` must durably replace the saved marks, and leave the owner's saved progress as it was."""
        self.path = path
        self._marks, self._save_marks = {head: length for head, length in marks.items() if head}, save_marks
        self._lock = threading.Lock()
        self._rotate_into: Path | None = None
        with self._writing():
            for head, length in marks.items():
                for found in self._files_beginning(head.encode("latin-1")):
                    _cut(found, length)
            self._open()

    def write(self, lines: bytes) -> None:
        with self._writing():
            self._follow_rotation()
            self._append(lines)

    def sync(self) -> Marks:
        """Put all that was written on the disk. Returns the marks to save before calling `commit`."""
        with self._writing():
            self._follow_rotation()
            os.fsync(self._file.fileno())
            return {self._head.decode("latin-1"): self.size} if self.size else {}

    def commit(self, marks: Marks) -> None:
        """The marks from `sync` are saved, so no line so far will be written again."""
        with self._writing():
            self._marks, self._committed = marks, self.size
            self._rotate_if_committed()

    def rotate(self, folder: Path) -> None:
        """Move the lines so far to a dated file in `folder`: now if all are committed, or else at the next commit."""
        with self._writing():
            self._rotate_into = folder
            self._rotate_if_committed()

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock, writing(self.path):
            yield

    def _open(self) -> None:
        self._file = self.path.open("a+b", buffering=0)
        descriptor = self._file.fileno()
        self.size = os.fstat(descriptor).st_size
        if self.size and os.pread(descriptor, 1, self.size - 1) != b"\n":  # someone else's unfinished line
            self.size += self._file.write(b"\n")
        self._head, self._committed, self._marked = os.pread(descriptor, _HEAD_BYTES, 0), self.size, False
        self._recent: deque[bytes] = deque()
        self._recent_start = self.size

    def _append(self, lines: bytes) -> None:
        if not lines:
            return
        if not self._marked:
            self._head = self._head or lines[:_HEAD_BYTES]
            self._marks = self._marks | {self._head.decode("latin-1"): self._committed}
            self._save_marks(self._marks)
            self._marked = True
        rest = memoryview(lines)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._recent.append(lines)
        while self.size - self._recent_start > _RECENT_BYTES:
            self._recent_start += len(self._recent.popleft())
        self.size += len(lines)
        if len(lines) >= _BULK_BYTES and sys.platform == "linux":
            # Starts the disk writing while we score, and reuses memory that gigabytes of verdicts would fill.
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def _is_as_we_left_it(self) -> bool:
        with suppress(FileNotFoundError):
            named = self.path.stat()
            return named.st_size == self.size and os.path.samestat(named, os.fstat(self._file.fileno()))
        return False

    def _follow_rotation(self) -> None:
        if self._is_as_we_left_it():
            return
        os.fsync(self._file.fileno())
        missed, committed = self._missed_by_copy()
        self._file.close()
        self._open()
        self._committed += committed
        self._append(missed)

    def _missed_by_copy(self) -> tuple[bytes, int]:
        """The lines written between a copy of the file and its truncation, and how many bytes of them are committed."""
        if not self._head or os.pread(self._file.fileno(), len(self._head), 0) == self._head:
            return b"", 0
        copied = max((copy.stat().st_size for copy in self._files_beginning(self._head)), default=self.size)
        recent, written_since = b"".join(self._recent), os.fstat(self._file.fileno()).st_size
        start = recent.rfind(b"\n", 0, max(0, copied - self._recent_start)) + 1
        missed = recent[start : max(0, len(recent) - written_since)]
        return missed, min(len(missed), max(0, self._committed - self._recent_start - start))

    def _rotate_if_committed(self) -> None:
        if self._rotate_into and self._committed == self.size:
            folder, self._rotate_into = self._rotate_into, None
            if self.size and self._is_as_we_left_it():
                folder.mkdir(exist_ok=True)
                self.path.rename(folder / f"{self.path.stem}-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.jsonl")
                self._file.close()
                self._open()

    def _files_beginning(self, head: bytes) -> Iterator[Path]:
        """This output and its rotated copies, if they begin with `head` or were cut short within it."""
        for path in self.path.parent.glob(f"{self.path.stem}*" if head else self.path.name):
            with suppress(FileNotFoundError, IsADirectoryError, PermissionError), path.open("rb") as file:
                if head.startswith(found := file.read(len(head))) and (found or not head):
                    yield path


def _cut(path: Path, length: int) -> None:
    """A file in which no line ends at `length` has been edited since, and is left alone."""
    if path.stat().st_size > length:
        with path.open("r+b") as file:
            if not length or os.pread(file.fileno(), 1, length - 1) == b"\n":
                file.truncate(length)
                os.fsync(file.fileno())
