"""Picking the winner of a validation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

# What a network may get beside another extractor. On a tie the first wins.
NETWORK_SHARES = (0.5, 0.25, 0.75, 0.1, 0.0, 1.0)


def first_best(scores: ArrayLike) -> int:
    """The place of the highest score. Among those that differ only by rounding, the first wins."""
    return int(np.argmax(np.round(np.asarray(scores), 9)))


def shares_in_words(scores: Sequence[float], measure: str) -> str:
    """From a score for each of NETWORK_SHARES."""
    tried = sorted(zip(NETWORK_SHARES, scores, strict=True))
    shown = ", ".join(f"{share:.0%} {100 * score:.1f}" for share, score in tried)
    return (
        f"Validation gave the network {NETWORK_SHARES[first_best(scores)]:.0%}, {measure}: {shown}"
    )
