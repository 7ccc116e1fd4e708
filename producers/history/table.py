"""Running figures by key, for a batch of sessions at a time.

Each session gets the figures as they stood just after it, so the batch size changes no value.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from producers.arrays import Array, Floats, Hashes, Ints
from producers.jit import kernel, step, widen
from producers.text.cells import mix

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0

_OWN_COLUMNS = ("first", "last", "count")
_FIRST, _LAST, _COUNT = range(3)
_FIRST_CAPACITY, _SMALL = 1 << 10, 1 << 14
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def key_of(*parts: Array) -> Hashes:
    """One key for each combination of whole numbers."""
    keys = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        _mix_in(keys, np.ascontiguousarray(part, np.uint64))
    return keys


def as_bytes(records: Array) -> Array:
    """A view in which NumPy copies whole records, which is many times faster than field by field."""
    return records.view(f"V{records.itemsize}")


class Table:
    """A row for each key. A key that has been quiet for `quiet_seconds` begins again from zero.

    The table grows with the site up to `limit` rows. Then the keys that were seen least and longest ago give way.

    >>> table = Table(["bytes"], quiet_seconds=60)
    >>> visit = table.visit(np.array([7, 7, 7], np.uint64), np.array([0.0, 10.0, 500.0]))
    >>> visit.total("bytes", np.array([1, 2, 4])).tolist()
    [1.0, 3.0, 4.0]
    """

    _size: int
    _index: Ints
    keys: Hashes
    cells: Floats

    def __init__(self, columns: list[str], quiet_seconds: float, limit: int = 1 << 18, details: Any = "V0") -> None:
        """`details` is the type of whatever else a row holds that is no number."""
        self.columns, self.quiet_seconds, self._limit = [*_OWN_COLUMNS, *columns], float(quiet_seconds), limit
        self._hold(np.empty(0, np.uint64), np.empty((0, len(self.columns))), np.empty(0, details), _FIRST_CAPACITY)

    def __len__(self) -> int:
        return self._size

    def visit(self, keys: Hashes, times: Floats) -> "Visit":
        """Count a session for each key. The rows of an earlier visit are no longer valid."""
        if self._size + len(keys) > len(self.keys):
            self._make_room(len(keys), float(np.partition(times, len(times) // 2)[len(times) // 2]))
        rows, figures = np.empty(len(keys), np.int64), np.empty((3, len(keys)))
        self._size = _visit(
            keys, np.ascontiguousarray(times), self.quiet_seconds, self._index, self.keys, self.cells, self._size,
            rows, figures,
        )  # fmt: skip
        return Visit(self, rows, *figures)

    def find(self, keys: Hashes) -> Ints:
        """Each key's row, or -1."""
        return _find(keys, self._index, self.keys)

    def column(self, name: str) -> Floats:
        """By row."""
        return self.cells[: self._size, self.columns.index(name)]

    def peak(self, column: str, rows: Ints, values: Array) -> Floats:
        """For each of these rows in turn, the largest value so far, or 0."""
        return _keep(self.cells, self.columns.index(column), rows, values.astype(float), True)

    def saved(self) -> dict[str, Array]:
        """Views, which the next visit changes."""
        named = {name: self.column(name) for name in self.columns}
        return named | {"keys": self.keys[: self._size], "details": self.details[: self._size]}

    def restore(self, saved: dict[str, Array]) -> None:
        """A column that was not saved begins at zero."""
        keys = saved["keys"].astype(np.uint64)
        cells = np.column_stack([saved.get(name, np.zeros(len(keys))) for name in self.columns])
        self._hold(keys, cells, saved["details"], max(_FIRST_CAPACITY, len(keys)))

    def _make_room(self, needed: int, now: float) -> None:
        last = self.column("last")
        patience = (
            2 * self.quiet_seconds if len(last) >= min(_SMALL, self._limit // 2) else np.inf
        )  # sessions come late
        kept = np.flatnonzero(last > now - patience)
        if (excess := len(kept) - self._limit * 3 // 4) > 0:
            # Each return earns a key time, so a flood of keys that are seen once displaces only its own kind.
            worth = last[kept] + np.minimum(self.column("count")[kept] - 1, 24) * self.quiet_seconds / 24
            kept = kept[np.sort(np.argpartition(worth, excess)[excess:])]
        capacity = max(min(3 * (len(kept) + needed), self._limit), len(kept) + needed, _FIRST_CAPACITY)
        self._hold(self.keys[kept], self.cells.take(kept, axis=0), self.details.take(kept), capacity)

    def _hold(self, keys: Hashes, cells: Floats, details: Array, capacity: int) -> None:
        self._size = size = len(keys)
        self.keys, self.cells = np.zeros(capacity, np.uint64), np.zeros((capacity, len(self.columns)))
        self.details = np.zeros(capacity, details.dtype)
        self.keys[:size], self.cells[:size], as_bytes(self.details)[:size] = keys, cells, as_bytes(details)
        self._index = np.zeros(1 << (3 * capacity // 2).bit_length(), np.int32)
        _fill_index(self._index, self.keys, size)


@dataclass(frozen=True)
class Visit:
    """For each session, its key's row and figures."""

    table: Table
    rows: Ints
    first: Floats
    """When the key was first seen."""
    gap: Floats
    """Seconds since it was last seen: 0 the first time, and negative for a session that comes late."""
    count: Floats

    def total(self, column: str, amounts: Array, fade_seconds: float = 0.0) -> Floats:
        """The running sum. With `fade_seconds`, an amount that is so old counts for about a third."""
        place = self.table.columns.index(column)
        return _total(self.table.cells, place, self.rows, amounts.astype(float), self.gap, float(fade_seconds))

    def peak(self, column: str, values: Array) -> Floats:
        """The largest value so far, or 0."""
        return self.table.peak(column, self.rows, values)

    def previous(self, column: str, values: Array) -> Floats:
        """The value that the key's session before this one had, or 0."""
        return _keep(self.table.cells, self.table.columns.index(column), self.rows, values.astype(float), False)


@kernel
def _mix_in(keys: Hashes, part: Hashes) -> None:
    for at in range(len(keys)):
        keys[at] = mix(keys[at], part[at])


@step
def _slot(key: np.uint64, index: Ints, keys: Hashes) -> int:
    """Where the index holds the key's row plus one, or else the empty slot that is to hold it."""
    slot = widen((key * _MIXER) >> np.uint64(33)) & (len(index) - 1)
    while index[slot] and keys[index[slot] - 1] != key:
        slot = (slot + 1) & (len(index) - 1)
    return slot


@kernel
def _fill_index(index: Ints, keys: Hashes, size: int) -> None:
    for row in range(size):
        index[_slot(keys[row], index, keys)] = row + 1


@kernel
def _find(wanted: Hashes, index: Ints, keys: Hashes) -> Ints:
    rows = np.empty(len(wanted), np.int64)
    for at in range(len(wanted)):
        rows[at] = index[_slot(wanted[at], index, keys)] - 1
    return rows


@kernel
def _visit(
    wanted: Hashes, times: Floats, quiet: float, index: Ints, keys: Hashes, cells: Floats, size: int, rows: Ints,
    figures: Floats,
) -> int:  # fmt: skip
    for at in range(len(wanted)):
        slot, time = _slot(wanted[at], index, keys), times[at]
        row = widen(index[slot]) - 1
        if row < 0 or not cells[row, _FIRST] - quiet <= time <= cells[row, _LAST] + quiet:
            if row >= 0:
                cells[row, _LAST] = -np.inf  # its other columns still serve this batch's earlier sessions
            row, size = size, size + 1
            index[slot], keys[row], cells[row, _FIRST], cells[row, _LAST] = size, wanted[at], time, time
        rows[at], figures[0, at], figures[1, at] = row, cells[row, _FIRST], time - cells[row, _LAST]
        cells[row, _LAST] = max(cells[row, _LAST], time)
        cells[row, _COUNT] += 1
        figures[2, at] = cells[row, _COUNT]
    return size


@kernel
def _total(cells: Floats, column: int, rows: Ints, amounts: Floats, gaps: Floats, fade_seconds: float) -> Floats:
    for at in range(len(rows)):
        total, amount = cells[rows[at], column], amounts[at]
        if fade_seconds:
            left = np.exp(-abs(gaps[at]) / fade_seconds)
            total, amount = (total * left, amount) if gaps[at] > 0 else (total, amount * left)
        cells[rows[at], column] = amounts[at] = total + amount
    return amounts


@kernel
def _keep(cells: Floats, column: int, rows: Ints, values: Floats, largest: bool) -> Floats:
    for at in range(len(rows)):
        before, value = cells[rows[at], column], values[at]
        cells[rows[at], column] = max(before, value) if largest else value
        values[at] = max(before, value) if largest else before
    return values
