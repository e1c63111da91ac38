"""Finding the user's files, and reporting all that is wrong with them before any long work."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from ..datasets.errors import InputError, InputWarning, PathLike, raise_problems
from ..datasets.manifest import Recording, is_manifest, read_manifest
from ..datasets.sequence import is_sequence
from ..features.base import Facts
from ..features.extractors import Extractor, probe
from ..progress import Progress

Checked: TypeAlias = list[tuple[Recording, Facts]]

MOST_CELLS = 2_000_000
_VIDEO_SUFFIXES = {
    *(".3gp", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"),
    *(".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
}


def find_recordings(inputs: Iterable[PathLike], kind: str) -> list[Recording]:
    """The files, the files of this kind in the folders, and the files in the manifests."""
    found, problems = [], []
    for given in inputs:
        try:
            found += _expand(os.fspath(given), kind)
        except InputError as problem:
            problems.append(str(problem))
    raise_problems(problems)
    return list({(item.name, item.path.resolve()): item for item in found}.values())


def check_recordings(
    recordings: list[Recording], rate: float | None, progress: Progress
) -> Checked:
    checked, problems = _probe_all(recordings, rate, progress)
    raise_problems(problems)
    return checked


def read_labelled(manifest: PathLike, rate: float | None, progress: Progress) -> Checked:
    """A manifest's recordings, each readable and with its events inside it."""
    path, recordings, problems = read_manifest(manifest, strict=False)
    checked, unreadable = _probe_all(recordings, rate, progress)
    for recording, facts in checked:
        for event in recording.events:
            # Annotations are rounded, so they may overshoot a little.
            slack = max(2 / facts.rate, 0.1 * (event.end - event.start))
            if event.start < facts.start - slack or event.end > facts.end + slack:
                problems.append(
                    f"{path}, line {event.line}: {event.start} to {event.end} lies outside "
                    f"{recording.name}, which runs from {round(facts.start, 3)} to "
                    f"{round(facts.end, 3)}; give times in its seconds"
                )
    raise_problems(problems + unreadable)
    if not any(recording.events for recording in recordings):
        raise InputError(f"{path}: no events; give some rows a label, a start and an end")
    return checked


def check_fit(checked: Checked, extractor: Extractor, cell_seconds: float) -> None:
    """Refuse every recording that a model with these settings cannot take."""
    problems = []
    for _, facts in checked:
        try:
            extractor.check(facts)
        except InputError as problem:
            problems.append(str(problem))
            continue
        if facts.end - facts.start > MOST_CELLS * cell_seconds:
            problems.append(
                f"{facts.path}: {facts.end - facts.start:.0f} s are more than {MOST_CELLS:,} cells "
                f"of {cell_seconds:.3g} s; cut the recording into parts"
            )
    raise_problems(problems)


def _probe_all(
    recordings: list[Recording], rate: float | None, progress: Progress
) -> tuple[Checked, list[str]]:
    checked, problems = [], []
    for recording in progress.over(recordings, "Checking files", len(recordings)):
        try:
            checked.append((recording, probe(recording.path, rate)))
        except InputError as problem:
            problems.append(str(problem))
    return checked, problems


def _expand(name: str, kind: str) -> list[Recording]:
    path = Path(name)
    if path.is_dir():
        inside = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
        visible = [file for file in inside if not any(part[0] == "." for part in file.parts)]
        files = [file for file in visible if _is_of_kind(path / file, kind)]
        if not files:
            raise InputError(f"{name}: no {kind} files in this folder; name the files themselves")
        return [Recording(os.path.join(name, file), path / file) for file in files]
    if not path.is_file():
        raise InputError(f"{name}: no such file; give a recording, a folder or a manifest")
    if is_manifest(path):
        return read_manifest(path, labelled=False).recordings
    return [Recording(name, path)]


def _is_of_kind(path: Path, kind: str) -> bool:
    if kind == "video":
        return path.suffix.lower() in _VIDEO_SUFFIXES
    try:
        return is_sequence(path) and not is_manifest(path)
    except InputError as problem:
        if path.suffix.lower() != ".txt":  # a note needs no mention
            warnings.warn(f"skipped {problem}", InputWarning, stacklevel=2)
        return False
