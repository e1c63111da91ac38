"""Runs a row and its peers in turns, so that a slow spell of the machine hits them all."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from unburst import fast

from .row import Peer, Row

Clock: TypeAlias = Callable[[], float]

# A quick function is called again until its turn has lasted this long.
_TURN_SECONDS = 0.1
# BLAS and OpenMP threads spin after their work, and would take a core from the next turn.
_SPIN_SECONDS = 0.1


class Result(NamedTuple):
    """A row against one peer, with the best seconds for each thread count."""

    work: str
    peer: Peer
    ours: list[float]
    theirs: list[float]  # empty if the peer is not installed
    error: float
    repeatable: bool  # every thread count gave us the same bits

    @property
    def faults(self) -> list[str]:
        faults = [] if self.repeatable else ["our answer depends on the number of threads"]
        if not self.error <= self.peer.tolerance:
            faults.append(f"the answers differ by {self.error:.2g}, over {self.peer.tolerance:g}")
        return faults


def measure(row: Row, thread_counts: Sequence[int], clock: Clock) -> list[Result]:
    """One result for each of the row's peers."""
    present = [peer for peer in row.peers if _installed(peer)]
    runs = [row.ours, *(peer.run for peer in present)]
    with threads(1):
        expected = row.ours()  # also compiles
    best = np.full((len(runs), len(thread_counts)), math.inf)
    errors, repeatable = np.full(len(present), -math.inf), True
    for column, count in enumerate(thread_counts):
        with threads(count):
            for turn in range(row.rounds * len(runs)):
                i = turn % len(runs)
                time.sleep(_SPIN_SECONDS if count > 1 else 0)
                seconds, answer = take_turn(runs[i], clock)
                best[i, column] = min(best[i, column], seconds)
                if i == 0:
                    repeatable &= _identical(expected, answer)
                elif turn == i:
                    error = present[i - 1].error(expected, answer)
                    errors[i - 1] = np.maximum(errors[i - 1], error)  # keeps NaN

    def result(peer: Peer) -> Result:
        if peer not in present:
            return Result(row.work, peer, best[0].tolist(), [], 0.0, repeatable)
        i = present.index(peer)
        return Result(row.work, peer, best[0].tolist(), best[i + 1].tolist(), errors[i], repeatable)

    return [result(peer) for peer in row.peers]


def take_turn(run: Callable[[], Any], clock: Clock) -> tuple[float, Any]:
    """The seconds of the quickest call in one turn, and the answer."""
    seconds, end = math.inf, time.perf_counter() + _TURN_SECONDS
    while True:
        start = clock()
        answer = run()
        seconds = min(seconds, clock() - start)
        if time.perf_counter() > end:
            return seconds, answer
        del answer


def _installed(peer: Peer) -> bool:
    try:
        peer.load()
    except ImportError:
        return False
    return True


@contextlib.contextmanager
def threads(count: int) -> Iterator[None]:
    before = cv2.getNumThreads()
    fast.set_num_threads(count)
    cv2.setNumThreads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        fast.set_num_threads(None)
        cv2.setNumThreads(before)


def _identical(first: Any, second: Any) -> bool:
    if isinstance(first, tuple | list):
        return len(first) == len(second) and all(map(_identical, first, second))
    return np.array_equal(first, second, equal_nan=True)
