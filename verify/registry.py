"""What a property is, and the list of them all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import HealthCheck, given, seed, settings
from hypothesis.strategies import SearchStrategy
from numpy.typing import ArrayLike

Check = Callable[[Any, Any], None]  # (implementation, case); raises AssertionError


@dataclass(frozen=True)
class Property:
    """A check, and the cases on which it must hold."""

    check: Check
    cases: SearchStrategy[Any]

    def run(self, implementation: object, *, examples: int = 100, random_seed: int = 0) -> None:
        """Raise on the smallest generated case that `implementation` fails."""

        @seed(random_seed)
        @settings(
            max_examples=examples,
            deadline=None,
            database=None,
            report_multiple_bugs=False,
            suppress_health_check=[HealthCheck.too_slow],
        )
        @given(self.cases)
        def holds(case: Any) -> None:
            self.check(implementation, case)

        holds()


PROPERTIES: dict[str, Property] = {}


def holds_for(cases: SearchStrategy[Any]) -> Callable[[Check], Check]:
    """List the decorated check under its name."""

    def register(check: Check) -> Check:
        PROPERTIES[check.__name__] = Property(check, cases)
        return check

    return register


def require(condition: object, message: str) -> None:
    """An `assert` that `python -O` does not remove."""
    if not condition:
        raise AssertionError(message)


def require_close(actual: ArrayLike, expected: ArrayLike, tolerance: ArrayLike) -> None:
    """The same shape, and no entry further off than its tolerance. NaN is never close."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    require(actual.shape == expected.shape, f"shape {actual.shape}, expected {expected.shape}")
    require(np.all(np.abs(actual - expected) <= tolerance), f"got {actual}, expected {expected}")
