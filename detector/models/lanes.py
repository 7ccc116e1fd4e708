"""One small integer for each of `LANES` sessions, held in vector registers for the length of a loop.

LLVM would vectorise the same steps written as plain loops, but through memory, at a third of the speed.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, models, register_model

from producers.arrays import Array, Ints

LANES = 256 if binding.get_host_cpu_features().get("avx512bw") else 128
"""Four registers' worth. With more, a loop runs out of registers and takes twice as long."""


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, bits: int) -> None:
        self.vector = ir.VectorType(ir.IntType(bits), LANES)
        super().__init__(f"lanes{bits}")


register_model(_Lanes)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, lanes.vector))


def _repeat(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))


def _start(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(data, ir.VectorType(context.get_data_type(array_type.dtype), LANES).as_pointer())


def _zeros(_typing: Any, like: Any) -> Any:
    lanes = _Lanes(like.dtype.bitwidth)
    return lanes(like), lambda *_: lanes.vector(None)


def _move_right(_typing: Any, leaves: Any, ranks: Any, rank: Any, leftmost: Any, first_right: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        loaded = builder.load(_start(context, builder, ranks, args[1]), align=1)
        threshold, here, there = (_repeat(builder, scalar) for scalar in args[2:])
        moving = builder.and_(builder.icmp_unsigned("==", args[0], here), builder.icmp_signed(">", loaded, threshold))
        return builder.select(moving, there, args[0])

    return leaves(leaves, ranks, rank, leftmost, first_right), generate


def _store(_typing: Any, lanes: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[0], _start(context, builder, target, args[1]), align=1)

    return types.void(lanes, target), generate


zeros: Callable[[Array], Any] = intrinsic(_zeros)
"""Lanes as wide as the array's items."""
move_right: Callable[[Any, Ints, int, int, int], Any] = intrinsic(_move_right)
"""`where((leaves == leftmost) & (ranks > rank), first_right, leaves)`"""
store: Callable[[Any, Ints], None] = intrinsic(_store)
