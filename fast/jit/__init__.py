"""How kernels are compiled, and how arrays reach them."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import disk_cache

Function = TypeVar("Function", bound=Callable[..., Any])

SUMMING = {"reassoc", "contract", "nsz"}


def kernel(function: Function) -> Function:
    """Compile with strict IEEE arithmetic. Kernels are serial and release the GIL."""
    return _compile(function, fastmath=False)


def summing_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered and fused, so that they vectorize."""
    return _compile(function, fastmath=SUMMING)


def kernel_input(array: ArrayLike, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """A native, C-ordered, read-only view: one compiled form serves every kind of array."""
    view: NDArray[Any] = np.require(array, dtype, ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view


def is_single(array: NDArray[Any]) -> bool:
    """Whether it is float32, in either byte order: that asks for float32's speed."""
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
