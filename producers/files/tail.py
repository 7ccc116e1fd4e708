"""The lines of one file that is still being written."""

import os
import time
from collections.abc import Callable, Generator
from pathlib import Path

from producers.files.lines import LineBuffer
from producers.files.streams import BLOCK_BYTES

LINGER_SECONDS = 5.0
"""How long a file that was renamed may stay quiet before its writer is taken to have let go of it."""

_OVERLAP_BYTES = 512

Inode = tuple[int, int]


def inode_of(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


class Tail:
    """It holds the file open, so it goes on reading through a rename."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("rb", buffering=0)
        self.status = os.fstat(self._file.fileno())
        """As of the last read."""

    def start(self, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, 0)

    def blocks(self, may_rest: Callable[[], bool]) -> Generator[bytes, None, None]:
        """Whole lines, and an empty block whenever there are none.

        Ends when the file is truncated, when it was moved away and has gone quiet, or when it is quiet and `may_rest`.
        """
        buffer, offset, overlap, active_at = LineBuffer(), 0, b"", time.monotonic()
        while True:
            self.status = os.fstat(self._file.fileno())
            if self.is_in_place():
                active_at = time.monotonic()
            # Reading the last bytes again shows a truncation even if the file has since regrown.
            data = os.pread(self._file.fileno(), len(overlap) + BLOCK_BYTES, offset - len(overlap))
            if not data.startswith(overlap):
                return
            if new := data[len(overlap) :]:
                # A writer that keeps its offset through a truncation leaves a hole before its next line.
                lines = buffer.feed(new if overlap.strip(b"\0") else new.lstrip(b"\0"))
                offset, overlap, active_at = offset + len(new), data[-_OVERLAP_BYTES:], time.monotonic()
                if lines:
                    yield lines
            elif not self.status.st_nlink or time.monotonic() - active_at > LINGER_SECONDS:
                if last := buffer.finish():
                    yield last
                return
            elif may_rest():
                return
            else:
                yield b""

    def close(self) -> None:
        self._file.close()

    def is_in_place(self) -> bool:
        """Whether its path still leads to it."""
        try:
            return inode_of(self._path.stat()) == inode_of(self.status)
        except OSError:
            return False
