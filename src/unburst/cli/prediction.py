"""`unburst predict`: its outputs are checked before the work, and written after it."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..datasets import InputError, Recording, Searched, write_results
from ..datasets.annotations import Search
from ..datasets.columns import save_rows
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
from ..media.opening import open_file
from ..runtime.errors import PathLike, raise_problems, refuse_for, salvage
from ..runtime.output import deliver
from ..runtime.progress import Progress
from .clips import plan_clips, save_clips
from .options import given, reading
from .pictures import draw_pictures, plan_pictures
from .reviewing import prepare_review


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
    pictures = plan_pictures(options.plot, files, read) if options.plot else {}
    index = options.clips and plan_clips(Path(options.clips), read)
    _refuse_clashes([*outputs, *pictures.values(), *filter(None, (summary, index))])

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
            draw_pictures(trained, files, pictures, results, found, reopen, options)
        if index:
            save_clips(found, search._replace(output=index), reopen, problems)
    raise_problems(problems)


def _plan_results(
    output: str | None, texts: Callable[[], Iterable[Path | None]], read: Sequence[PathLike]
) -> list[Path]:
    """Check and list the files of results. An output that is also an input is reported first."""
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


def _refuse_clashes(outputs: list[Path]) -> None:
    uses = Counter(path.resolve() for path in outputs if not path.is_relative_to("/dev"))
    folders = {folder for path in uses for folder in path.parents}
    if clashes := [path for path in uses if uses[path] > 1 or path in folders]:
        raise InputError(f"{min(clashes)}: two options write this file; give them two names")


def _search(
    trained: Any, files: list[Recording], options: Namespace, problems: list[str]
) -> tuple[Results[Any], list[Any]]:
    """Return all that was scored, and the part of it that is reported."""
    # Given windows are all wanted, unless an option says otherwise.
    choice = {"all_candidates": options.all or options.windows} | given(options, "threshold", "top")
    select: Callable[[list[Any]], list[Any]] = list
    if not isinstance(trained, Localizer):
        search = partial(trained.classify, files, all_candidates=options.all)
    elif options.windows:
        search = partial(trained.score_windows, options.inputs, all_labels=options.all)
        select = trained.selection(**choice)
    elif options.plot:  # a picture also shows what fell short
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


def _reopen(localizer: Localizer, how: Reading, path: Path) -> Media:
    """Open a file again, in the way that the search read it."""
    extractor = localizer.model.extractor
    return open_file(path, extractor.kind, extractor.reading(how))
