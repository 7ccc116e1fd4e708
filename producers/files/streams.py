"""The bytes of one input, whether it is a file, a member of an archive or a pipe, compressed or not."""

import os
import re
from collections.abc import Generator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO, cast

from xopen import xopen

from producers.errors import InputError
from producers.files.archives import open_member
from producers.waiting import without_waiting

BLOCK_BYTES = 1 << 20
STANDARD_INPUT = Path("-")

_LINES_IN_A_BLOCK = 10_000
_LARGEST_BLOCK_BYTES = 8 << 20
_SAMPLED_BYTES = 1 << 16
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)(?!\d)")
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


@dataclass(frozen=True)
class InputFile:
    path: Path
    member: str | None = None
    """Its name inside the archive at `path`."""
    folder: Path | None = None
    """The folder or archive that it was found in, when the user did not name it."""
    problem: InputError | None = None
    """What is already known to keep it from being read. Reading raises it."""

    @property
    def name(self) -> str:
        name = self.member or (str(self.path.relative_to(self.folder)) if self.folder else self.path.name)
        return name.removeprefix("./").encode(errors="replace").decode()

    @property
    def source(self) -> str:
        """Its name in verdicts."""
        return PurePosixPath(self.name).name if self.member else self.name

    @property
    def location(self) -> Path:
        """Its path, with an archive standing as a folder."""
        return self.path / self.member.lstrip("/") if self.member else self.path

    @property
    def day(self) -> int | None:
        """Midnight of the date in its name, in epoch seconds."""
        return day_in(self.location.name)

    @property
    def rereadable(self) -> bool:
        return self.path != STANDARD_INPUT and self.path.is_file()

    @property
    def place(self) -> str:
        """What the user named. A file keeps its place when it is renamed within a folder."""
        return place_of(self.folder or self.path)

    def content(self) -> Generator[bytes, None, None]:
        """The decompressed bytes, a block at a time. A pipe that has been quiet for a moment gives an empty block.

        Where the file is cut short or damaged, it raises `InputError` after giving what came before.
        """
        if self.problem:
            raise self.problem
        return self._read() if self.rereadable else without_waiting(self._read(), b"")

    def _read(self) -> Generator[bytes, None, None]:
        parts: list[bytes] = []
        size, wanted, failure = 0, BLOCK_BYTES, None
        try:
            with ExitStack() as stack:
                stream = stack.enter_context(xopen(stack.enter_context(self._open()), "rb", threads=0))
                while part := cast(BufferedIOBase, stream).read1(wanted - size):
                    parts.append(part)
                    if (size := size + len(part)) >= wanted or not self.rereadable:
                        yield (block := b"".join(parts))
                        parts, size, wanted = [], 0, _size_of_block_after(block)
        except Exception as error:  # each codec has errors of its own, with no common base
            failure = error
        if parts:
            yield b"".join(parts)
        if failure:
            cause = "it is cut short" if isinstance(failure, EOFError) else getattr(failure, "strerror", None)
            raise InputError(f"cannot read {self.name}: {cause or failure}") from failure

    def _open(self) -> IO[bytes]:
        """The stream has no name, so that its content and not its suffix tells how it is compressed."""
        if self.member:
            return open_member(self.path, self.member)
        # Not sys.stdin itself, which Python cannot close at exit while a thread waits on it.
        return os.fdopen(os.dup(0) if self.path == STANDARD_INPUT else os.open(self.path, os.O_RDONLY), "rb")


def place_of(path: Path) -> str:
    return str(path.parent.resolve() / path.name)


def day_in(name: str) -> int | None:
    """Midnight of the first date in a name, in epoch seconds.

    >>> day_in("conn.log-19700102.gz")
    86400
    """
    if date := _DATE.search(name):
        with suppress(ValueError):
            return int(datetime(int(date[1]), int(date[2]), int(date[3]), tzinfo=UTC).timestamp())
    return None


def is_compressed(start: bytes) -> bool:
    return start.startswith(_COMPRESSED)


def _size_of_block_after(block: bytes) -> int:
    """Each block has a fixed cost in the detections, so long lines, as Suricata's are, come in larger blocks."""
    line_bytes = min(len(block), _SAMPLED_BYTES) // max(1, block.count(b"\n", 0, _SAMPLED_BYTES))
    return min(max(BLOCK_BYTES, _LINES_IN_A_BLOCK * line_bytes), _LARGEST_BLOCK_BYTES)
