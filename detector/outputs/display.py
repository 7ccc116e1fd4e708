"""Verdicts as a table for a terminal, or as CSV for a spreadsheet."""

import csv
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from typing import Any, TextIO

import orjson

from detector.outputs.columns import role_of
from detector.outputs.terminal import printable

_TABLE = (
    "time", "verdict", "score", "source_ip", "source_port", "destination_ip", "destination_port", "protocol", "id",
)  # fmt: skip
_ROWS_THAT_SET_COLUMNS = 10_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_jsonl(lines: Iterator[str], to: TextIO) -> None:
    to.writelines(line + "\n" for line in lines)


def write_table(lines: Iterator[str], to: TextIO) -> None:
    rows = ([printable(row.get(name, "")) for name in _TABLE] for row in map(_flattened, lines))
    first = [list(_TABLE), *islice(rows, _ROWS_THAT_SET_COLUMNS)]
    widths = [max(map(len, column)) for column in zip(*first, strict=True)]
    to.writelines("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in chain(first, rows))


def write_csv(lines: Iterator[str], to: TextIO) -> None:
    """The table's columns, then every other field that the first rows have, and last any that they lack, as JSON."""
    rows = map(_flattened, lines)
    first = list(islice(rows, _ROWS_THAT_SET_COLUMNS))
    names = dict.fromkeys(chain(_TABLE, *first))
    writer = csv.writer(to, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    to.write(",".join(name if name.isidentifier() else _quoted(name) for name in (*names, "other")) + "\n")
    for row in chain(first, rows):
        cells = [_inert(row.pop(name, "")) for name in names]
        writer.writerow([*cells, _inert(row or "")])


def _flattened(line: str) -> dict[str, Any]:
    row: dict[str, Any] = orjson.loads(line)
    for key, value in row.pop("session", {}).items():
        row[f"session.{key}" if (name := _column_of(key)) in row else name] = value
    return row


@cache
def _column_of(key: str) -> str:
    return role_of(key) or key


def _inert(value: object) -> object:
    """A spreadsheet takes text that begins like a formula for one, unless an apostrophe comes first."""
    if isinstance(value, dict | list):
        return orjson.dumps(value).decode()
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def _quoted(name: str) -> str:
    return '"' + str(_inert(name)).replace('"', '""') + '"'


WRITERS = {"table": write_table, "jsonl": write_jsonl, "csv": write_csv}
