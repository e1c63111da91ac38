"""Finding the user's files, and reporting all that is wrong with them before any long work."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from ..datasets import kind_of, list_files, read_annotations
from ..datasets.annotations import Annotation, Axes, Manifest, Part, Recording, is_difficult
from ..datasets.errors import InputError, PathLike, check_each, raise_problems
from ..datasets.sequence import is_sequence
from ..features.base import Facts
from ..features.extractors import Extractor, probe
from ..runtime.progress import Progress
from .grid import Cells, ends, sizes

Checked: TypeAlias = list[tuple[Recording, Facts]]

MOST_CELLS = 2_000_000
FINDS: dict[Axes, str] = {"t": "events in time", "xy": "boxes in images", "txy": "boxes in time"}
KINDS = {"t": ("video", "sequence"), "xy": ("image",), "txy": ("video",)}


def find_recordings(inputs: Iterable[PathLike], kind: str, problems: list[str]) -> list[Recording]:
    """The files, the files of this kind in the folders, and the files in the manifests."""
    takes = is_sequence if kind == "sequence" else (lambda path: kind_of(path) == kind)
    return [Recording(item.name, item.path) for item in list_files(inputs, takes, kind, problems)]


def check_recordings(
    recordings: list[Recording], rate: float | None, progress: Progress, problems: list[str]
) -> Checked:
    listed = progress.over(recordings, "Checking files", len(recordings))
    return check_each(lambda each: (each, probe(each.path, rate)), listed, problems)


def read_labelled(
    data: PathLike, part: Part, rate: float | None, progress: Progress, axes: Axes | None = None
) -> tuple[Checked, Axes]:
    """The annotated files. If `axes` are given, the annotations must have them."""
    manifest = read_annotations(data, part, strict=False)
    checked = check_manifest(manifest, axes or manifest.axes, rate, progress)
    if all(is_difficult(event) for recording, _ in checked for event in recording.events):
        raise InputError(f"{data}: no events; give some rows a label, and say where it lies")
    return checked, manifest.axes


def check_manifest(
    manifest: Manifest,
    axes: Axes,
    rate: float | None,
    progress: Progress,
    skipped: list[str] | None = None,
) -> Checked:
    """Its files, each readable and with its annotations inside it.

    Given the list `skipped`, unreadable files join it and are not raised.
    """
    if manifest.axes != axes:
        raise InputError(
            f"{manifest.path}: lists {FINDS[manifest.axes]}, but the model finds {FINDS[axes]}; "
            "give the columns that it was trained with"
        )
    unreadable = [] if skipped is None else skipped
    checked = check_recordings(manifest.recordings, rate, progress, unreadable)
    problems = list(manifest.problems)
    for recording, facts in checked:
        if facts.kind not in KINDS[axes]:
            problems.append(
                f"{facts.path}: {FINDS[axes]} cannot be found in this {facts.kind}; give images "
                "for boxes, videos or sequences for times, and videos for both"
            )
            continue
        for event in recording.events:
            if cause := _outside(event, recording.name, facts, axes):
                problems.append(f"{manifest.where(recording, event)}: {cause}")
    if problems or skipped is None:
        raise_problems(problems + unreadable)
    return checked


def check_fit(
    checked: Checked, extractor: Extractor, cells: Cells, problems: list[str] | None = None
) -> Checked:
    """The files that a model with these settings can take. The others are as in `check_each`."""

    def check(file: tuple[Recording, Facts]) -> tuple[Recording, Facts]:
        extractor.check(facts := file[1])
        if facts.end - facts.start > MOST_CELLS * cells.seconds:
            raise InputError(
                f"{facts.path}: {facts.end - facts.start:.0f} s are more than {MOST_CELLS:,} cells "
                f"of {cells.seconds:.3g} s; cut the recording into parts"
            )
        return file

    return check_each(check, checked, problems)


def _outside(event: Annotation, name: str, facts: Facts, axes: Axes) -> str | None:
    """Annotations are rounded, so they may overshoot by two frames or pixels, or by a tenth."""
    window = np.array(event.window)
    (start, end), (low, high) = ends(window), ends(facts.window(axes))
    slack = np.maximum([2 / facts.rate if axis == "t" else 2 for axis in axes], sizes(window) / 10)
    outside = (start < low - slack) | (end > high + slack)
    if axes[0] == "t" and outside[0]:
        return (
            f"{start[0]} to {end[0]} lies outside {name}, which runs from "
            f"{round(facts.start, 3)} to {round(facts.end, 3)}; give times in its seconds"
        )
    if outside.any():
        corners = ", ".join(f"{value:g}" for value in (*start[-2:], *end[-2:]))
        return (
            f"the box {corners} lies outside {name}, which is {facts.size[0]} × {facts.size[1]} "
            "pixels; give corners in the picture as a viewer shows it"
        )
    return None
