"""`unburst predict` with a Localizer: its formats and its pictures."""

import io
from argparse import Namespace
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from ..datasets import (
    InputError,
    kind_of,
    read_annotations,
    task_of,
    write_activitynet,
    write_detections,
    write_webvtt,
)
from ..datasets.activitynet import is_activitynet
from ..datasets.annotations import Annotation, Found, Recording
from ..datasets.errors import collecting, raise_problems, salvage
from ..features.extractors import probe
from ..localization.inputs import find_recordings
from ..localizer import Localizer
from ..runtime.extras import require
from ..runtime.output import check_folder, check_output, deliver


def find_events(localizer: Localizer, options: Namespace) -> None:
    """Whatever is wrong with the outputs is refused before the search."""
    problems: list[str] = []
    files = find_recordings(options.inputs, localizer.model.extractor.kind, problems)
    if not files:
        raise_problems(problems)
    if options.output:
        check_output(options.output, [options.model, *options.inputs, *(f.path for f in files)])
    _as_text([], files, localizer, options)
    inputs = [options.model, *options.inputs]
    pictures = _plan_pictures(options.plot, files, inputs) if options.plot else []
    if options.output and Path(options.output).resolve() in map(Path.resolve, pictures):
        raise InputError(f"{options.output}: --plot writes this file too; give them two names")
    # Given windows are all wanted, unless an option says otherwise.
    select = localizer.selection(options.all or options.windows, options.threshold, options.top)
    if options.windows:
        candidates = _score_windows(localizer, {file.name for file in files}, options, problems)
        done = [window.path for window in candidates]
    else:
        done, candidates = localizer.search(files, options.rate, problems)
    if problems and not done:  # earlier results are not replaced by none
        raise_problems(problems)
    usable = set(done) if problems else {file.name for file in files}
    found, searched = select(candidates), [file for file in files if file.name in usable]
    text = _as_text(found, searched, localizer, options)
    deliver(text, options.output, len(found), "detection")
    if pictures:
        planned = [pair for pair in zip(files, pictures, strict=True) if pair[0].name in usable]
        _draw(localizer, planned, candidates, found, options)
    raise_problems(problems)


def _score_windows(
    localizer: Localizer, names: set[str], options: Namespace, problems: list[str]
) -> list[Found]:
    """Under these names, which are paths where two manifests call different files the same."""
    score = partial(localizer.score_windows, all_labels=options.all, rate=options.rate)
    scored: list[Found] = []
    for manifest in options.inputs:
        listed = find_recordings([manifest], localizer.model.extractor.kind, [])
        renamed = {file.name: str(file.path) for file in listed if str(file.path) in names}
        with collecting(problems):
            found = salvage(partial(score, manifest), problems)
            scored += [each._replace(path=renamed.get(each.path, each.path)) for each in found]
    return scored


def _as_text(
    found: list[Found], files: list[Recording], localizer: Localizer, options: Namespace
) -> str:
    """In the format that the output's suffix asks for."""
    text, suffix = io.StringIO(), Path(options.output or "").suffix.lower()
    if suffix not in (".json", ".vtt"):
        write_detections(found, text, localizer.axes)
        return text.getvalue()
    if "t" not in localizer.axes:
        raise InputError(
            f"{options.output}: this format needs times, which images lack; write a .csv file"
        )
    if suffix == ".json":
        truth = next((given for given in options.inputs if is_activitynet(Path(given))), None)
        write_activitynet(found, text, [file.name for file in files], annotations=truth)
    elif len(files) == 1:
        write_webvtt(found, text, probe(files[0].path, options.rate).size)
    else:
        raise InputError(
            f"{options.output}: subtitles are for one video, not {len(files)}; give only one"
        )
    return text.getvalue()


def _plan_pictures(target: str, files: list[Recording], inputs: list[str]) -> list[Path]:
    """Where each file's picture goes: to `target` if that is a picture's name, else into it."""
    require("plot")
    from ..plot import picture_format

    if kind_of(target) == "image" or Path(target).suffix.lower() in (".svg", ".pdf"):
        picture_format(target)
        if len(files) > 1:
            raise InputError(f"{target}: one picture cannot show {len(files)} files; name a folder")
        check_output(target, [*inputs, files[0].path])
        return [Path(target)]
    check_folder(Path(target), inputs)
    names, paths = Counter[str](), []
    for file in files:
        names[key := file.path.name.casefold()] += 1
        number = f".{names[key]}" if names[key] > 1 else ""
        paths.append(Path(target, f"{file.path.name}{number}.png"))
    if clash := {path.resolve() for path in paths} & {file.path.resolve() for file in files}:
        raise InputError(f"{min(clash)}: a picture would overwrite this input; name another folder")
    return paths


def _draw(
    localizer: Localizer,
    pictures: list[tuple[Recording, Path]],
    candidates: list[Found],
    found: list[Found],
    options: Namespace,
) -> None:
    from ..plot import save_figure
    from ..plot.illustration import illustrate  # these two need the plot extra

    truth = {} if options.windows else _truth(options.inputs)
    by_file: defaultdict[str, tuple[list[Found], list[Found]]] = defaultdict(lambda: ([], []))
    for side, detections in enumerate((found, candidates)):
        for each in detections:
            by_file[each.path][side].append(each)
    threshold = localizer.threshold if options.threshold is None else options.threshold
    for file, path in pictures:
        facts, events = probe(file.path, options.rate), truth.get(file.path.resolve(), [])
        figure = illustrate(
            facts, localizer.axes, *by_file[file.name], events, title=file.name, threshold=threshold
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        save_figure(figure, path)


def _truth(inputs: list[str]) -> dict[Path, list[Annotation]]:
    """Whatever annotations the inputs hold. Prediction needs none, so bad ones are passed over."""
    truth: dict[Path, list[Annotation]] = {}
    for given in inputs:
        try:
            if task_of(given) == "events":
                recordings = read_annotations(given, "test", strict=False).recordings
                truth |= {recording.path.resolve(): recording.events for recording in recordings}
        except InputError:
            continue
    return truth
