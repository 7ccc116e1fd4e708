"""Wide loads and stores on byte arrays, which Numba does not derive from a plain loop.

Each touches up to `WIDTH` bytes from its position, so every buffer ends in `PADDING` spare bytes.
LLVM lowers them to whatever vector instructions the processor has.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from producers.arrays import Bytes, Ints

WIDTH = 32
PADDING = 2 * WIDTH

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_VECTOR = ir.VectorType(_BYTE, WIDTH)


def padded(*parts: bytes | Bytes) -> Bytes:
    """The parts joined into a buffer that the kernels may read past the end of."""
    return np.frombuffer(bytearray().join([*parts, bytes(PADDING)]), np.uint8)  # type: ignore[list-item]


def joined(records: Sequence[bytes]) -> tuple[Bytes, Ints]:
    """The records in a padded buffer with a newline after each, and the start and end of each."""
    lengths = np.fromiter(map(len, records), np.int32, len(records))
    ends = np.cumsum(lengths + 1, dtype=np.int32) - 1
    text = np.frombuffer(bytearray(b"\n").join([*records, bytes(PADDING)]), np.uint8)
    return text, np.column_stack([ends - lengths, ends])


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, pointee: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), pointee.as_pointer())


def _loader(pointee: Any, result: Any) -> Callable[[Bytes, int], Any]:
    def load(_typing: Any, text: Any, at: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return builder.zext(
                builder.load(_address(context, builder, text, args[0], args[1], pointee), align=1), _WORD
            )

        return result(text, types.intp), generate

    return intrinsic(load)  # type: ignore[no-any-return]


def _comparer(operator: str) -> Callable[[Bytes, int, int], int]:
    def compare(_typing: Any, text: Any, at: Any, byte: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            block = builder.load(_address(context, builder, text, args[0], args[1], _VECTOR), align=1)
            single = builder.insert_element(_VECTOR(None), builder.trunc(args[2], _BYTE), _WORD(0))
            repeated = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), WIDTH)(None))
            hits = builder.icmp_signed(operator, block, repeated)
            return builder.zext(builder.bitcast(hits, ir.IntType(WIDTH)), _WORD)

        return types.int64(text, types.intp, types.int64), generate

    return intrinsic(compare)  # type: ignore[no-any-return]


def _copy_block(_typing: Any, target: Any, to: Any, source: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        block = builder.load(_address(context, builder, source, args[2], args[3], _VECTOR), align=1)
        builder.store(block, _address(context, builder, target, args[0], args[1], _VECTOR), align=1)

    return types.void(target, types.intp, source, types.intp), generate


def _store_word(_typing: Any, target: Any, to: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, target, args[0], args[1], _WORD), align=1)

    return types.void(target, types.intp, types.int64), generate


def _leading_zeros(_typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _context, builder, _signature, args: builder.ctlz(args[0], ir.IntType(1)(0))


def _lowest_bit(_typing: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda _context, builder, _signature, args: builder.cttz(args[0], ir.IntType(1)(0))


byte_at = _loader(_BYTE, types.int64)
word_at = _loader(_WORD, types.uint64)
equal_mask = _comparer("==")
"""Bit i is set where `text[at + i]` is the byte."""
below_mask = _comparer("<")
"""Bit i is set where `text[at + i]` is below the byte or is not ASCII."""
copy_block: Callable[[Bytes, int, Bytes, int], None] = intrinsic(_copy_block)
store_word: Callable[[Bytes, int, int], None] = intrinsic(_store_word)
leading_zeros: Callable[[int], int] = intrinsic(_leading_zeros)
lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)
