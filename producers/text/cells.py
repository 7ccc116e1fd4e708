"""Reading the value of a cell, given where it starts and ends. An empty span is an absent value."""

import numpy as np

from producers.arrays import Bytes, Flags, Floats, Hashes, Ints
from producers.jit import kernel, step, widen
from producers.text.simd import byte_at, word_at

NUMBER, CLOCK, CATEGORY, TEXT, LABEL = range(5)
VALID, DOUBTFUL = -1, -2
"""What `convert` says of a row that has no invalid field."""

_ZERO, _MINUS, _PLUS, _POINT, _COLON, _EXPONENT, _APOSTROPHE = b"0-+.:e'"
_POWERS = 10.0 ** np.arange(23)
_LOWER_CASE = np.uint64(0x2020202020202020)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@step
def span_at(spans: Ints, row: int, field: int) -> tuple[int, int]:
    """Unsigned indices spare the test for Python's negative ones."""
    return widen(spans[np.uint64(row), np.uint64(field), 0]), widen(spans[np.uint64(row), np.uint64(field), 1])


@step
def _digits(text: Bytes, at: int, end: int, value: float) -> tuple[int, float]:
    while at < end and 0 <= byte_at(text, at) - _ZERO <= 9:
        value = value * 10 + (byte_at(text, at) - _ZERO)
        at += 1
    return at, value


@step
def number(text: Bytes, start: int, end: int) -> float:
    """The value of a number in JSON's grammar, so that the same bytes may go into a verdict; otherwise NaN."""
    negative = byte_at(text, start) == _MINUS
    first = start + negative
    at, value = _digits(text, first, end, 0.0)
    if at == first or (at > first + 1 and byte_at(text, first) == _ZERO):
        return np.nan
    power = 0
    if at < end and byte_at(text, at) == _POINT:
        first = at + 1
        at, value = _digits(text, first, end, value)
        power = first - at
        if power == 0:
            return np.nan
    if at < end:
        sign = byte_at(text, at + 1)
        first = at + 1 + (sign == _MINUS or sign == _PLUS)  # noqa: SIM109
        last, exponent = _digits(text, first, end, 0.0)
        if byte_at(text, at) | 0x20 != _EXPONENT or last == first or last != end or exponent > 999:
            return np.nan
        power += -int(exponent) if sign == _MINUS else int(exponent)
    if power != 0:
        value = value / _POWERS[-power] if -len(_POWERS) < power < 0 else value * 10.0 ** float(power)
    return -value if negative else value


@step
def _plain_number(text: Bytes, start: int, end: int) -> float:
    """The value of a number of up to 16 digits with no sign or exponent; NaN for anything else."""
    whole, point = byte_at(text, start) - _ZERO, 0
    if end - start > 17 or not 0 <= whole <= 9:
        return np.nan
    for at in range(start + 1, end):
        digit = byte_at(text, at) - _ZERO
        if 0 <= digit <= 9 and (whole or point):
            whole = whole * 10 + digit
        elif digit == _POINT - _ZERO and not point and at + 1 < end:
            point = at + 1
        else:
            return np.nan
    return whole / _POWERS[np.uint64(end - point)] if point else float(whole)


@step
def quick_number(text: Bytes, start: int, end: int) -> float:
    """As `number`, for a hot loop: it runs faster, and compiles more slowly."""
    value = _plain_number(text, start, end)
    return number(text, start, end) if np.isnan(value) else value


@step
def _clock(text: Bytes, start: int, end: int) -> float:
    """Seconds since midnight of HH:MM:SS; otherwise NaN."""
    if end - start != 8 or byte_at(text, start + 2) != _COLON or byte_at(text, start + 5) != _COLON:
        return np.nan
    seconds = 0.0
    for first in range(start, end, 3):
        last, part = _digits(text, first, first + 2, 0.0)
        if last != first + 2 or part > 60:
            return np.nan
        seconds = seconds * 60 + part
    return seconds


@kernel
def convert(
    text: Bytes, spans: Ints, kinds: Ints, required: Flags, whole: Flags, maxima: Floats, numbers: Floats
) -> Ints:
    """Fill `numbers` from the numeric cells, and return each row's first invalid field, or else `VALID` or `DOUBTFUL`.

    A lone dash is how Zeek and spreadsheets write "unset", so its span is emptied. A row is doubtful if a `whole`
    number may have a point for thousands, or if a word may be quoted, as in b'tcp'.
    """
    faults = np.empty(len(spans), np.int64)
    for row in range(len(spans)):
        slot, fault, doubtful = 0, VALID, False
        for field in range(len(kinds)):
            start, end = span_at(spans, row, field)
            if end - start == 1 and byte_at(text, start) == _MINUS:
                end = spans[row, field, 1] = start
            valid = end > start or not required[field]
            if kinds[field] <= CLOCK:
                value = np.nan
                if end > start:
                    value = quick_number(text, start, end) if kinds[field] == NUMBER else _clock(text, start, end)
                    valid = 0 <= value <= maxima[field] if maxima[field] < np.inf else abs(value) < np.inf
                    doubtful |= whole[field] and end - start > 4 and byte_at(text, end - 4) == _POINT
                numbers[slot, row] = value
                slot += 1
            elif end > start:
                doubtful |= byte_at(text, end - 1) == _APOSTROPHE
            if not valid and fault < 0:
                fault = field
        faults[row] = DOUBTFUL if doubtful and fault == VALID else fault
    return faults


@step
def mix(digest: np.uint64, word: np.uint64) -> np.uint64:
    digest = (digest ^ word) * _MIXER
    return digest ^ (digest >> np.uint64(29))


@step
def cell_hash(text: Bytes, start: int, end: int) -> np.uint64:
    digest = np.uint64(0)
    for at in range(start, end, 8):
        spare_bits = np.uint64(8 * max(0, at + 8 - end))
        digest = mix(digest, (word_at(text, at) | _LOWER_CASE) << spare_bits)
    return digest


@kernel
def hash_cells(text: Bytes, spans: Ints, field: int) -> Hashes:
    """A hash of each row's cell that ignores letter case; 0 where the cell is absent."""
    hashes = np.empty(len(spans), np.uint64)
    for row in range(len(spans)):
        hashes[row] = cell_hash(text, widen(spans[row, field, 0]), widen(spans[row, field, 1]))
    return hashes


@kernel
def factorise(hashes: Hashes) -> tuple[Ints, Ints]:
    """The first row of each distinct hash, in order of appearance, and each row's index among those."""
    size = 2
    while size < 2 * len(hashes):
        size *= 2
    buckets, count = np.zeros(size, np.int32), 0
    firsts, index = np.empty(len(hashes), np.int64), np.empty(len(hashes), np.int64)
    for row in range(len(hashes)):
        bucket = widen(hashes[row] * _MIXER >> np.uint64(33)) & (size - 1)
        while buckets[bucket] and hashes[firsts[buckets[bucket] - 1]] != hashes[row]:
            bucket = (bucket + 1) & (size - 1)
        if not buckets[bucket]:
            firsts[count], buckets[bucket] = row, count + 1
            count += 1
        index[row] = buckets[bucket] - 1
    return firsts[:count], index
