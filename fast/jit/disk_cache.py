"""A safer form of numba's cache: it is never stale, and a damaged file only costs time."""

import functools
import hashlib
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import is_jitted

from ...reference import types


def enable(kernel: Any) -> None:
    """Cache a kernel on disk. Use this in place of numba's `cache=True`."""
    # numba keys its cache on the function's name and own file, and would miss a change to a
    # kernel or a constant that it takes from another file.
    kernel.py_func.__qualname__ += "_" + _fingerprint(kernel.__module__)[:8]
    with suppress(RuntimeError, OSError):  # nowhere to write
        kernel._cache = _OptionalCache(kernel.py_func)


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """A cache that treats any error as a miss, since unpickling a damaged file can raise any."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that it needs to compile, which a cached kernel never uses.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:
            self._drop_index()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:
            self._drop_index()  # it is written first, and may now name another signature's code

    def _drop_index(self) -> None:
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()


@functools.cache
def _fingerprint(module: str) -> str:
    """Hash `fast`, the module's folder, and the kernels and constants that the module imports."""
    names = vars(sys.modules[module])
    digest = hashlib.sha256(_sources(Path(__file__).parents[1], "**/*.py"))
    digest.update(_sources(Path(types.__file__).parent, "types.py"))
    digest.update(_sources(Path(names["__file__"]).parent, "*.py"))
    for name, value in list(names.items()):
        if is_jitted(value) and value.__module__ != module:
            digest.update(_fingerprint(value.__module__).encode())
        elif name.isupper() and isinstance(value, int | float | tuple | np.ndarray):
            digest.update(repr(value).encode())
    return digest.hexdigest()


@functools.cache
def _sources(folder: Path, pattern: str) -> bytes:
    content = b"".join(path.read_bytes() for path in sorted(folder.glob(pattern)))
    return hashlib.sha256(content).digest()
