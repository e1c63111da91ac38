"""What the tools for events in time share."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..annotations import Event, Recording
from ..checking import check_window, clean_label
from ..errors import InputError
from ..finder import Finder

_ENDING = re.compile(
    r"(\.[a-z_]+(\.\d+)?)?\.selections?(\.table)?$|[._ -](labels?|annotations?)$", re.IGNORECASE
)
REMEDY = "put the recording beside it, or in a folder below"


def timed_event(label: str, times: Sequence[float], typed: Sequence[str], line: int) -> Event:
    names = ("start", "end")
    check_window(dict(zip(names, times, strict=True)), dict(zip(names, typed, strict=True)))
    return Event(clean_label(label), float(times[0]), float(times[1]), line)


def labelled_by(label_file: Path, recording: Path) -> Recording:
    return Recording(str(recording), recording, source=str(label_file), points=True)


def find_own(label_file: Path, finder: Finder) -> Path | None:
    """a.wav for a.txt, a.wav.txt, a_labels.txt or a.Table.1.selections.txt."""
    stem = label_file.stem
    names = dict.fromkeys([stem, stem.removesuffix(".selections"), _ENDING.sub("", stem)])
    return next(filter(None, (finder.namesake(name, label_file) for name in names)), None)


def own_recording(label_file: Path, finder: Finder) -> Recording:
    if not (found := find_own(label_file, finder)):
        name = _ENDING.sub("", label_file.stem)
        raise InputError(f"{label_file}: no recording is named like it; put {name}.wav beside it")
    return labelled_by(label_file, found)
