"""The candidates to review, from a CSV file or from Python, with what is known of their search."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..datasets import read_windows
from ..datasets.annotations import Found, band_of, found_at
from ..datasets.columns import axes_of
from ..datasets.csv_rows import named_rows
from ..datasets.errors import InputError, PathLike, raise_problems, warn
from ..datasets.kinds import kind_of
from ..datasets.manifest import open_manifest
from ..datasets.reading import Reading
from .companion import Companion, read_companion

_LEAST_LIKELY_THRESHOLD, _USUAL_THRESHOLD = 0.1, 0.5


class Source(NamedTuple):
    """All paths are absolute, so that verdicts hold wherever they are saved."""

    name: str
    listed: list[Found]  # a score is NaN if there is none
    near_misses: list[Found]
    threshold: float
    labels: Sequence[str]
    kind: str | None
    reading: Reading


def open_source(
    found: PathLike | Sequence[Found], threshold: float | None, reading: dict[str, Any]
) -> Source:
    """A given threshold and reading options take the place of those that `predict` used."""
    if isinstance(found, str | os.PathLike):
        name, companion = os.fspath(found), read_companion(Path(found))
        how = replace(companion.reading, **reading)
        listed = _read_detections(Path(found), how)
        misses = _located(companion.near_misses, Path(found).parent, {})
    else:
        name, companion, how, misses = "detections", Companion(), Reading(**reading), []
        paths = {file.name: file.path for file in getattr(found, "searched", ())}
        listed = _located(found, Path(), paths)
    if threshold is None:
        threshold = companion.threshold
    if threshold is None:
        threshold = _guess_threshold(name, listed)
    elif not math.isfinite(threshold):
        raise InputError(f"threshold must be a number, got {threshold!r}")
    return Source(name, listed, misses, threshold, companion.labels, companion.kind, how)


def absolute(path: Path) -> str:
    """A link keeps its own name, whose suffix tells what it holds."""
    return str(path.parent.resolve() / path.name)


def _located(detections: Sequence[Found], folder: Path, paths: dict[str, Path]) -> list[Found]:
    names = {each.path for each in detections}
    places = {name: absolute(paths.get(name, folder / name.replace("\\", "/"))) for name in names}
    return [each._replace(path=places[each.path]) for each in detections]


def _read_detections(path: Path, reading: Reading) -> list[Found]:
    if not path.is_file() or kind_of(path) != "table":
        cause = "not a CSV file" if path.exists() else "no such file"
        raise InputError(f"{path}: {cause}; give what `unburst predict -o found.csv` wrote")
    if not (scores := _read_scores(path)):
        return []
    windows = read_windows(path, reading)
    assert windows.axes
    found, problems = [], []
    for recording in windows.recordings:
        name = absolute(recording.path)
        for row in recording.events:
            score, band = scores[row.line], band_of(row)
            found.append(found_at(windows.axes, name, row.label, row.window, score, band))
            if not row.label:
                problems.append(f"{windows.where(recording, row)}: no label; add one")
    raise_problems(problems)
    return list(dict.fromkeys(found))


def _read_scores(path: Path) -> dict[int, float]:
    """By line, for every row."""
    scores, problems = {}, list[str]()
    with open_manifest(path) as table:
        if "path" in table.columns and not axes_of(table):
            raise InputError(
                f"{path}: labels whole files, and only events and boxes can be reviewed; correct "
                "its labels in a spreadsheet, and train on it"
            )
        for line, row in named_rows(table, problems):
            cell = row.get("score") or row.get("confidence", "")
            scores[line] = float(table.numbers([cell])[0]) if cell else math.nan
            if cell and not math.isfinite(scores[line]):
                problems.append(f"{path}, line {line}: the score {cell!r} is no number; correct it")
    raise_problems(problems)
    return scores


def _guess_threshold(name: str, listed: list[Found]) -> float:
    """The lowest score, unless that is a probability too low to have passed any."""
    if not (scores := [each.score for each in listed if not math.isnan(each.score)]):
        return 0.0
    is_unfiltered = 0 <= min(scores) < _LEAST_LIKELY_THRESHOLD and max(scores) <= 1
    guess = _USUAL_THRESHOLD if is_unfiltered else min(scores)
    warn(f"{name}: the threshold is not known, and is taken as {guess:.3g}; give it as --threshold")
    return guess
