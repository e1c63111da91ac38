"""Reporting a failure: the case as Python source to paste, and its likely cause.

A cause is reported only if the function passes once that cause is corrected.
"""

import dataclasses
import functools
import inspect
import itertools
import json
import tempfile
import textwrap
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from .. import reference
from ..reference.types import Floats, Layout
from .domain import ENCODERS, KEYWORDS, Domain, accepts
from .subject import Call, Check, Subject, Violation

MOST_PRINTED_NUMBERS = 100
MOST_MESSAGE_LINES, LONGEST_LINE = 6, 300

Trial = tuple[Check, Any]  # a check and its case
Function = Callable[..., Any]

_LAYOUTS: dict[Layout | None, str] = {
    None: "the paper's",
    "vlfeat": "VLFeat's",
    "yael": "yael's",
    "skimage": "scikit-image's",
}
_POWERS_OF_COUNT = {-1: "divided by N", -0.5: "divided by √N", 1: "multiplied by N"}
_VARIANCE_FACTORS = {2**0.5: "are not divided by √2", -1: "have the other sign"}


def size_of(calls: Sequence[Call]) -> int:
    """Count the numbers in the calls' arguments."""
    return sum(np.size(v) for call in calls for v in (*call.arguments, *call.keywords.values()))


def snippet(
    implementation: object,
    domain: Domain,
    calls: Sequence[Call],
    error: BaseException,
    cause: str | None,
) -> str:
    """Return source that repeats the calls and says what is wrong. Large arrays go to a file."""
    is_large, saved = size_of(calls) > MOST_PRINTED_NUMBERS, dict[str, Any]()

    def source(name: str, value: object) -> str:
        if not is_large or not isinstance(value, np.ndarray):
            return _literal(value)
        key = f"{name}_{len(saved)}" if name in saved else name
        saved[key] = value
        return f'case["{key}"]'

    imports, lines = ["import numpy as np"], []
    for function, arguments, keywords, _ in calls:
        names = inspect.signature(getattr(reference, function)).parameters
        listed = [*map(source, names, arguments)]
        listed += [f"{name}={source(name, value)}" for name, value in keywords.items()]
        lines += [f"result = implementation.{function}(", *(f"    {item}," for item in listed), ")"]
        if function == "fisher_vector" and domain.layout and not domain.normalization(function):
            imports[1:] = ["from unburst.reference.layouts import from_layout"]
            shape = len(arguments[1]), len(arguments[0]), domain.layout
            lines.append(f"print(from_layout(result, *{shape}))")
        else:
            lines.append("print(result)")
    if saved:
        imports.insert(1, f"case = np.load({_save(saved)!r})")
    if isinstance(implementation, ModuleType):
        imports += _importing(implementation)
    notes = _describe(error)
    if isinstance(error, Violation) and any(domain.normalization(c.function) for c in calls):
        notes.append("Entries are compared as plain sums, with the normalization undone.")
    if cause:
        notes.append(f"Likely cause: {cause}")
    return "\n".join([*imports, *lines, textwrap.indent("\n".join(notes), "# ", lambda _: True)])


def _describe(error: BaseException) -> list[str]:
    """Return the error's message, and for an exception the lines of source that raised it."""
    if isinstance(error, Violation):
        return _shortened(str(error))
    frames, oracle = traceback.extract_tb(error.__traceback__), Path(__file__).parent
    theirs = [frame for frame in frames if Path(frame.filename).parent != oracle]
    own = [frame for frame in theirs[:-1] if frame.filename == theirs[0].filename]
    places = [
        f'File "{frame.filename}", line {frame.lineno}, in {frame.name}\n    {frame.line}'.rstrip()
        for frame in (*own[-1:], *theirs[-1:])
    ]
    return places + _shortened("".join(traceback.format_exception_only(error)))


def _shortened(message: str) -> list[str]:
    lines = message.splitlines()[:MOST_MESSAGE_LINES]
    return [line[:LONGEST_LINE] + "…" if len(line) > LONGEST_LINE else line for line in lines]


def _save(arrays: dict[str, Any]) -> str:
    with tempfile.NamedTemporaryFile(prefix="unburst-case-", suffix=".npz", delete=False) as file:
        np.savez(file, **arrays)
    return file.name


def _importing(module: ModuleType) -> list[str]:
    name, file = module.__name__, Path(getattr(module, "__file__", None) or ".")
    if "." in name or file.stem != name or (name.isidentifier() and file.parent == Path.cwd()):
        return [f"import {name} as implementation"]
    return [
        "import importlib, sys",
        f"sys.path.insert(0, {str(file.parent)!r})",
        f"implementation = importlib.import_module({name!r})",
    ]


def _literal(value: object) -> str:
    if isinstance(value, np.generic):
        return repr(value.item())
    if not isinstance(value, np.ndarray):
        return repr(value)
    dtype = f", np.{value.dtype}"
    if value.size == 0:
        return f"np.zeros({value.shape}{dtype})"
    return f"np.array({value.tolist()}{dtype if value.dtype == np.float32 else ''})"


class _Guess(NamedTuple):
    explanation: str
    function: Function
    domain: Domain


