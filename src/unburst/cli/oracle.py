"""`unburst verify`: load an implementation, run its properties, and report on each."""

import contextlib
import dataclasses
import importlib
import json
import math
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from hypothesis.configuration import set_hypothesis_home_dir

from ..runtime.disk import workspace
from ..runtime.errors import InputError
from ..verify import PROPERTIES, Domain, Outcome, Property, domain_of, properties_for
from ..verify.registry import EXAMPLES, how_to_check, unchecked


def run_oracle(
    name: str, overrides: dict[str, Any], only: list[str], effort: float, seed: int, as_json: bool
) -> bool:
    """Check a module, and return whether all properties hold. `overrides` change its domain."""
    if not 0 < effort < math.inf:
        raise InputError(f"--effort must be a positive number, got {effort}")
    if overrides.get("normalized") == []:  # the option was given without steps
        overrides = overrides | {"normalized": True}
    report, outcomes = sys.stdout, []
    # What the module prints must not mix with the report, and no cache may litter the folder.
    with contextlib.redirect_stdout(sys.stderr), workspace(0) as scratch:
        set_hypothesis_home_dir(scratch)
        module = _load(name)
        domain, properties = _plan(module, overrides, only)
        width = max(len(str(each)) for each in properties)
        for each in properties:
            outcomes.append(each.outcome(module, math.ceil(EXAMPLES * effort), seed, domain))
            if not as_json:
                print(_line(outcomes[-1], width), file=report, flush=True)
    set_hypothesis_home_dir(None)
    failed = [outcome for outcome in outcomes if outcome.failure]
    functions = sorted({function for each in properties for function in each.functions})
    others = [] if only else unchecked(module, domain)
    if as_json:
        run = {"module": module.__name__, "seed": seed, "effort": effort}
        scope = {"domain": dataclasses.asdict(domain), "functions": functions, "unchecked": others}
        results = {"ok": not failed, "properties": list(map(_record, outcomes))}
        print(json.dumps(run | scope | results, indent=1))
    else:
        _print_failures(failed)
        print(
            f"\n{len(outcomes) - len(failed)} of {len(outcomes)} properties hold for "
            f"{len(functions)} of {module.__name__}'s functions, with seed {seed}."
        )
        if others:
            print(f"Not checked: {', '.join(others)}. To check, {how_to_check(others)}.")
    return not failed


def _load(name: str) -> ModuleType:
    """Import a module by its file's path, or by its name with the current folder searched first."""
    file = Path(name) if name.endswith(".py") else None
    if file and not file.is_file():
        raise InputError(f"{name}: no such file; give a Python file or a module's name")
    sys.path.insert(0, str((file.parent if file else Path()).resolve()))
    try:
        module = importlib.import_module(file.stem if file else name)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f" at {f.filename}, line {f.lineno}" for f in frames if f.name == "<module>"]
        problem = f"{error!r}{''.join(own[:1])}"
        raise InputError(f"{name}: cannot be imported ({problem}), so nothing is checked") from None
    if file and not file.samefile(getattr(module, "__file__", None) or "."):
        raise InputError(f"{name}: another module is named {file.stem}; rename the file")
    return module


def _plan(
    module: ModuleType, overrides: dict[str, Any], only: list[str]
) -> tuple[Domain, list[Property]]:
    try:
        domain = dataclasses.replace(domain_of(module), **overrides)
        properties = properties_for(module, domain)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{module.__name__}: {error}") from None
    for word in only:
        if word in unchecked(module, domain):
            raise InputError(f"{module.__name__}: {word} is not asked for; {how_to_check([word])}")
        if not any(word in (str(each), *each.functions) for each in properties):
            known = word in PROPERTIES or any(word in p.functions for p in PROPERTIES.values())
            cause = "does not apply to this module" if known else "is no property or function"
            raise InputError(f"{module.__name__}: {word} {cause}; run without --only for the list")
    return domain, [p for p in properties if not only or {str(p), *p.functions} & set(only)]


def _print_failures(failed: list[Outcome]) -> None:
    """Print a failing case for each failure, or a single one for failures with the same cause."""
    groups: dict[object, list[Outcome]] = {}
    for outcome in failed:
        key = PROPERTIES[outcome.name].functions, outcome.cause or outcome.name
        groups.setdefault(key, []).append(outcome)
    for first, *others in groups.values():
        print(f"\n# {first.name} fails on:\n{first.failure}")
        for outcome in others:
            print(f"# The same likely cause fails {outcome.name}.")


def _line(outcome: Outcome, width: int) -> str:
    head = f"{'FAIL' if outcome.failure else 'ok':5}{outcome.name:{width}}{outcome.cases:6} cases"
    if outcome.failure:
        return head
    if outcome.worst is None or outcome.worst.found == 0:
        return f"{head}  worst error 0"
    return f"{head}  worst error {outcome.worst.found:.1e} (allowed {outcome.worst.allowed:.1e})"


def _record(outcome: Outcome) -> dict[str, Any]:
    worst = None if outcome.failure else outcome.worst
    return {
        "name": outcome.name,
        "ok": not outcome.failure,
        "cases": outcome.cases,
        "worst_error": None if outcome.failure else (worst.found if worst else 0.0),
        "allowed_error": worst.allowed if worst and math.isfinite(worst.allowed) else None,
        "failure": outcome.failure,
        "cause": outcome.cause,
    }
