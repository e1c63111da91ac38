"""The frequencies that a sound event spans, as manifests and label files state them."""

import math
from collections.abc import Sequence
from pathlib import Path

from .annotations import Band
from .errors import InputError
from .kinds import kind_of

BAND_COLUMNS = ("low", "high")


def may_have_band(recording: Path) -> bool:
    """For other recordings, `low` and `high` are the user's own columns."""
    return kind_of(recording) == "sound"


def checked_band(values: Sequence[float], typed: Sequence[str]) -> Band | None:
    """None if both cells are blank. Messages quote the values as they were `typed`."""
    if not any(typed):
        return None
    for name, value, text in zip(BAND_COLUMNS, values, typed, strict=True):
        if not text:
            raise InputError(f"{name} is missing; give both low and high, in Hz, or neither")
        if not 0 <= value < math.inf:
            raise InputError(f"{name} {text!r} is not a frequency; give Hz, from 0 up")
    low, high = values
    if low >= high:
        raise InputError(f"low {typed[0]} is not below high {typed[1]}; correct them")
    return float(low), float(high)


def drawn_band(values: Sequence[float], typed: Sequence[str]) -> Band | None:
    """As `checked_band`, for a selection in a sound editor, where a click has no height."""
    low, high = values
    return None if low == high else checked_band(values, typed)
