"""Classify recordings and pictures, and find events in them, with Fisher vectors.

Names load on first use, so that `unburst.reference` imports neither numba nor scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .classifier import Classifier
    from .counting import CountTable, audit, count
    from .datasets import (
        BoxDetection,
        BoxEventDetection,
        Descriptors,
        Detection,
        IncompleteError,
        InputError,
        InputWarning,
        Prediction,
    )
    from .encoders import VLAD, BagOfWords, FisherVector, Weighted
    from .experiments.comparison import compare
    from .experiments.results import Comparison
    from .extraction import extract
    from .features import DenseSift, Extractor, Patches, Spectrogram, Trajectories
    from .loading import load
    from .localizer import Localizer
    from .metrics.classes import ClassEvaluation
    from .metrics.detections import Evaluation
    from .normalizer import GaussianNormalizer
    from .runtime.workers import running

__all__ = [
    "VLAD",
    "BagOfWords",
    "BoxDetection",
    "BoxEventDetection",
    "ClassEvaluation",
    "Classifier",
    "Comparison",
    "CountTable",
    "DenseSift",
    "Descriptors",
    "Detection",
    "Evaluation",
    "Extractor",
    "FisherVector",
    "GaussianNormalizer",
    "IncompleteError",
    "InputError",
    "InputWarning",
    "Localizer",
    "Patches",
    "Prediction",
    "Spectrogram",
    "Trajectories",
    "Weighted",
    "audit",
    "compare",
    "count",
    "extract",
    "load",
    "running",
]

_HOMES = {
    **dict.fromkeys(("BagOfWords", "FisherVector", "VLAD", "Weighted"), "encoders"),
    **dict.fromkeys(("Detection", "InputError", "InputWarning", "Prediction"), "datasets"),
    **dict.fromkeys(("BoxDetection", "BoxEventDetection", "IncompleteError"), "datasets"),
    **dict.fromkeys(("CountTable", "audit", "count"), "counting"),
    "ClassEvaluation": "metrics.classes",
    "Classifier": "classifier",
    "Comparison": "experiments.results",
    **dict.fromkeys(
        ("DenseSift", "Extractor", "Patches", "Spectrogram", "Trajectories"), "features"
    ),
    "Descriptors": "datasets",
    "Evaluation": "metrics",
    "GaussianNormalizer": "normalizer",
    "Localizer": "localizer",
    "compare": "experiments.comparison",
    "extract": "extraction",
    "load": "loading",
    "running": "runtime.workers",
}


def __getattr__(name: str) -> Any:
    if name in ("counting", "datasets", "fast", "reference", "review", "verify"):
        return importlib.import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
