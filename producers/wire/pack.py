"""Many sessions in one Kafka message.

A pack is text, so that `kcat` shows it, and its records are checked by the worker like any others:

    #detector-pack 2 <CRC-32C of all that follows, 8 hex digits> <JSON header>
    <one record a line>
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import msgspec
import numpy as np
import orjson
from crc32c import crc32c

from producers.core.notices import Notice
from producers.core.places import LINE, Origin, Places, Rejection
from producers.core.schema import TABLE, Schema
from producers.core.schemas import schema_named
from producers.core.schemas.table import untyped
from producers.errors import InputError
from producers.inputs.datasets import DELIMITERS
from producers.kafka.settings import MESSAGE_BYTES
from producers.records.chunk import MAX_RECORD_BYTES, TOO_LONG, Chunk, Layout, Piece
from producers.text.simd import padded
from producers.text.split import find_lines

MAGIC = b"#detector-pack "
VERSION = b"2"
READABLE_VERSIONS = (b"1", b"2")
"""Format 1 has no notices and names no sensor."""
PACK_BYTES = MESSAGE_BYTES
MAX_PACK_BYTES = 16 << 20
MAX_PACK_RECORDS = 50_000

_CHECKED_FROM = len(MAGIC + VERSION) + len(" 01234567 ")


def encode_packs(piece: Piece, size: int = PACK_BYTES) -> Iterator[bytes]:
    """The piece in packs of about `size` bytes. Its records must be single lines."""
    chunk = piece if isinstance(piece, Chunk) else Chunk.of_batch(piece)
    lengths = chunk.bounds[:, 1] - chunk.bounds[:, 0]
    too_long = np.flatnonzero(lengths > MAX_RECORD_BYTES).tolist()
    rejected = [*chunk.rejected, *(chunk.places.reject(row, chunk.record(row), TOO_LONG) for row in too_long)]
    yield from encode_notes(chunk.schema, rejected, chunk.notices)
    if len(too_long):
        chunk = chunk.take(lengths <= MAX_RECORD_BYTES)
    # Lines that do not follow on cost a run in the header, so they are counted in.
    costs = chunk.bounds[:, 1] - chunk.bounds[:, 0] + 2 + 40 * _starts_run(chunk.places)
    ends = np.cumsum(np.maximum(costs, size // MAX_PACK_RECORDS + 1))
    first = 0
    while first < len(chunk):
        last = max(first + 1, int(np.searchsorted(ends, size + (ends[first - 1] if first else 0), "right")))
        yield _encode(chunk.take(slice(first, last)))
        first = last


def encode_notes(schema: Schema, rejected: Sequence[Rejection], notices: Sequence[Notice]) -> Iterator[bytes]:
    """Packs of no sessions, for a worker to pass on: rejections to their topic, and notices to the hub."""
    layout = Layout(schema)
    yield from (_seal(layout, rejected=[rejection]) for rejection in rejected)
    group, size = list[orjson.Fragment](), 0
    for notice in map(msgspec.json.encode, notices):
        if group and size + len(notice) > PACK_BYTES:
            yield _seal(layout, notices=group)
            group, size = [], 0
        group.append(orjson.Fragment(notice))
        size += len(notice) + 1
    if group:
        yield _seal(layout, notices=group)


def _starts_run(places: Places) -> np.ndarray:
    steps = np.diff(places.table, axis=0, prepend=-2)
    starts: np.ndarray = (steps[:, 0] != 0) | (steps[:, 1] != 0) | (steps[:, LINE] != 1)
    return starts


def _encode(chunk: Chunk) -> bytes:
    firsts = np.flatnonzero(_starts_run(chunk.places))
    runs = np.column_stack([chunk.places.table[firsts], np.diff(firsts, append=len(chunk))]).tolist()
    start, end = chunk.bounds[0, 0], chunk.bounds[-1, 1]
    gaps = chunk.bounds[1:, 0] - chunk.bounds[:-1, 1]
    if np.all(gaps == 1):
        lines = chunk.text[start:end].tobytes()
    else:
        text = chunk.text.data
        lines = b"\n".join([text[first:last] for first, last in chunk.bounds.tolist()])
    return _seal(chunk.layout, lines + b"\n", origins=chunk.places.origins, runs=runs)


def _seal(layout: Layout, lines: bytes = b"", **contents: object) -> bytes:
    described = {
        "schema": layout.schema.name,
        "version": layout.schema.version,
        "delimiter": layout.delimiter,
        "columns": layout.columns,
    }
    header = orjson.dumps(described | {"origins": [], "runs": [], "rejected": []} | contents) + b"\n"
    return b"%b%b %08x %b%b" % (MAGIC, VERSION, crc32c(lines, crc32c(header)), header, lines)


def decode_pack(message: bytes) -> Chunk:
    """Raises `InputError` if the pack is damaged, too large, or from a later version."""
    if len(message) > MAX_PACK_BYTES:
        raise InputError(f"a pack over the limit of {MAX_PACK_BYTES >> 20} MiB")
    if not message.startswith(tuple(MAGIC + version + b" " for version in READABLE_VERSIONS)):
        raise InputError("a pack in a format that this version does not read; upgrade the worker")
    if message[_CHECKED_FROM - 9 : _CHECKED_FROM] != b"%08x " % crc32c(memoryview(message)[_CHECKED_FROM:]):
        raise InputError("a corrupt pack: its checksum does not match")
    lines_from = message.find(b"\n") + 1
    try:
        header = orjson.loads(message[_CHECKED_FROM:lines_from])
        layout = _layout(header["schema"], header["delimiter"], tuple(header["columns"]), header.get("version", 1))
        places = _places(tuple(Origin.checked(**origin) for origin in header["origins"]), header["runs"])
        rejected = tuple(Rejection(**rejection) for rejection in header["rejected"])
        notices = msgspec.convert(header["notices"], tuple[Notice, ...]) if "notices" in header else ()
    except (ValueError, TypeError, KeyError, OverflowError, msgspec.ValidationError) as error:
        raise InputError(f"a corrupt pack: {error!r} in its header") from None
    text = padded(message)
    bounds = find_lines(text, lines_from, len(message))
    if len(bounds) != len(places):
        raise InputError(f"a corrupt pack: {len(bounds)} records where its header counts {len(places)}")
    return Chunk(layout, text, bounds, places, rejected, notices)


@lru_cache(maxsize=64)
def _layout(schema_name: str, delimiter: str | None, columns: tuple[str | None, ...], version: int) -> Layout:
    schema = untyped(list(filter(None, columns)) or ["-"]) if schema_name == TABLE else schema_named(schema_name)
    if version > schema.version:  # fields that were added since this release are passed over
        columns = tuple(name if name in schema.index else None for name in columns)
    if (
        delimiter not in (None, *DELIMITERS)
        or (delimiter and schema.missing_from(filter(None, columns)))
        or not {*columns} <= {None, *schema.index}
    ):
        raise ValueError("bad delimiter or columns")
    return Layout(schema, delimiter, columns)


def _places(origins: tuple[Origin, ...], listed_runs: list[list[int]]) -> Places:
    runs = np.array(listed_runs, np.int64).reshape(len(listed_runs), 4)
    counts = runs[:, 3]
    if (
        np.any((runs < 0) | (runs >= 10**18))
        or np.any(runs[:, 0] >= len(origins))
        or sum(counts.tolist()) > MAX_PACK_RECORDS
    ):
        raise ValueError("bad runs")
    table = np.repeat(runs[:, :3], counts, axis=0)
    table[:, LINE] += np.arange(len(table)) - np.repeat(np.cumsum(counts) - counts, counts)
    return Places(origins, table)
