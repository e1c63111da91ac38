"""The errors and warnings about a user's input, and ways to gather them over many files."""

import numbers
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

PathLike: TypeAlias = str | os.PathLike[str]
Item = TypeVar("Item")
Result = TypeVar("Result")

_NO_MEMORY = "ran out of memory; free some, use fewer --jobs, or cut the file into parts"
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


class InputError(ValueError):
    """The input cannot be used. Each line of the message names a file, a cause and a remedy."""


class IncompleteError(InputError):
    """Some files of a batch could not be used, and the others are done.

    `results` is what the call would have returned for those alone, and `done` has their names.
    """

    results: Any
    done: list[str]


class InputWarning(UserWarning):
    """The input can be used, but may not be what was meant."""


def raise_problems(problems: list[str]) -> None:
    """Report everything that is wrong at once, so that one round of fixes is enough."""
    if problems:
        raise InputError(_lines(problems))


@contextmanager
def collecting(problems: list[str]) -> Iterator[None]:
    """Catch an InputError in the block, and add its message to the problems."""
    try:
        yield
    except InputError as problem:
        problems.append(str(problem))


def check_each(
    check: Callable[[Item], Result], items: Iterable[Item], problems: list[str] | None = None
) -> list[Result]:
    """Return check(item) for each item that raises no InputError.

    The other items' errors are appended to `problems`. If that is None, they are raised together.
    """
    results, found = [], [] if problems is None else problems
    for item in items:
        with collecting(found):
            results.append(check(item))
    if problems is None:
        raise_problems(found)
    return results


def complete(results: Result, done: Sequence[str], problems: list[str]) -> Result:
    """Return the results, or raise an IncompleteError that holds them if there were problems."""
    if not problems:
        return results
    error = IncompleteError(_lines(problems))
    error.results, error.done = results, list(done)
    raise error


def salvage(batch: Callable[[], Result], problems: list[str]) -> Result:
    """Return the results of batch(), even if it is incomplete, and add its errors to `problems`.

    If no file was done at all, raise all the problems instead.
    """
    try:
        return batch()
    except IncompleteError as error:
        problems.append(str(error))
        if not error.done:
            raise InputError(_lines(problems)) from None
        results: Result = error.results
        return results


def _lines(problems: list[str]) -> str:
    return "\n".join(dict.fromkeys("\n".join(problems).split("\n")))


def warn(message: str) -> None:
    """Give an InputWarning, or within `held_warnings` add it to that list."""
    if (held := _held.get()) is None:
        warnings.warn(message, InputWarning, stacklevel=3)
    else:
        held.append(message)


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Collect this thread's calls of `warn` in a list, instead of showing them.

    `warnings.catch_warnings` would collect those of every thread.
    """
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


class Attempt(NamedTuple):
    """The result or the problem of the work on one file, with the warnings that it gave."""

    result: Any = None
    problem: str | None = None
    warnings: Sequence[str] = ()

    def problem_with(self, name: str) -> str:
        """Return the problem as a message about the named file."""
        return f"{name}: {_NO_MEMORY}" if self.problem == _NO_MEMORY else str(self.problem)


def attempt(work: Callable[[Any], Any], item: object) -> Attempt:
    """Call `work`, and return its errors and warnings as values, which can leave the thread."""
    with held_warnings() as held:
        try:
            return Attempt(work(item), None, held)
        except InputError as problem:
            return Attempt(None, str(problem), held)
        except MemoryError:
            return Attempt(None, _NO_MEMORY, held)


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """Return a user's setting as an int, or raise InputError unless it lies in this range."""
    if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, got {value!r}")
    return int(value)


def brief(error: Exception) -> str:
    """Shorten a library's message to one line, since it may quote any amount of a file."""
    text = str(error)
    return " ".join(text[:200].split()) + " …" * (len(text) > 200)


def refuse_for(task: Literal["classes", "events"], **options: object) -> None:
    """Raise InputError if any of these options is given, since they are only for `task`."""
    if given := [f"--{name}" for name, value in options.items() if value is not None]:
        use = "classifying whole files, not for events" if task == "classes" else "events and boxes"
        raise InputError(f"{', '.join(given)}: only for {use}; leave it out")
