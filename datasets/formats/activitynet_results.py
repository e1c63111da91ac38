"""Detections as ActivityNet's evaluation reads them."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from ..annotations import BoxDetection, Found, Search
from ..errors import InputError, PathLike
from ..kinds import bare_name
from .activitynet import is_activitynet, load_activitynet, spellings

# A YouTube id has 11 characters, and may itself start with v_.
_PREFIX = re.compile(r"^v_(?=[\w-]{11}$)")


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
    truth = load_activitynet(Path(annotations)) if annotations else {}
    ids = video_ids([*paths, *(found.path for found in ranked)], truth.get("database", ()))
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


def write_results(found: Sequence[Found], file: TextIO, search: Search) -> None:
    truth = next(filter(is_activitynet, search.inputs), None)
    write_activitynet(found, file, [each.name for each in search.files], annotations=truth)


def video_ids(paths: Iterable[PathLike], known: Iterable[str] = ()) -> dict[str, str]:
    """Each path's id, spelled as in `known` if it is there. Two files may not share one."""
    stated = {spellings(bare_name(name))[0]: name for name in known}
    owners: dict[str, str] = {}
    for path in dict.fromkeys(os.fspath(each) for each in paths):
        names = spellings(bare_name(Path(path).name))
        name = next((stated[n] for n in names if n in stated), _PREFIX.sub("", names[0]))
        if (owner := owners.setdefault(name, path)) != path:
            raise InputError(f"{owner} and {path} have the same id, {name!r}; rename or omit one")
    return {path: name for name, path in owners.items()}
