"""`write_page`: from detections to one HTML file that holds all that it shows."""

import base64
import hashlib
import json
import math
import os
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from ..datasets import Recording, read_dataset
from ..datasets.annotations import FOUND_TYPES, LABELLED, Annotation, Axes, Found, window_columns
from ..datasets.outputs import check_output
from ..runtime.errors import InputError, PathLike, whole_number
from ..runtime.output import write_atomically
from ..runtime.progress import Progress
from .clips import Shown, make_clips
from .ordering import review_order
from .sources import Source, open_source

_SCRIPTS = ("elements", "verdicts", "player", "screen", "lists", "controls", "start")


class Review(NamedTuple):
    """What a page asks about, in its order, and its word on what it leaves out."""

    detections: list[Found]
    near_misses: int  # among them
    left_out: str


def write_page(
    found: PathLike | Sequence[Found],
    output: PathLike,
    known: PathLike | Sequence[PathLike] = (),
    *,
    threshold: float | None = None,
    limit: int = 500,
    progress: bool = False,
    **reading: Any,
) -> Review:
    """Write a page for checking the `limit` most doubtful of these detections.

    `found` is a CSV file, or what `Localizer.predict` returns. What the annotations in `known`
    already answer is not asked. A file that `unburst predict -o` wrote needs neither the
    `threshold` nor `reading` options such as `rate`.
    """
    limit = whole_number("limit", limit, 1, 10**6)
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: a browser would not open this name; end it with .html")
    source = open_source(found, threshold, reading)
    if not (candidates := source.listed + source.near_misses):
        raise InputError(
            f"{source.name}: no detections to review; `unburst predict --all` lists weak ones too"
        )
    axes = next(axes for axes, kind in FOUND_TYPES.items() if isinstance(candidates[0], kind))
    recordings = _read_known(known, source, axes)
    if not (ordered := review_order(candidates, source.threshold, recordings)):
        raise InputError(f"{source.name}: all of it is already labelled; predict on other files")
    check_output(output, {source.name, *(each.path for each in candidates)})

    clips, shown = make_clips(ordered[:limit], axes, source, Progress(progress))
    asked, left_out = ordered[: len(shown)], _left_out(source, ordered, len(shown))
    data = _page_data(source, axes, asked, shown, recordings)
    data |= {"name": Path(output).stem, "clips": clips, "leftOut": left_out}
    write_atomically(output, _html(data))
    return Review(asked, sum(each.score < source.threshold for each in asked), left_out)


def _read_known(
    known: PathLike | Sequence[PathLike], source: Source, axes: Axes
) -> list[Recording]:
    if not known:
        return []
    data = read_dataset(known, reading=source.reading)
    if data.axes != axes:
        raise InputError(
            f"{data.name} labels {LABELLED[data.axes]}, but {source.name} has {LABELLED[axes]}; "
            "give the data that the model was trained on"
        )
    return data.recordings


def _left_out(source: Source, ordered: list[Found], count: int) -> str:
    notes = []
    if count < len(ordered):
        notes.append(
            f"The page has the {count:,} most doubtful of {len(ordered):,}. For the next ones, "
            "run review again with the file of verdicts added."
        )
    if passed := len({*source.listed} - {*ordered}):
        notes.append(
            f"Left out: {passed:,} that {'is' if passed == 1 else 'are'} already labelled, far "
            "below the threshold, or below it and in the place of a better one."
        )
    return " ".join(notes)


def _page_data(
    source: Source, axes: Axes, asked: list[Found], shown: list[Shown], known: list[Recording]
) -> dict[str, Any]:
    def window(of: Annotation | Found) -> dict[str, float]:
        return {edge: float(getattr(of, edge)) for edge in window_columns(axes)}

    paths = sorted({each.path for each in asked})
    events = {os.path.realpath(each.path): each.events for each in known}
    labels = {event.label for its in events.values() for event in its}
    labels.update(source.labels, (each.label for each in (*source.listed, *asked)))
    identity = json.dumps([(each.path, each.label, window(each)) for each in asked])
    names = Counter(Path(path).name for path in paths)
    numbers = {path: number for number, path in enumerate(paths)}
    return {
        "id": hashlib.sha256(identity.encode()).hexdigest(),  # under which the browser remembers
        "title": Path(source.name).name,
        "edges": window_columns(axes),
        "labels": sorted(labels),
        "threshold": float(source.threshold),
        "files": [
            {
                "path": path,
                "name": path if names[Path(path).name] > 1 else Path(path).name,
                "known": [
                    {"label": event.label, "window": window(event)}
                    for event in events.get(os.path.realpath(path), ())
                ],
            }
            for path in paths
        ],
        "items": [
            {
                "file": numbers[each.path],
                "label": each.label,
                "score": None if math.isnan(each.score) else float(each.score),
                "window": window(each),
                **its._asdict(),
            }
            for each, its in zip(asked, shown, strict=True)
        ],
    }


def _html(data: dict[str, Any]) -> bytes:
    """The page's policy lets only its own script run, and lets nothing be fetched."""

    def read(name: str) -> str:
        return (files(__package__) / "page" / name).read_text(encoding="utf-8")

    script = "\n".join(read(f"{name}.js") for name in _SCRIPTS)
    page = Template(read("page.html")).substitute(
        style=read("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without a "<", no label can end the element that holds it.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c"),
    )
    return page.encode()
