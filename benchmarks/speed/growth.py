"""How time and memory grow with the input, and how long the first call takes. On one thread."""

import functools
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from unburst import fast

from . import gaussian, samples
from .report import duration, table_head, table_line
from .timing import Clock, take_turn, threads

Call: TypeAlias = Callable[[], object]

_ROUNDS = 3
_OWN_FUNCTION = """
import numba, numpy as np

@numba.njit(cache=True)
def double(x):
    return 2 * x

double(np.ones(3))
"""
_SMALL_CALLS = {
    "gaussian_normalize": "[0, 7, 2.5], 0.1",
    "fisher_vector": "[[1.0]], [1.0], [[0.0]], [[1.0]]",
    "search": "*[[[1.0], [2.0]]] * 3",
}


def lines(clock: Clock) -> Iterator[str]:
    with threads(1):
        yield table_head(["Tenfold", "Smaller", "Larger", "Growth", "Peak memory of the larger"])
        for work, small, make in _works():
            calls = make(small), make(10 * small)
            peak, (before, after) = _peak_bytes(calls[1]), _best_seconds(calls, clock)
            cells = duration(before), duration(after), f"{after / before:.1f}×"
            yield table_line([f"{work}, from {small:,}", *cells, f"{peak / 1e6:.0f} MB"])
    yield ""
    yield from _first_calls()


def _works() -> list[tuple[str, int, Callable[[int], Call]]]:
    x, mixture, centers = samples.descriptors(), samples.mixture(256), samples.centers(4000)
    w = np.random.default_rng(0).normal(size=2 * mixture.means.size)
    sums = fast.cell_sums(x, np.arange(len(x)) // 50, len(x) // 50, *mixture, w)
    normalize = functools.partial(fast.gaussian_normalize, variance=gaussian.VARIANCE)
    histograms, bind = gaussian.counts(1500, 4000), functools.partial

    def cell_sums(cells: int) -> Call:
        count = 20 * cells
        return bind(fast.cell_sums, x[:count], np.arange(count) // 20, cells, *mixture, w)

    def search(cells: int) -> Call:
        repeated = (np.resize(values, (cells, values.shape[1])) for values in sums)
        return bind(fast.search, *repeated, min_size=4, max_size=36)

    return [
        (
            "Fisher vector, K = 256: descriptors",
            10_000,
            lambda n: bind(fast.fisher_vector, x[:n], *mixture),
        ),
        (
            "Bag of 4,000 words: descriptors",
            10_000,
            lambda n: bind(fast.bag_of_words, x[:n], centers),
        ),
        ("Cell sums: cells of 20 descriptors", 500, cell_sums),
        ("Search for 4 to 36 cells: cells", 2000, search),
        ("Gaussian normalization: rows of 4,000", 150, lambda n: bind(normalize, histograms[:n])),
        (
            "The same: floats in each of 20 rows",
            20_000,
            lambda n: bind(normalize, gaussian.floats(20, n)),
        ),
        (
            "χ² against 500 rows: rows",
            150,
            lambda n: bind(fast.chi2_kernel, histograms[:n], histograms[:500]),
        ),
    ]


def _peak_bytes(call: Call) -> int:
    """Of numpy's and numba's arrays, with the result and without the input."""
    call()  # compiles
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _best_seconds(calls: Sequence[Call], clock: Clock) -> list[float]:
    turns = [[take_turn(call, clock)[0] for call in calls] for _ in range(_ROUNDS)]
    return [min(seconds) for seconds in zip(*turns, strict=True)]


def _first_calls() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        script = Path(scratch, "own.py")
        script.write_text(_OWN_FUNCTION)
        commands = {"numba and one cached function of its own": [str(script)]}
        for name, arguments in _SMALL_CALLS.items():
            code = f"from unburst import fast; fast.{name}({arguments})"
            commands[f"`unburst.fast` and a small `{name}`"] = ["-c", code]
        commands["`unburst --help`"] = ["-m", "unburst", "--help"]
        run = functools.partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
        calls = [functools.partial(run, [sys.executable, *words]) for words in commands.values()]
        times = _best_seconds(calls, time.perf_counter)  # the first round warms the caches
    yield table_head(["A new process", "Time", "Against numba's"])
    for name, seconds in zip(commands, times, strict=True):
        yield table_line([name, duration(seconds), f"{seconds / times[0]:.2f}×"])
