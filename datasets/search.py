"""What a writer of results may need to know beside the results."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from .annotations import Axes


class Searched(NamedTuple):
    """A file that a model was run on, with or without a result."""

    name: str
    path: Path
    size: tuple[int, int] = (0, 0)  # of the upright picture
    origin: datetime | None = None  # the date and time of second 0
    rate: float = 0.0  # frames or samples a second


class Search(NamedTuple):
    files: Sequence[Searched]
    axes: Axes | None
    labels: Sequence[str]  # all that the model knows
    inputs: Sequence[Path]  # as the user gave them
    output: Path | None
