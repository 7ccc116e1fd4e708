"""Recognising what a collector wrote: CSV, one JSON object a line, or nfdump's single JSON document."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from producers.core.batch import Batch
from producers.core.places import Origin
from producers.errors import InputError
from producers.inputs.decoding import Decoding
from producers.inputs.netflow.collector import Collector
from producers.inputs.netflow.records import NEEDED, NETFLOW
from producers.records.chunk import Chunk, Layout
from producers.records.tidy import split_cells

OBJECTS = Layout(NETFLOW)

_RECORD = re.compile(rb'"(time_flow_start_ns|src[46]_addr)"\s*:')
_DOCUMENT = re.compile(rb"(\xef\xbb\xbf)?\s*(\[|\{\s*\n)")
_DELIMITERS = ",;\t|"
_NFDUMP_COLUMNS = ("ts", "te", "td", "sa", "da", "sp", "dp", "pr", "flg", "", "", "ipkt", "ibyt", "opkt", "obyt")
_NFDUMP_WIDTH = 48


def is_netflow_record(line: bytes) -> bool:
    return bool(_RECORD.search(line))


def is_json_document(start: bytes) -> bool:
    """Whether a file that begins so holds records as `nfdump -o json` writes them, each over many lines."""
    return bool(_DOCUMENT.match(start)) and is_netflow_record(start)


def one_object_a_line(content: Iterator[bytes]) -> Iterator[bytes]:
    r"""The same objects, which must be flat.

    >>> b"".join(one_object_a_line(iter([b'[\n{\n\t"a" : 1\n},\n{', b'\n\t"a" : 2\n}]\n'])))
    b'{"a" : 1}\n{"a" : 2}\n'
    """
    between = True
    for block in content:
        flat = block.translate(None, b"\t\r\n")
        if between:
            flat = flat.lstrip(b"\xef\xbb\xbf[], ")
        lines = re.sub(rb"\}[\[\], ]*", b"}\n", flat)
        between = lines.endswith(b"\n") if lines else between
        if lines or not block:
            yield lines


@dataclass
class NetFlowFiles:
    collector: Collector
    name = "netflow"

    def recognise(self, head: Sequence[bytes]) -> Decoding | None:
        """The first line that is a header or a record decides."""
        for number, raw in enumerate(head):
            if is_netflow_record(raw) and raw.rstrip().endswith(b"}"):
                return Decoding(0, partial(self._decode, OBJECTS))
            line = raw.decode("utf-8-sig", errors="replace").strip("\r\n")
            for delimiter in (each for each in _DELIMITERS if line.count(each) >= len(NEEDED) - 1):
                cells: list[str] = []
                with suppress(InputError):
                    cells = split_cells(line, delimiter)
                if columns := (named := _named(cells)) or _bare(cells):
                    return Decoding(number + bool(named), partial(self._decode, Layout(NETFLOW, delimiter, columns)))
        return None

    def _decode(self, layout: Layout, block: bytes, origin: Origin, first_line: int) -> Batch:
        return self.collector.decode(Chunk.of_lines(layout, block, origin, first_line))


def _named(headings: list[str]) -> tuple[str | None, ...] | None:
    names = [NETFLOW.name_of(heading) for heading in headings]
    if not {"start", "src_addr", "dst_addr"} <= {*names}:
        return None
    if missing := [name for name in NEEDED if name not in names]:
        raise InputError(f"its header looks like nfdump's but has no column for {', '.join(missing)}")
    return tuple(None if name in names[:column] else name for column, name in enumerate(names))


def _bare(cells: list[str]) -> tuple[str | None, ...] | None:
    """The columns of `nfdump -q -o csv`, which writes no header."""
    if len(cells) != _NFDUMP_WIDTH or not re.fullmatch(r"[.CEUAPRSF]{6,8}", cells[_NFDUMP_COLUMNS.index("flg")]):
        return None
    return (*map(NETFLOW.name_of, _NFDUMP_COLUMNS), *[None] * (_NFDUMP_WIDTH - len(_NFDUMP_COLUMNS)))
