"""Which of a table's columns are signals, and not remarks, labels, counters or second clocks."""

import re

import numpy as np
from numpy.typing import NDArray

from ..column_names import may_be_clock, may_be_counter
from .cells import Cells

_FEWEST_ROWS = 16  # to know a clock or a counter by its values alone
_CODE = re.compile(
    r"(?:label|class|annotation|subject|participant|user)(?:_?(?:id|no|code))?"
    r"|(?:activity|gesture|session|trial|device|sensor)_?(?:id|no|code|label)"
)
_SENSOR = re.compile(
    r"(?:sensor|device|node|tag|imu)(?:_?(?P<code>id|type|name))?|type|source|track"
)


def is_remark(cells: Cells, index: int) -> bool:
    values, is_text = cells.numbers(index)
    return bool(is_text.sum() > np.isfinite(values).sum())


def takes_turns(name: str, cells: Cells, index: int) -> bool:
    """Whether this column says which of several sensors each row is from."""
    if not (match := _SENSOR.fullmatch(name)) or not (match["code"] or is_remark(cells, index)):
        return False
    texts = np.array([text for text in cells.texts(index) if text])
    turns = int((texts[1:] != texts[:-1]).sum())
    return turns > max(len(texts) / 8, 2 * len(set(texts)))


def is_code(name: str, values: NDArray[np.float64]) -> bool:
    """A label's or a person's number. A model that read it would be told the answer."""
    return bool(_CODE.fullmatch(name)) and not (values > np.floor(values)).any()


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
    counts = rises or (steps == 1).mean() > 0.6
    if counts and may_be_counter(name) and is_whole and (len(name) > 2 or steps.any()):
        return True
    if rises and may_be_clock(name) and ((len(name) > 1 and steps.any()) or values[0] > 6e8):
        return True
    if len(values) < _FEWEST_ROWS:
        return False
    if is_whole and (step := np.median(steps)) > 0 and (steps == step).mean() >= 0.9:
        return True
    elapsed = seconds - seconds[0]
    slack = elapsed[-1] * max(1 / len(steps), 0.01)
    if is_whole and elapsed[-1] >= 4:  # it may show only whole seconds
        slack = max(slack, 1)
    return bool(slack) and any(
        np.abs((values - values[0]) / scale - elapsed).max() <= slack
        for scale in (1, 1e3, 1e6, 1e9)
    )
