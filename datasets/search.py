"""What a writer of results may need to know beside the results."""

import math
import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from .annotations import Axes, Found, Prediction, band_of


class Searched(NamedTuple):
    """A file that a model was run on, with or without a result."""

    name: str
    path: Path
    size: tuple[int, int] = (0, 0)  # of the upright picture
    origin: datetime | None = None  # the date and time of second 0
    rate: float = 0.0  # frames or samples a second
    kind: str = ""  # of media, such as "sound"
    start: float = 0.0  # seconds, on the clock that annotations use
    end: float = math.inf  # until its length is known; 0 for a picture
    holes: Sequence[tuple[float, float]] = ()  # spans of seconds that could not be searched


class Search(NamedTuple):
    files: Sequence[Searched]
    axes: Axes | None
    labels: Sequence[str]  # all that the model knows
    inputs: Sequence[Path]  # as the user gave them
    output: Path | None

    @property
    def delimiter(self) -> str:
        return "\t" if self.output and self.output.suffix.lower() == ".tsv" else ","

    def link(self, file: Searched) -> str:
        """A name that leads to the file from the output's folder."""
        if self.output is None or self.output.is_relative_to("/dev") or os.path.isabs(file.name):
            return file.name
        if (self.output.parent / file.name.replace("\\", "/")).resolve() == file.path.resolve():
            return file.name
        # ".." leaves the real folder, not a link to it.
        real = file.path.parent.resolve() / file.path.name
        try:
            return Path(os.path.relpath(real, self.output.parent.resolve())).as_posix()
        except ValueError:  # on another drive
            return str(real)


def gives_bands(
    results: Iterable[Found | Prediction], axes: Axes | None, files: Iterable[Searched] = ()
) -> bool:
    """Whether a table of these results has `low` and `high`: for events in sound, even if none."""
    return axes == "t" and (
        any(each.kind == "sound" for each in files) or any(map(band_of, results))
    )
