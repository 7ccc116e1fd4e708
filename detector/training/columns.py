"""Telling from a table's names and values which columns are numbers, which are categories, and which are neither."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from ipaddress import ip_address

import numpy as np

from detector.features.encoder import MAX_WORDS
from producers.arrays import Flags, Floats
from producers.core.batch import Batch
from producers.core.schema import Field, Kind, detail
from producers.core.schemas.table import BLANKS
from producers.inputs.tables.frames import Columns, distinct_cells, read_numbers
from producers.records.tidy import plain_cell

ANY_CELL = detail("cell", Kind.LABEL)

_SURVEYED_OF_A_CLASS = 1000
_FEW_CODES = 10
_NUMBER = Field("number", required=False, maximum=np.inf, lenient=True)
_WORDS = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*")
_ADDRESS_NAME = re.compile(r"(^| )((src|dst|source|dest|s|d)?(ip|ipv4|ipv6|addr|mac)|address|ipaddress)( int)?$")
_ID_NAME = re.compile(r"(^| )(id|uid|uuid|guid)$|^(unnamed|index|idx|row|no|flowid|rowid)$|^(index level|row n)")
_TIME_NAME = re.compile(r"(^| )(timestamp|datetime|date)( |$)|^(ts|stime|ltime|(start|end|last) ?time)$")
_HARDWARE_ADDRESS = re.compile(r"([0-9a-f]{2}[:-]){5}[0-9a-f]{2}", re.IGNORECASE)
_DATE_OR_CLOCK = re.compile(
    r"\b((19|20)\d\d[-/]\d\d?[-/]\d|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.]\d\d(\d\d)?\b|\d\d?:\d\d\b)"
)
_EPOCH_SECONDS = 9e8, 2.3e9  # 1998 to 2042


class Role(Enum):
    """The value of a role that is not learned from says why."""

    NUMBER = "number"
    CATEGORY = "category"
    ADDRESS = "an address"
    TIME = "a time"
    ID = "an id"
    ROW_NUMBER = "a row number"
    FREE_TEXT = "text that seldom repeats"


def surveyed_rows(*classes: Flags) -> list[int]:
    """A sample in which each class is seen, however rare, since a column may hold words only for the attacks."""
    random = np.random.default_rng(0)
    chosen = [random.permutation(np.flatnonzero(rows))[:_SURVEYED_OF_A_CLASS] for rows in classes]
    return sorted(np.concatenate(chosen).tolist())


def survey_of(table: Columns | Batch, rows: list[int]) -> dict[str, list[str]]:
    """Each column's cells in these rows, as text. To a column of a few codes, its rare values are added."""
    survey = {}
    for name in table.schema.index if isinstance(table, Batch) else table:
        if isinstance(table, Batch):
            cells = [table.cell(row, name) for row in rows]
        else:
            distinct, codes = distinct_cells(ANY_CELL, table[name][rows])
            cells = [distinct[code] for code in codes]
        if len(seen := {*map(str.lower, cells)}) <= _FEW_CODES:
            every = table.distinct(name)[0] if isinstance(table, Batch) else distinct_cells(ANY_CELL, table[name])[0]
            cells += [cell for cell in every if cell.lower() not in seen][:_FEW_CODES]
        survey[name] = cells
    return survey


def words_of(name: str) -> str:
    """A column's name as lower-case words.

    >>> words_of("IPV4_SRC_ADDR"), words_of("pkSeqID")
    ('ipv4 src addr', 'pk seq id')
    """
    return " ".join(_WORDS.findall(name)).lower()


def role_of(name: str, cells: Sequence[str], insist: bool = False) -> Role:
    """What a column holds, judging by its name and a sample of its cells. With `insist`, a number or a category.

    >>> role_of("host", ["10.0.0.1", "10.0.0.2"]), role_of("rate", ["1.5", "Infinity", "-1"])
    (<Role.ADDRESS: 'an address'>, <Role.NUMBER: 'number'>)
    """
    counts = Counter(cell for cell in cells if cell.lower() not in BLANKS)
    words, filled = words_of(name), counts.total()
    common = counts.most_common(MAX_WORDS)
    numbers, invalid = read_numbers(_NUMBER, [plain_cell(_NUMBER, cell, ",") for cell in counts])
    others = [count for count, wrong in zip(counts.values(), invalid, strict=True) if wrong]
    # Among few values, a word is one more category. Among many it is a fault, and its row is rejected.
    often = sum(others) >= filled / 10 or max(others, default=0) >= 5
    is_mixed = len(counts) <= MAX_WORDS if often else bool(others) and len(counts) - len(others) <= _FEW_CODES
    numeric = sum(others) < filled / 2 and not is_mixed
    if insist:
        return Role.NUMBER if numeric else Role.CATEGORY
    if _ADDRESS_NAME.search(words) and len(counts) > 2:  # with two values it is a flag, such as has_ip
        return Role.ADDRESS
    if _TIME_NAME.search(words):
        return Role.TIME
    if _ID_NAME.search(words) and len(counts) > 10 and common[0][1] < filled / 2:  # not a protocol's or a query's id
        return Role.ROW_NUMBER if numeric else Role.ID
    if numeric:
        return Role.TIME if _are_epoch_times(numbers[~np.isnan(numbers)]) else Role.NUMBER
    if sum(_is_address(cell) for cell, _ in common) > len(common) / 2:
        return Role.ADDRESS
    if sum(bool(_DATE_OR_CLOCK.search(cell)) for cell, _ in common) > len(common) / 2:
        return Role.TIME
    seldom_repeats = len(counts) > max(20, filled / 2) or sum(count for _, count in common) < filled / 3
    return Role.FREE_TEXT if seldom_repeats else Role.CATEGORY


def is_row_number(values: Floats) -> bool:
    """Whether whole numbers count upward, or never repeat although they lie too close for that to be chance."""
    values = values[~np.isnan(values)]
    if len(values) < 20 or (values != np.rint(values)).any():
        return False
    if (np.diff(values) > 0).mean() > 0.98:
        return True
    repeats_by_chance = len(values) ** 2 / (2 * np.ptp(values) + 1)
    return bool(repeats_by_chance > 10 and len(np.unique(values)) == len(values))


def _are_epoch_times(values: Floats) -> bool:
    """In seconds, milliseconds, microseconds or nanoseconds."""
    earliest, latest = _EPOCH_SECONDS
    within = ((values > earliest * unit) & (values < latest * unit) for unit in (1, 1e3, 1e6, 1e9))
    return len(values) > 2 and any(each.mean() > 0.98 for each in within)


def _is_address(cell: str) -> bool:
    with suppress(ValueError):
        return bool(_HARDWARE_ADDRESS.fullmatch(cell) or ip_address(cell))
    return False
