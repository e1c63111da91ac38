"""Callers bring the same vocabulary again and again, so what is made from it is kept."""

import functools
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..reference.types import Floats

Made = TypeVar("Made")

_LARGEST = 2**18  # entries of an array


def remembered(make: Callable[..., Made], *arrays: Floats) -> Made:
    """make(*arrays), for float64 arrays. They are known by content, as a caller may edit them."""
    if max(array.size for array in arrays) > _LARGEST:
        return make(*arrays)
    made: Made = _from_bytes(make, *((array.tobytes(), array.shape) for array in arrays))
    return made


@functools.lru_cache(maxsize=16)
def _from_bytes(make: Callable[..., Made], *arrays: tuple[bytes, tuple[int, ...]]) -> Made:
    return make(*(np.frombuffer(content).reshape(shape) for content, shape in arrays))
