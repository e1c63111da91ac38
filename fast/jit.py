"""How kernels are compiled, and how arrays reach them."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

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


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    # numba keys its cache on the function's name and own file, and would miss a change to a
    # kernel that it calls in a neighbouring file, or to the lanes.
    function.__qualname__ += "_" + _fingerprint(Path(function.__code__.co_filename).parent)
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    # A callee is vectorized anew in each caller. Unless it is inlined, the run that compiles it
    # links another copy than the runs that load it, and sums in another order.
    options["forceinline"] = bool(fastmath)
    try:
        return cast(Function, numba.njit(function, cache=True, **options))
    except RuntimeError:  # nowhere to write a cache
        return cast(Function, numba.njit(function, **options))


@functools.cache
def _fingerprint(folder: Path) -> str:
    paths = *sorted(folder.glob("*.py")), Path(__file__).with_name("lanes.py")
    sources = b"".join(path.read_bytes() for path in paths)
    return hashlib.sha256(sources).hexdigest()[:8]
