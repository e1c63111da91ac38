"""Picking the winner of a validation."""

import numpy as np
from numpy.typing import ArrayLike


def first_best(scores: ArrayLike) -> int:
    """The place of the highest score. Among those that differ only by rounding, the first wins."""
    return int(np.argmax(np.round(np.asarray(scores), 9)))
