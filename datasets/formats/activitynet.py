"""ActivityNet's annotations: a JSON file of video ids, each with its subset and its segments."""

import unicodedata
from functools import partial
from pathlib import Path
from typing import Any

from ..annotations import AMBIGUOUS, Dataset, Event, Part, Recording
from ..checking import check_window, clean_label
from ..errors import InputError, warn
from ..folders import walk
from ..kinds import bare_name, kind_of
from ..splits import Sides, read_sides
from ..table import parse_number
from .json_files import load_json

_SUBSETS = {"train": "training", "val": "validation", "valid": "validation", "test": "testing"}


def is_activitynet(path: Path) -> bool:
    """By name alone, so that reading it can say what is wrong with it."""
    return path.suffix.lower() == ".json" and path.is_file()


def load_activitynet(path: Path) -> dict[str, Any]:
    """The file's content, whose "database" holds an object for each video id."""
    content = load_json(path)
    database = content.get("database") if isinstance(content, dict) else None
    if not isinstance(database, dict) or not all(isinstance(v, dict) for v in database.values()):
        raise InputError(
            f"{path}: no \"database\" of videos by id; give ActivityNet's or COCO's annotations, "
            "or a manifest"
        )
    return dict(content)


def spellings(name: str) -> tuple[str, ...]:
    """ActivityNet's files are named v_ and then their id. The name as it is comes first."""
    name = unicodedata.normalize("NFC", name)
    return name, f"v_{name}", name.removeprefix("v_")


def read_activitynet(path: Path, part: Part | None, *_: object) -> Dataset:
    database = load_activitynet(path)["database"]
    sides = _sides(path, database, part)
    # The videos of a third subset have no labels.
    names = [*sides["train"], *sides["test"]] if sides else list(database)
    return read_sides(path, "t", part, names, sides, partial(_read, path, database, part))


def _read(
    path: Path, database: dict[str, Any], part: Part | None, names: list[str], problems: list[str]
) -> list[Recording]:
    videos = {name: database[name] for name in names}
    present: dict[str, list[Path]] = {}
    for file in walk(path.parent):
        if kind_of(file) not in (None, "image"):
            present.setdefault(spellings(bare_name(file.name))[0], []).append(path.parent / file)
    recordings: dict[Path, Recording] = {}
    missing = []
    for name, entry in videos.items():
        source = f"{path}, video {name!r}"
        found = next(filter(None, map(present.get, spellings(bare_name(name)))), [])
        # Descriptors or a sequence may stand in for a video.
        found = [file for file in found if kind_of(file) in ("video", "sound")] or found
        found = [file for file in found if kind_of(file) == "video"] or found
        if not found:
            missing.append(name)
        elif len(found) > 1:
            problems.append(f"{source}: {found[0]} and {found[1]} both match; keep one")
        elif found[0] in recordings:
            problems.append(f"{source}: {found[0]} also matches another id; keep one")
        else:
            events = _events(entry.get("annotations", []), source, problems)
            recordings[found[0]] = Recording(
                str(found[0]), found[0], "", [*events], source, "segment", lenient=True
            )
    if missing:
        use = f" to {part} on" if part else ""
        cause = f"{path}: {len(missing)} of {len(videos)} videos{use} are missing"
        remedy = f"put them, such as v_{missing[0]}.mp4, beside it or in a folder below"
        if len(missing) == len(videos):
            problems.append(f"{cause}; {remedy}")
        else:
            warn(f"{cause} and are left out; {remedy}")
    return list(recordings.values())


def _sides(path: Path, database: dict[str, Any], part: Part | None) -> Sides[str]:
    subsets: dict[str, dict[str, Any]] = {}
    for name, entry in database.items():
        subset = str(entry.get("subset") or "").strip().lower()
        subsets.setdefault(_SUBSETS.get(subset, subset), {})[name] = entry
    if set(subsets) == {""}:
        return {}
    if strays := [name for key in subsets if key not in _SUBSETS.values() for name in subsets[key]]:
        warn(
            f"{path}: {len(strays)} of {len(database)} videos, such as {strays[0]!r}, are in no "
            'known subset and are left out; write "training", "validation" or "testing"'
        )
    train, test = "training", "validation"
    # ActivityNet withholds its test labels. THUMOS has them, and trains on its validation videos.
    if any(entry.get("annotations") for entry in subsets.get("testing", {}).values()):
        if train not in subsets:
            train, test = test, "testing"
        elif test not in subsets:
            test = "testing"
    if part and (wanted := train if part == "train" else test) not in subsets:
        raise InputError(f'{path}: no videos to {part} on; give some the "subset" "{wanted}"')
    return {"train": list(subsets.get(train, ())), "test": list(subsets.get(test, ()))}


def _events(annotations: object, source: str, problems: list[str]) -> list[Event]:
    if not isinstance(annotations, list):
        problems.append(f'{source}: "annotations" is not a list; write [] if there is no event')
        return []
    events = []
    for number, annotation in enumerate(annotations, start=1):
        try:
            events.append(_event(annotation, number))
        except InputError as problem:
            problems.append(f"{source}, segment {number}: {problem}")
    return events


def _event(annotation: object, number: int) -> Event:
    match annotation:
        case {"label": str() | int() as label, "segment": [start, end]} if str(label).strip():
            typed = {"start": start, "end": end}
            values = {name: parse_number(str(value)) for name, value in typed.items()}
            check_window(values, typed, time_example="seconds, as 62.5")
            name = clean_label(str(label))
            return Event(name, values["start"], values["end"], number, difficult=name == AMBIGUOUS)
    raise InputError('no label or no two times; write {"label": "run", "segment": [1.5, 62.5]}')
