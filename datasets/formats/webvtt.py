"""Detections as subtitles, which any player shows on the video."""

import html
from collections.abc import Iterable, Sequence
from typing import TextIO

from ...runtime.errors import InputError
from ..annotations import BoxDetection, BoxEventDetection, Found, Search


def write_webvtt(
    detections: Iterable[Found], file: TextIO, size: tuple[int, int] | None = None
) -> None:
    """Write a cue with the label and the score for each detection in one video.

    With the video's `size`, (width, height), a box's cue stands at the middle of its top edge.
    """
    found_all = list(detections)
    if len(paths := sorted({found.path for found in found_all})) > 1:
        raise InputError(f"{paths[0]} and {paths[1]}: subtitles are for one video; give only one")
    cues = []
    for found in sorted(found_all, key=lambda found: (found.window[0], -found.score)):
        if isinstance(found, BoxDetection):
            raise InputError(f"{found.path}: boxes have no times for subtitles; write a CSV file")
        start = max(round(1000 * found.start), 0)
        end = max(round(1000 * found.end), start + 1)  # a cue must have a length
        place = _place(found, size) if size and isinstance(found, BoxEventDetection) else ""
        # Escaping > also defuses -->, and an empty line would end the cue.
        label = html.escape(" ".join(found.label.split()), quote=False)
        cues.append(f"\n{_clock(start)} --> {_clock(end)}{place}\n{label} ({found.score:.2f})\n")
    file.write("WEBVTT\n" + "".join(cues))


def write_subtitles(found: Sequence[Found], file: TextIO, search: Search) -> None:
    write_webvtt(found, file, search.files[0].size)


def _clock(milliseconds: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"


def _place(box: BoxEventDetection, size: tuple[int, int]) -> str:
    # A centred cue at the very edge would have no room for its text.
    across = min(max(50 * (box.xmin + box.xmax) / size[0], 10), 90)
    down = min(max(100 * box.ymin / size[1], 0), 90)
    return f" position:{across:.0f}% line:{down:.0f}% align:center"
