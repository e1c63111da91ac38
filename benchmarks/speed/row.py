"""What a benchmark consists of: our function, its peers, and how to compare their answers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


def relative_error(ours: ArrayLike, theirs: ArrayLike) -> float:
    """The l2 distance between two answers, as a share of the peer's length."""
    first, second = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    if first.shape != second.shape:
        return np.inf
    return float(np.linalg.norm(first - second) / np.linalg.norm(second))


class Peer(NamedTuple):
    """Another way to do a row's work."""

    name: str
    run: Callable[[], Any]
    tolerance: float = 1e-9  # of the error
    error: Callable[[Any, Any], float] = relative_error  # of our answer and the peer's; not timed
    load: Callable[[], object] = lambda: None  # raises ImportError if the peer is not installed


class Row(NamedTuple):
    """One piece of work. `ours` returns an array, or tuples and lists of arrays."""

    work: str
    ours: Callable[[], Any]
    peers: Sequence[Peer]
    rounds: int = 3
