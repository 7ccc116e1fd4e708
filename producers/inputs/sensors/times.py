"""A sensor's times: epoch seconds, milliseconds or finer, or ISO 8601, which is UTC unless it names an offset."""

import numpy as np

from producers.arrays import Bytes, Floats, Ints
from producers.jit import kernel, step, widen
from producers.text.cells import number
from producers.text.simd import byte_at

LATEST = 1e11

_ZERO, _DASH, _PLUS, _COLON, _POINT, _COMMA, _ZULU = b"0-+:.,Z"
_DAYS_TO_1970 = 719469


@step
def _integer(text: Bytes, start: int, end: int) -> float:
    value = 0.0
    for at in range(start, end):
        digit = byte_at(text, at) - _ZERO
        value = value * 10 + digit if 0 <= digit <= 9 else np.nan
    return value


@step
def _fraction(text: Bytes, start: int, end: int) -> tuple[float, int]:
    """The decimals at `start`, if there are any, and where they end."""
    last, scale = start, 1.0
    if start < end and (byte_at(text, start) == _POINT or byte_at(text, start) == _COMMA):
        last += 1
        while last < end and 0 <= byte_at(text, last) - _ZERO <= 9:
            last, scale = last + 1, scale * 10
    return _integer(text, start + 1, last) / scale, last


@step
def _offset(text: Bytes, start: int, end: int) -> float:
    sign, length = byte_at(text, start), end - start
    if length == 0 or (length == 1 and sign == _ZULU):
        return 0.0
    if (sign != _PLUS and sign != _DASH) or not (length == 3 or length == 5 or length == 6):
        return np.nan
    seconds = 3600 * _integer(text, start + 1, start + 3) + 60 * _integer(text, max(start + 3, end - 2), end)
    return seconds if sign == _PLUS else -seconds


@step
def _iso(text: Bytes, at: int, end: int) -> float:
    year, month, day = _integer(text, at, at + 4), _integer(text, at + 5, at + 7), _integer(text, at + 8, at + 10)
    hour, minute = _integer(text, at + 11, at + 13), _integer(text, at + 14, at + 16)
    second = _integer(text, at + 17, at + 19)
    if not (year > 0 and 1 <= month <= 12 and 1 <= day <= 31 and hour < 24 and minute < 60 and second <= 60):
        return np.nan
    years, months = int(year) - (month < 3), (int(month) + 9) % 12  # counted from March, so that leap days come last
    days = 365 * years + years // 4 - years // 100 + years // 400 + (153 * months + 2) // 5 + day - _DAYS_TO_1970
    fraction, last = _fraction(text, at + 19, end)
    return days * 86400 + hour * 3600 + minute * 60 + second - _offset(text, last, end) + fraction


@step
def _decimal(text: Bytes, start: int, end: int) -> float:
    """A number, which a spreadsheet may have written with a decimal comma."""
    value = number(text, start, end)
    if np.isnan(value):
        for comma in range(start + 1, end):
            if byte_at(text, comma) == _COMMA:
                fraction, last = _fraction(text, comma, end)
                return _integer(text, start, comma) + fraction if last == end else np.nan
    return value


@kernel
def read_times(text: Bytes, spans: Ints, field: int) -> Floats:
    """Epoch seconds; NaN where the cell is absent or no time."""
    times = np.full(len(spans), np.nan)
    for row in range(len(spans)):
        start, end = widen(spans[row, field, 0]), widen(spans[row, field, 1])
        if end > start:
            dated = end - start >= 19 and byte_at(text, start + 4) == _DASH and byte_at(text, start + 13) == _COLON
            time = _iso(text, start, end) if dated else _decimal(text, start, end)
            for _ in range(0 if dated else 3):
                time = time / 1000 if time >= LATEST else time
            times[row] = time if 0 <= time < LATEST else np.nan
    return times


@kernel
def read_durations(text: Bytes, spans: Ints, field: int) -> Floats:
    """Seconds; 0 where the cell is absent, and NaN where it is no number."""
    durations = np.zeros(len(spans))
    for row in range(len(spans)):
        start, end = widen(spans[row, field, 0]), widen(spans[row, field, 1])
        if end > start:
            durations[row] = _decimal(text, start, end)
    return durations
