"""What the front end in `page/` is given: its HTML document, and questions and marks.

Questions and marks are flat objects with a `path`, a `label`, the edges of a window such as `start`
and `end`, and in sound perhaps a band from `low` to `high`. A *question* is a detection, with its
`score` and the `view` in which it is shown. A *mark* is a row of a manifest, with its `verdict`.
"""

import base64
import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from statistics import median
from string import Template
from typing import Any, TypeAlias

from ..datasets.annotations import Annotation, Axes, Found, Recording, band_of, window_columns
from ..datasets.checking import BAND_COLUMNS

Item: TypeAlias = dict[str, Any]
Namer: TypeAlias = Callable[[Path], str | None]  # gives None for a file that is not shown

_SHORT_EVENT_MARGIN, _MOST_FOR_SHORT = 5, 1.5  # in usual lengths, and in seconds
_HEADROOM = 1.5  # the top of a view of sound, over the highest frequency of an event
_SHARED = ("elements", "marks", "clips", "viewer", "editing", "checking")
_SCRIPTS = {
    "page": (*_SHARED, "page_store", "input"),
    "server": (*_SHARED, "steps", "server_store", "input"),
}


def as_questions(found: Sequence[Found], axes: Axes, name_of: Namer) -> list[Item]:
    """Return the questions about these detections, in their order."""
    names = {path: name_of(Path(path)) for path in {each.path for each in found}}
    questions = [
        _item(name, each, axes) | {"score": None if math.isnan(each.score) else float(each.score)}
        for each in found
        if (name := names[each.path])
    ]
    return with_views(questions, questions)


def as_marks(recordings: Iterable[Recording], axes: Axes | None, name_of: Namer) -> list[Item]:
    """Return all that is known of these recordings as marks."""
    marks = []
    for each in recordings:
        if not (name := name_of(each.path)):
            continue
        marks += [{"path": name, "label": label, "verdict": "yes"} for label in each.labels]
        for verdict, rows in (("yes", each.events), ("complete", each.complete)):
            marks += [_item(name, row, axes) | {"verdict": verdict} for row in rows]
        if axes and not each.partial:
            marks.append({"path": name, "label": "", "verdict": "complete"})
    return marks


def examples_for(questions: Sequence[Item], marks: Iterable[Item]) -> list[Item]:
    """Return a known event of usual length for each label that is asked about."""
    labels, events = {each["label"] for each in questions}, defaultdict(list)
    for mark in sorted(marks, key=lambda mark: mark.get("end", 0) - mark.get("start", 0)):
        if mark["verdict"] == "yes" and mark["label"] in labels:
            events[mark["label"]].append(mark)
    return with_views([its[len(its) // 2] for its in events.values()], questions)


def with_views(items: Sequence[Item], peers: Sequence[Item]) -> list[Item]:
    """Give each item a `view` in time, with margins that suit the usual length of its `peers`."""
    if not (peers and "start" in peers[0]):
        return list(items)
    usual = median(each["end"] - each["start"] for each in peers) or 1.0
    highest = max(each.get("high", 0) for each in (*peers, *items))
    band = {"top": _HEADROOM * highest} if highest else {}
    least = min(_SHORT_EVENT_MARGIN * usual, _MOST_FOR_SHORT)

    def view_of(item: Item) -> dict[str, float]:
        length = max(item["end"] - item["start"], usual)
        margin = max(min(length, 3 + length / 4), least)
        return {"start": item["start"] - margin, "end": item["end"] + margin, **band}

    return [item | {"view": view_of(item)} for item in items]


def _item(name: str, row: Annotation | Found, axes: Axes | None) -> Item:
    """Return a row or a detection as an item, without the infinite ends of a `complete` row."""
    edges = {edge: float(getattr(row, edge)) for edge in window_columns(axes)} if axes else {}
    edges |= dict(zip(BAND_COLUMNS, band_of(row) or (), strict=False))
    finite = {edge: value for edge, value in edges.items() if math.isfinite(value)}
    return {"path": name, "label": row.label, **finite}


def assemble(store: str, data: dict[str, Any]) -> bytes:
    """Return the document for the store "page" or "server", with its data.

    Its policy lets only its own script run, and lets it reach nothing but its own server.
    """

    def read(name: str) -> str:
        return (files("unburst.review") / "page" / name).read_text(encoding="utf-8")

    script = "\n".join(read(f"{name}.js") for name in _SCRIPTS[store])
    document = Template(read("page.html")).substitute(
        store=store,
        reach="'self'" if store == "server" else "'none'",
        style=read("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without a "<", no label can end the element that holds it.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c"),
    )
    return document.encode()
