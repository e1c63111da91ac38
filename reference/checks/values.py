"""Checks of single numbers, string options, and arrays of any shape."""

import math
import numbers
from typing import Any, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..types import Floats, Ints, Layout, Method, Ties

Word = TypeVar("Word", bound=str)


def real(name: str, value: ArrayLike) -> NDArray[Any]:
    """Check for real numbers, and keep their type, so that large inputs are not copied."""
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill or drop them")
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a dense array of real numbers, got dtype {array.dtype}")
    if array.itemsize > 8:  # what overflows float64 must be seen as infinite by the checks
        with np.errstate(over="ignore"):
            return array.astype(np.float64)
    return array


def finite(name: str, value: ArrayLike) -> NDArray[Any]:
    array = real(name, value)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise ValueError(f"{name} must be finite, got {array[index]} at index {index}")
    return array


def floats(name: str, value: ArrayLike) -> Floats:
    return np.asarray(finite(name, value), dtype=np.float64)


def integers(name: str, value: ArrayLike) -> Ints:
    array, largest = finite(name, value), np.float64(2**53)  # a plain float would become float16
    if array.dtype.kind == "f" and ((array % 1 != 0).any() or (np.abs(array) > largest).any()):
        raise ValueError(f"{name} must hold whole numbers, got {array}")
    return array.astype(np.int64)


def not_negative(**arrays: Floats) -> None:
    for name, array in arrays.items():
        if array.min(initial=0) < 0:
            raise ValueError(f"{name} must not be negative, got {array.min()}")


def number(name: str, value: float, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, got {value!r}")
    if not low <= value <= high:
        raise ValueError(f"{name} must lie in [{low}, {high}], got {value!r}")
    return float(value)


def positive(name: str, value: float, high: float = math.inf) -> float:
    if not 0 < number(name, value) <= high:
        raise ValueError(f"{name} must lie in (0, {high}], got {value!r}")
    return float(value)


def rho(value: float) -> float:
    return positive("rho", value, 1)


def norm_order(value: float) -> float:
    return number("a", value, 0.25)


def ties(value: Ties) -> Ties:
    return _one_of("ties", value, Ties)


def method(value: Method) -> Method:
    return _one_of("method", value, Method)


def layout(value: Layout) -> Layout:
    return _one_of("layout", value, Layout)


def _one_of(name: str, value: Word, words: object) -> Word:
    if value not in get_args(words):
        raise ValueError(f"{name} must be one of {get_args(words)}, got {value!r}")
    return value
