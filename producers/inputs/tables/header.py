"""Finding a table's delimiter and the names of its columns, from its first lines alone."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

import orjson

from producers.core.schemas.table import MAX_COLUMNS
from producers.errors import InputError
from producers.records.tidy import split_cells

UNSW_NB15 = (
    "srcip", "sport", "dstip", "dsport", "proto", "state", "dur", "sbytes", "dbytes", "sttl", "dttl", "sloss", "dloss",
    "service", "Sload", "Dload", "Spkts", "Dpkts", "swin", "dwin", "stcpb", "dtcpb", "smeansz", "dmeansz",
    "trans_depth", "res_bdy_len", "Sjit", "Djit", "Stime", "Ltime", "Sintpkt", "Dintpkt", "tcprtt", "synack", "ackdat",
    "is_sm_ips_ports", "ct_state_ttl", "ct_flw_http_mthd", "is_ftp_login", "ct_ftp_cmd", "ct_srv_src", "ct_srv_dst",
    "ct_dst_ltm", "ct_src_ltm", "ct_src_dport_ltm", "ct_dst_sport_ltm", "ct_dst_src_ltm", "attack_cat", "Label",
)  # fmt: skip
"""The four full files of UNSW-NB15 (Moustafa and Slay, 2015) are published without a header."""

_DELIMITERS = "\t;|,"
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_IPV4 = re.compile(r"\d+\.\d+\.\d+\.\d+")
_OTHER_FORMATS = {b"#separator": "a Zeek log", b"#fields": "a Zeek log", b"@relation": "a Weka file"}
_MOST_LINES = 40


@dataclass(frozen=True)
class Header:
    delimiter: str | None
    """None for one JSON object a line."""
    names: tuple[str, ...]
    lines: int
    """How many lines precede the records."""
    named: bool = True
    """False if the file names no columns, so that they are only numbered."""

    @property
    def is_evident(self) -> bool:
        """Whether it shows a table by itself. Prose and damaged files can pass for one that is asked for."""
        return self.named and len(self.names) > 2 and self.delimiter != " "


def find_header(head: Sequence[bytes]) -> Header | None:
    """The header of a file that begins with these lines, below any title. None if they are not a table's.

    >>> find_header([b"Monday's flows", b" Port;Bytes;Bytes;Label", b"80;1,5;1,5;ok"])
    Header(delimiter=';', names=('Port', 'Bytes', 'Bytes.1', 'Label'), lines=2, named=True)
    """
    numbered = enumerate((raw.decode("utf-8-sig", errors="replace").strip("\r\n") for raw in head), 1)
    lines = dict([(number, line) for number, line in numbered if line.strip(" " + _DELIMITERS)][:_MOST_LINES])
    first = next(iter(lines.values()), "\0").lstrip()
    if "\0" in first or first.startswith(("[", "<")) or other_format(head):
        return None
    header = _keys(lines.values()) if first.startswith("{") else _columns(lines, _DELIMITERS) or _columns(lines, " ")
    return header if header and 2 <= len(header.names) <= MAX_COLUMNS else None


def other_format(head: Sequence[bytes]) -> str | None:
    """What a file is, if it has rows of cells but a header of a format of its own."""
    starts = [line[:20].lower() for line in head]
    return next((name for start, name in _OTHER_FORMATS.items() if any(s.startswith(start) for s in starts)), None)


def distinct_names(headings: Iterable[object]) -> tuple[str, ...]:
    """Trimmed, with a name for a nameless column, and repeats numbered as pandas numbers them."""
    names: dict[str, None] = {}
    repeats = Counter[str]()
    for column, heading in enumerate(headings):
        name = stem = str(heading).strip() or f"Unnamed: {column}"
        while name in names:
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        names[name] = None
    return tuple(names)


def _keys(lines: Iterable[str]) -> Header:
    keys: dict[str, object] = {}
    for line in lines:
        with suppress(ValueError, TypeError):
            keys |= orjson.loads(line)
    return Header(None, distinct_names(keys), 0)


def _columns(lines: dict[int, str], delimiters: str) -> Header | None:
    """The delimiter is the one that cuts most lines into the same number of cells."""
    tables = [(delimiter, _split(lines, delimiter)) for delimiter in delimiters]
    delimiter, rows = max(tables, key=lambda table: _commonest_width(table[1])[1])
    width, agreeing = _commonest_width(rows)
    if agreeing < len(lines) / 2:
        return None
    filled = {number: sum(map(bool, cells)) for number, cells in rows.items() if abs(len(cells) - width) <= 1}
    number = next((number for number, count in filled.items() if count >= max(2, max(filled.values()) * 0.6)), 0)
    if not number:
        return None
    cells = rows[number]
    if _is_header(cells, [later for line, later in rows.items() if line > number]):
        return Header(delimiter, distinct_names(cells), number)
    if len(UNSW_NB15) - 2 <= len(cells) <= len(UNSW_NB15) and _IPV4.fullmatch(cells[0]) and _IPV4.fullmatch(cells[2]):
        return Header(delimiter, UNSW_NB15[: len(cells)], number - 1)
    return Header(delimiter, tuple(f"column{column + 1}" for column in range(width)), number - 1, named=False)


def _split(lines: dict[int, str], delimiter: str) -> dict[int, list[str]]:
    rows = {}
    for number, line in lines.items():
        with suppress(InputError):
            if delimiter in line and len(cells := split_cells(line, delimiter)) > 1:
                rows[number] = cells
    return rows


def _commonest_width(rows: dict[int, list[str]]) -> tuple[int, int]:
    """The width, and how many rows have it."""
    return next(iter(Counter(map(len, rows.values())).most_common(1)), (0, 0))


def _is_header(cells: list[str], later: list[list[str]]) -> bool:
    """A header has far fewer numbers than the rows below it, unless it merely counts its columns."""
    numbers = list(filter(_NUMBER.fullmatch, cells))
    counting = any(numbers == [str(first + place) for place in range(len(numbers))] for first in (0, 1))
    usual = median([sum(map(bool, map(_NUMBER.fullmatch, row))) for row in later] or [0])
    return not numbers or (counting and len(numbers) >= max(3, len(cells) - 2)) or len(numbers) < usual / 2
