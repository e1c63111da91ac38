"""What unburst says about a user's files."""

import numbers
import os
from typing import Literal, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


class InputError(ValueError):
    """Input cannot be used. Each line of the message names a file, a cause and a remedy."""


class InputWarning(UserWarning):
    """Input can be used, but may not be what was meant."""


def raise_problems(problems: list[str]) -> None:
    """Report everything that is wrong at once, so that one round of fixes is enough."""
    if problems:
        raise InputError("\n".join(problems))


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """A user's setting, which must lie in this range."""
    if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, got {value!r}")
    return int(value)


def refuse_for(task: Literal["classes", "events"], **options: object) -> None:
    """Options that are only for this task must be None, since the data has the other."""
    if given := [f"--{name}" for name, value in options.items() if value is not None]:
        use = "classifying whole files, not for events" if task == "classes" else "events and boxes"
        raise InputError(f"{', '.join(given)}: only for {use}; leave it out")
