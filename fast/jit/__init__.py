"""How kernels are compiled, and how arrays reach them.

A subkernel is called only by other kernels, and allocates nothing. It counts no references, which
in a tight loop costs more than the arithmetic. It has no wrapper for Python either, which would
take longer to compile than the subkernel does. Its callers cache it.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ...reference.types import Floats
from . import disk_cache

Function = TypeVar("Function", bound=Callable[..., Any])

SUMMING = {"reassoc", "contract", "nsz"}


def kernel(function: Function) -> Function:
    """Compile with strict IEEE arithmetic. Kernels are serial and release the GIL."""
    return _compile(function, fastmath=False)


def summing_kernel(function: Function) -> Function:
    """Compile as `kernel` does, but let sums be reordered and fused, so that they vectorize."""
    return _compile(function, fastmath=SUMMING)


def kernel_input(array: ArrayLike, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return a native, C-ordered, read-only array, so that each kernel compiles only once."""
    view: NDArray[Any] = np.require(array, dtype, ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view


def is_single(array: NDArray[Any]) -> bool:
    """Return whether the array is float32, in either byte order."""
    return array.dtype.kind == "f" and array.itemsize == 4


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    # A callee is vectorized anew in each caller. Unless it is inlined, the run that compiles it
    # links another copy than the runs that load it, and sums in another order.
    options["forceinline"] = bool(fastmath)
    compiled = numba.njit(function, **options)
    if is_jitted(compiled):  # not with NUMBA_DISABLE_JIT
        disk_cache.enable(compiled)
    return cast(Function, compiled)


# Pass these as arguments, since numba compiles a kernel once more for each plain constant.
ZERO, ONE, TWO = cast(list[int], np.arange(3))
NO, YES = cast(list[bool], np.array([False, True]))


def subkernel(function: Function) -> Function:
    """Compile a subkernel with strict IEEE arithmetic."""
    return _compile_subkernel(function, set())


def summing_subkernel(function: Function) -> Function:
    """Compile a subkernel whose sums may be reordered. It is inlined, as such kernels are."""
    return _compile_subkernel(function, SUMMING, forceinline=True)


def estimating_subkernel(function: Function) -> Function:
    """Compile a summing subkernel for finite values. float32 √ and ÷ may be off by 2⁻²¹."""
    return _compile_subkernel(function, SUMMING | {"arcp", "afn", "ninf"})


def inlined_subkernel(function: Function) -> Function:
    """Compile a formula that is inlined, so that the caller's loop vectorizes. It may use FMA."""
    return _compile_subkernel(function, {"contract"}, forceinline=True)


def _compile_subkernel(function: Function, fastmath: set[str], **options: bool) -> Function:
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(function, error_model="numpy", fastmath=fastmath, **options))


Made = TypeVar("Made")

_LARGEST = 2**18  # entries of an array


def remembered(make: Callable[..., Made], *arrays: Floats) -> Made:
    """Return make(*arrays), and cache it, since callers pass the same vocabulary many times.

    The arrays are float64. They are known by their content, since a caller may edit them.
    """
    if max(array.size for array in arrays) > _LARGEST:
        return make(*arrays)
    made: Made = _from_bytes(make, *((array.tobytes(), array.shape) for array in arrays))
    return made


@functools.lru_cache(maxsize=16)
def _from_bytes(make: Callable[..., Made], *arrays: tuple[bytes, tuple[int, ...]]) -> Made:
    return make(*(np.frombuffer(content).reshape(shape) for content, shape in arrays))
