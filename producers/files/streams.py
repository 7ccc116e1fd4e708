"""Turning FILE arguments into streams of whole lines: paths, folders, zips, gzip and standard input."""

import gzip
import queue
import re
import threading
import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

from producers.errors import InputError

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 4 << 20
STANDARD_INPUT = Path("-")
WAIT_SECONDS = 0.02
"""How long a reader waits for more before it says that there is nothing yet."""

_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)(?!\d)")
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"


@dataclass(frozen=True)
class InputFile:
    path: Path
    member: str | None = None
    """Its name inside the zip at `path`."""
    folder: Path | None = None
    """The folder or zip that it was found in, when the user did not name it."""

    @property
    def name(self) -> str:
        if self.member:
            return Path(self.member).name
        name = str(self.path.relative_to(self.folder)) if self.folder else self.path.name
        return name.encode(errors="replace").decode()

    @property
    def day(self) -> int | None:
        """Midnight of the date in its name, in epoch seconds."""
        if date := _DATE.search(Path(self.name).name):
            with suppress(ValueError):
                return int(datetime(int(date[1]), int(date[2]), int(date[3]), tzinfo=UTC).timestamp())
        return None

    @property
    def rereadable(self) -> bool:
        return self.path != STANDARD_INPUT and self.path.is_file()

    @property
    def place(self) -> str:
        """What the user named. A file keeps its place when it is renamed within a folder."""
        return place_of(self.folder or self.path)

    def blocks(self) -> Generator[bytes, None, None]:
        """Whole lines. A pipe that has been quiet for a moment gives an empty block."""
        return self._blocks() if self.rereadable else _without_waiting(self._blocks())

    def _blocks(self) -> Generator[bytes, None, None]:
        with self.open() as stream:
            buffer = LineBuffer()
            bare_returns = b"\n" not in (start := stream.peek(1)) and b"\r" in start[:-1]
            read = stream.read if self.rereadable else stream.read1  # a pipe's lines should not wait for a full block
            while data := read(BLOCK_BYTES):
                if block := buffer.feed(data.replace(b"\r", b"\n") if bare_returns else data):
                    yield block
            if block := buffer.finish():
                yield block + b"\n"

    @contextmanager
    def open(self) -> Iterator[BufferedReader]:
        """The decompressed bytes. Any failure to read them, now or later, is an `InputError`."""
        try:
            with ExitStack() as stack:
                stream: Any
                if self.member:
                    stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(self.path)).open(self.member))
                else:
                    # Not sys.stdin itself, which Python cannot close at exit while a thread waits on it.
                    piped = self.path == STANDARD_INPUT
                    stream = stack.enter_context(open(0 if piped else self.path, "rb", closefd=not piped))
                if stream.peek(2).startswith(_GZIP):
                    stream = stack.enter_context(gzip.open(stream))
                yield cast(BufferedReader, stream)
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
            raise InputError(f"cannot read {self.name}: {error}") from error


def place_of(path: Path) -> str:
    return str(path.parent.resolve() / path.name)


def is_compressed(start: bytes) -> bool:
    return start.startswith((_GZIP, _ZIP))


def _without_waiting(blocks: Iterator[bytes]) -> Generator[bytes, None, None]:
    arrived = queue.Queue[bytes | Exception | None](maxsize=16)

    def pump() -> None:
        try:
            for block in blocks:
                arrived.put(block)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=pump, name="pipe", daemon=True).start()
    while True:
        try:
            block = arrived.get(timeout=WAIT_SECONDS)
        except queue.Empty:
            block = b""
        if block is None:
            return
        if isinstance(block, Exception):
            raise block
        yield block


def find_files(paths: Iterable[Path]) -> list[InputFile]:
    """The files in the order given; within a folder or zip, by the date in their name and then by name."""
    return [file for path in paths for file in _expand(path)]


def _expand(path: Path) -> list[InputFile]:
    if path == STANDARD_INPUT:
        return [InputFile(path)]
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        visible = (inner for inner in path.rglob("*") if inner.is_file() and not _hidden(inner.relative_to(path)))
        files = [file for inner in visible for file in _members(inner) or [InputFile(inner, folder=path)]]
    else:
        files = _members(path) or [InputFile(path)]
    return sorted(files, key=lambda file: (file.day or 0, file.path, file.name))


def _members(path: Path) -> list[InputFile]:
    if not path.is_file():
        return []
    try:
        with path.open("rb") as stream:
            if stream.read(len(_ZIP)) != _ZIP:
                return []
        with zipfile.ZipFile(path) as archive:
            names = [info.filename for info in archive.infolist() if not info.is_dir()]
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return [InputFile(path, name, path) for name in names if not _hidden(Path(name))]


def _hidden(path: Path) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in path.parts)


class LineBuffer:
    """Cuts arriving bytes into blocks of whole lines, in bounded memory.

    A line over `MAX_LINE_BYTES` is cut short; what is left of it is still long enough to be rejected.
    """

    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, data: bytes) -> bytes:
        end = data.rfind(b"\n") + 1
        if not end:
            self._unfinished += data[: MAX_LINE_BYTES - len(self._unfinished)]
            return b""
        block = b"".join((self._unfinished, memoryview(data)[:end]))
        self._unfinished = data[end:]
        return block

    def finish(self) -> bytes:
        block, self._unfinished = self._unfinished, b""
        return block
