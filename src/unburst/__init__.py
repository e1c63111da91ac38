"""Find events in recordings with Fisher vectors.

Names load on first use, so that `unburst.reference` imports neither numba nor scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .datasets import Detection, InputError, InputWarning
    from .localizer import Localizer, load
    from .metrics import Evaluation

__all__ = ["Detection", "Evaluation", "InputError", "InputWarning", "Localizer", "load"]

_HOMES = {
    "Detection": "datasets",
    "Evaluation": "metrics",
    "InputError": "datasets",
    "InputWarning": "datasets",
    "Localizer": "localizer",
    "load": "localizer",
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "fast", "reference", "verify"):
        return importlib.import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
