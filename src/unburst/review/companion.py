"""What `predict` leaves beside a CSV file for `review`: near misses, and how it searched."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from ..datasets.annotations import Axes, Found, band_of, found_at
from ..datasets.errors import warn
from ..datasets.reading import Reading
from ..datasets.search import Search
from ..media.opening import KINDS
from ..runtime.output import write_atomically
from .ordering import near_misses

_START = b'{"format": "unburst review"'


class Companion(NamedTuple):
    threshold: float | None = None
    labels: Sequence[str] = ()
    kind: str | None = None  # of media, since some files can be read in two ways
    reading: Reading = Reading()
    near_misses: Sequence[Found] = ()  # their paths lead from the CSV file's folder


def with_near_misses(
    select: Callable[[list[Found]], list[Found]], threshold: float
) -> Callable[[list[Found]], list[Found]]:
    """A selection that also keeps the best of the rest, which are few however long the file."""

    def wider(candidates: list[Found]) -> list[Found]:
        kept = set(select(candidates))
        kept.update(near_misses([each for each in candidates if each not in kept], threshold))
        return [each for each in candidates if each in kept]

    return wider


def write_companion(
    search: Search, unreported: Sequence[Found], threshold: float, kind: str, reading: Reading
) -> int:
    """Beside the search's output, once written, if that is a CSV file. Counts its near misses."""
    output = search.output
    if output is None or output.suffix.lower() not in (".csv", ".tsv") or not output.is_file():
        return 0
    links = {file.name: search.link(file) for file in search.files}
    misses = near_misses(unreported, threshold)
    content = {
        "format": "unburst review",
        "sha256": _digest(output),
        "axes": search.axes,
        "threshold": threshold,
        "labels": search.labels,
        "kind": kind,
        "reading": asdict(reading),
        "near_misses": [
            (links[each.path], each.label, each.window, each.score, *(band_of(each) or ()))
            for each in misses
        ],
    }
    path = _beside(output)
    try:
        is_foreign = path.exists() and not path.read_bytes().startswith(_START)
        write_atomically(path, json.dumps(content).encode(), backup=is_foreign)
    except OSError as error:  # the results themselves are safe
        warn(f"{path}: {error.strerror}, so `unburst review` will show no near misses")
        return 0
    return len(misses)


def read_companion(found: Path) -> Companion:
    """An empty one, unless it was written for just these bytes."""
    if not (path := _beside(found)).is_file():
        return Companion()
    try:
        content = json.loads(path.read_bytes())
        if content["sha256"] == _digest(found):
            axes: Axes = content["axes"]
            return Companion(
                float(content["threshold"]),
                [str(label) for label in content["labels"]],
                KINDS[content["kind"]].kind,
                Reading(**content["reading"]),
                [_near_miss(axes, row) for row in content["near_misses"]],
            )
        cause = f"{found.name} has changed since"
    except (ValueError, LookupError, TypeError):
        cause = "it is damaged"
    warn(f"{path}: {cause}, so its near misses and options are not used; run predict again")
    return Companion()


def _near_miss(axes: Axes, row: Sequence[Any]) -> Found:
    name, label, window, score, *hertz = row
    band = (float(hertz[0]), float(hertz[1])) if hertz else None
    return found_at(axes, str(name), str(label), [*map(float, window)], float(score), band)


def _beside(found: Path) -> Path:
    return found.with_name(f"{found.name}.review.json")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
