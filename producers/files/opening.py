"""Telling a file's format from its first bytes, and from there on giving its records in blocks."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from typing import Any

from crc32c import crc32c

from producers.core.places import Origin
from producers.errors import InputError, UnexpectedTableError, UnknownFormatError
from producers.files.archives import ZIP_START, is_tar
from producers.files.lines import count_lines, split_lines, whole_lines
from producers.files.parquet import PARQUET, parquet_blocks
from producers.files.streams import BLOCK_BYTES, InputFile, is_compressed
from producers.files.unknown import is_utf16, unknown_format
from producers.inputs import Formats
from producers.inputs.columnar import ColumnarFormat, Content, Rows
from producers.inputs.decoding import Decoding, Format
from producers.inputs.netflow.files import is_json_document, one_object_a_line
from producers.records.chunk import MAX_RECORD_BYTES, NOTHING_YET, Piece

HEAD_LINES = 300
START_BYTES = 4096

_LIKELY_HEAD_LINES = 12


@dataclass(frozen=True)
class OpenText:
    """A file whose records are lines."""

    file: InputFile
    first_record: bytes
    """What tells this file from the others that have had its name."""
    blocks: Iterator[bytes]
    """Everything after the header."""
    first_line: int
    decoding: Decoding
    header: bytes

    count = staticmethod(count_lines)
    split = staticmethod(split_lines)

    def checksum(self, block: bytes, before: int) -> int:
        return crc32c(block, before)

    def decode(self, block: bytes, origin: Origin, first_line: int) -> Piece:
        return self.decoding.decode(block, origin, first_line)

    def close(self) -> None:
        """It holds nothing open but the content, which is its caller's."""


@dataclass(frozen=True)
class OpenColumns:
    """A file whose records are typed rows. It cannot be appended to, so one checksum stands for all of it."""

    file: InputFile
    first_record: bytes
    blocks: Generator[Rows, None, None]
    format: ColumnarFormat
    whole_checksum: int
    first_line = 1

    count = staticmethod(len)

    def split(self, block: Any, count: int) -> tuple[Any, Any]:
        return block[:count], block[count:]

    def checksum(self, _block: Any, _before: int) -> int:
        return self.whole_checksum

    def decode(self, block: Any, origin: Origin, first_row: int) -> Piece:
        return self.format.decode(block, origin, first_row)

    def close(self) -> None:
        self.blocks.close()


Opened = OpenText | OpenColumns


def open_file(file: InputFile, content: Iterator[bytes], formats: Formats) -> Generator[Piece, None, Opened | None]:
    """Waits for the first record. Returns None if the file ends after its header."""
    while (start := next(content, None)) == b"":
        yield NOTHING_YET
    content = chain([start] if start else [], content)
    if start and (columnar := formats.claiming(start[:START_BYTES])):
        blocks = columnar.read(_content(file, content))
        size = file.path.stat().st_size if file.rereadable else 0
        return OpenColumns(file, start[:START_BYTES], blocks, columnar, crc32c(start, size % 2**32))
    return (yield from _open_text(file, lines_of(file, start or b"", content), formats))


def hold_only_tables(files: list[InputFile], formats: Formats) -> bool:
    """Whether some are tables of the user's own, and none is in a known format. A pipe cannot be looked into."""
    any_table = False
    for file in files if all(each.rereadable for each in files) else ():
        try:
            with closing(file.content()) as content:
                list(open_file(file, content, formats))
            return False
        except UnknownFormatError as error:
            any_table |= isinstance(error, UnexpectedTableError)
        except InputError:
            return False
    return any_table


def lines_of(file: InputFile, start: bytes, content: Iterator[bytes]) -> Iterator[bytes]:
    """Blocks of whole lines, from content that begins with `start`."""
    if start.startswith(PARQUET):
        return parquet_blocks(_content(file, content))
    return whole_lines(one_object_a_line(content) if is_json_document(start[:START_BYTES]) else content)


def can_grow(start: bytes, formats: Formats) -> bool:
    """Whether a file that begins so is plain text, to which lines can be appended."""
    whole = is_compressed(start) or start.startswith((ZIP_START, PARQUET)) or is_tar(start)
    return not (whole or is_json_document(start) or formats.claiming(start))


def _open_text(file: InputFile, blocks: Iterator[bytes], formats: Formats) -> Generator[Piece, None, OpenText | None]:
    head, decoding = b"", None
    for block in blocks:
        if not block:
            yield NOTHING_YET
            continue
        head += block
        lines = [line[:MAX_RECORD_BYTES] for line in head.split(b"\n", HEAD_LINES)[:-1]]
        decoding = _recognise(file, lines[:_LIKELY_HEAD_LINES], formats.text)
        if not decoding or decoding.header_lines >= _LIKELY_HEAD_LINES:
            decoding = _recognise(file, lines, formats.text)
        if decoding and (records := head.split(b"\n", decoding.header_lines)[-1]):
            header, first_record = head[: -len(records)], records.lstrip().partition(b"\n")[0]
            return OpenText(file, first_record, chain([records], blocks), decoding.header_lines + 1, decoding, header)
        if not decoding and (len(lines) >= HEAD_LINES or len(head) >= BLOCK_BYTES):
            break
    if decoding:
        return None
    raise unknown_format(file.name, head, str(formats))


def _recognise(file: InputFile, lines: list[bytes], formats: list[Format]) -> Decoding | None:
    if lines and (is_utf16(lines[0]) or is_tar(lines[0])):  # either may hold what passes for one of our headers
        return None
    try:
        return next(filter(None, (each.recognise(lines) for each in formats)), None)
    except InputError as error:
        raise type(error)(f"{file.name}: {error}") from None


def _content(file: InputFile, blocks: Iterator[bytes]) -> Content:
    if file.member or not file.rereadable:
        return Content(file.name, blocks, None, is_piped=not file.rereadable)
    with file.path.open("rb") as stream:
        return Content(file.name, blocks, None if is_compressed(stream.read(8)) else file.path)
