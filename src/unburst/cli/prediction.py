"""`unburst predict`: its outputs are checked before the work, and written after it."""

import io
import os
import re
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..counting.verdicts import by_path
from ..datasets import InputError, Recording, Searched, kind_of, write_results
from ..datasets.annotations import Found, Search
from ..datasets.columns import save_rows, write_csv
from ..datasets.folders import without_shared_folders
from ..datasets.kinds import bare_name
from ..datasets.outputs import (
    check_folder,
    check_output,
    check_outputs,
    choose_format,
    note_results,
)
from ..datasets.reading import Reading
from ..learning.inputs import find_recordings
from ..learning.results import Results
from ..learning.resuming import resuming
from ..loading import load
from ..localizer import Localizer
from ..media.base import Media
from ..media.clips import clips_of
from ..media.opening import open_file
from ..runtime.errors import (
    PathLike,
    collecting,
    held_warnings,
    raise_problems,
    refuse_for,
    salvage,
)
from ..runtime.extras import require
from ..runtime.output import deliver, write_atomically
from ..runtime.progress import Progress
from .options import check_picture, given, reading, refuse_clashes
from .reviewing import prepare_review

_MOST_LETTERS = 25  # at 4 bytes each, two such words still fit a file name of 255 bytes


def run_prediction(options: Namespace) -> None:
    trained = load(options.model, network=options.network, progress=True)
    how, problems = reading(options), list[str]()
    axes = trained.axes if isinstance(trained, Localizer) else None
    if not axes:
        refuse_for("events", **given(options, "top", "threshold", "windows", "plot", "clips"))
    files = find_recordings(options.inputs, trained.model.extractor, Reading(**how), problems)
    if not files:
        raise_problems(problems)

    def as_texts(found: Sequence[Any], searched: Sequence[Searched]) -> dict[Path | None, str]:
        about = {"axes": axes, "labels": trained.labels, "inputs": options.inputs}
        return write_results(found, options.output, options.format, searched, **about)

    read = [options.model, *options.inputs, *(file.path for file in files)]
    stand_ins = [Searched(file.name, file.path, (1, 1), None, 1.0) for file in files]
    outputs = _plan_results(options.output, partial(as_texts, [], stand_ins), read)
    if summary := options.summary and Path(options.summary):
        if options.all and options.threshold is None:
            raise InputError("--summary would count every candidate of --all; leave one out")
        check_output(options.summary, read)
        choose_format(summary, "csv", axes)
    pictures = _plan_pictures(options.plot, files, read) if options.plot else {}
    index = options.clips and _plan_clips(Path(options.clips), read)
    refuse_clashes([*outputs, *pictures.values(), *filter(None, (summary, index))])

    results, found = _search(trained, files, options, problems)
    texts = as_texts(found, results.searched)
    note_results(texts, options.output, options.format, results.searched, axes)
    deliver(texts, len(found), "detection" if axes else "label")
    search = Search(results.searched, axes, trained.labels, [], summary)
    if summary:
        _save_summary(found, search)
    if isinstance(trained, Localizer):
        done = {file.name for file in results.searched}
        failed = [file.name for file in files if file.name not in done]
        prepare_review(trained, results, found, failed, options)
        reopen = partial(_reopen, trained, Reading(**how))
        if pictures:
            _draw_pictures(trained, files, pictures, results, found, reopen, options)
        if index:
            _save_clips(found, search._replace(output=index), reopen, problems)
    raise_problems(problems)


def _plan_results(
    output: str | None, texts: Callable[[], Iterable[Path | None]], read: Sequence[PathLike]
) -> list[Path]:
    """Check and list the output files. An output that is also an input is reported first."""
    if exists := output and Path(output).is_file():
        check_output(output, read)
    planned = list(filter(None, texts()))
    if not exists:
        new = {path.parent for path in planned if path != Path(output or "")}
        new = {folder for folder in new if not folder.is_dir()}
        check_outputs((path for path in planned if path.parent not in new), read)
        for folder in sorted(new):
            check_folder(folder, [])
    return planned


def _search(
    trained: Any, files: list[Recording], options: Namespace, problems: list[str]
) -> tuple[Results[Any], list[Any]]:
    """Return all that was scored, and the part of it that is reported."""
    # With --windows every listed window is reported, unless an option says otherwise.
    choice = {"all_candidates": options.all or options.windows} | given(options, "threshold", "top")
    select: Callable[[list[Any]], list[Any]] = list
    if not isinstance(trained, Localizer):
        search = partial(trained.classify, files, all_candidates=options.all)
    elif options.windows:
        search = partial(trained.score_windows, options.inputs, all_labels=options.all)
        select = trained.selection(**choice)
    elif options.plot:  # a picture also shows the candidates below the threshold
        search = partial(trained.predict, files, all_candidates=True)
        select = trained.selection(**choice)
    else:
        search = partial(trained.predict, files, near_misses=bool(options.output), **choice)
        select = trained.selection(**choice)
    search = partial(search, **reading(options))
    with resuming((file.path for file in files), repr(search.keywords), Progress(True)):
        results = salvage(search, problems)
    return results, select(results)


