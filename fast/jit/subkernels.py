"""Kernels that only other kernels call, and that allocate nothing.

They count no references, which in a tight loop costs more than the arithmetic. They have no wrapper
for Python either, which would take longer to compile than they do. Their callers cache them.
"""

from typing import cast

import numba
import numpy as np

from . import SUMMING, Function

# For arguments: numba compiles a kernel once more for each plain constant that it is given.
ZERO, ONE, TWO = cast(list[int], np.arange(3))
NO, YES = cast(list[bool], np.array([False, True]))


def subkernel(function: Function) -> Function:
    """With strict IEEE arithmetic."""
    return _compile(function, set())


def summing_subkernel(function: Function) -> Function:
    """As `summing_kernel`, and inlined for the same reason."""
    return _compile(function, SUMMING, forceinline=True)


def estimating_subkernel(function: Function) -> Function:
    """Also, values are finite, and a float32 root or quotient may be off by 2⁻²¹."""
    return _compile(function, SUMMING | {"arcp", "afn", "ninf"})


def inlined_subkernel(function: Function) -> Function:
    """For a long formula in a loop that must vectorize. A product may be fused with a sum."""
    return _compile(function, {"contract"}, forceinline=True)


def _compile(function: Function, fastmath: set[str], **options: bool) -> Function:
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(function, error_model="numpy", fastmath=fastmath, **options))
