"""ActivityNet's JSON: video ids with their subsets and segments, and the results for them."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from ...runtime.errors import InputError, PathLike, collecting, warn
from ..annotations import AMBIGUOUS, BoxDetection, Dataset, Event, Found, Part, Recording, Search
from ..checking import check_window, clean_label, reported_at
from ..finder import Finder
from ..kinds import bare_name
from ..splits import Sides, read_sides
from ..text import load_json, parse_number

_SUBSETS = {"train": "training", "val": "validation", "valid": "validation", "test": "testing"}
# A YouTube id has 11 characters, and may itself start with v_.
_PREFIX = re.compile(r"^v_(?=[\w-]{11}$)")


def is_json(path: Path) -> bool:
    """Return whether this is JSON. Any that is not COCO's is read here, so its fault is named."""
    return path.suffix.lower() == ".json" and path.is_file()


def is_activitynet(path: Path) -> bool:
    with suppress(InputError):
        return is_json(path) and bool(_load(path))
    return False


def _load(path: Path) -> dict[str, Any]:
    """Load the file, and check that its "database" holds an object for each video id."""
    content = load_json(path)
    database = content.get("database") if isinstance(content, dict) else None
    if not isinstance(database, dict) or not all(isinstance(v, dict) for v in database.values()):
        raise InputError(
            f"{path}: no \"database\" of videos by id; give ActivityNet's or COCO's annotations, "
            "or a manifest"
        )
    return dict(content)


def _spellings(name: str) -> tuple[str, ...]:
    """Return the names that a video's file may have: its id, with or without v_ in front."""
    name = unicodedata.normalize("NFC", name)
    return name, f"v_{name}", name.removeprefix("v_")


def read(path: Path, part: Part | None, *_: object) -> Dataset:
    database = _load(path)["database"]
    sides = _sides(path, database, part)
    # The videos of a third subset have no labels.
    names = [*sides["train"], *sides["test"]] if sides else list(database)
    return read_sides(path, "t", part, names, sides, partial(_read, path, database, part))


def write_activitynet(
    detections: Iterable[Found],
    file: TextIO,
    paths: Iterable[PathLike] = (),
    *,
    annotations: PathLike | None = None,
) -> None:
    """Write the results for the detections' files and for `paths`, which may have none.

    `annotations` is the JSON file of the truth, whose ids and version are then used.
    Boxes in time keep only their times.
    """
    ranked = sorted(detections, key=lambda found: -found.score)
    truth = _load(Path(annotations)) if annotations else {}
    ids = _video_ids([*paths, *(found.path for found in ranked)], truth.get("database", ()))
    results: dict[str, list[dict[str, Any]]] = {name: [] for name in ids.values()}
    for found in ranked:
        if isinstance(found, BoxDetection):
            raise InputError(f"{found.path}: boxes have no times for ActivityNet; write a CSV file")
        segment = [float(found.start), float(found.end)]
        entry = {"label": found.label, "score": float(found.score), "segment": segment}
        results[ids[found.path]].append(entry)
    content = {
        "version": truth.get("version", "VERSION 1.3"),
        "results": results,
        "external_data": {"used": False, "details": ""},
    }
    file.write(json.dumps(content, allow_nan=False) + "\n")


def write(found: Sequence[Found], file: TextIO, search: Search) -> None:
    truth = next(filter(is_json, search.inputs), None)
    write_activitynet(found, file, [each.name for each in search.files], annotations=truth)


def _read(
    path: Path, database: dict[str, Any], part: Part | None, names: list[str], problems: list[str]
) -> list[Recording]:
    finder = Finder(path.parent, ("video", "sound", "table", "descriptors"))
    recordings: dict[Path, Recording] = {}
    missing = []
    for name in names:
        source = f"{path}, video {name!r}"
        with collecting(problems):
            file = next(filter(None, (finder.find(each, path) for each in _spellings(name))), None)
            if not file:
                missing.append(name)
            elif file in recordings:
                problems.append(f"{source}: {file} also matches another id; keep one")
            else:
                events = _events(database[name].get("annotations", []), source, problems)
                recordings[file] = Recording(
                    str(file), file, "", [*events], source, "segment", lenient=True
                )
    if missing:  # some of ActivityNet's videos can no longer be downloaded
        use = f" to {part} on" if part else ""
        cause = f"{path}: {len(missing)} of {len(names)} videos{use} are missing"
        remedy = f"put them, such as v_{missing[0]}.mp4, beside it or in a folder below"
        if len(missing) == len(names):
            problems.append(f"{cause}; {remedy}")
        else:
            warn(f"{cause} and are left out; {remedy}")
    return list(recordings.values())


def _sides(path: Path, database: dict[str, Any], part: Part | None) -> Sides[str]:
    """Return the ids to train on and to test on, or nothing if no subsets are stated."""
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
        with reported_at(f"{source}, segment {number}", problems):
            events.append(_event(annotation, number))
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


def _video_ids(paths: Iterable[PathLike], known: Iterable[str] = ()) -> dict[str, str]:
    """Return each path's id, spelled as in `known` if it is there. No two may share one."""
    stated = {_spellings(bare_name(name))[0]: name for name in known}
    owners: dict[str, str] = {}
    for path in dict.fromkeys(os.fspath(each) for each in paths):
        names = _spellings(bare_name(Path(path).name))
        name = next((stated[n] for n in names if n in stated), _PREFIX.sub("", names[0]))
        if (owner := owners.setdefault(name, path)) != path:
            raise InputError(f"{owner} and {path} have the same id, {name!r}; rename or omit one")
    return {path: name for name, path in owners.items()}
