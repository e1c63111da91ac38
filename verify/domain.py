"""What an implementation handles: the inputs that it declares, and the arguments it takes."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from .. import reference
from ..reference import checks
from ..reference.types import Layout


def accepts(function: Callable[..., Any], *arguments: object, **keywords: object) -> bool:
    try:
        _signature(function).bind_partial(*arguments, **keywords)
    except TypeError:
        return False
    return True


def required(function: Callable[..., Any]) -> set[str]:
    """Return the names of the parameters that have no default."""
    parameters = _signature(function).parameters.values()
    return {each.name for each in parameters if each.default is each.empty}


def keyword_defaults(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = _signature(function).parameters.values()
    keywords = (each for each in parameters if each.kind is each.KEYWORD_ONLY)
    return {each.name: each.default for each in keywords if each.default is not each.empty}


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """A compiled function may have no signature. It is then assumed to take any argument."""
    try:
        return inspect.signature(function)
    except ValueError:
        return inspect.signature(lambda *arguments, **keywords: None)


# These are checked in any module that defines them. The others are checked only on request, since
# a module may well have helpers of its own named `posteriors` or `l2_normalize`.
CORE = (
    "gaussian_normalize",
    "bag_of_words",
    "fisher_vector",
    "cell_sums",
    "window_scores",
    "upper_bound",
    "search",
    "exact_search",
)
FUNCTIONS = tuple(name for name in reference.__all__ if name.islower())
KEYWORDS = {name: keyword_defaults(getattr(reference, name)) for name in FUNCTIONS}
DEFAULTS = {key: default for keywords in KEYWORDS.values() for key, default in keywords.items()}
OPTIONAL = (*(name for name in FUNCTIONS if name not in CORE), "sample_weight")

# The functions that may return normalized vectors, and the steps that each may take, in order.
STEPS = ("power", "intra", "l1", "l2")
ENCODERS = {"fisher_vector": STEPS, "vlad": STEPS, "bag_of_words": ("power", "l1", "l2")}
Steps = bool | str | Sequence[str]


@dataclasses.dataclass(frozen=True)
class Domain:
    """The inputs on which an implementation is checked: see docs/reference/verify.md."""

    axes: int | Sequence[int] = (1, 2, 3)
    rho: float | None = None
    dtype: Literal["float64", "float32"] = "float64"
    without: str | Sequence[str] = ()
    layout: Layout | None = None
    also: str | Sequence[str] = ()
    extreme: bool = False
    normalized: Steps | Mapping[str, Steps] = dataclasses.field(default=False, hash=False)

    def __post_init__(self) -> None:
        for name, allowed in (("axes", (1, 2, 3)), ("without", DEFAULTS), ("also", OPTIONAL)):
            given = getattr(self, name)
            values = (given,) if isinstance(given, int | str) else tuple(given)
            values = OPTIONAL if name == "also" and "all" in values else values
            if not set(values) <= set(allowed) or (name == "axes" and not values):
                raise ValueError(f"{name} must be among {tuple(allowed)}, got {given!r}")
            object.__setattr__(self, name, values)
        object.__setattr__(self, "normalized", _steps_by_encoder(self.normalized))
        if self.rho is not None:
            checks.rho(self.rho)
        if self.layout is not None:
            checks.layout(self.layout)
        if self.dtype not in ("float64", "float32"):
            raise ValueError(f"dtype must be 'float64' or 'float32', got {self.dtype!r}")
        if self.extreme and self.dtype == "float32":
            raise ValueError("extreme inputs do not fit in float32; declare one or the other")

    @property
    def power(self) -> float:
        """The exponent that the normalization step "power" uses."""
        return self.rho or float(DEFAULTS["rho"])

    def normalization(self, function: str) -> tuple[str, ...]:
        """Return the normalization steps that this function's result has been through."""
        return _steps_by_encoder(self.normalized).get(function, ())

    def returning(self, function: str, steps: Steps, layout: Layout | None) -> "Domain":
        """Return a copy with this layout, in which `steps` normalize the function's result."""
        normalized = {**_steps_by_encoder(self.normalized), function: steps}
        return dataclasses.replace(self, normalized=normalized, layout=layout)

    def includes(self, name: str) -> bool:
        """Whether this function or keyword is to be checked."""
        return name not in self.without and (name not in OPTIONAL or name in self.also)

    def restrict(self, options: dict[str, Any]) -> dict[str, Any]:
        """Replace each option that the implementation lacks by the only value that it handles."""
        fixed = {name: DEFAULTS[name] for name in self.without}
        if self.rho is not None:
            fixed["rho"] = self.rho
        return {name: fixed.get(name, value) for name, value in options.items()}


def _steps_by_encoder(declared: Steps | Mapping[str, Steps]) -> dict[str, tuple[str, ...]]:
    if not isinstance(declared, Mapping):
        declared = {"fisher_vector": declared, "vlad": declared}
    found = {}
    for name, given in declared.items():
        if not given:
            continue
        if name not in ENCODERS:
            raise ValueError(f"normalized must have keys among {tuple(ENCODERS)}, got {name!r}")
        steps = ("power", "l2") if given is True else (given,) if isinstance(given, str) else given
        found[name] = tuple(step for step in ENCODERS[name] if step in steps)
        if found[name] != tuple(steps) or {"l1", "l2"} <= set(steps):
            raise ValueError(
                f"normalized must list steps of {name} among {ENCODERS[name]}, in that order and "
                f"not both l1 and l2, got {given!r}"
            )
    return found


def domain_of(implementation: object) -> Domain:
    """Return the Domain that the implementation declares in UNBURST_DOMAIN, perhaps as a dict."""
    declared = getattr(implementation, "UNBURST_DOMAIN", {})
    if isinstance(declared, Domain):
        return declared
    fields = [field.name for field in dataclasses.fields(Domain)]
    if not isinstance(declared, Mapping) or not set(declared) <= set(fields):
        raise ValueError(
            f"UNBURST_DOMAIN must be a dict with keys among {fields}, got {declared!r}"
        )
    return Domain(**declared)
