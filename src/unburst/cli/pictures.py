"""`unburst predict --plot`: a picture for each file."""

import os
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from ..datasets import InputError, Recording, kind_of
from ..datasets.annotations import Found
from ..datasets.folders import without_shared_folders
from ..datasets.outputs import check_folder, check_output
from ..learning.results import Results
from ..localizer import Localizer
from ..media.base import Media
from ..runtime.errors import PathLike, held_warnings
from ..runtime.extras import require


def plan_pictures(target: str, files: list[Recording], read: Sequence[PathLike]) -> dict[str, Path]:
    """Where each file's picture goes: to `target` if that is a picture's name, else into it."""
    require("plot")
    from ..plot import picture_format

    if kind_of(target) == "image" or Path(target).suffix.lower() in (".svg", ".pdf"):
        picture_format(target)
        if len(files) > 1:
            raise InputError(f"{target}: one picture cannot show {len(files)} files; name a folder")
        check_output(target, read)
        return {files[0].name: Path(target)}
    check_folder(Path(target), read)
    paths = [Path(target, f"{name}.png") for name in _told_apart([file.path for file in files])]
    if clash := {path.resolve() for path in paths} & {file.path.resolve() for file in files}:
        raise InputError(f"{min(clash)}: a picture would overwrite this input; name another folder")
    return {file.name: path for file, path in zip(files, paths, strict=True)}


def draw_pictures(
    localizer: Localizer,
    files: list[Recording],
    pictures: dict[str, Path],
    candidates: Results[Found],
    found: list[Found],
    reopen: Callable[[Path], Media],
    options: Namespace,
) -> None:
    from ..plot import illustrate, save_figure  # which need the plot extra

    by_file: defaultdict[str, tuple[list[Found], list[Found]]] = defaultdict(lambda: ([], []))
    for side, detections in enumerate((found, candidates)):
        for each in detections:
            by_file[each.path][side].append(each)
    threshold = localizer.threshold if options.threshold is None else options.threshold
    done = {each.name for each in candidates.searched}
    for file in (file for file in files if file.name in done):
        with held_warnings():  # the search has given them
            media = reopen(file.path)
            media.place_on(localizer.axes)
            media.measure()
            has_truth = file.source and not (options.windows or file.labels)
            figure = illustrate(
                media,
                localizer.axes,
                *by_file[file.name],
                file if has_truth else (),
                title=file.name,
                threshold=threshold,
            )
        pictures[file.name].parent.mkdir(parents=True, exist_ok=True)
        save_figure(figure, pictures[file.name])


def _told_apart(paths: list[Path]) -> list[str]:
    """Files of one name get the folders in which they differ, as mon_a.csv and tue_a.csv."""
    twins: dict[str, list[Path]] = {}
    for path in paths:
        twins.setdefault(path.name.casefold(), []).append(Path(os.path.abspath(path.parent)))
    inner = {name: iter(without_shared_folders(folders)) for name, folders in twins.items()}
    names, uses = [], Counter[str]()
    for path in paths:
        name = "_".join((next(inner[path.name.casefold()]) / path.name).parts)[-200:]
        uses[name.casefold()] += 1
        names.append(name + f".{uses[name.casefold()]}" * (uses[name.casefold()] > 1))
    return names
