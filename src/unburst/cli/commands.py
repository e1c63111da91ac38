"""What each command does. Slow modules are imported late, so that `--help` answers at once."""

import json
import shlex
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ..datasets import Dataset, generated, read_dataset
from ..datasets.annotations import Part
from ..datasets.outputs import check_folder, check_model_output, check_output, choose_format
from ..datasets.reading import Reading
from ..runtime.errors import InputError, PathLike, raise_problems, refuse_for, salvage
from ..runtime.extras import quick_imports, require
from ..runtime.output import write_atomically
from .options import check_picture, given, reading, refuse_clashes

_FEATURES = ("preset", "stabilize")
_LEARNING = ("preset", "components", "dimensions", "seed")
_CLASSIFYING = ("stabilize", "encoding", "words", "pyramid", "normalization", "calibration")


def demo(options: Namespace) -> None:
    require("vision", "plot")
    from .demo import run_demo

    run_demo(options.output)


def generate(options: Namespace) -> None:
    if options.kind in ("video", "photos"):
        require("vision")
    folder = options.output or Path(options.kind)
    generated.generate(options.kind, folder)
    print(f"Saved practice files in {folder}. They are generated, not real data.")


def train(options: Namespace) -> None:
    data = _read(options, "train")
    check_model_output(options.output, _files_of(options.data, data))
    if data.axes:
        _train_localizer(data, options)
    else:
        _train_classifier(data, options)


def predict(options: Namespace) -> None:
    with quick_imports():
        from .prediction import run_prediction

    run_prediction(options)


def label(options: Namespace) -> None:
    require("label")
    from .labelling import run_label

    run_label(options)


def review(options: Namespace) -> None:
    from .reviewing import run_review

    run_review(options)


def count(options: Namespace) -> None:
    from .. import counting

    outputs = list(given(options, "output", "events", "plot").values())
    refuse_clashes(outputs)
    choose_format(Path(options.output), "csv", None)
    if options.format and not options.events:
        raise InputError("--format is that of --events; give both, or neither")
    settings = given(options, "by", "audit", "starts", "shift") | reading(options)
    counts = counting.count(options.found, options.verdicts, **settings)
    check_output(options.output, counts.inputs)
    if options.plot:
        check_picture(options.plot, counts.inputs)
    if options.events:
        counts.save_events(options.events, options.format)
    counts.save(options.output)
    if options.plot:
        from ..plot import save_figure

        save_figure(counts.plot(), options.plot)
    print(f"Saved {', '.join(outputs)}\n{counts}")


def audit(options: Namespace) -> None:
    from .. import counting

    if Path(options.output).resolve() == Path(options.found).resolve():
        raise InputError(f"{options.output}: this file is also an input; choose another name")
    settings = given(options, "size", "seconds", "seed") | reading(options)
    sample = counting.audit(options.found, **settings)
    sample.save(options.output)
    found, output = shlex.quote(options.found), shlex.quote(options.output)
    size = f"{sample.length:g} {'pixels' if sample.axes == 'xy' else 's'}"
    print(
        f"Saved {options.output}, with {len(sample.stretches)} {sample.noun} of about {size}\n"
        "For every event whose middle lies in one of them, add a row with the verdict yes.\n"
        f"Give the {sample.noun}' own rows the verdict complete.\n"
        f"Then run: unburst count {found} --audit {output} -o counts.csv"
    )


def evaluate(options: Namespace) -> None:
    from ..loading import load
    from ..localizer import Localizer

    trained = load(options.model, network=options.network, progress=True)
    if isinstance(trained, Localizer):
        refuse_for("classes", split=options.split)
    else:
        refuse_for("events", protocol=options.protocol, tolerance=options.tolerance)
    if options.plot:
        data = _read(options, "test")
        check_picture(options.plot, chain([options.model], _files_of(options.data, data)))
    settings = given(options, "split", "protocol", "tolerance") | reading(options)
    result = trained.evaluate(data if options.plot else options.data, **settings)
    _show(result, options)
    if options.plot:
        from .. import plot

        draw: Any = plot.precision_recall if isinstance(trained, Localizer) else plot.confusion
        plot.save_figure(draw(result), options.plot)


def compare(options: Namespace) -> None:
    require("plot")
    from ..experiments.comparison import compare

    check_folder(options.output, [options.data])
    settings = given(options, *_FEATURES, *_LEARNING, "words", "test") | reading(options)
    result = compare(options.data, **settings, progress=True)
    _show(result, options)
    result.save_figures(options.output)
    write_atomically(
        options.output / "comparison.json", json.dumps(result.as_dict(), indent=1).encode()
    )
    if not options.json:
        saved = "figures and their numbers" if result.plots else "numbers"
        print(f"\nThe {saved} are in {options.output}")


def extract(options: Namespace) -> None:
    from ..extraction import extract

    settings, problems = given(options, *_FEATURES) | reading(options), list[str]()
    run = partial(extract, options.inputs, options.output, **settings, progress=True)
    print(f"Saved the descriptors of {len(salvage(run, problems))} files in {options.output}")
    raise_problems(problems)


def verify(options: Namespace) -> int:
    require("verify")
    from .oracle import run_oracle

    fields = "axes", "rho", "dtype", "without", "layout", "normalized", "also", "extreme"
    domain = given(options, *fields)
    effort, seed = options.effort, options.seed
    return 0 if run_oracle(options.module, domain, options.only, effort, seed, options.json) else 1


def _train_localizer(data: Dataset, options: Namespace) -> None:
    refuse_for("classes", **given(options, *_CLASSIFYING, "split"))
    from ..localizer import Localizer

    localizer = Localizer(**given(options, *_LEARNING, "network"), progress=True)
    localizer.fit(data, **reading(options)).save(options.output)
    print(f"Saved {options.output}, which finds: {', '.join(localizer.labels)}")
    print(localizer.validation_)


def _train_classifier(data: Dataset, options: Namespace) -> None:
    refuse_for("events", stride=options.stride)
    from ..classifier import Classifier
    from ..metrics.classes import METRIC_NAMES

    classifier = Classifier(
        **given(options, *_LEARNING, *_CLASSIFYING, "axes", "network"), progress=True
    )
    classifier.fit(data, **given(options, "split"), **reading(options)).save(options.output)
    model = classifier.model
    print(f"Saved {options.output}, which tells apart: {', '.join(model.labels)}")
    print(f"{'Validation chose' if model.validation else 'It uses'} {model.choice}")
    if model.validation:
        print(f"Its {METRIC_NAMES[model.metric]} there is {100 * model.validation['chosen']:.1f}")


def _read(options: Namespace, part: Part) -> Dataset:
    how = Reading(**reading(options))
    return read_dataset(options.data, part, **given(options, "split"), strict=False, reading=how)


def _files_of(sources: list[str], data: Dataset) -> Iterator[PathLike]:
    """Yield every file that a command reads. It is lazy, since the list is seldom needed."""
    yield from sources
    for source in map(Path, sources):
        yield from chain(source.rglob("*.txt"), source.rglob("*.xml"))  # lists and label files
    yield from (recording.path for recording in data.recordings)


def _show(result: Any, options: Namespace) -> None:
    print(json.dumps(result.as_dict(), indent=1) if options.json else result)
