"""A failing case as Python source, to be pasted. The arrays of a large one go to a file."""

import inspect
import tempfile
import textwrap
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from .. import reference
from .domain import Domain
from .subject import Call, Violation

MOST_PRINTED_NUMBERS = 100
MOST_MESSAGE_LINES, LONGEST_LINE = 6, 300


def size_of(calls: Sequence[Call]) -> int:
    """How many numbers the arguments hold."""
    return sum(np.size(v) for call in calls for v in (*call.arguments, *call.keywords.values()))


def snippet(
    implementation: object,
    domain: Domain,
    calls: Sequence[Call],
    error: BaseException,
    cause: str | None,
) -> str:
    """The calls with their exact arguments, then what is wrong as a comment."""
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
    """For an exception, also the implementation's own line and the one that raised it."""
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
    return [line[:LONGEST_LINE] + "…" * (len(line) > LONGEST_LINE) for line in lines]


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
