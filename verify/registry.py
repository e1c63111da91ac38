"""What a property is, how it is run, and the list of them all."""

import contextlib
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis.errors import HypothesisWarning
from hypothesis.strategies import SearchStrategy

from .domain import CORE, FUNCTIONS, OPTIONAL, Domain, domain_of
from .failures import Trial, likely_cause, size_of, snippet
from .subject import Call, Check, Error, Subject

Cases = Callable[[Domain], SearchStrategy[Any]]

EXAMPLES = 100
SHRINK_STEPS = 600
CASES_FOR_A_CAUSE = 25


@dataclass(frozen=True)
class Outcome:
    """How a property fared. `failure` is Python source that shows the smallest failing case."""

    name: str
    cases: int
    worst: Error | None  # None where only exact statements are checked
    failure: str | None
    cause: str | None = None  # the likely cause, which `failure` also states


class _Failure(NamedTuple):
    case: Any
    calls: list[Call]
    error: BaseException


@dataclass(frozen=True)
class Property:
    """A check, the cases on which it must hold, and what it needs of an implementation."""

    check: Check
    cases: Cases
    functions: tuple[str, ...]
    keywords: tuple[str, ...] = ()
    cost: int = 1  # a costly property tries fewer cases

    def __str__(self) -> str:
        return self.check.__name__

    def applies_to(self, implementation: object, domain: Domain) -> bool:
        subject = Subject(implementation, domain)
        return all(
            _defines(implementation, name)
            and domain.includes(name)
            and all(subject.takes(name, keyword) for keyword in self.keywords)
            for name in self.functions
        )

    def run(
        self,
        implementation: object,
        *,
        examples: int = EXAMPLES,
        random_seed: int = 0,
        domain: Domain | None = None,
    ) -> None:
        """Raise AssertionError with the smallest generated case that `implementation` fails."""
        __tracebackhide__ = True
        outcome = self.outcome(implementation, examples, random_seed, domain)
        if outcome.failure:
            raise AssertionError(f"{self} fails:\n{outcome.failure}")

    def outcome(
        self,
        implementation: object,
        examples: int = EXAMPLES,
        random_seed: int = 0,
        domain: Domain | None = None,
        shrink_steps: int = SHRINK_STEPS,
    ) -> Outcome:
        """Do as `run` does, but return a failure. An exception in the implementation is a failure.

        With no `shrink_steps`, the first failure is returned as it is, and no cause is sought.
        """
        domain = domain or domain_of(implementation)
        subject = Subject(implementation, domain)
        failures: list[_Failure] = []
        cases = shrinks = 0

        def holds(case: Any) -> None:
            nonlocal cases, shrinks
            if failures:
                shrinks += 1
            else:
                cases += 1
            if shrinks > shrink_steps / self.cost:
                raise _SmallEnough
            if error := subject.failure(self.check, case):
                failures.append(_Failure(case, subject.calls, error))
                raise AssertionError if shrink_steps else _SmallEnough

        with contextlib.suppress(_SmallEnough):
            try:
                self._generate(holds, domain, examples, random_seed)
            except Exception:  # also Hypothesis's own complaint about a failure that comes and goes
                if not failures:
                    raise
        if not failures:
            return Outcome(str(self), cases, subject.worst, None)
        smallest = min(reversed(failures), key=lambda each: size_of(each.calls))
        cause = self._cause(implementation, domain, smallest) if shrink_steps else None
        source = snippet(implementation, domain, smallest.calls, smallest.error, cause)
        return Outcome(str(self), cases, subject.worst, source, cause)

    def _generate(
        self, visit: Callable[[Any], None], domain: Domain, examples: int, random_seed: int
    ) -> None:
        @seed(random_seed)
        @settings(
            settings.get_profile("default"),
            max_examples=math.ceil(examples / self.cost),
            phases=[Phase.generate, Phase.shrink],
            deadline=None,
            database=None,
            verbosity=Verbosity.quiet,
            suppress_health_check=list(HealthCheck),
        )
        @given(self.cases(domain))
        def visit_each(case: Any) -> None:
            visit(case)

        # Hypothesis warns if its own report is long, but that report is never shown.
        with warnings.catch_warnings(action="ignore", category=HypothesisWarning):
            visit_each()

    def _cause(self, implementation: object, domain: Domain, failure: _Failure) -> str | None:
        if not failure.calls:
            return None
        last = failure.calls[-1]
        # A function's first property compares it with the reference.
        first = next((p for p in PROPERTIES.values() if p.functions == (last.function,)), self)

        def usual_trials(domain: Domain) -> list[Trial]:
            cases: list[Any] = []
            first._generate(cases.append, domain, CASES_FOR_A_CAUSE * first.cost, 0)
            return [(first.check, case) for case in reversed(cases)]  # later cases are larger

        function = getattr(implementation, last.function)
        return likely_cause(function, domain, last, (self.check, failure.case), usual_trials)


class _SmallEnough(BaseException):
    """Ends shrinking, on which Hypothesis would spend up to five minutes."""


PROPERTIES: dict[str, Property] = {}


def holds_for(
    cases: Cases, *functions: str, keywords: tuple[str, ...] = (), cost: int = 1
) -> Callable[[Check], Check]:
    """Register the decorated check as a property, under its own name."""

    def register(check: Check) -> Check:
        PROPERTIES[check.__name__] = Property(check, cases, functions, keywords, cost)
        return check

    return register


def properties_for(implementation: object, domain: Domain | None = None) -> list[Property]:
    """Return the properties that apply to the implementation, or raise LookupError if none do."""
    domain = domain or domain_of(implementation)
    found = [each for each in PROPERTIES.values() if each.applies_to(implementation, domain)]
    covered = {name for each in found for name in each.functions}
    if any(Subject(implementation, domain).takes(name, "sample_weight") for name in covered):
        covered.add("sample_weight")
    if missing := [name for name in domain.also if name not in covered and domain.also != OPTIONAL]:
        raise LookupError(f"{', '.join(missing)} is to be checked, but is not defined")
    if not found and (others := unchecked(implementation, domain)):
        raise LookupError(f"nothing to check; {how_to_check(others)}")
    if not found:
        raise LookupError(f"nothing to check; define at least one of {', '.join(CORE)}")
    return found


def unchecked(implementation: object, domain: Domain) -> list[str]:
    """List the implementation's functions that could be checked, but that the domain omits."""
    return [n for n in FUNCTIONS if _defines(implementation, n) and not domain.includes(n)]


def how_to_check(names: list[str]) -> str:
    return f'add --also {" ".join(names)}, or "also": {names} in UNBURST_DOMAIN'.replace("'", '"')


def _defines(implementation: object, name: str) -> bool:
    return callable(getattr(implementation, name, None))
