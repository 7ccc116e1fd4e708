"""Writing numbers as text, eight digits at a time. Each `put` returns the position after what it wrote.

Each may also scribble on the eight bytes that follow, so text must be written from left to right.
"""

import numpy as np

from producers.arrays import Bytes
from producers.jit import step, widen
from producers.text.simd import leading_zeros, lowest_bit, store_word

LONGEST_NUMBER = 28

_POINT = ord(".")
_ZEROS = int.from_bytes(b"00000000")
_EIGHT_DIGITS = 100_000_000
_SMALL = 1000


def _words(texts: list[bytes]) -> np.ndarray:
    """Each short text in the low bytes of an integer, and its length in the highest."""
    return np.array([int.from_bytes(text, "little") | len(text) << 56 for text in texts])


_WHOLES = _words([b"%d" % whole for whole in range(_SMALL)])
_HUNDREDTHS = _words([(b".%02d" % part).rstrip(b"0").rstrip(b".") for part in range(100)])


@step
def _digits(value: int) -> int:
    """The eight decimal digits of a value, one in each byte, with the first in the lowest."""
    high = widen(np.uint64(value) // np.uint64(10_000))
    fours = high | (value - 10_000 * high) << 32
    hundreds = (fours * 10_486 >> 20) & 0x7F_0000_007F
    pairs = hundreds | (fours - 100 * hundreds) << 16
    tens = (pairs * 103 >> 10) & 0x000F_000F_000F_000F
    return tens | (pairs - 10 * tens) << 8


@step
def put_digits(out: Bytes, to: int, value: int, count: int) -> int:
    """The value as exactly `count` digits, which is at most eight."""
    store_word(out, to, (_digits(value) | _ZEROS) >> 8 * (8 - count))
    return to + count


@step
def _put_short(out: Bytes, to: int, value: int) -> int:
    digits = _digits(value)
    unused = lowest_bit(digits | 1 << 56) >> 3
    store_word(out, to, (digits | _ZEROS) >> 8 * unused)
    return to + 8 - unused


@step
def put_integer(out: Bytes, to: int, value: int) -> int:
    """A value that is not negative."""
    if value < _EIGHT_DIGITS:
        return _put_short(out, to, value)
    high = value // _EIGHT_DIGITS
    if high < _EIGHT_DIGITS:
        to = _put_short(out, to, high)
    else:
        to = put_digits(out, _put_short(out, to, high // _EIGHT_DIGITS), high % _EIGHT_DIGITS, 8)
    return put_digits(out, to, value % _EIGHT_DIGITS, 8)


@step
def put_decimal(out: Bytes, to: int, value: float) -> int:
    """A number from 0 to 1e18 to six places, with no trailing zeros after the first place."""
    whole = int(value)
    millionths = int((value - whole) * 1e6 + 0.5)
    carry = millionths == 1_000_000
    to, digits = put_integer(out, to, whole + carry), _digits(0 if carry else millionths) >> 16
    store_word(out, to, (digits | _ZEROS >> 16) << 8 | _POINT)
    return to + 9 - (leading_zeros(digits | 1) >> 3)


@step
def put_number(out: Bytes, to: int, value: float, with_point: bool) -> int:
    """As `put_decimal`, but a whole number has no point unless one is asked for."""
    hundredths = np.uint64(widen(min(value, _SMALL) * 100 + 0.5))
    if not with_point and hundredths < np.uint64(100 * _SMALL) and abs(value * 100 - widen(hundredths)) < 1e-5:
        whole, part = _WHOLES[hundredths // np.uint64(100)], _HUNDREDTHS[hundredths % np.uint64(100)]
        store_word(out, to, whole)
        store_word(out, to + (whole >> 56), part)
        return widen(to + (whole >> 56) + (part >> 56))
    return put_decimal(out, to, value) - 2 * (not with_point and value == int(value))
