"""Learned numbers among a model's settings."""

import base64
from collections.abc import Iterable

import numpy as np

from ...reference.types import Floats
from ...runtime.errors import whole_number


def as_text(numbers: Floats) -> str:
    """A model's settings are JSON, in which a list of numbers would take four times the room."""
    return base64.b64encode(numbers.astype("<f4").tobytes()).decode()


def numbers_in(text: str, columns: int) -> Floats:
    numbers = np.frombuffer(base64.b64decode(text), "<f4").reshape(-1, columns)
    if not len(numbers) or not np.isfinite(numbers).all():
        raise ValueError("what it learned of the channels is damaged")
    return numbers.astype(np.float64)


def indices(saved: Iterable[int], count: int) -> tuple[int, ...]:
    """From a model file, into so many things."""
    return tuple(whole_number("an index", each, 0, count - 1) for each in saved)
