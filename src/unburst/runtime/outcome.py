"""What came of the work on one file, as a value that can leave its thread or machine."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..datasets.errors import InputError, held_warnings


class Outcome(NamedTuple):
    result: Any = None
    problem: str | None = None
    warnings: Sequence[str] = ()


def attempt(work: Callable[[Any], Any], item: object) -> Outcome:
    with held_warnings() as held:
        try:
            return Outcome(work(item), None, held)
        except InputError as problem:
            return Outcome(None, str(problem), held)
