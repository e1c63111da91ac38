"""`write_page`: from detections to one HTML file that holds all that it shows."""

import functools
import hashlib
import math
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..counting.record import Detections, SearchRecord, absolute, open_record, read_labels
from ..datasets import Recording
from ..datasets.annotations import LABELLED, Axes, Found, window_columns
from ..datasets.folders import fingerprint
from ..datasets.outputs import check_output
from ..media.base import Media
from ..media.image import Image
from ..media.opening import kind_of_file, open_file
from ..runtime.errors import InputError, PathLike, warn, whole_number
from ..runtime.output import write_atomically
from ..runtime.progress import Progress
from ..runtime.workers import locally, spread
from .clips import Detail, Stretch, describe, pace_for, timed_clips
from .encoding import photo
from .front_end import Item, as_marks, as_questions, assemble, examples_for
from .ordering import review_order

_LEAST_LIKELY_THRESHOLD, _USUAL_THRESHOLD = 0.1, 0.5
_MOST_SOUND_SECONDS = 4 * 3600
_BITS, _MOST_BITS_A_SECOND = 8 * 25e6, 800_000  # for all the sound or video of a page
_FEW = 100  # questions, whose pictures may then be larger
_FINE, _COARSE = Detail(700, 1400, 360, 30), Detail(500, 800, 240, 15)
_LONGEST_SHARED = 4  # in views
_SMALL_BOX, _CLOSE_UP = 1 / 20, 8  # of the photo, and in boxes


class Review(NamedTuple):
    """The detections that a page asks about, in order, and its note on those left out."""

    detections: list[Found]
    near_misses: int  # among them
    left_out: str


def write_page(
    found: Detections,
    output: PathLike,
    known: PathLike | Sequence[PathLike] = (),
    *,
    threshold: float | None = None,
    limit: int = 500,
    progress: bool = False,
    **reading: Any,
) -> Review:
    """Write a page for checking the `limit` most doubtful of these detections.

    `found` is a CSV file, or what `Localizer.predict` returns. Detections that the annotations in
    `known` already answer are left out. A file that `unburst predict -o` wrote needs neither the
    `threshold` nor `reading` options such as `rate`.
    """
    limit = whole_number("limit", limit, 1, 10**6)
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: a browser would not open this name; end it with .html")
    record = open_record(found, **reading)
    threshold = _threshold(record, threshold)
    if not (candidates := [*record.detections, *record.near_misses]):
        raise InputError(
            f"{record.name}: no detections to review; `unburst predict --all` lists weak ones too"
        )
    recordings = _read_known(known, record)
    if not (ordered := review_order(candidates, threshold, recordings)):
        raise InputError(f"{record.name}: all of it is already labelled; predict on other files")
    check_output(output, {record.name, *(each.path for each in candidates)})

    kind = _kind(record, Path(ordered[0].path))
    questions, detail = _fit(as_questions(ordered[:limit], record.axes, str), kind)
    names = {os.path.realpath(each["path"]): each["path"] for each in questions}
    marks = as_marks(
        recordings, record.axes, lambda path: names.get(os.path.realpath(path), absolute(path))
    )
    examples = examples_for(questions, marks)
    files = _cut_files(questions, examples, record, kind, detail, Progress(progress))
    asked, left_out = ordered[: len(questions)], _left_out(record, ordered, len(questions))
    data = {
        # The browser keeps answers under this, so it must not depend on `limit` or `known`.
        "id": hashlib.sha256(repr(sorted(each[:-1] for each in candidates)).encode()).hexdigest(),
        "name": Path(output).stem,
        "title": f"Review of {Path(record.name).name}",
        "edges": window_columns(record.axes),
        "labels": sorted({*record.labels, *(each.label for each in candidates)}),
        "threshold": threshold,
        "questions": questions,
        "examples": examples,
        "known": [mark for mark in marks if mark["path"] in files],
        "files": files,
        "leftOut": left_out,
    }
    write_atomically(output, assemble("page", data))
    return Review(asked, sum(each.score < threshold for each in asked), left_out)


def _threshold(record: SearchRecord, given: float | None) -> float:
    """Return the given threshold, or the search's, or else the lowest score.

    The lowest score is not used if it is a probability too low to have passed any threshold.
    """
    if given is not None and not math.isfinite(given):
        raise InputError(f"threshold must be a number, got {given!r}")
    if (stated := record.threshold if given is None else given) is not None:
        return float(stated)
    if not (scores := [each.score for each in record.detections if not math.isnan(each.score)]):
        return 0.0
    is_unfiltered = 0 <= min(scores) < _LEAST_LIKELY_THRESHOLD and max(scores) <= 1
    guess = _USUAL_THRESHOLD if is_unfiltered else float(min(scores))
    warn(
        f"{record.name}: the threshold is not known, and is taken as {guess:.3g}; give it as "
        "--threshold"
    )
    return guess


def _read_known(known: PathLike | Sequence[PathLike], record: SearchRecord) -> list[Recording]:
    if not known:
        return []
    return read_labels(known, record, "give the data that the model was trained on")


