"""What came of the work on one file, as a value that can leave its thread or machine."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..datasets.errors import InputError, held_warnings

_NO_MEMORY = "ran out of memory; free some, use fewer --jobs, or cut the file into parts"


class Outcome(NamedTuple):
    result: Any = None
    problem: str | None = None
    warnings: Sequence[str] = ()

    def problem_with(self, name: str) -> str:
        """The problem as a line about the file of this name."""
        return f"{name}: {_NO_MEMORY}" if self.problem == _NO_MEMORY else str(self.problem)


def attempt(work: Callable[[Any], Any], item: object) -> Outcome:
    with held_warnings() as held:
        try:
            return Outcome(work(item), None, held)
        except InputError as problem:
            return Outcome(None, str(problem), held)
        except MemoryError:
            return Outcome(None, _NO_MEMORY, held)
