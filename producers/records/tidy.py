"""Reading an unusual record with the standard libraries, into the plain cells that the kernels expect."""

import contextlib
import csv
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import orjson

from producers.core.schema import TABLE, Field, Kind, Schema
from producers.core.schemas import closest_schema
from producers.core.schemas.table import BLANKS
from producers.errors import InputError
from producers.records.chunk import MAX_RECORD_BYTES, TOO_LONG, Layout

MAX_NESTING = 100

_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_FRACTION = re.compile(r"\d+([.,])\d+", re.ASCII)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,\s])\d{3}(\1\d{3})*([.,]\d+)?")
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,16}")
_INFINITIES = ("inf", "infinity", "\N{INFINITY}")
_QUOTED_WORD = re.compile(r"b?'([^']*)'")
"""As scikit-learn and SciPy give a category, b'tcp', and as Weka quotes one."""
_CLOCKS = ("%H:%M:%S", "%I:%M:%S %p")


def split_cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(
            csv.reader([line.strip() if delimiter == " " else line], delimiter=delimiter, skipinitialspace=True)
        )
    except csv.Error as error:
        raise InputError(f"not a row of cells: {error}") from None
    return [cell.strip() for cell in cells]


def tidy(record: bytes, layout: Layout) -> tuple[list[bytes], bytes] | None:
    """The record's cells by field and, if it is JSON, the whole object on one line.

    Returns None for what is no record: a blank row or a repeated header. Raises `InputError` with the reason.
    """
    if len(record) > MAX_RECORD_BYTES:
        raise InputError(TOO_LONG)
    try:
        # Some of CIC-IDS2017's labels are not UTF-8.
        line = record.decode("utf-8-sig", "replace" if layout.schema.name == TABLE else "strict")
    except UnicodeDecodeError as error:
        raise InputError(f"not valid UTF-8 at byte {error.start}") from None
    if not line.strip():
        return None
    if layout.delimiter is None:
        values, document = _read_object(line, layout.schema)
    else:
        cells = split_cells(line, layout.delimiter)
        if not any(cells) or _is_header(cells, layout):
            return None
        values, document = _read_row(cells, layout), b""
    mark = _decimal_mark(values.get(name) for name in layout.schema.number_slot)
    cells = [plain_cell(each, values.get(each.name), mark) for each in layout.schema.fields]
    if layout.schema.fewest_features:
        _require_features(cells, layout.schema)
    return [orjson.dumps(cell)[1:-1] for cell in cells], document


def _require_features(cells: list[str], schema: Schema) -> None:
    absent = [schema.fields[index].name for index in schema.features if cells[index] in ("", "-")]
    if (present := len(schema.features) - len(absent)) < schema.fewest_features:
        raise InputError(f"has only {present} of the model's {len(schema.features)} columns; {absent[0]} is missing")


def _is_header(cells: list[str], layout: Layout) -> bool:
    pairs = ((layout.schema.name_of(cell), name) for cell, name in zip(cells, layout.columns, strict=False) if name)
    named = (found in (name, name.rpartition(".")[0]) for found, name in pairs)  # a repeated name is numbered
    return len(cells) >= len(layout.columns) and all(named)


def _read_row(cells: list[str], layout: Layout) -> dict[str | None, Any]:
    width = len(layout.columns)
    if len(cells) < width or any(cells[width:]):
        raise InputError(f"has {len(cells)} cells where {width} were expected")
    return dict(zip(layout.columns, cells, strict=False))


def _read_object(line: str, schema: Schema) -> tuple[dict[str | None, Any], bytes]:
    try:
        session = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error}") from None
    if not isinstance(session, dict):
        raise InputError("not a JSON object")
    if _nests_too_deep(session):
        raise InputError(f"nested deeper than the limit of {MAX_NESTING}")
    if schema.missing_from(session) and (other := closest_schema(session)) not in (schema, None):
        raise InputError(other.unexpected(schema))
    values = {schema.name_of(key): value for key, value in session.items()}
    return values | {key: value for key, value in session.items() if key in schema.index}, orjson.dumps(session)


def _nests_too_deep(session: dict[str, Any]) -> bool:
    level: list[Any] = [session]
    for _ in range(MAX_NESTING):
        values = (value for inner in level for value in (inner.values() if isinstance(inner, dict) else inner))
        if not (level := [value for value in values if isinstance(value, dict | list)]):
            return False
    return True


def _decimal_mark(numbers: Iterable[Any]) -> str | None:
    """The point or comma, if the record has a number in which it cannot stand for thousands."""
    fractions = (_FRACTION.fullmatch(cell) for cell in numbers if isinstance(cell, str))
    return next((found[1] for found in fractions if found and not _THOUSANDS.fullmatch(found[0])), None)


def plain_cell(field: Field, value: Any, decimal_mark: str | None = None) -> str:
    """The value as the kernels expect it to be written. They, not this, decide whether it is valid."""
    if value is None:
        return ""
    if not isinstance(value, str):
        if field.kind == Kind.CATEGORY and not field.lenient:
            raise InputError(f"{field.name} is not text: {orjson.dumps(value).decode():.80}")
        return orjson.dumps(value).decode()
    cell = quoted[1] if (quoted := _QUOTED_WORD.fullmatch(value.strip())) else value.strip()
    if field.kind == Kind.NUMBER:
        return _respell_number(field, cell, decimal_mark)
    if field.kind == Kind.CLOCK:
        for spelling in _CLOCKS:
            with contextlib.suppress(ValueError):
                return datetime.strptime(cell, spelling).strftime(_CLOCKS[0])
    return cell


def _respell_number(field: Field, cell: str, decimal_mark: str | None) -> str:
    if field.lenient:
        if (word := cell.lower()) in BLANKS or word.lstrip("+-") in _INFINITIES:
            return ""
        if _HEXADECIMAL.fullmatch(word):
            return str(int(word, 16))
        if cell[0] in "-\N{MINUS SIGN}" and cell[1:2].isdecimal():
            return "-" + _respell_number(field, cell[1:], decimal_mark)
    if (grouped := _THOUSANDS.fullmatch(cell)) and (field.is_whole or grouped[1] != (decimal_mark or ".")):
        if grouped[1] == "," and not (decimal_mark or field.is_whole):
            raise InputError(f"{field.name} is {cell}, whose comma may mark decimals or thousands; save it without one")
        if cell.partition(".")[2] == "000" and grouped[1] == "." and decimal_mark != ",":
            raise InputError(f"{field.name} is {cell}, whose point may mark decimals or thousands; save it without one")
        cell = cell.replace(grouped[1], "")
    if _JSON_NUMBER.fullmatch(cell):
        return cell
    with_point = cell.replace(",", ".")
    return repr(float(with_point)) if _DECIMAL.fullmatch(with_point) else cell
