"""From one file's blocks of lines to chunks: telling its format, and marking how far it has been read."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
from crc32c import crc32c

from producers.core.places import Origin
from producers.errors import InputError
from producers.files.streams import BLOCK_BYTES, InputFile
from producers.inputs.decoding import Decoding, Format
from producers.records.chunk import MAX_RECORD_BYTES, NOTHING_YET, Chunk

HEAD_LINES = 300

_LIKELY_HEAD_LINES = 12


class UnknownFormatError(InputError):
    """The file is in none of our formats. In a folder, such a file is passed over."""


class ChangedError(InputError):
    """The file does not begin with the lines that were read from it before."""

    def __init__(self, file: InputFile, shorter: bool) -> None:
        super().__init__(f"{file.name} has changed since it was last read, so the earlier run cannot be resumed")
        self.shorter = shorter


@dataclass(frozen=True)
class Opened:
    file: InputFile
    decoding: Decoding
    header: bytes
    first_record: bytes
    """What tells this file from the others that have had its name."""
    blocks: Iterator[bytes]
    """Everything after the header."""
    first_line: int


@dataclass
class Chunker:
    formats: list[Format]
    marks: dict[str, list[int]] = field(default_factory=dict)
    """For each file, the lines that were read and their checksum. The most recently read comes last."""
    forgotten: set[str] = field(default_factory=set)
    """The marks whose lines must pass through the windows again, to restore them."""
    max_lines: int | None = None
    this_pass: int = 0

    def open(self, file: InputFile, blocks: Iterator[bytes]) -> Generator[Chunk, None, Opened | None]:
        """Wait for the first record. Returns None if the file ends after its header."""
        head, decoding = b"", None
        for block in blocks:
            if not block:
                yield NOTHING_YET
                continue
            head += block
            lines = [line[:MAX_RECORD_BYTES] for line in head.split(b"\n", HEAD_LINES)[:-1]]
            decoding = self._recognise(file, lines[:_LIKELY_HEAD_LINES])
            if not decoding or decoding.header_lines >= _LIKELY_HEAD_LINES:
                decoding = self._recognise(file, lines)
            if decoding and (records := head.split(b"\n", decoding.header_lines)[-1]):
                header, first_record = head[: -len(records)], records.lstrip().partition(b"\n")[0]
                return Opened(file, decoding, header, first_record, chain([records], blocks), decoding.header_lines + 1)
            if not decoding and (len(lines) >= HEAD_LINES or len(head) >= BLOCK_BYTES):
                break
        if decoding:
            return None
        names = ", ".join(each.name for each in self.formats)
        raise UnknownFormatError(f"{file.name}: {_why_unknown(head, names)}")

    def chunks(self, opened: Opened, name: str) -> Iterator[Chunk]:
        """What follows the mark of this name. Raises `ChangedError` before the first chunk, if at all."""
        origin = Origin(f"{name}-{self.this_pass}", opened.file.name, opened.file.day)
        lines, checksum = self.marks.get(name, (0, 0))
        blocks = self._resume(opened, origin, lines, checksum, decode=name in self.forgotten)
        self.forgotten.discard(name)
        for block in blocks:
            if not block:
                yield NOTHING_YET
            while block:
                piece, block = _cut(block, self.max_lines)
                chunk = opened.decoding.decode(piece, origin, opened.first_line + lines)
                lines, checksum = lines + _count_lines(piece), crc32c(piece, checksum)
                self.marks.pop(name, None)
                self.marks[name] = [lines, checksum]
                yield chunk

    def _recognise(self, file: InputFile, lines: list[bytes]) -> Decoding | None:
        if lines and lines[0].count(0) > len(lines[0]) / 4:  # UTF-16, whose header would otherwise pass for one of ours
            return None
        try:
            return next(filter(None, (each.recognise(lines) for each in self.formats)), None)
        except InputError as error:
            raise InputError(f"{file.name}: {error}") from None

    def _resume(self, opened: Opened, origin: Origin, lines: int, checksum: int, decode: bool) -> Iterator[bytes]:
        """What follows the lines that were read before, once they prove to be the same."""
        seen, rest = 0, b""
        while lines and (block := next(opened.blocks, None)):
            piece, rest = (block, b"") if _count_lines(block) <= lines else _cut(block, lines)
            lines, seen = lines - _count_lines(piece), crc32c(piece, seen)
            if decode:
                opened.decoding.decode(piece, origin, 1)
        if lines or seen != checksum:
            raise ChangedError(opened.file, shorter=lines > 0)
        return chain([rest], opened.blocks) if rest else opened.blocks


def _count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def _cut(block: bytes, lines: int | None) -> tuple[bytes, bytes]:
    """The first lines, and the rest."""
    if lines is None or lines >= len(block):
        return block, b""
    rest = block.split(b"\n", lines)[-1]
    return block[: len(block) - len(rest)], rest


def _why_unknown(head: bytes, names: str) -> str:
    if not head.strip():
        return "it is empty"
    if b"\0" in head[:1024]:
        return "it is not UTF-8 text (a spreadsheet, or UTF-16?); save it as CSV in UTF-8"
    if head.lstrip().startswith((b"[", b"{\n", b"{\r")):
        return "it is one JSON document; write one session a line, as `jq -c` does"
    first = head.strip().partition(b"\n")[0][:100].decode(errors="replace")
    return f"no header or valid record of a known format ({names}) near its start, which reads {first!r}"
