"""`extract`: save the descriptors of videos and images, to train and predict on many times."""

import functools
import hashlib
import io
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .classification.labels import open_for_training
from .classification.recipe import make_recipe
from .datasets import (
    Dataset,
    Descriptors,
    Recording,
    descriptor_source,
    list_files,
    read_dataset,
    write_descriptors,
    write_manifest,
)
from .datasets.folders import without_shared_folders
from .datasets.kinds import bare_name
from .datasets.outputs import check_folder
from .datasets.reading import Reading
from .features import Extractor, to_saved
from .features.describing import describe_whole
from .learning.inputs import Input, by_name
from .learning.passes import each_input
from .media.base import Media
from .runtime.errors import InputError, PathLike, complete, held_warnings, raise_problems
from .runtime.output import open_atomically, write_atomically
from .runtime.progress import Progress


def extract(
    inputs: PathLike | Iterable[PathLike],
    folder: PathLike,
    *,
    preset: str | None = None,
    extractor: Extractor | None = None,
    stabilize: bool | None = None,
    progress: bool = False,
    **reading: Any,
) -> list[Path]:
    """Write NAME.npz for each file in these files, folders or manifests, and return their paths.

    Subfolders are kept, and annotations are copied as manifests with the new paths, so `folder`
    can stand for the originals. A file is overwritten only if it came from the same original. If
    some files cannot be read, the others are saved, and an `IncompleteError` has their paths.
    """
    given, how = [Path(path) for _, path in by_name(inputs)], Reading(**reading)
    recipe, shown = make_recipe(preset, extractor, stabilize), Progress(progress)
    problems: list[str] = []
    annotated = {path: data for path in given if (data := _annotations(path, how))}
    listed = list_files(given, problems=problems, reading=how)
    listed += [recording for data in annotated.values() for recording in data.recordings]
    recordings = list({_absolute(each.path): each for each in listed}.values())
    if not recordings:
        raise_problems(problems)
        raise InputError("no inputs; give files, folders or manifests")
    opened, extractor = open_for_training(recordings, recipe, how, shown, problems)
    if extractor.kind in ("sequence", "sound"):
        name = recordings[0].name
        raise InputError(f"{name}: {extractor.kind}s need no extracting; train on them as they are")
    homes = [_absolute(path if path.is_dir() else path.parent) for path in given]
    homes += [_absolute(each.path).parent for each in recordings]
    inner = dict(zip(homes, without_shared_folders(homes), strict=True))

    def saved_as(path: Path) -> Path:
        return Path(folder, inner[_absolute(path).parent], f"{path.name}.npz")

    manifests = _copy_annotations(annotated, saved_as)
    originals = {saved_as(each.path): _fingerprint(each.path) for each in recordings}
    check_folder(Path(folder), given)
    _refuse_to_overwrite(originals, manifests)
    if not opened:
        raise_problems(problems)

    def save(each: Input, batches: Iterator[Descriptors], place: tuple[Path, str, str]) -> None:
        existing, rest, original = place
        (target := existing / rest).parent.mkdir(parents=True, exist_ok=True)
        note = json.dumps(_note(extractor, each.media) | {"original": original})
        with open_atomically(target, backup=False) as stream:
            write_descriptors(batches, stream, note)

    # A cluster's worker refuses a Path that it cannot see. Passing the existing folder as one keeps
    # the worker from writing to a disk of its own.
    Path(folder).mkdir(parents=True, exist_ok=True)
    targets = [saved_as(each.recording.path) for each in opened]
    places = [(Path(folder), str(each.relative_to(folder)), originals[each]) for each in targets]
    describe = functools.partial(describe_whole, extractor)
    done = [n for n, _ in each_input(save, opened, describe, "Extracting", shown, problems, places)]
    for path, content in manifests.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    return complete([targets[n] for n in done], [opened[n].recording.name for n in done], problems)


def _note(extractor: Extractor, media: Media) -> dict[str, Any]:
    return to_saved(extractor.adapted([media], None)) | {"rate": media.rate}


def _annotations(path: Path, reading: Reading) -> Dataset | None:
    """Return the annotations at this path, if it has valid ones. Class folders need no copy."""
    with suppress(InputError), held_warnings():
        data = read_dataset(path, reading=reading)
        return data if data.axes or path.is_file() else None
    return None


def _copy_annotations(
    annotated: dict[Path, Dataset], saved_as: Callable[[Path], Path]
) -> dict[Path, bytes]:
    """Return the content of each new manifest, which lists the saved files."""

    def moved(recording: Recording, manifest: Path) -> Recording:
        name = os.path.relpath(saved_as(recording.path), manifest.parent)
        return replace(recording, name=Path(name).as_posix())

    manifests: dict[Path, bytes] = {}
    for path, data in annotated.items():
        parts = {"": data.recordings}
        if data.splits:
            parts = {"-train": data.splits[0].train, "-test": data.splits[0].test}
        beside = saved_as(path if path.is_file() else path / "annotations")
        for part, recordings in parts.items():
            copy = beside.with_name(f"{bare_name(beside.stem)}{part}.csv")
            write_manifest(
                [moved(each, copy) for each in recordings], text := io.StringIO(), data.axes
            )
            content = text.getvalue().encode(errors="surrogateescape")
            if manifests.setdefault(copy, content) != content:
                raise InputError(f"{path}: another manifest would be copied to {copy}; rename one")
    return manifests


def _refuse_to_overwrite(originals: dict[Path, str], manifests: dict[Path, bytes]) -> None:
    taken = [path for path, mark in originals.items() if path.exists() and _made_from(path) != mark]
    taken += [path for path, new in manifests.items() if path.exists() and path.read_bytes() != new]
    raise_problems(
        [f"{path}: would be overwritten; move it, or choose another folder" for path in taken]
    )


def _fingerprint(original: Path) -> str:
    """Hash the path, to tell two originals of one name apart without revealing their folders."""
    return hashlib.sha256(os.fsencode(_absolute(original))).hexdigest()[:16]


def _made_from(saved: Path) -> object:
    try:
        return json.loads(descriptor_source(saved) or "{}")["original"]
    except (LookupError, TypeError, ValueError):
        return None


def _absolute(path: Path) -> Path:
    """Make a path absolute without following links, so that a file keeps its class folder."""
    return Path(os.path.abspath(path))
