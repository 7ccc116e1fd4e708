"""Kyoto and KDD files as people keep them: bare rows, a header, Weka's ARFF, or one JSON object a line."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import orjson

from producers.core.places import Origin
from producers.core.schema import Schema
from producers.core.schemas import FLOW, KDD, KYOTO, closest_schema
from producers.core.schemas.table import TRAIN_ON_A_TABLE
from producers.errors import InputError
from producers.inputs.decoding import Decoding
from producers.records.chunk import Chunk, Layout
from producers.records.parse import parse
from producers.records.tidy import split_cells

Columns = tuple[str | None, ...]

DELIMITERS = "\t,;| "
_ATTRIBUTE = re.compile(r"""@attribute\s+['"]?([^\s'"]+)""", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    bare_columns: tuple[Columns, ...]
    """The columns of a file that does not name them, one choice for each width."""

    @property
    def name(self) -> str:
        return self.schema.name

    def recognise(self, head: Sequence[bytes]) -> Decoding | None:
        """The first line that is a header or a valid record decides."""
        attributes, numbered_until = [], 0
        for number, raw in enumerate(head, 1):
            line = raw.decode("utf-8-sig", errors="replace").strip("\r\n")
            if attribute := _ATTRIBUTE.match(line):
                attributes.append(attribute[1])
            elif line.strip().lower() == "@data":
                return _decoding(self._named(attributes, ","), number)
            elif line.lstrip().startswith("{"):
                with suppress(orjson.JSONDecodeError):
                    if closest_schema(orjson.loads(line)) is self.schema:
                        return _decoding(Layout(self.schema), 0)
            else:
                for delimiter, cells in self._splittings(line):
                    if layout := self._named(cells, delimiter):
                        return _decoding(layout, number)
                    if _only_numbers_columns(cells):
                        numbered_until = number
                    elif layout := self._bare(raw, delimiter, cells):
                        return _decoding(layout, numbered_until)
        return None

    def _splittings(self, line: str) -> list[tuple[str, list[str]]]:
        splittings = []
        for delimiter in DELIMITERS:
            if line.count(delimiter) >= self.schema.required.sum() // 2:
                with suppress(InputError):
                    splittings.append((delimiter, split_cells(line, delimiter)))
        return splittings

    def _named(self, headings: list[str], delimiter: str) -> Layout | None:
        if closest_schema(headings) is not self.schema:
            return None
        if missing := self.schema.missing_from(headings):
            raise InputError(
                f"its header looks like {self.name} but has no column for {', '.join(missing)}; "
                f"to learn from it as it is, use {TRAIN_ON_A_TABLE}"
            )
        names = [self.schema.name_of(heading) for heading in headings]
        for name in filter(None, set(names)):
            rivals = [column for column, other in enumerate(names) if other == name]
            exact = [column for column in rivals if headings[column].lower() == name] or rivals
            if len(exact) > 1:
                raise InputError(f"its header has {len(exact)} columns for {name}; keep one")
            names = [None if other == name and column != exact[0] else other for column, other in enumerate(names)]
        return Layout(self.schema, delimiter, tuple(names))

    def _bare(self, line: bytes, delimiter: str, cells: list[str]) -> Layout | None:
        widths = len(cells), len(cells) - (not cells[-1])  # a separator may end the row
        layouts = (Layout(self.schema, delimiter, columns) for columns in self.bare_columns if len(columns) in widths)
        return next((layout for layout in layouts if parse(Chunk.of_lines(layout, line, Origin("", "")))), None)


def _decoding(layout: Layout | None, header_lines: int) -> Decoding | None:
    return Decoding(header_lines, partial(Chunk.of_lines, layout)) if layout else None


def _only_numbers_columns(cells: list[str]) -> bool:
    """Spreadsheets and data frames head nameless columns Column1, V1 or 0."""
    stem = cells[0].rstrip("01")
    return any(cells == [f"{stem}{first + column}" for column in range(len(cells))] for first in (0, 1))


def _columns(schema: Schema, *without: str) -> Columns:
    return tuple(field.name for field in schema.fields if field.name not in without)


FLOW_FILES = Dataset(FLOW, ())  # sessions that have their window features already, as in verdicts
KYOTO_FILES = Dataset(KYOTO, (_columns(KYOTO, "period"), _columns(KYOTO, "period", "label")))
KDD_FILES = Dataset(KDD, (_columns(KDD), _columns(KDD, "label"), (*_columns(KDD), None)))  # None: NSL-KDD's difficulty
