"""Audacity's label tracks: a line of start, end and label for each event, between tabs.

A line that begins with a backslash gives the frequencies of the event before it. Cells after the
label, such as BirdNET's confidence, are ignored, as Audacity ignores them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from ..annotations import Band, BoxEventDetection, Detection, Event, Recording, Search
from ..checking import drawn_band, may_have_band, reported_at, timed_event
from ..finder import Finder
from ..text import open_text, parse_decimal

_OPEN = -1  # Audacity's frequency for a selection that reaches the top or the bottom of the view


def read_audacity(path: Path, finder: Finder, problems: list[str], *_: object) -> list[Recording]:
    recording = finder.recording_of(path)
    events: list[Event] = []
    with open_text(path, "Audacity labels") as lines:
        for number, line in enumerate(lines, start=1):
            with reported_at(f"{path}, line {number}", problems):
                if line.startswith("\\"):
                    if events and may_have_band(recording.path):
                        events[-1] = events[-1]._replace(band=_band(line))
                elif line.strip():
                    start, end, label = (*line.strip().split("\t"), "", "")[:3]
                    times = parse_decimal(start), parse_decimal(end)
                    events.append(timed_event(label, times, (start, end), number))
    recording.events += events
    return [recording]


def write_audacity(found: Sequence[Detection | BoxEventDetection], file: TextIO, _: Search) -> None:
    """Write a label track. Scores are left out, since they would make each label a new class."""
    for each in sorted(found, key=lambda each: each.start):
        file.write(f"{each.start:.6f}\t{each.end:.6f}\t{' '.join(each.label.split())}\n")


def _band(line: str) -> Band | None:
    typed = (*line[1:].split(), "", "")[:2]
    low, high = map(parse_decimal, typed)
    if high == _OPEN:
        return None
    return drawn_band((0.0 if low == _OPEN else low, high), typed)
