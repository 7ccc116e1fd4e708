"""Saying what a file is, and what to do about it, when it is in none of our formats."""

from producers.core.schemas.table import TRAIN_ON_A_TABLE
from producers.errors import UnexpectedTableError, UnknownFormatError, listing
from producers.files.archives import ZIP_START, is_tar
from producers.files.streams import is_compressed
from producers.inputs.tables.header import find_header

_FOREIGN = {
    b"\x0c\xa5": "it is nfdump's own binary form; convert it with `nfdump -r FILE -o json`",
    b"\xd0\xcf\x11\xe0": "it is a spreadsheet; save it as CSV in UTF-8",
    b"7z\xbc\xaf": "it is a 7-Zip archive; unpack it first",
    b"Rar!": "it is a RAR archive; unpack it first",
    b"\x04\x22\x4d\x18": "it is compressed with LZ4; pipe it in through `lz4 -dc`",
    b"SQLite format 3": "it is an SQLite database; export its table as CSV",
    b"%PDF": "it is a PDF document",
}


def is_utf16(start: bytes) -> bool:
    return start.startswith((b"\xff\xfe", b"\xfe\xff")) or start.count(0) > len(start) / 4


def unknown_format(name: str, head: bytes, formats: str) -> UnknownFormatError:
    """From its name, its first bytes, decompressed, and the names of the formats that were tried."""
    header = None if b"\0" in head[:1024] else find_header(head.split(b"\n", 100)[:-1])
    if header and header.is_evident:
        advice = f"to learn from it, use {TRAIN_ON_A_TABLE}, and then give that --model"
        return UnexpectedTableError(f"{name}: it is a table of {listing(header.names)}; {advice}")
    return UnknownFormatError(f"{name}: {_why_unknown(head, formats)}")


def _why_unknown(head: bytes, formats: str) -> str:
    if not head.strip():
        return "it is empty"
    if reason := next((reason for start, reason in _FOREIGN.items() if head.startswith(start)), None):
        return reason
    if head.startswith(ZIP_START) and (b"[Content_Types].xml" in head or b"mimetype" in head or b"xl/" in head):
        return "it is a spreadsheet or another office document; save it as CSV in UTF-8"
    if head.startswith(ZIP_START) or is_tar(head):
        return "it is an archive; save it as a file, and name that"
    if is_compressed(head):
        return "it is compressed twice; decompress it once"
    if b"\0" in (start := head[:1024]):
        if all(byte in b"\0\t\r\n\xfe\xff" or 32 <= byte < 127 for byte in start[:16]) and is_utf16(start):
            return "it is UTF-16 text, not UTF-8; save it as UTF-8"
        return f"it is binary, and in no known format ({formats})"
    if head.lstrip().startswith((b"[", b"{\n", b"{\r")):
        return "it is one JSON document; write one session a line, as `jq -c` does"
    first = head.strip().partition(b"\n")[0][:100].decode(errors="replace")
    return f"no header or valid record of a known format ({formats}) near its start, which reads {first!r}"
