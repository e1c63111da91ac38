"""`extract`: save the descriptors of videos and images, to train and predict on many times."""

import hashlib
import io
import json
import os
from collections.abc import Iterable
from pathlib import Path

from ..classification.corpus import each_file
from ..classification.inputs import as_inputs
from ..classification.recipe import make_recipe
from ..classification.sources import Readable, choose_source
from ..datasets import (
    Item,
    descriptor_source,
    list_files,
    read_collection,
    task_of,
    write_descriptors,
)
from ..datasets.errors import InputError, PathLike, collecting, complete, raise_problems
from ..datasets.kinds import bare_name
from ..datasets.manifest import has_labels, write_labels
from ..features.sift import DenseSift
from ..features.trajectory_settings import Trajectories
from ..runtime.output import check_folder, open_atomically, write_atomically
from ..runtime.progress import Progress


def extract(
    inputs: PathLike | Iterable[PathLike],
    folder: PathLike,
    *,
    preset: str | None = None,
    extractor: Trajectories | DenseSift | None = None,
    stabilize: bool | None = None,
    axes: str | None = None,
    progress: bool = False,
) -> list[Path]:
    """Write NAME.npz for each file in these files, folders or manifests, and return their paths.

    Subfolders are kept, and a manifest of labels is copied with the new paths, so `folder` can
    stand for the originals. Only what was extracted from the same file is overwritten. If some
    files cannot be read, the others are saved, and an `IncompleteError` has their paths.
    """
    given = [Path(each) for each in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    recipe, shown = make_recipe(preset, extractor, stabilize), Progress(progress)
    problems: list[str] = []
    listed = list_files(given, problems=problems)
    items = list({_absolute(item.path): item for item in listed}.values())
    if not items:
        raise_problems(problems)
        raise InputError("no inputs; give files, folders or manifests")
    source = choose_source(as_inputs(items), recipe, axes, None)
    if source.kind == "sequence":
        raise InputError(
            f"{items[0].name}: sequences need no extracting; train on them as they are"
        )
    homes = [_absolute(path if path.is_dir() else path.parent) for path in given]
    root = Path(os.path.commonpath([*homes, *(_absolute(item.path).parent for item in items)]))

    def saved_as(path: Path) -> Path:
        return Path(folder, f"{_absolute(path).relative_to(root)}.npz")

    def moved(item: Item, manifest: Path) -> Item:
        return item._replace(
            name=Path(os.path.relpath(saved_as(item.path), manifest.parent)).as_posix()
        )

    manifests: dict[Path, bytes] = {}
    for path in filter(Path.is_file, given):
        labelled = []
        with collecting(problems):  # a manifest that lists a missing file is not copied
            if has_labels(path) and task_of(path) == "classes":
                labelled = read_collection(path).items
        if labelled:
            copy, text = saved_as(path).with_name(f"{bare_name(path.name)}.csv"), io.StringIO()
            write_labels([moved(item, copy) for item in labelled], text)
            content = text.getvalue().encode(errors="surrogateescape")
            if manifests.setdefault(copy, content) != content:
                raise InputError(f"{path}: another manifest would be copied to {copy}; rename one")
    originals = {saved_as(item.path): _fingerprint(item.path) for item in items}
    check_folder(Path(folder), given)
    _check_targets(originals, manifests)

    def save(file: Readable, place: tuple[Path, str, str]) -> None:
        existing, rest, note = place
        (target := existing / rest).parent.mkdir(parents=True, exist_ok=True)
        with open_atomically(target) as stream:
            write_descriptors(file.describe(), stream, note)

    files, targets, places = [], [], []
    for item in shown.over(items, "Checking files", len(items)):
        for file in source.check(as_inputs([item]), None, Progress(False), problems):
            files.append(file)
            targets.append(target := saved_as(item.path))
            note = source.with_rates_of([item.path]).as_dict() | {"original": originals[target]}
            places.append((Path(folder), str(target.relative_to(folder)), json.dumps(note)))
    if not files:
        raise_problems(problems)
    # A cluster's worker checks that it sees each Path, so it cannot write to a disk of its own.
    Path(folder).mkdir(parents=True, exist_ok=True)
    done = [n for n, _ in each_file(save, files, "Extracting", shown, problems, places)]
    for path, content in manifests.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    return complete([targets[n] for n in done], [files[n].name for n in done], problems)


def _check_targets(originals: dict[Path, str], manifests: dict[Path, bytes]) -> None:
    taken = [path for path, mark in originals.items() if path.exists() and _made_from(path) != mark]
    taken += [path for path, new in manifests.items() if path.exists() and path.read_bytes() != new]
    raise_problems(
        [f"{path}: would be overwritten; move it, or choose another folder" for path in taken]
    )


def _fingerprint(original: Path) -> str:
    """Tells two originals of the same name apart, without giving away where they lie."""
    return hashlib.sha256(os.fsencode(_absolute(original))).hexdigest()[:16]


def _made_from(saved: Path) -> object:
    try:
        return json.loads(descriptor_source(saved) or "{}")["original"]
    except (LookupError, TypeError, ValueError):
        return None


def _absolute(path: Path) -> Path:
    """Links are not followed, so a linked file keeps its place among the class folders."""
    return Path(os.path.abspath(path))
