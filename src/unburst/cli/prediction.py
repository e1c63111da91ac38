"""`unburst predict`: its outputs are checked before the work, and written after it."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..datasets import InputError, Searched, write_results
from ..datasets.errors import raise_problems, refuse_for, salvage
from ..datasets.reading import Reading
from ..learning.inputs import find_recordings
from ..learning.results import Results
from ..loading import load
from ..localizer import Localizer
from ..runtime.output import check_folder, check_output, deliver
from .options import given, reading
from .pictures import draw_pictures, plan_pictures


def run_prediction(options: Namespace) -> None:
    trained, how, problems = load(options.model, progress=True), reading(options), list[str]()
    axes = trained.axes if isinstance(trained, Localizer) else None
    if not isinstance(trained, Localizer):
        refuse_for("events", **given(options, "top", "threshold", "windows", "plot"))
    files = find_recordings(options.inputs, trained.model.extractor, Reading(**how), problems)
    if not files:
        raise_problems(problems)

    def as_texts(found: Sequence[Any], searched: Sequence[Searched]) -> dict[Path | None, str]:
        about = {"axes": axes, "labels": trained.labels, "inputs": options.inputs}
        return write_results(found, options.output, options.format, searched, **about)

    read = [options.model, *options.inputs, *(file.path for file in files)]
    if options.output and Path(options.output).is_file():
        check_output(options.output, read)
    planned = as_texts([], [Searched(file.name, file.path, (1, 1), None, 1.0) for file in files])
    for path in filter(None, planned):
        if path == Path(options.output):
            check_output(options.output, read)
        elif path.parent.is_dir():
            check_output(path, read)
        else:
            check_folder(path.parent, [])
    pictures = plan_pictures(options.plot, files, read) if options.plot else {}
    if clash := {p.resolve() for p in planned if p} & {p.resolve() for p in pictures.values()}:
        raise InputError(f"{min(clash)}: --plot writes this file too; give them two names")

    if not isinstance(trained, Localizer):
        search: Any = partial(trained.classify, files, all_candidates=options.all)
        select: Any = list
    else:
        # Given windows are all wanted, unless an option says otherwise.
        choice = {"all_candidates": options.all or options.windows} | given(
            options, "threshold", "top"
        )
        select = trained.selection(**choice)
        if options.windows:
            search = partial(trained.score_windows, options.inputs, all_labels=options.all)
        else:  # a picture also shows what fell short
            search = partial(
                trained.predict, files, **{"all_candidates": True} if pictures else choice
            )
    results: Results[Any] = salvage(partial(search, **how), problems)
    found = select(results)
    deliver(as_texts(found, results.searched), len(found), "detection" if axes else "label")
    if pictures and isinstance(trained, Localizer):
        draw_pictures(trained, files, pictures, results, found, options)
    raise_problems(problems)
