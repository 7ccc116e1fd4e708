"""Writing numbers as text, eight digits at a time. Each `put` returns the position after what it wrote.

Each may also scribble on the eight bytes that follow, so text must be written from left to right.
"""

import numpy as np

from producers.arrays import Bytes, Ints
from producers.jit import step, widen
from producers.text.simd import leading_zeros, lowest_bit, store_word

LONGEST_NUMBER = 28

_POINT = ord(".")
_ZEROS = int.from_bytes(b"00000000")
_EIGHT_DIGITS = 100_000_000
_SMALL = 100


def _short_texts() -> Ints:
    """For each count of hundredths up to `_SMALL`, its text in the low bytes of a word and its length in the top."""
    wholes = np.arange(_SMALL + 1).astype("S3")
    parts = np.array([(b".%02d" % part).rstrip(b"0").rstrip(b".") for part in range(100)])
    texts = np.char.add(wholes[:, None], parts).astype("S8").ravel()
    return texts.view(np.int64) | np.char.str_len(texts) << 56


_SHORT_TEXTS = _short_texts()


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
    if not with_point and value <= _SMALL:  # as are all the counts and rates of the windows
        hundredths = widen(value * 100 + 0.5)
        if abs(value * 100 - hundredths) < 1e-6:
            store_word(out, to, _SHORT_TEXTS[np.uint64(hundredths)])
            return to + widen(_SHORT_TEXTS[np.uint64(hundredths)] >> 56)
    if with_point or value != widen(value):
        return put_decimal(out, to, value)
    return put_integer(out, to, widen(value))