def _left_out(record: SearchRecord, ordered: list[Found], count: int) -> str:
    notes = []
    if count < len(ordered):
        notes.append(
            f"The page has the {count:,} most doubtful of {len(ordered):,}. For the next ones, "
            "run review again with the file of verdicts added."
        )
    if passed := len({*record.detections} - {*ordered}):
        notes.append(
            f"Left out: {passed:,} that {'is' if passed == 1 else 'are'} already labelled, far "
            "below the threshold, or below it and in the place of a better one."
        )
    return " ".join(notes)


def _kind(record: SearchRecord, first: Path) -> str | None:
    """Return the kind of media that was searched, since some files can be read in two ways."""
    usual = {"t": None if record.reading.axes else "sequence", "xy": "image"}
    return record.kind or kind_of_file(first, usual.get(record.axes))


def _fit(questions: list[Item], kind: str | None) -> tuple[list[Item], Detail]:
    """Return as many of the first questions as a page can hold, and the detail it can afford.

    Only sound can be too long for a page, since long views of video are sped up.
    """
    views = (each.get("view", {"start": 0, "end": 1}) for each in questions)
    seconds = [view["end"] - view["start"] for view in views]
    if kind == "sound":
        del seconds[max(int(np.searchsorted(np.cumsum(seconds), _MOST_SOUND_SECONDS)), 1) :]
    else:
        seconds = [each / pace_for(each) for each in seconds]
    detail = _FINE if len(seconds) <= _FEW else _COARSE
    bits = min(_BITS / sum(seconds), _MOST_BITS_A_SECOND)
    return questions[: len(seconds)], detail._replace(bits_a_second=bits)


def _cut_files(
    questions: list[Item],
    examples: list[Item],
    record: SearchRecord,
    kind: str | None,
    detail: Detail,
    progress: Progress,
) -> dict[str, dict[str, Any]]:
    """Return each file's description, with the `clips` around its questions and examples."""
    by_file = defaultdict(list)
    for item in (*questions, *examples):
        by_file[item["path"]].append(item)

    def cut(path: str) -> dict[str, Any]:
        media, items = _open(Path(path), kind, record), by_file[path]
        if isinstance(media, Image):
            zoomed, regions = functools.cache(media.color), _regions(items, media.size, detail)
            clips = [photo(zoomed, media.size, region, detail.photo_side) for region in regions]
        elif media.kind == "descriptors":
            clips = []
        else:
            clips = timed_clips(media, _stretches(items), detail)
        for item in filter(lambda item: "score" in item, items):
            _check_inside(item, media, record.axes)
        # The end of a file is known only if the last excerpt met it.
        reached = max(item.get("view", {"end": 0})["end"] for item in items)
        description = describe(
            media, media.end if media.end < math.inf else media.stated or reached
        )
        return description | {"clips": clips, "fingerprint": fingerprint(Path(path))}

    paths = list(by_file)
    done = progress.over(spread(cut, paths, paths, where=locally), "Cutting clips", len(paths))
    return {paths[number]: file for number, file in done}


def _open(path: Path, kind: str | None, record: SearchRecord) -> Media:
    if not path.is_file():
        raise InputError(f"{path}: no such file; only recordings in files can be reviewed")
    media, axes = open_file(path, kind, record.reading), record.axes
    media.place_on(axes)
    lacks_axes = ("t" in axes) == isinstance(media, Image) or ("x" in axes and not media.side)
    if lacks_axes and media.kind != "descriptors":
        raise InputError(f"{path}: this {media.kind} has no {LABELLED[axes]}; correct the path")
    return media


def _stretches(items: list[Item]) -> list[Stretch]:
    """Return the items' views. Those that overlap are joined, to store their content once."""
    joined: list[Stretch] = []
    for start, end in sorted((item["view"]["start"], item["view"]["end"]) for item in items):
        if joined and start < (last := joined[-1]).end:
            both = Stretch(last.start, max(last.end, end), min(last.view, end - start))
            if both.end - both.start <= _LONGEST_SHARED * both.view:
                joined[-1] = both
                continue
        joined.append(Stretch(start, end, end - start))
    return joined


def _regions(boxes: list[Item], size: tuple[int, int], detail: Detail) -> list[Sequence[float]]:
    """Return the whole photo, and a close-up of each box that would be blurred in it."""
    regions: list[Sequence[float]] = [(0, 0, *size)]
    for box in boxes if max(size) > detail.photo_side else ():
        side = max(box["xmax"] - box["xmin"], box["ymax"] - box["ymin"], 8)
        if side < _SMALL_BOX * max(size):
            x, y = (box["xmin"] + box["xmax"]) / 2, (box["ymin"] + box["ymax"]) / 2
            reach = _CLOSE_UP * side / 2
            regions.append((x - reach, y - reach, x + reach, y + reach))
    return regions


def _check_inside(item: Item, media: Media, axes: Axes) -> None:
    pairs = {"t": ("start", "end"), "x": ("xmin", "xmax"), "y": ("ymin", "ymax")}
    for axis in axes:
        (low, high), (first, last) = pairs[axis], media.window(axis)
        if item[low] >= last or item[high] <= first:
            where = ", ".join(f"{item[edge]:g}" for edge in window_columns(axes))
            raise InputError(
                f"{item['path']}: the detection at {where} lies outside this file; give the --rate "
                "or --time-unit that it was found with, or run predict again"
            )