def _save_summary(found: list[Any], search: Search) -> None:
    assert search.output
    reported = Results(found, search.axes, labels=search.labels)
    reported.searched = list(search.files)
    table = reported.summary()
    table["path"] = table["path"].map({file.name: search.link(file) for file in search.files})
    save_rows(search.output, table.columns, table.itertuples(index=False))


def _plan_pictures(
    target: str, files: list[Recording], read: Sequence[PathLike]
) -> dict[str, Path]:
    """Check and return each file's picture. `target` names one picture, or a folder for them."""
    if kind_of(target) == "image" or Path(target).suffix.lower() in (".svg", ".pdf"):
        check_picture(target, read)
        if len(files) > 1:
            raise InputError(f"{target}: one picture cannot show {len(files)} files; name a folder")
        return {files[0].name: Path(target)}
    require("plot")
    check_folder(Path(target), read)
    paths = [Path(target, f"{name}.png") for name in _told_apart([file.path for file in files])]
    if clash := {path.resolve() for path in paths} & {file.path.resolve() for file in files}:
        raise InputError(f"{min(clash)}: a picture would overwrite this input; name another folder")
    return {file.name: path for file, path in zip(files, paths, strict=True)}


def _draw_pictures(
    localizer: Localizer,
    files: list[Recording],
    pictures: dict[str, Path],
    candidates: Results[Found],
    found: list[Found],
    reopen: Callable[[Path], Media],
    options: Namespace,
) -> None:
    from ..plot import illustrate, save_figure  # they need the plot extra

    found_in, candidates_in = by_path(found), by_path(candidates)
    threshold = localizer.threshold if options.threshold is None else options.threshold
    done = {each.name for each in candidates.searched}
    for file in (file for file in files if file.name in done):
        with held_warnings():  # the search has shown them already
            media = reopen(file.path)
            media.place_on(localizer.axes)
            media.measure()
            has_truth = file.source and not (options.windows or file.labels)
            figure = illustrate(
                media,
                localizer.axes,
                found_in[file.name],
                candidates_in[file.name],
                file if has_truth else (),
                title=file.name,
                threshold=threshold,
            )
        pictures[file.name].parent.mkdir(parents=True, exist_ok=True)
        save_figure(figure, pictures[file.name])


def _told_apart(paths: list[Path]) -> list[str]:
    """Return a distinct name for each file. Equal names get their folder, as in mon_a.csv."""
    twins: dict[str, list[Path]] = {}
    for path in paths:
        twins.setdefault(path.name.casefold(), []).append(Path(os.path.abspath(path.parent)))
    inner = {name: iter(without_shared_folders(folders)) for name, folders in twins.items()}
    names, uses = [], Counter[str]()
    for path in paths:
        name = "_".join((next(inner[path.name.casefold()]) / path.name).parts)[-200:]
        uses[name.casefold()] += 1
        number = uses[name.casefold()]
        names.append(f"{name}.{number}" if number > 1 else name)
    return names


def _plan_clips(folder: Path, read: Sequence[PathLike]) -> Path:
    """Return the path of the index. The folder must be empty, or old clips would pass for new."""
    check_folder(folder, read)
    if folder.is_dir() and any(not each.name.startswith(".") for each in folder.iterdir()):
        raise InputError(f"{folder}: holds files already; name a new or empty folder for the clips")
    return folder / "index.csv"


def _save_clips(
    found: Sequence[Found], search: Search, reopen: Callable[[Path], Media], problems: list[str]
) -> None:
    """Save a clip of each detection, and list the clips in the index file `search.output`."""
    assert search.output
    folder, numbers, names = search.output.parent, defaultdict(list), dict[int, str]()
    folder.mkdir(parents=True, exist_ok=True)
    for number, each in enumerate(found):
        numbers[each.path].append(number)
    files = [file for file in search.files if file.name in numbers]
    for file in (progress := Progress(True)).over(files, "Cutting clips", len(files)):
        its, stem = numbers[file.name], _safe(bare_name(file.path.name))
        with collecting(problems), held_warnings():  # the search has shown them already
            windows = [found[number].window for number in its]
            for n, suffix, content in clips_of(reopen(file.path), search.axes or "", windows):
                count = str(its[n] + 1).zfill(len(str(len(found))))
                name = f"{count}_{stem}_{_safe(found[its[n]].label)}{suffix}"
                write_atomically(folder / name, content)
                names[its[n]] = name
    done = sorted(names)
    write_csv([found[n] for n in done], text := io.StringIO(), search, [names[n] for n in done])
    write_atomically(search.output, text.getvalue().encode(errors="surrogateescape"))
    progress.note(f"Saved {len(done)} clip{'s' * (len(done) != 1)}, listed in {search.output}")


def _safe(text: str) -> str:
    """Make the text fit to be part of a file's name on any system."""
    return re.sub(r"[^\w-]+", "-", text).strip("-")[:_MOST_LETTERS]


def _reopen(localizer: Localizer, how: Reading, path: Path) -> Media:
    """Open a file again, in the way that the search read it."""
    extractor = localizer.model.extractor
    return open_file(path, extractor.kind, extractor.reading(how))
