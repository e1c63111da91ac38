"""Which of a table's columns are signals, and not remarks, counters or second clocks."""

import numpy as np
from numpy.typing import NDArray

from ..column_names import may_be_clock, may_be_counter
from .cells import Cells

_FEWEST_ROWS = 16  # to know a clock or a counter by its values alone


def is_remark(cells: Cells, index: int) -> bool:
    values, is_text = cells.numbers(index)
    return bool(is_text.sum() > np.isfinite(values).sum())


def is_likelihood(name: str, names: set[str]) -> bool:
    """A pose tracker's confidence in the point beside it."""
    point = name.removesuffix("_likelihood")
    return point != name and f"{point}_x" in names


def keeps_count(name: str, values: NDArray[np.float64], seconds: NDArray[np.float64]) -> bool:
    """Whether this is a counter or a second clock. A signal that merely rises is neither."""
    known = np.isfinite(values) & np.isfinite(seconds)
    values, seconds = values[known], seconds[known]
    steps = np.diff(values)
    if not len(steps):
        return False
    is_whole = bool((values == np.rint(values)).all())
    # Counters and clocks turn over now and then.
    rises = (steps < 0).sum() <= (steps > 0).sum() // 10
    if rises and may_be_counter(name) and is_whole and (len(name) > 2 or steps.any()):
        return True
    if rises and may_be_clock(name) and ((len(name) > 1 and steps.any()) or values[0] > 6e8):
        return True
    if len(values) < _FEWEST_ROWS:
        return False
    if is_whole and (step := np.median(steps)) > 0 and (steps == step).mean() >= 0.9:
        return True
    elapsed = seconds - seconds[0]
    slack = elapsed[-1] * max(1 / len(steps), 0.001)
    return bool(slack) and any(
        np.abs((values - values[0]) / scale - elapsed).max() <= slack
        for scale in (1, 1e3, 1e6, 1e9)
    )
