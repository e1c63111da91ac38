"""What a function takes. A compiled one may have no signature, and is then taken at its word."""

import inspect
from collections.abc import Callable
from typing import Any


def accepts(function: Callable[..., Any], *arguments: object, **keywords: object) -> bool:
    try:
        _signature(function).bind_partial(*arguments, **keywords)
    except TypeError:
        return False
    return True


def required(function: Callable[..., Any]) -> set[str]:
    """The names of the parameters that have no default."""
    parameters = _signature(function).parameters.values()
    return {each.name for each in parameters if each.default is each.empty}


def keyword_defaults(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = _signature(function).parameters.values()
    keywords = (each for each in parameters if each.kind is each.KEYWORD_ONLY)
    return {each.name: each.default for each in keywords if each.default is not each.empty}


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:
        return inspect.signature(lambda *arguments, **keywords: None)
