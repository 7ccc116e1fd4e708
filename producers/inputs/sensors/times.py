"""A sensor's times: epoch seconds, milliseconds or finer, or ISO 8601, which is UTC unless it names an offset."""

import re

import numpy as np

from producers.arrays import Bytes
from producers.jit import step
from producers.text.cells import quick_number
from producers.text.simd import byte_at

LATEST = 1e11

_ZERO, _DASH, _PLUS, _COLON, _POINT, _COMMA, _ZULU = b"0-+:.,Z"
_DAYS_TO_1970 = 719469
_LONG_MONTHS = sum(1 << month for month in (1, 3, 5, 7, 8, 10, 12))
_CLOCK_DURATION = re.compile(rb"(?:(-?\d{1,6}) days?,? \+?)?(\d\d?):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_ISO_DURATION = re.compile(rb"P(?=.*\d)(?:(-?\d{1,6})D)?T(?:(\d{1,6})H)?(?:(\d{1,6})M)?(?:(\d{1,9}(?:\.\d+)?)S)?")


@step
def _integer(text: Bytes, start: int, end: int) -> float:
    value, valid = 0, end - start <= 18
    for at in range(start, end):
        digit = byte_at(text, at) - _ZERO
        value, valid = value * 10 + digit, valid & (digit >= 0) & (digit <= 9)
    return float(value) if valid else np.nan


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
    is_leap = int(year) % (4 if int(year) % 100 else 400) == 0
    if day > (28 + is_leap if month == 2 else 30 + (_LONG_MONTHS >> int(month) & 1)):
        return np.nan
    years, months = int(year) - (month < 3), (int(month) + 9) % 12  # counted from March, so that leap days come last
    days = 365 * years + years // 4 - years // 100 + years // 400 + (153 * months + 2) // 5 + day - _DAYS_TO_1970
    fraction, last = _fraction(text, at + 19, end)
    return days * 86400 + hour * 3600 + minute * 60 + second - _offset(text, last, end) + fraction


@step
def _decimal(text: Bytes, start: int, end: int) -> float:
    """A number, which a spreadsheet may have written with a decimal comma."""
    value = quick_number(text, start, end)
    if np.isnan(value):
        for comma in range(start + 1, end):
            if byte_at(text, comma) == _COMMA:
                fraction, last = _fraction(text, comma, end)
                return _integer(text, start, comma) + fraction if last == end else np.nan
    return value


@step
def read_time(text: Bytes, start: int, end: int) -> float:
    """Epoch seconds; NaN if the cell is absent or no time."""
    if end == start:
        return np.nan
    if end - start >= 19 and byte_at(text, start + 4) == _DASH and byte_at(text, start + 13) == _COLON:
        time = _iso(text, start, end)
    else:
        time = _decimal(text, start, end)
        while LATEST <= time < LATEST * 1e9:
            time /= 1000
    return time if 0 <= time < LATEST else np.nan


@step
def read_seconds(text: Bytes, start: int, end: int) -> float:
    """A duration; 0 if the cell is absent, and NaN if it is no number."""
    return _decimal(text, start, end) if end > start else 0.0


def spelled_seconds(cell: bytes) -> float:
    """A duration as pandas, Python or ISO 8601 spells it; NaN if it is none.

    >>> [spelled_seconds(cell) for cell in (b"0 days 00:01:30.500000", b"1 day, 0:00:02", b"P0DT0H1M1.5S", b"NaT")]
    [90.5, 86402.0, 61.5, 0.0]
    """
    if found := _CLOCK_DURATION.fullmatch(cell) or _ISO_DURATION.fullmatch(cell):
        days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
        return max(0.0, ((days * 24 + hours) * 60 + minutes) * 60 + seconds)
    return 0.0 if cell == b"NaT" else np.nan
