"""The implementation under test: how it is called, and how its answers are compared."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .domain import FUNCTIONS, KEYWORDS, Domain, accepts, required

Check = Callable[["Subject", Any], None]  # raises Violation


class Violation(AssertionError):
    """A property does not hold. Any other exception is the implementation's own."""


class Call(NamedTuple):
    function: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    results: list[Any]  # empty if it raised


class Error(NamedTuple):
    """A relative error and its limit. Errors are ordered by `share`, the ratio of the two."""

    share: float = 0.0
    found: float = 0.0
    allowed: float = 0.0


class Subject:
    """Wraps an implementation. Calling a function on it records the call and passes it on."""

    def __init__(self, implementation: object, domain: Domain) -> None:
        self._implementation, self.domain = implementation, domain
        self.calls: list[Call] = []
        self.worst: Error | None = None
        self._required = functools.cache(lambda name: required(getattr(implementation, name)))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in FUNCTIONS:
            raise AttributeError(name)
        return functools.partial(self._call, name)

    def failure(self, check: Check, case: Any) -> BaseException | None:
        """Run a check, and return what it raises, or None. `calls` then holds the calls it made."""
        self.calls = []
        try:
            check(self, case)
        except (Exception, SystemExit) as error:
            return error
        return None

    def accepts(self, name: str, *arguments: object, **keywords: object) -> bool:
        return accepts(getattr(self._implementation, name), *arguments, **keywords)

    def takes(self, name: str, keyword: str) -> bool:
        """Whether this keyword is to be checked. An optional one must be in the signature too."""
        is_optional = keyword in self.domain.also
        return self.domain.includes(keyword) and (
            not is_optional or self.accepts(name, **{keyword: None})
        )

    def close(
        self, what: str, found: ArrayLike, expected: ArrayLike, allowed: ArrayLike, scale: ArrayLike
    ) -> None:
        """Require the same shape, and |found − expected| ≤ allowed · scale. NaN is never close."""
        found, expected = shaped(what, found, np.shape(expected)), np.asarray(expected)
        with np.errstate(over="ignore"):
            error = np.abs(found - expected)
        if (at := self._beyond(error, allowed, scale)) is not None:
            raise Violation(
                f"{what}{list(at) or ''} is {found[at].item()!r}, expected {expected[at].item()!r}"
            )

    def at_most(
        self, problem: str, low: ArrayLike, high: ArrayLike, allowed: ArrayLike, scale: ArrayLike
    ) -> None:
        """Require low ≤ high + allowed · scale. `problem` may quote {low} and {high}."""
        low, high = np.broadcast_arrays(np.asarray(low, float), np.asarray(high, float))
        if (at := self._beyond(np.maximum(low - high, 0), allowed, scale)) is not None:
            raise Violation(problem.format(low=low[at].item(), high=high[at].item()))

    def _beyond(
        self, error: ArrayLike, allowed: ArrayLike, scale: ArrayLike
    ) -> tuple[int, ...] | None:
        """Note the worst error, and return its index if it is too large."""
        error, allowed, scale = np.broadcast_arrays(error, allowed, scale)
        if error.size == 0:
            return None
        with np.errstate(all="ignore"):
            # Below the smallest normal numbers, rounding is no longer relative.
            relative = np.where(error <= 1e4 * np.finfo(self.domain.dtype).tiny, 0, error / scale)
            share = np.nan_to_num(np.where(relative == 0, 0, relative / allowed), nan=np.inf)
        at = tuple(map(int, np.unravel_index(share.argmax(), share.shape)))
        if share[at] > 1:
            return at
        this = Error(float(share[at]), float(relative[at]), float(allowed[at]))
        self.worst = max(self.worst or this, this)
        return None

    def _call(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        given = {
            key: self._copy(value)
            for key, value in (KEYWORDS[name] | keywords).items()
            if key in self._required(name) or not self._is_left_out(name, key, value)
        }
        self.calls.append(call := Call(name, tuple(map(self._copy, arguments)), given, []))
        copies = {key: self._copy(value) for key, value in given.items()}
        function = getattr(self._implementation, name)
        call.results.append(function(*map(self._copy, arguments), **copies))
        return call.results[0]

    def _is_left_out(self, name: str, key: str, value: object) -> bool:
        """A keyword at its default is not passed. That checks the default, if there is one."""
        if key == "rho" and self.domain.rho is not None and not self.accepts(name, rho=value):
            return True
        is_default = not isinstance(value, np.ndarray) and (key, value) in KEYWORDS[name].items()
        return is_default or key in self.domain.without

    def _copy(self, value: Any) -> Any:
        """Copy an array, since the implementation may overwrite what the reference still needs."""
        if not isinstance(value, np.ndarray):
            return value
        return np.array(value, self.domain.dtype if value.dtype.kind == "f" else None, order="C")


def require(condition: object, message: str) -> None:
    """Raise Violation unless the condition holds. Unlike `assert`, it survives `python -O`."""
    if not condition:
        raise Violation(message)


def shaped(what: str, found: ArrayLike, shape: tuple[int, ...]) -> np.ndarray[Any, Any]:
    """Return an answer as float64, and require that it has this shape."""
    array = np.array(found, dtype=np.float64)
    require(array.shape == shape, f"{what} has shape {array.shape}, expected {shape}")
    return array


def parts(result: Any, names: Sequence[str]) -> list[Any]:
    """Return the arrays of an answer, which may have these attributes or be a plain tuple."""
    if all(hasattr(result, name) for name in names):
        return [getattr(result, name) for name in names]
    fits = isinstance(result, tuple | list | np.ndarray) and len(result) == len(names)
    require(fits, f"the result is {result!r}, expected {', '.join(names)}")
    return list(result)
