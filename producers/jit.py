"""The ways we ask Numba to compile a function. None checks bounds: callers check indices first."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np

from producers.compiling import cache_on_disk

Function = TypeVar("Function", bound=Callable[..., object])

widen = cast(Callable[[Any], int], np.int64)
"""Inside a kernel, `int` leaves a narrow integer narrow."""

_compiled = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)


def kernel(function: Function) -> Function:
    """A loop over a batch, called from Python: cached on disk, and run without the interpreter lock."""
    return cast(Function, cache_on_disk(_compiled(nogil=True, fastmath={"contract"})(function)))


def summing_kernel(function: Function) -> Function:
    """A kernel that may add in any order. Not for scores, whose last digit must not depend on the batch."""
    return cast(Function, cache_on_disk(_compiled(nogil=True, fastmath={"contract", "reassoc"})(function)))


def step(function: Function) -> Function:
    """A piece of a kernel: inlined, and unable to allocate, which spares it Numba's reference counting."""
    compile_inline = _compiled(forceinline=True, _nrt=False, no_cpython_wrapper=True)
    return cast(Function, compile_inline(function))
