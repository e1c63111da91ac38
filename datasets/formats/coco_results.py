"""Boxes as COCO's evaluation reads them or, without its annotations, as a COCO data set."""

import json
from collections.abc import Sequence
from typing import Any, TextIO

from ..annotations import BoxDetection, Search
from ..errors import InputError, held_warnings
from ..placement import Placement
from ..splits import sides_of
from .coco import Coco, coco_files, load_coco, role_of_file


def write_coco(found: Sequence[BoxDetection], file: TextIO, search: Search) -> None:
    """A bare list of results means nothing without the annotations whose ids it uses."""
    labels = list(dict.fromkeys([*search.labels, *(each.label for each in found)]))
    given = [files for path in search.inputs if (files := coco_files(path))]
    tested = [path for files in given for path in sides_of(files, role_of_file).get("test", files)]
    if len(tested) == 1:
        with held_warnings():  # they were told when the inputs were listed
            truth = load_coco(tested[0], [])
        content: object = _results(found, search, labels, truth)
    else:
        content = _data_set(found, search, labels)
    file.write(json.dumps(content, allow_nan=False) + "\n")


def _results(
    found: Sequence[BoxDetection], search: Search, labels: list[str], truth: Coco
) -> list[dict[str, Any]]:
    known = {image.recording.path.resolve(): image for image in truth.images}
    if strays := [each.name for each in search.files if each.path.resolve() not in known]:
        raise InputError(
            f"{strays[0]}: the COCO annotations give it no id; give their JSON file as the only "
            "input, or leave it out"
        )
    images = {each.name: known[each.path.resolve()] for each in search.files}
    last = max((n for n in truth.categories.values() if isinstance(n, int)), default=0)
    ids = {label: number for number, label in enumerate(labels, start=last + 1)} | truth.categories
    return [
        _entry(each, images[each.path].id, ids[each.label], images[each.path].placement)
        for each in found
    ]


def _data_set(found: Sequence[BoxDetection], search: Search, labels: list[str]) -> dict[str, Any]:
    ids = {each.name: number for number, each in enumerate(search.files, start=1)}
    entries = [_entry(each, ids[each.path], labels.index(each.label) + 1) for each in found]
    return {
        "info": {},
        "images": [
            {"id": ids[each.name], "file_name": search.link(each)}
            | dict(zip(("width", "height"), map(int, each.size), strict=False))
            for each in search.files
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(labels, start=1)],
        "annotations": [
            {"id": number, **entry, "area": entry["bbox"][2] * entry["bbox"][3], "iscrowd": 0}
            for number, entry in enumerate(entries, start=1)
        ],
    }


def _entry(
    found: BoxDetection, image: object, category: object, placement: Placement | None = None
) -> dict[str, Any]:
    left, top, right, bottom = placement.as_labelled(found[2:6]) if placement else found[2:6]
    box = [round(float(value), 6) for value in (left, top, right - left, bottom - top)]
    return {"image_id": image, "category_id": category, "bbox": box, "score": float(found.score)}