def likely_cause(
    function: Function,
    domain: Domain,
    last: Call,
    failed: Trial,
    usual_trials: Callable[[Domain], list[Trial]],
) -> str | None:
    """Guess why the call `last` failed.

    A guess must also pass the usual trials, since the small failing case would fit many guesses.
    """
    name = last.function
    if not accepts(function, **last.keywords):
        lacking = [key for key in KEYWORDS[name] if not accepts(function, **{key: None})]
        without = sorted({*domain.without, *lacking} - {"sample_weight"})
        return f"{name} lacks keywords.\n{_declare({'without': without})}"
    if not last.results:
        return None
    is_float32 = getattr(last.results[0], "dtype", None) == np.float32 and not domain.extreme
    base = dataclasses.replace(domain, dtype="float32") if is_float32 else domain
    trials = usual_trials(base)
    if base == domain:
        trials.append(failed)
    guesses = itertools.chain(
        _conventions(name, function, domain, base),
        _factors(name, function, base, trials),
        _variance_factors(function, base) if name == "fisher_vector" else (),
    )
    return next((guess.explanation for guess in guesses if _passes(name, guess, trials)), None)


def _conventions(name: str, function: Function, declared: Domain, base: Domain) -> Iterator[_Guess]:
    """Guess each other layout and normalization, the simplest first."""
    layouts = list(_LAYOUTS) if name == "fisher_vector" else [base.layout]
    choices = itertools.product(("", "power"), ("", "intra"), ("", "l2", "l1"))
    chains = [tuple(filter(None, chain)) for chain in choices]
    known = [chain for chain in chains if set(chain) <= set(ENCODERS.get(name, ()))]
    for steps, layout in itertools.product(sorted(known, key=len), layouts):
        domain = base.returning(name, steps, layout)
        changes = {
            key: value for key, value in vars(domain).items() if value != vars(declared)[key]
        }
        facts = {
            "dtype": "in float32",
            "layout": f"in {_LAYOUTS[layout]} layout",
            "normalized": f"normalized ({', then '.join(steps)})" if steps else "not normalized",
        }
        if changes:
            described = " and ".join(facts[key] for key in changes)
            yield _Guess(f"the result is {described}.\n{_declare(changes)}", function, domain)


def _corrected(function: Function, correct: Callable[..., Floats]) -> Function:
    """Wrap a function, so that `correct` is applied to a copy of its result and its arguments."""

    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Floats:
        return correct(np.array(function(*arguments, **keywords), float), arguments)

    return wrapper


def _factors(name: str, function: Function, base: Domain, trials: list[Trial]) -> Iterator[_Guess]:
    def without_count(power: float, result: Floats, arguments: tuple[Any, ...]) -> Floats:
        return np.asarray(result / max(len(arguments[0]), 1) ** power)

    corrected = functools.partial(_corrected, function)
    if name in (*ENCODERS, "log_likelihood"):
        layouts = list(_LAYOUTS) if name == "fisher_vector" else [None]
        for layout, (power, how) in itertools.product(layouts, _POWERS_OF_COUNT.items()):
            what = f"in {_LAYOUTS[layout]} layout, but" if layout else "right, but"
            yield _Guess(
                f"the result is {what} {how}, where N is the number of descriptors.",
                corrected(functools.partial(without_count, power)),
                base.returning(name, (), layout),
            )
    if (factor := _common_ratio(name, function, base, trials)) is None:
        return
    if name == "chi2_kernel":
        explanation = f"the exponent is {factor:.6g} times the right one."
        yield _Guess(explanation, corrected(lambda result, _: result ** (1 / factor)), base)
    else:
        explanation = f"the result is {factor:.6g} times the right one."
        yield _Guess(explanation, corrected(lambda result, _: result / factor), base)


def _variance_factors(function: Function, base: Domain) -> Iterator[_Guess]:
    def undo(
        layout: Layout | None, factor: float, result: Floats, given: tuple[Any, ...]
    ) -> Floats:
        means = given[2]
        of_variances = result[-means.size :] if layout else result.reshape(len(means), 2, -1)[:, 1]
        of_variances /= factor
        return result

    for layout, (factor, how) in itertools.product(_LAYOUTS, _VARIANCE_FACTORS.items()):
        yield _Guess(
            f"the result is in {_LAYOUTS[layout]} layout, but its variances' gradients {how}.",
            _corrected(function, functools.partial(undo, layout, factor)),
            base.returning("fisher_vector", (), layout),
        )


def _common_ratio(name: str, function: Function, base: Domain, trials: list[Trial]) -> float | None:
    """Return the ratio of the function's results to the reference's, if most trials agree on one.

    For the χ² kernel it is the ratio of their logarithms.
    """
    ratios: list[float] = []
    for check, case in trials:
        subject = Subject(SimpleNamespace(**{name: function}), base)
        subject.failure(check, case)
        for _, arguments, keywords, results in subject.calls[-1:]:
            try:
                pair = np.array([*results, getattr(reference, name)(*arguments, **keywords)], float)
            except (TypeError, ValueError):  # the result is no array, or has another shape
                return None
            with np.errstate(all="ignore"):
                found, expected = (np.log(pair) if name == "chi2_kernel" else pair)[[0, -1]]
                ratios.append(float(np.vdot(found, expected) / np.vdot(expected, expected)))
    known = [ratio for ratio in ratios if np.isfinite(ratio)]
    low, middle, high = np.quantile(known or [0], [0.25, 0.5, 0.75]).tolist()
    return middle if high - low < 1e-3 * abs(middle) and abs(middle - 1) > 1e-5 else None


def _passes(name: str, guess: _Guess, trials: Sequence[Trial]) -> bool:
    subject = Subject(SimpleNamespace(**{name: guess.function}), guess.domain)
    return not any(subject.failure(check, case) for check, case in trials)


def _declare(fields: dict[str, Any]) -> str:
    source = json.dumps(fields).replace("null", "None")
    return f"If that is meant, declare in UNBURST_DOMAIN: {source}"
