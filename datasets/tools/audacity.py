"""Audacity's label tracks: a line of start, end and label for each event, between tabs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from ..annotations import BoxEventDetection, Detection, Recording
from ..errors import InputError
from ..finder import Finder
from ..search import Search
from ..table import open_text, parse_number
from .timed import own_recording, timed_event


def read_audacity(path: Path, finder: Finder, problems: list[str]) -> list[Recording]:
    recording = own_recording(path, finder)
    with open_text(path, "Audacity labels") as lines:
        for number, line in enumerate(lines, start=1):
            if not line.strip() or line.startswith("\\"):  # the frequencies of the line before
                continue
            start, end, label = (*line.strip().split("\t", 2), "", "")[:3]
            # Audacity may write the locale's decimal comma, but never groups thousands.
            times = [parse_number(text.replace(",", ".")) for text in (start, end)]
            try:
                recording.events.append(timed_event(label, times, (start, end), number))
            except InputError as problem:
                problems.append(f"{path}, line {number}: {problem}")
    return [recording]


def write_audacity(found: Sequence[Detection | BoxEventDetection], file: TextIO, _: Search) -> None:
    """The format has no place for a score: within the label, it would make each a class."""
    for each in sorted(found, key=lambda each: each.start):
        file.write(f"{each.start:.6f}\t{each.end:.6f}\t{' '.join(each.label.split())}\n")
